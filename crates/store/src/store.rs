//! An open store.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use bifolio::{Compatibility, Location};

use crate::commit::{commit_staged, stage};
use crate::files::Catalog;
use crate::ingest::{Scope, Writer};
use crate::read::State;
use crate::record::FORMAT_2;
use crate::rows::Intake;
use crate::storage::{self, Storage};
use crate::tail::Memtable;
use crate::upkeep::Compactor;
use crate::{
    Availability, Commit, Compaction, Error, Problem, Receipt, Result, StagedFiles, Stats,
    StoreOptions, Table, Vacuum, Version, upkeep,
};

/// Named tables in one folder or under one prefix of a bucket. Any number of threads may use it.
///
/// Its calls block, and need no async runtime. Many processes may have one store open, but only the last
/// to start appending is its *streaming writer*: the appends of the one before then fail. Those that open it as
/// [shared](StoreOptions::shared) append beside each other.
pub struct Store {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) memtable: Arc<Memtable>,
    pub(crate) writer: Arc<Writer>,
    pub(crate) compactor: Arc<Compactor>,
    /// The child of a fork has none of the threads, and may have been given a lock that is held.
    process: u32,
}

impl Store {
    /// Opens a store, and creates it if there is none, unless the options say read-only.
    pub fn open(location: impl Into<Location>, options: StoreOptions) -> Result<Self> {
        let location = location.into();
        let storage = storage::connect(location.clone(), options.read_only)?;
        Self::open_in(storage.into(), options).map_err(|error| error.within(location))
    }

