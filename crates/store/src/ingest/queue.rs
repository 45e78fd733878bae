//! The appends that wait for the log.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::receipt::Completion;
use super::streams::Stream;
use crate::Error;

/// The failures that are kept until a caller has seen them, or a flush reports the first.
const MOST_UNSEEN: usize = 1024;

/// Some rows in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Held {
    /// How many.
    pub rows: u64,
    /// The memory that they take. Once they are in the log, they are held encoded.
    pub bytes: u64,
}

pub struct Append {
    pub stream: Arc<Stream>,
    pub batches: Vec<RecordBatch>,
    pub rows: u64,
    pub bytes: usize,
    pub completion: Arc<Completion>,
    /// Why it is left out of its group, if it is.
    pub refusal: Option<Error>,
}

impl Append {
    pub fn new(stream: Arc<Stream>, batches: Vec<RecordBatch>) -> Self {
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        let sizes = batches.iter().map(RecordBatch::get_array_memory_size);
        let bytes = sizes.sum::<usize>() + size_of::<Self>();
        Self { stream, batches, rows, bytes, completion: Arc::default(), refusal: None }
    }
}

#[derive(Default)]
pub struct Queue {
    appends: VecDeque<Append>,
    /// Of those, and of the group that is on its way to the log.
    pub held: Held,
    /// How many appends have been queued, and how many of those have their outcome.
    pub submitted: u64,
    pub settled: u64,
    /// Failures that no caller has seen yet.
    pub unseen: Vec<Arc<Completion>>,
    pub is_closed: bool,
}

impl Queue {
    pub fn push(&mut self, append: Append) {
        self.held.rows += append.rows;
        self.held.bytes += append.bytes as u64;
        self.submitted += 1;
        self.appends.push_back(append);
    }

    /// The first append, and those after it that keep the group within `most` bytes.
    pub fn pop_group(&mut self, most: usize) -> Vec<Append> {
        let mut group = Vec::new();
        let mut bytes = 0;
        while let Some(append) =
            self.appends.pop_front_if(|it| bytes == 0 || bytes + it.bytes <= most)
        {
            bytes += append.bytes;
            group.push(append);
        }
        group
    }

    pub fn release(&mut self, group: &[Append]) {
        self.held.rows -= group.iter().map(|append| append.rows).sum::<u64>();
        self.held.bytes -= group.iter().map(|append| append.bytes as u64).sum::<u64>();
    }

    pub fn note_settled(&mut self, group: Vec<Append>) {
        self.settled += group.len() as u64;
        self.unseen.extend(group.into_iter().map(|append| append.completion));
        self.unseen.retain(|completion| completion.unseen_failure().is_some());
        self.unseen.truncate(MOST_UNSEEN);
    }
}
