//! A store's settings, and how its memory budget is divided.

use std::time::Duration;

use bifolio::{Compatibility, DEFAULT_MEMORY_BUDGET, Profile, ReaderOptions, WriterOptions};

/// How this process uses a store. None of it is stored.
#[derive(Clone, Debug)]
#[must_use]
pub struct StoreOptions {
    pub(crate) read_only: bool,
    pub(crate) shared: bool,
    pub(crate) auto_compact: bool,
    pub(crate) memory_budget: usize,
    pub(crate) flush_after: Duration,
    pub(crate) timeout: Duration,
    pub(crate) file_bytes: u64,
    pub(crate) profile: Profile,
    pub(crate) compatibility: Compatibility,
    pub(crate) reading: ReaderOptions,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            read_only: false,
            shared: false,
            auto_compact: true,
            memory_budget: DEFAULT_MEMORY_BUDGET,
            flush_after: Duration::from_secs(60),
            timeout: Duration::from_secs(60),
            file_bytes: 256 << 20,
            profile: Profile::default(),
            compatibility: Compatibility::default(),
            reading: ReaderOptions::default(),
        }
    }
}

impl StoreOptions {
    /// Never writes to the storage, and fails to open a store that isn't there.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Appends beside other processes, and fences none. Each append is then a file and a commit of its own,
    /// which takes longer than a write to the log.
    pub fn shared(self, shared: bool) -> Self {
        Self { shared, ..self }
    }

    /// Whether a thread merges the small files of the tables that this process adds rows to: it does.
    pub fn auto_compact(self, auto_compact: bool) -> Self {
        Self { auto_compact, ..self }
    }

    /// The memory for the rows of all tables that aren't in files yet, and for encoding them: 256 MiB.
    /// Appends wait while it is full.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { memory_budget: bytes, ..self }
    }

    /// The age at which a block of rows goes to a file, however small it is: a minute.
    pub fn flush_after(self, age: Duration) -> Self {
        Self { flush_after: age, ..self }
    }

    /// How long an append waits for memory, and then for the log, and a flush for progress: a minute.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// The size of file that compaction aims for: 256 MiB.
    pub fn file_bytes(self, bytes: u64) -> Self {
        Self { file_bytes: bytes, ..self }
    }

    /// How to trade the size of files against speed.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Writes only what earlier releases can read too. A store of format 1 then stays so, and refuses edits.
    pub fn compatibility(self, compatibility: Compatibility) -> Self {
        Self { compatibility, ..self }
    }

    /// How to read the files of tables. They never change, so `mmap` is safe on a sound local disk.
    /// A row that is too large to read in this way is refused when it is written.
    pub fn reading(self, reading: ReaderOptions) -> Self {
        Self { reading, ..self }
    }

    /// For rows that are queued, active or pending. The rest is headroom for the log's encoder and two
    /// flushes, so that a flush never waits for memory that only a flush can free.
    pub(crate) fn row_bytes(&self) -> usize {
        self.memory_budget / 8 * 3
    }

    /// Active blocks are sealed, largest first, while they take more than this.
    pub(crate) fn active_bytes(&self) -> usize {
        self.row_bytes() / 2
    }

    /// The encoded size at which a block is sealed, and the most raw bytes that go through the log at once.
    pub(crate) fn block_bytes(&self) -> usize {
        (self.memory_budget / 8).min(1 << 30)
    }

    pub(crate) fn writing(&self) -> WriterOptions {
        WriterOptions::default()
            .profile(self.profile)
            .compatibility(self.compatibility)
            .memory_budget(self.memory_budget / 8)
    }

    /// For the fragments in the log. The rows of a group bound what the writer holds, so a tight budget
    /// would only cut its tasks short. Fragments with relations of their own couldn't be joined by copying.
    pub(crate) fn log_writing(&self) -> WriterOptions {
        self.writing().memory_budget(self.memory_budget).relations(false)
    }

    /// For the large files of bulk commits and compactions.
    pub(crate) fn bulk_writing(&self) -> WriterOptions {
        self.writing().memory_budget(self.memory_budget / 2)
    }

    /// For rows that are read only to be written again.
    pub(crate) fn rereading(&self) -> ReaderOptions {
        ReaderOptions::default().memory_budget(self.memory_budget / 16).max_value_bytes(usize::MAX)
    }
}
