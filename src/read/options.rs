//! The reader's settings.

use crate::budget::{DEFAULT_MEMORY_BUDGET, ReadBudget};

/// How to read a file.
#[derive(Clone, Debug)]
#[must_use]
pub struct ReaderOptions {
    pub(crate) mmap: bool,
    pub(crate) threads: Option<usize>,
    pub(crate) budget: ReadBudget,
    pub(crate) max_value_bytes: u64,
    pub(crate) name: Option<String>,
}

impl Default for ReaderOptions {
    fn default() -> Self {
        Self {
            mmap: false,
            threads: None,
            budget: ReadBudget(DEFAULT_MEMORY_BUDGET as u64),
            max_value_bytes: 1 << 30,
            name: None,
        }
    }
}

impl ReaderOptions {
    /// Maps a local file into memory, which saves a copy and a system call for each read.
    ///
    /// Use it only for files that nobody changes in place, on storage that doesn't fail. If a mapped
    /// file is cut short or can't be read, the system kills the process; if it is overwritten, bytes
    /// can change after their checksum has passed. Replacing it, as a Bifolio writer does, is safe.
    pub fn mmap(self, mmap: bool) -> Self {
        Self { mmap, ..self }
    }

    /// The most threads that work for one scan, a blocking caller's included. The default is one a core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The memory that a scan reads ahead and decodes ahead in, with the file's cache of page headers
    /// and models: 256 MiB. A row that is larger still goes through alone.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { budget: ReadBudget(bytes as u64), ..self }
    }

    /// The most that one row, or its dictionaries, may decode to: 1 GiB. A tiny file can hold a huge
    /// value, so lower this for files from strangers. No single value is larger than 2 GiB.
    pub fn max_value_bytes(self, bytes: usize) -> Self {
        Self { max_value_bytes: bytes as u64, ..self }
    }

    /// What [`max_value_bytes`](Self::max_value_bytes) is set to.
    #[doc(hidden)]
    pub fn value_limit(&self) -> u64 {
        self.max_value_bytes
    }

    /// What errors call the file, in place of its location or "bytes in memory".
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The most for the page headers or the models of rows that can't be read a few at a time.
    pub(crate) fn max_metadata_bytes(&self) -> u64 {
        self.max_value_bytes.max(self.budget.batch_metadata())
    }
}
