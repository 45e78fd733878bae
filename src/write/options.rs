//! The writer's settings.

use crate::budget::WriteBudget;
use crate::{ColumnPath, Compatibility, DEFAULT_MEMORY_BUDGET, Encoding, Profile};

/// How to write a file. The same rows and options give the same bytes, whatever the batches and threads.
#[derive(Clone, Debug)]
#[must_use]
pub struct WriterOptions {
    pub(crate) profile: Profile,
    pub(crate) compatibility: Compatibility,
    pub(crate) relations: bool,
    pub(crate) budget: WriteBudget,
    pub(crate) threads: Option<usize>,
    pub(crate) task_bytes: usize,
    pub(crate) page_bytes: usize,
    pub(crate) chunk_bytes: Option<usize>,
    pub(crate) checkpoint_bytes: u64,
    pub(crate) columns: Vec<(ColumnPath, ColumnOptions)>,
    pub(crate) index: Vec<ColumnPath>,
    pub(crate) check_category_order: bool,
    /// For a file that is read back at once: the encoding of every leaf.
    pub(crate) encoding: Option<Encoding>,
}

impl Default for WriterOptions {
    fn default() -> Self {
        Self {
            profile: Profile::default(),
            compatibility: Compatibility::default(),
            relations: true,
            budget: WriteBudget(DEFAULT_MEMORY_BUDGET),
            threads: None,
            task_bytes: 2 << 20,
            page_bytes: 8 << 20,
            chunk_bytes: None,
            checkpoint_bytes: 256 << 20,
            columns: Vec::new(),
            index: Vec::new(),
            check_category_order: false,
            encoding: None,
        }
    }
}

const MAX_TASK_BYTES: usize = 256 << 20;
const MAX_PAGE_BYTES: usize = 1 << 30;
const MAX_CHUNK_BYTES: usize = 1 << 20;

impl WriterOptions {
    /// For a file that is read back at once, and so is worth no time to make small.
    pub(crate) fn transient(encoding: Encoding) -> Self {
        Self { encoding: Some(encoding), ..Self::default() }.relations(false).chunk_bytes(64 << 10)
    }

    /// How to trade size against speed.
    pub fn profile(self, profile: Profile) -> Self {
        Self { profile, ..self }
    }

    /// Writes only what earlier releases can read too.
    pub fn compatibility(self, compatibility: Compatibility) -> Self {
        Self { compatibility, ..self }
    }

    /// Whether a column may be stored against one or two others, as it may by default. Reading it then
    /// reads those too, and damage to them costs its rows too.
    pub fn relations(self, allowed: bool) -> Self {
        Self { relations: allowed, ..self }
    }

    /// The memory for queued values, running tasks and unwritten pages: 256 MiB. When it is full, the
    /// largest go out early. A value that is larger still goes through alone.
    pub fn memory_budget(self, bytes: usize) -> Self {
        Self { budget: WriteBudget(bytes), ..self }
    }

    /// The most threads that work at once, a blocking caller's included. The default is one a core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// The raw bytes of one leaf that make an encode task: 2 MiB, and at most 256 MiB.
    pub fn task_bytes(self, bytes: usize) -> Self {
        Self { task_bytes: bytes.clamp(1, MAX_TASK_BYTES), ..self }
    }

    /// The encoded bytes in a page, which is worth one request to an object store: 8 MiB, and at most 1 GiB.
    pub fn page_bytes(self, bytes: usize) -> Self {
        Self { page_bytes: bytes.clamp(1, MAX_PAGE_BYTES), ..self }
    }

    /// The encoded bytes to aim for in a chunk, which is the least that a lookup reads; at most 1 MiB.
    /// The default is 4 to 16 KiB, by the profile, the encoding and whether the leaf is in a list.
    pub fn chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: Some(bytes.clamp(1, MAX_CHUNK_BYTES)), ..self }
    }

    /// The input between automatic [checkpoints](crate::FileWriter::checkpoint): 256 MiB. One is left out
    /// if it would take too much of the file, so that together they add at most about 0.5%.
    pub fn checkpoint_bytes(self, bytes: u64) -> Self {
        Self { checkpoint_bytes: bytes, ..self }
    }

    /// Whether to [refuse](crate::schema::Conformer::check_category_order) a batch whose ordered
    /// dictionary has another order than those before it. By default each batch keeps its own.
    pub fn check_category_order(self, check: bool) -> Self {
        Self { check_category_order: check, ..self }
    }

    /// Gives each of these columns or fields of structs a key index, by which a filter finds the rows that equal
    /// some values. It takes about four bytes a row. They replace any that were named before.
    pub fn index(self, columns: impl IntoIterator<Item = impl Into<ColumnPath>>) -> Self {
        Self { index: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Overrides settings for the leaves at and under `path`.
    pub fn column(mut self, path: impl Into<ColumnPath>, options: ColumnOptions) -> Self {
        self.columns.push((path.into(), options));
        self
    }
}

/// Overrides for one column or field. See [`WriterOptions::column`].
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct ColumnOptions {
    pub(crate) encoding: Option<Encoding>,
    pub(crate) chunk_bytes: Option<usize>,
}

impl ColumnOptions {
    /// Uses this encoding for the leaves whose type it suits, of which there must be one. Values that
    /// it can't hold are stored plain, as is a chunk that any but a dictionary would make larger.
    pub fn encoding(self, encoding: Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }

    /// See [`WriterOptions::chunk_bytes`].
    pub fn chunk_bytes(self, bytes: usize) -> Self {
        Self { chunk_bytes: Some(bytes.clamp(1, MAX_CHUNK_BYTES)), ..self }
    }
}
