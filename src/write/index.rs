//! Builds the key index of one leaf, a segment at a time.

use std::collections::VecDeque;

use super::output::Output;
use crate::Result;
use crate::column::Leaf;
use crate::format::proto::IndexSegment;
use crate::index::{EncodedSegment, Entries, hash_values};
use crate::pool::{JobQueue, Task};

pub struct IndexWriter {
    segment_rows: u64,
    /// Those of the open segment, which starts at `first_row`.
    entries: Entries,
    first_row: u64,
    rows: u64,
    /// The segments that are being sorted, oldest first.
    encoding: VecDeque<Task<EncodedSegment>>,
    /// That of the last of `segments`, until it is written.
    filter: Option<Vec<u8>>,
    pub segments: Vec<IndexSegment>,
}

impl IndexWriter {
    pub fn new(segment_rows: usize) -> Self {
        Self {
            segment_rows: segment_rows as u64,
            entries: Entries::default(),
            first_row: 0,
            rows: 0,
            encoding: VecDeque::new(),
            filter: None,
            segments: Vec::new(),
        }
    }

    /// Adds the leaf's next rows.
    pub fn add(&mut self, leaf: &Leaf, jobs: &JobQueue) {
        let start = self.rows;
        hash_values(leaf, |row, hash| {
            let row = start + row as u64;
            self.end_segments_before(row, jobs);
            self.entries.push(hash, (row - self.first_row) as u32);
        });
        self.rows += leaf.rows() as u64;
        self.end_segments_before(self.rows, jobs);
    }

    #[inline]
    fn end_segments_before(&mut self, row: u64, jobs: &JobQueue) {
        while row - self.first_row >= self.segment_rows {
            self.end_segment(self.first_row + self.segment_rows, jobs);
        }
    }

    fn end_segment(&mut self, end: u64, jobs: &JobQueue) {
        let entries = std::mem::take(&mut self.entries);
        let rows = std::mem::replace(&mut self.first_row, end)..end;
        self.encoding.push_back(jobs.spawn(async move { Ok(entries.encode(rows)) }));
    }

    pub fn end_last_segment(&mut self, jobs: &JobQueue) {
        if self.first_row < self.rows {
            self.end_segment(self.rows, jobs);
        }
    }

    /// Writes the segments that have ended, but for that many of the latest.
    pub async fn write_all_but(&mut self, kept: usize, output: &mut Output) -> Result<()> {
        while self.encoding.len() > kept
            && let Some(task) = self.encoding.pop_front()
        {
            let EncodedSegment { segment, buckets, filter } = task.await?;
            self.write_filter(output);
            self.segments.push(IndexSegment { offset: output.offset, ..segment });
            output.push(buckets.into());
            self.filter = Some(filter);
        }
        Ok(())
    }

    /// Writes the filter of the segment that was written last.
    pub fn write_filter(&mut self, output: &mut Output) {
        if let Some((filter, segment)) = self.filter.take().zip(self.segments.last_mut()) {
            segment.filter = Some(output.push_block(filter));
        }
    }
}
