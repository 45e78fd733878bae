//! An open store.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use bifolio::Location;

use crate::commit::{commit_staged, stage};
use crate::files::Catalog;
use crate::ingest::Writer;
use crate::read::{Part, Snapshot};
use crate::record::proto::Manifest;
use crate::rows::Intake;
use crate::storage::{self, Storage};
use crate::tail::{Fragment, Memtable};
use crate::versions::vacuumed;
use crate::{
    Availability, Commit, Compaction, Error, Problem, Receipt, Result, StagedFiles, Stats,
    StoreOptions, Table, Vacuum, upkeep,
};

/// Named tables in one folder or under one prefix of a bucket. Any number of threads may use it.
///
/// Its calls block, and need no async runtime. Many processes may have one store open, but only the last
/// to start appending is its *streaming writer*: the appends of the one before then fail.
pub struct Store {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) memtable: Arc<Memtable>,
    pub(crate) writer: Arc<Writer>,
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
                Ok(manifest.version == 1)
            })?;
        }
        if versions.known().version == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "there is no store").into());
        }
        let memtable = Arc::new(Memtable::default());
        let writer = Arc::new(Writer::new(catalog.clone(), memtable.clone()));
        Ok(Self { catalog, memtable, writer, process: std::process::id() })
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
        self.writer()?.append(table, Intake::new(batches))
    }

    /// Writes rows to files of their own, for [`commit`](Self::commit) to add in this process or another.
    /// Neither disturbs the streaming writer.
    pub fn stage(&self, table: &str, batches: impl RecordBatchReader) -> Result<StagedFiles> {
        stage(self.writable()?, table, &mut Intake::new(batches), |_| Ok(()))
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
        appended.and(self.writer.flush(""))
    }

    /// Waits for the appends that are under way, flushes if this is the streaming writer, and refuses
    /// more appends. Dropping the store doesn't wait, and loses no append that has returned.
    pub fn close(&self) -> Result<()> {
        self.readable()?;
        let appended = self.writer.drain();
        let flushed = if self.writer.log.is_writer() { self.writer.flush("") } else { Ok(()) };
        self.writer.stop();
        appended.and(flushed)
    }

    /// The names of the tables, in order.
    pub fn tables(&self) -> Result<Vec<String>> {
        Ok(self.readable()?.versions.latest()?.tables.keys().cloned().collect())
    }

    /// A snapshot with every append that has returned, in any process.
    pub fn table(&self, name: &str) -> Result<Table> {
        loop {
            let tail = self.memtable.refresh(self.readable()?)?;
            let blocks = tail.blocks.values().filter(|blocks| blocks.table == name);
            let mut fragments =
                Vec::from_iter(blocks.flat_map(|blocks| &blocks.fragments).cloned());
            let manifest = tail.manifest.clone();
            drop(tail);
            fragments.sort_by_key(|fragment| fragment.slot);
            match self.snapshot(name, &manifest, fragments) {
                Err(error) if error.is_vacuumed() => {}
                table => return table,
            }
        }
    }

    /// The files that a table had in a retained version, without the rows that were in the log then.
    pub fn table_at(&self, name: &str, version: u64) -> Result<Table> {
        let versions = &self.readable()?.versions;
        let latest = versions.latest()?;
        if version == 0 || version > latest.version {
            let message =
                format!("there is no version {version}: the latest is {}", latest.version);
            return Err(Error::invalid(message));
        }
        if version < latest.floor {
            return Err(vacuumed(version));
        }
        let mut found = Default::default();
        versions.for_each(version..=version, |manifest| {
            found = manifest;
            Ok(())
        })?;
        self.snapshot(name, &found, Vec::new())
    }

    fn snapshot(&self, name: &str, manifest: &Manifest, logged: Vec<Fragment>) -> Result<Table> {
        let table = manifest.table(name)?;
        let files = self.catalog.files(manifest.version, table)?.into_iter().map(Part::from);
        let parts = files.chain(logged.into_iter().map(Part::from)).collect();
        let snapshot = Snapshot::new(self.catalog.clone(), name, manifest.version, table, parts)?;
        Ok(Table(Arc::new(snapshot)))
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
        self.readable().map(|_| self.writer.stats()).unwrap_or_default()
    }

    /// Merges a table's small files of each schema and partition.
    pub fn compact(&self, table: &str) -> Result<Compaction> {
        upkeep::compact(self.writable()?, table)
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
        _ = self.readable().map(|_| self.writer.stop());
    }
}
