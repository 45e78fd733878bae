//! The stream adapter.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{Array, DictionaryArray, Int8Array, RecordBatch, StringArray};
use arrow_schema::Schema;
use bifolio::logical_size;
use bifolio_store::*;
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};

use crate::generate::{self, pick};
use crate::logical::rows;
use crate::support::*;

fn coalesced(batches: &[RecordBatch], options: CoalesceOptions) -> Vec<RecordBatch> {
    let input = stream::iter(batches.iter().cloned().map(Ok::<_, Error>));
    block_on(coalesce(input, options).try_collect()).unwrap()
}

fn sizes(batches: &[RecordBatch]) -> Vec<usize> {
    batches.iter().map(RecordBatch::num_rows).collect()
}

#[test]
fn small_batches_merge_and_large_ones_split_up_to_a_change_of_schema() {
    let other = batch([("n", noise(0, 3))]);
    let input = [ids(0..3), ids(3..3), ids(3..4), ids(4..29), ids(29..32), other, ids(32..33)];
    let output = coalesced(&input, CoalesceOptions::default().batch_size(10));
    assert_eq!((sizes(&output), rows(&output)), (vec![10, 10, 10, 2, 3, 1], rows(&input)));
}

#[test]
fn any_rows_keep_their_order_within_both_limits() {
    for seed in seeds(200) {
        let rng = &mut rng(seed);
        let schema = Arc::new(Schema::new(vec![generate::field(rng, "x", 3)]));
        let input = [1, 2, 60, 1, 9].map(|rows| generate::batch(rng, &schema, rows));
        let most_rows = pick(rng, &[7, 1000]);
        let most_bytes = pick(rng, &[0, 300, 1 << 20]);
        let output = coalesced(
            &input,
            CoalesceOptions::default().batch_size(most_rows).max_bytes(most_bytes),
        );
        assert!(rows(&output) == rows(&input), "seed {seed}");
        for batch in output {
            let is_light = logical_size(&batch).unwrap() <= most_bytes as u64;
            assert!(
                batch.num_rows() == 1 || (batch.num_rows() <= most_rows && is_light),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn equal_dictionaries_stay_as_they_are_and_another_starts_a_batch() {
    let with = |entries: [&str; 2], keys: &[i8]| {
        let entries = array(StringArray::from(entries.to_vec()));
        batch([("d", array(DictionaryArray::new(Int8Array::from(keys.to_vec()), entries)))])
    };
    let levels = ["low", "high"];
    let others = ["high", "low"];
    let input = [with(levels, &[1]), with(levels, &[0]), with(others, &[0])];
    let output = coalesced(&input, CoalesceOptions::default());
    let parts = |batch: &RecordBatch| {
        let data = batch.column(0).to_data();
        (data.buffers().to_vec(), data.child_data().to_vec())
    };
    assert_eq!(
        Vec::from_iter(output.iter().map(parts)),
        [&with(levels, &[1, 0]), &input[2]].map(parts)
    );
}

#[test]
fn rows_before_an_error_come_out_before_it() {
    let failure = Error::from(std::io::Error::other("it broke"));
    let input = stream::iter([Ok(ids(0..1)), Ok(ids(1..2)), Err(failure), Ok(ids(2..3))]);
    let output = coalesce(input, CoalesceOptions::default()).map(|item| item.ok());
    assert_eq!(block_on(output.collect::<Vec<_>>()), [Some(ids(0..2)), None, Some(ids(2..3))]);
}

#[tokio::test(start_paused = true)]
async fn no_row_waits_longer_than_the_timeout() {
    let pauses = stream::iter((0..).zip([0, 4, 4, 4, 100, 1]));
    let trickle = pauses.then(async |(id, seconds)| {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        Ok::<_, Error>(ids(id..id + 1))
    });
    let start = tokio::time::Instant::now();
    let options = CoalesceOptions::default().timeout(Duration::from_secs(10));
    let output = coalesce(trickle, options)
        .map(|batch| (start.elapsed().as_secs(), batch.unwrap().num_rows()));
    assert_eq!(output.collect::<Vec<_>>().await, [(10, 3), (22, 1), (113, 2)]);
}
