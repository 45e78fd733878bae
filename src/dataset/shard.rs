//! One file of a dataset, and what is known of it while it isn't open.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_schema::SchemaRef;
use once_cell::race::OnceBox;

use super::deleted::DeletedRows;
use crate::io::Entry;
use crate::read::Rows;
use crate::schema::NewNames;
use crate::{Error, FileStatistics, Location, Result};

/// A file of a [`Dataset`](crate::Dataset), or some of its rows. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Shard {
    pub(super) file: Arc<ShardFile>,
    /// `None` for all of them.
    pub(super) rows: Option<Range<u64>>,
    /// Its number among the dataset's partitions.
    pub(super) partition: usize,
    pub(super) deleted: Option<Arc<DeletedRows>>,
    pub(super) new_names: Option<Arc<NewNames>>,
    pub(super) siblings: Vec<Shard>,
}

#[derive(Debug)]
pub struct ShardFile {
    pub id: u64,
    pub location: Location,
    /// `None` if a caller made the shard.
    pub origin: Option<Origin>,
    pub summary: OnceBox<ShardSummary>,
}

/// Where a listing found a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// Its place among the paths, folders and globs that were listed.
    pub root: usize,
    /// With the levels between that one and the folder that the entry's name starts from.
    pub entry: Option<(u32, Entry)>,
    /// The folders above it that may stand for columns.
    pub folders: Vec<String>,
}

/// What a dataset has to know of a file to plan a query without opening it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ShardSummary {
    /// The schema that was written.
    pub schema: SchemaRef,
    /// The number of rows.
    pub rows: u64,
    /// The size in bytes.
    pub size: u64,
    /// What [`FileReader::statistics`](crate::FileReader::statistics) gives.
    pub statistics: FileStatistics,
    /// What [`FileReader::checksum`](crate::FileReader::checksum) gives. Without it, the statistics tell the
    /// file from another.
    pub checksum: Option<u64>,
}

impl ShardSummary {
    /// One of these facts.
    pub fn new(
        schema: SchemaRef,
        rows: u64,
        size: u64,
        statistics: FileStatistics,
        checksum: Option<u64>,
    ) -> Self {
        Self { schema, rows, size, statistics, checksum }
    }
}

impl Shard {
    /// A file, with its summary if that is kept elsewhere. Another file in its place is then refused as damage.
    pub fn new(location: impl Into<Location>, summary: Option<ShardSummary>) -> Self {
        Self::found(location.into(), None, summary)
    }

    pub(super) fn found(
        location: Location,
        origin: Option<Origin>,
        summary: Option<ShardSummary>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let summary = summary.map_or_else(OnceBox::new, |it| OnceBox::with_value(Box::new(it)));
        Self {
            file: Arc::new(ShardFile { id, location, origin, summary }),
            rows: None,
            partition: 0,
            deleted: None,
            new_names: None,
            siblings: Vec::new(),
        }
    }

    /// Only these rows of the file.
    #[must_use]
    pub fn with_rows(self, rows: Range<u64>) -> Self {
        Self { rows: Some(rows), ..self }
    }

    /// Without these rows of the file. The dataset numbers the others with no gaps.
    #[must_use]
    pub fn without_rows(self, rows: impl IntoIterator<Item = Range<u64>>) -> Self {
        let deleted = DeletedRows::new(rows.into_iter().collect());
        Self { deleted: Some(Arc::new(deleted)), ..self }
    }

    /// With other names for some of the file's columns, or without them.
    #[must_use]
    pub fn with_new_names(self, names: Arc<NewNames>) -> Self {
        Self { new_names: Some(names), ..self }
    }

    /// With more columns, from a file that has the same rows in the same order. That needs its summary.
    #[must_use]
    pub fn with_sibling(mut self, sibling: Shard) -> Self {
        self.siblings.push(sibling);
        self
    }

    /// A number that tells its file from the others of this process, and that ascends as shards are made.
    pub fn id(&self) -> u64 {
        self.file.id
    }

    /// Where its file is.
    pub fn location(&self) -> &Location {
        &self.file.location
    }

    /// That of its file, if it is known yet. It is in the shards of [splits](crate::Dataset::splits).
    pub fn summary(&self) -> Option<&ShardSummary> {
        self.file.summary.get()
    }

    /// Its rows of that file, if they are known yet.
    pub fn rows(&self) -> Option<Range<u64>> {
        self.rows.clone().or_else(|| Some(0..self.summary()?.rows))
    }

    pub(super) fn known_summary(&self) -> Result<&ShardSummary> {
        self.summary()
            .ok_or_else(|| Error::invalid(format!("{} hasn't been opened", self.location())))
    }

    /// How many rows it has, which is zero until they are known.
    pub fn num_rows(&self) -> u64 {
        self.rows().map_or(0, |rows| self.rank(rows.end).saturating_sub(self.rank(rows.start)))
    }

    /// How many rows of the file before this one aren't deleted.
    fn rank(&self, file_row: u64) -> u64 {
        self.deleted.as_ref().map_or(file_row, |deleted| deleted.rank(file_row))
    }

    /// The same for its own first row.
    pub(super) fn first_rank(&self) -> u64 {
        self.rows.as_ref().filter(|rows| rows.start > 0).map_or(0, |rows| self.rank(rows.start))
    }

    /// The row of the file that is this one of its own.
    pub fn file_row(&self, row: u64) -> u64 {
        let rank = self.first_rank().saturating_add(row);
        self.deleted.as_ref().map_or(rank, |deleted| deleted.select(rank))
    }

    /// The rows of the file that are these of its own.
    pub(super) fn file_rows(&self, rows: Range<u64>) -> Rows {
        let range = self.file_row(rows.start)..self.file_row(rows.end);
        match &self.deleted {
            Some(deleted) => Rows::Runs(deleted.kept(range)),
            None => Rows::Range(range),
        }
    }

    /// Whether its columns are other than those of its file.
    pub(super) fn is_layered(&self) -> bool {
        self.new_names.is_some() || !self.siblings.is_empty()
    }

    /// Itself, and then its siblings.
    pub(super) fn layers(&self) -> impl Iterator<Item = &Shard> {
        [self].into_iter().chain(&self.siblings)
    }

    pub(super) fn folders(&self) -> &[String] {
        self.file.origin.as_ref().map_or(&[], |origin| &origin.folders)
    }
}

/// At most `count` runs of about equal rows. The shards have to have their summaries.
pub fn cut_evenly(shards: Vec<Shard>, count: usize) -> Vec<Vec<Shard>> {
    let all = shards.iter().map(Shard::num_rows).fold(0, u64::saturating_add);
    let rows_per_split = all.div_ceil(count.max(1) as u64);
    let mut splits = Vec::<Vec<Shard>>::new();
    let mut wanted = 0;
    for mut shard in shards {
        while shard.num_rows() > 0 {
            if wanted == 0 {
                splits.push(Vec::new());
                wanted = rows_per_split;
            }
            let rows = shard.rows().unwrap_or_default();
            // A file in memory would be sent whole to each split that has any of it.
            let is_whole = shard.location().is_in_memory();
            let end = if is_whole { rows.end } else { rows.end.min(shard.file_row(wanted)) };
            let front = shard.clone().with_rows(rows.start..end);
            wanted = wanted.saturating_sub(front.num_rows());
            let last = splits.len() - 1;
            splits[last].push(front);
            shard = shard.with_rows(end..rows.end);
        }
    }
    splits
}
