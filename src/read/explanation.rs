//! What a filter skips, and by what.

use std::fmt;

/// What a filter skips without looking at any value. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The files that their folders or their partitions rule out.
    pub files_skipped_by_partition: u64,
    /// Of the others, those that their statistics rule out.
    pub files_skipped_by_statistics: u64,
    /// The names of the files that are left. The amounts below are of these.
    pub files_searched: Vec<String>,
    /// What key indexes rule out.
    pub skipped_by_index: Amount,
    /// What the statistics of pages rule out of the rest.
    pub skipped_by_page_statistics: Amount,
    /// What the statistics of chunks rule out of the rest.
    pub skipped_by_chunk_statistics: Amount,
    /// What is left, whose values have to be tested.
    pub tested: Amount,
}

/// Some rows, and the pages and chunks of them in the columns that a filter tests.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Amount {
    /// How many rows.
    pub rows: u64,
    /// How many pages.
    pub pages: u64,
    /// How many chunks.
    pub chunks: u64,
}

impl Amount {
    pub(crate) fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.pages += other.pages;
        self.chunks += other.chunks;
    }

    /// `other` is a part of it.
    pub(crate) fn without(self, other: Self) -> Self {
        Self {
            rows: self.rows - other.rows,
            pages: self.pages - other.pages,
            chunks: self.chunks - other.chunks,
        }
    }
}

impl Explanation {
    /// Adds that of one more file.
    pub(crate) fn add(&mut self, file: Self) {
        self.files_searched.extend(file.files_searched);
        self.skipped_by_index.add(file.skipped_by_index);
        self.skipped_by_page_statistics.add(file.skipped_by_page_statistics);
        self.skipped_by_chunk_statistics.add(file.skipped_by_chunk_statistics);
        self.tested.add(file.tested);
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMED_FILES: usize = 10;
        writeln!(f, "{:28}{:>8}{:>10}{:>10}{:>14}", "", "files", "pages", "chunks", "rows")?;
        writeln!(f, "{:28}{:>8}", "skipped by partition", self.files_skipped_by_partition)?;
        writeln!(f, "{:28}{:>8}", "skipped by file statistics", self.files_skipped_by_statistics)?;
        for (stage, files, Amount { rows, pages, chunks }) in [
            ("skipped by key index", String::new(), self.skipped_by_index),
            ("skipped by page statistics", String::new(), self.skipped_by_page_statistics),
            ("skipped by chunk statistics", String::new(), self.skipped_by_chunk_statistics),
            ("left to test", self.files_searched.len().to_string(), self.tested),
        ] {
            writeln!(f, "{stage:28}{files:>8}{pages:>10}{chunks:>10}{rows:>14}")?;
        }
        self.files_searched
            .iter()
            .take(NAMED_FILES)
            .try_for_each(|name| write!(f, "\nsearches {name:?}"))?;
        match self.files_searched.len().saturating_sub(NAMED_FILES) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}
