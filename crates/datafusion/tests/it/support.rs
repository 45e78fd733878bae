//! What many tests need.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bifolio::{FileWriter, WriterOptions};
use bifolio_datafusion::{Materializer, register_store};
use bifolio_store::{PartitionColumn, Store, StoreOptions, TableOptions, Trigger};
use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::{SessionConfig, SessionContext};
use tempfile::TempDir;

pub fn session() -> SessionContext {
    SessionContext::new_with_config(SessionConfig::new().with_target_partitions(3))
}

pub async fn batches(session: &SessionContext, sql: &str) -> Vec<RecordBatch> {
    let result = async { session.sql(sql).await?.collect().await };
    result.await.unwrap_or_else(|error| panic!("{sql}: {error}"))
}

/// The rows, sorted, as `a b; c d`.
pub async fn show(session: &SessionContext, sql: &str) -> String {
    let rows = crate::workload::answer(&batches(session, sql).await).unwrap();
    Vec::from_iter(rows.iter().map(|row| row.join(" "))).join("; ")
}

pub async fn write(path: impl AsRef<Path>, sql: &str) {
    let batches = batches(
        &SessionContext::new_with_config(SessionConfig::new().with_target_partitions(1)),
        sql,
    )
    .await;
    let mut writer =
        FileWriter::create(path, batches[0].schema(), WriterOptions::default()).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.finish().unwrap();
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T, impl Display>, words: &[&str]) {
    let Err(error) = result.map_err(|error| error.to_string()) else { panic!("it didn't fail") };
    assert!(words.iter().all(|word| error.contains(word)), "{words:?} are not in: {error}");
}

pub async fn assert_refused(session: &SessionContext, sql: &str, words: &[&str]) {
    assert_fails(async { session.sql(sql).await?.collect().await }.await, words);
}

/// A store with the table "events".
pub struct Lake {
    pub store: Arc<Store>,
    pub session: SessionContext,
    pub materializer: Materializer,
    _folder: TempDir,
}

impl Lake {
    pub fn new(columns: impl IntoIterator<Item = impl Into<PartitionColumn>>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let session = session();
        let store = Arc::new(Store::open(folder.path(), StoreOptions::default()).unwrap());
        store.create_table("events", TableOptions::default().partition_by(columns)).unwrap();
        register_store(&session, "public", store.clone()).unwrap();
        Self { materializer: Materializer::new(store.clone()), store, session, _folder: folder }
    }

    /// Appends `rows`, such as `(1, 10), (2, 20)`, under those column names.
    pub async fn append(&self, columns: &str, rows: &str) {
        let sql = format!("SELECT * FROM (VALUES {rows}) AS t({columns})");
        self.store.append("events", batches(&self.session, &sql).await).unwrap();
    }

    pub async fn show(&self, sql: &str) -> String {
        show(&self.session, sql).await
    }

    /// Refreshes at noon on that day of January 1970. Each job is told as `table rebuilt/current`.
    pub async fn refresh(&self, day: u64) -> String {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(day * 86_400 - 43_200);
        let jobs = self.materializer.refresh(now, Trigger::Schedule).await.unwrap().into_iter();
        let told = jobs.map(|job| match job.result {
            Ok(outcome) => format!("{} {}/{}", job.table, outcome.rebuilt, outcome.current),
            Err(error) => format!("{} failed: {error}", job.table),
        });
        Vec::from_iter(told).join(", ")
    }

    pub fn version(&self) -> u64 {
        self.store.history().unwrap().last().unwrap().version
    }
}
