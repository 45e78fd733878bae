//! How a memory budget is divided. Every fraction of one is here.

/// The memory that a writer or a scan keeps to, unless told otherwise: 256 MiB.
pub const DEFAULT_MEMORY_BUDGET: usize = 256 << 20;

/// A writer's budget. The quarter that no method names is for the tasks' own buffers.
#[derive(Clone, Copy, Debug)]
pub struct WriteBudget(pub usize);

impl WriteBudget {
    pub fn queues(self) -> usize {
        self.0 / 4
    }

    /// The rows that are queued before the queues are looked at again.
    pub fn step(self) -> usize {
        self.queues() / 4
    }

    pub fn tasks_in_flight(self) -> usize {
        self.0 / 8
    }

    /// The dictionaries and trained tables that wait for their leaves' next tasks.
    pub fn models(self) -> usize {
        self.0 / 8
    }

    /// The rows in a segment of each of that many key indexes. An entry takes eight bytes, and one segment
    /// is sorted while the next one fills. They share the tasks' own quarter.
    pub fn index_segment_rows(self, indexes: usize) -> usize {
        (self.0 / 8 / indexes / 24).clamp(1 << 10, 1 << 20)
    }

    pub fn open_pages(self) -> usize {
        self.0 / 4
    }
}

/// The budget of a dataset's writer.
#[derive(Clone, Copy, Debug)]
pub struct DatasetBudget(pub usize);

impl DatasetBudget {
    pub fn open_shard(self) -> WriteBudget {
        WriteBudget(self.0 / 2)
    }

    /// The rows of the partitions that have no open shard.
    pub fn waiting_rows(self) -> u64 {
        self.0 as u64 / 4
    }

    /// The rows that are split by partition at a time, or are on their way to or from the disk.
    pub fn slice(self) -> u64 {
        self.0 as u64 / 16
    }
}

/// A scan's budget. No scan fills all of its parts: only a remote one reads ahead.
#[derive(Clone, Copy, Debug)]
pub struct ReadBudget(pub u64);

impl ReadBudget {
    /// An open file's page headers, models and dictionaries.
    pub fn cache(self) -> u64 {
        self.0 / 4
    }

    /// The filters of one key index that a lookup uses. They are a part of [`Self::cache`].
    pub fn key_filters(self) -> u64 {
        self.cache() / 3
    }

    /// The opaque chunks that lookups in an open file keep coming back to, decoded.
    pub fn chunk_cache(self) -> u64 {
        self.0 / 8
    }

    /// What is parsed of a dataset's files when they are opened.
    pub fn open_files(self) -> u64 {
        self.0 / 4
    }

    /// The rows of the small shards that a dataset's scan reads before it gets to them.
    pub fn shards_ahead(self) -> u64 {
        self.0 / 4
    }

    pub fn read_ahead(self) -> u64 {
        self.0 / 4 * 3
    }

    /// The page headers, the models or the partly used chunks of one batch.
    pub fn batch_metadata(self) -> u64 {
        (self.0 / 4).max(8 << 20)
    }

    pub fn batch(self) -> u64 {
        (self.0 / 16).min(16 << 20)
    }

    /// A batch of so many leaves that [`Self::batch`] is too small. Three of them have what the
    /// leaves' own metadata leaves over, unless reading ahead needs that.
    pub fn wide_batch(self, leaves: u64, reads_ahead: bool) -> u64 {
        let spare = if reads_ahead { 0 } else { self.0.saturating_sub(leaves * (16 << 10)) };
        (spare / 3).max(self.0 / 6)
    }

    /// The results that wait for their consumer, when there are that many. It is more for the first, so
    /// that a second one can be under way.
    pub fn waiting_results(self, count: usize) -> u64 {
        self.0 / if count < 2 { 3 } else { 8 }
    }

    /// How many whole pages of the usual size fit, with what they decode to.
    pub fn whole_pages(self) -> usize {
        (self.0 / (16 << 20)) as usize
    }
}