    pub(crate) fn open_in(storage: Arc<dyn Storage>, options: StoreOptions) -> Result<Self> {
        let catalog = Arc::new(Catalog::new(storage, options));
        let versions = &catalog.versions;
        if versions.latest_checked()?.version == 0 && !catalog.options.read_only {
            versions.commit("create", |manifest| {
                manifest.store_id = manifest.commit_id.clone();
                if catalog.options.compatibility == Compatibility::Latest {
                    manifest.format = FORMAT_2;
                }
                Ok(manifest.version == 1)
            })?;
        }
        if versions.known().version == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "there is no store").into());
        }
        let memtable = Arc::new(Memtable::default());
        let writer = Arc::new(Writer::new(catalog.clone(), memtable.clone()));
        let compactor = Arc::new(Compactor::new(catalog.clone()));
        Ok(Self { catalog, memtable, writer, compactor, process: std::process::id() })
    }

    pub(crate) fn readable(&self) -> Result<&Arc<Catalog>> {
        if self.process != std::process::id() {
            return Err(Error::invalid("open the store again in the child of a fork"));
        }
        Ok(&self.catalog)
    }

    pub(crate) fn writable(&self) -> Result<&Arc<Catalog>> {
        if self.catalog.options.read_only {
            return Err(Error::invalid("the store was opened read-only"));
        }
        self.readable()
    }

    pub(crate) fn writer(&self) -> Result<&Arc<Writer>> {
        self.writable().map(|_| &self.writer)
    }

    /// Comes before a commit with a barrier that drops rows from the log. It leaves few for that to drop, as the
    /// streaming writer waits meanwhile, and has the store upgraded even if the commit is then refused.
    pub(crate) fn prepare_barrier(&self, table: &str) -> Result<()> {
        self.catalog.versions.known().check_upgradable(&self.catalog)?;
        self.writer.flush(Scope::Table(table))?;
        self.upgrade().map(drop)
    }

    /// The store's format: 1, which the first release reads, or 2.
    pub fn format(&self) -> Result<u32> {
        Ok(self.readable()?.versions.latest()?.store_format())
    }

    /// Moves the store to format 2 in one commit, and returns whether it had to. From then on the first release
    /// refuses it. The first edit does this by itself.
    pub fn upgrade(&self) -> Result<bool> {
        let catalog = self.writable()?;
        let was_old = self.format()? < FORMAT_2;
        catalog.versions.commit("upgrade to format 2", |manifest| {
            let is_old = manifest.store_format() < FORMAT_2;
            manifest.upgrade(catalog).map(|()| is_old)
        })?;
        Ok(was_old)
    }

    /// Adds batches to a table, which is created or widened as need be. When this returns, they survive
    /// a crash and every new snapshot has them. An append is stored whole or not at all.
    ///
    /// Each batch has to [conform](bifolio::schema::Conformer) to the schema of the first.
    pub fn append(
        &self,
        table: &str,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<()> {
        self.submit(table, batches)?.wait()
    }

    /// [`append`](Self::append) without the wait for the log, so that many appends share one write.
    /// It still waits for memory, and an append of over an eighth of the budget is completed at once.
    pub fn submit(
        &self,
        table: &str,
        batches: impl IntoIterator<Item = RecordBatch>,
    ) -> Result<Receipt> {
        let mut batches = batches.into_iter().peekable();
        let Some(schema) = batches.peek().map(RecordBatch::schema) else {
            return self.writable().map(|_| Receipt::done());
        };
        self.submit_reader(table, RecordBatchIterator::new(batches.map(Ok), schema))
    }

    /// [`submit`](Self::submit) for a source that may fail, which then leaves nothing of it.
    pub fn submit_reader(&self, table: &str, batches: impl RecordBatchReader) -> Result<Receipt> {
        let receipt = self.writer()?.append(table, Intake::new(batches))?;
        self.compactor.watch(table);
        Ok(receipt)
    }

    /// Writes rows to files of their own, for [`commit`](Self::commit) to add in this process or another.
    /// Neither disturbs the streaming writer.
    pub fn stage(&self, table: &str, batches: impl RecordBatchReader) -> Result<StagedFiles> {
        stage(self.writable()?, table, &mut Intake::new(batches))
    }

    /// Adds staged files to their tables, all or none, and returns a version that has them.
    ///
    /// It is safe to call again after an error: no file is added twice. With a `token`, nothing is added
    /// either to a table that got other files under it, in any version that is still retained.
    pub fn commit(&self, staged: &[StagedFiles], token: Option<&str>) -> Result<u64> {
        commit_staged(self.writable()?, &self.memtable, staged, token)
    }

    /// Writes all the rows of the log to files, and trims it. Any process may.
    pub fn flush(&self) -> Result<()> {
        let appended = self.writer()?.drain();
        appended.and(self.writer.flush(Scope::All))
    }

    /// Waits for the appends that are under way, flushes if this is the streaming writer, and refuses
    /// more appends. Dropping the store doesn't wait, and loses no append that has returned.
    pub fn close(&self) -> Result<()> {
        self.readable()?;
        let appended = self.writer.drain();
        let flushed =
            if self.writer.log.is_writer() { self.writer.flush(Scope::All) } else { Ok(()) };
        self.writer.stop();
        self.compactor.stop();
        drop(self.compactor.pause());
        appended.and(flushed)
    }

    /// The names of the tables, in order.
    pub fn tables(&self) -> Result<Vec<String>> {
        Ok(self.readable()?.versions.latest()?.tables.keys().cloned().collect())
    }

    /// A snapshot with every append that has returned, in any process.
    pub fn table(&self, name: &str) -> Result<Table> {
        self.snapshot(name, State::latest(self.readable()?, &self.memtable, name)?)
    }

    /// The files that a table had in a retained version, without the rows that were in the log then.
    pub fn table_at(&self, name: &str, version: u64) -> Result<Table> {
        self.table_as_of(name, version)
    }

    /// A table as it was in a retained version, in the [exact version](Table::exact_version) of a snapshot, or
    /// when it got a [tag](Self::tag).
    pub fn table_as_of(&self, name: &str, version: impl Into<Version>) -> Result<Table> {
        self.snapshot(name, State::at(self.readable()?, &self.memtable, name, version.into())?)
    }

    pub(crate) fn snapshot(&self, name: &str, state: State) -> Result<Table> {
        Ok(Table(Arc::new(state.into_snapshot(&self.catalog, name)?)))
    }

    /// The snapshot that [`Table::to_bytes`] was called on, in any process that has this store open.
    pub fn table_from_bytes(&self, bytes: &[u8]) -> Result<Table> {
        Table::from_bytes(self.readable()?, bytes)
    }

    /// Which partitions a table has now: [`Table::availability`] of a new snapshot.
    pub fn availability(&self, table: &str) -> Result<Availability> {
        self.table(table)?.availability()
    }

    /// The versions that are retained, oldest first.
    pub fn history(&self) -> Result<Vec<Commit>> {
        self.readable()?.versions.history()
    }

    /// The rows that this process holds in each state.
    pub fn stats(&self) -> Stats {
        let Ok(mut stats) = self.readable().map(|_| self.writer.stats()) else {
            return Stats::default();
        };
        stats.flush_error = stats.flush_error.or_else(|| self.compactor.last_error());
        stats
    }

    /// Merges the small files of each partition of a table. It also writes each file again that has deleted rows
    /// or dropped columns, so that a vacuum removes those, or that has added columns or lacks a key index.
    pub fn compact(&self, table: &str) -> Result<Compaction> {
        let catalog = self.writable()?;
        let _paused = self.compactor.pause();
        let latest = catalog.versions.latest()?;
        if latest.log_start < latest.table(table)?.stale_log_end {
            // A slot with deleted values stays until the rows of all tables have left it.
            self.writer.flush(Scope::All)?;
        }
        upkeep::compact(catalog, table, upkeep::Effort::Full)
    }

    /// Deletes all that only versions need which were replaced longer than `retain` ago. Snapshots of those
    /// then fail, as do commits of files that were staged that long ago.
    pub fn vacuum(&self, retain: Duration) -> Result<Vacuum> {
        upkeep::vacuum(self.writable()?, retain)
    }

    /// Checks the manifests, the log and every byte of the tables' files, and lists what is wrong.
    pub fn verify(&self) -> Result<Vec<Problem>> {
        upkeep::verify(self.readable()?)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if self.readable().is_ok() {
            self.writer.stop();
            self.compactor.stop();
        }
    }
}
