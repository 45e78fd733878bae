//! The tests of this crate, in one binary, as each takes long to link.
#![allow(clippy::unwrap_used, clippy::panic, reason = "the helpers of tests may fail as tests do")]

mod edits;
mod filters;
mod materialized;
mod providers;
mod revisions;
mod support;
#[path = "../../benches/tpch/workload.rs"]
mod workload;

#[tokio::test(flavor = "multi_thread")]
async fn tpch_has_the_same_answers_as_on_parquet() {
    let folder = tempfile::tempdir().unwrap();
    let [ours, theirs] = workload::sessions(folder.path(), 0.02).await.unwrap();
    for number in 1..=22 {
        let answer = async |session| {
            workload::answer(&workload::run(session, number).await.unwrap()).unwrap()
        };
        let expected = answer(&theirs).await;
        assert!(!expected.is_empty() && answer(&ours).await == expected, "query {number}");
    }
}
