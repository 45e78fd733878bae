//! The accumulation queues: one for each leaf, cut into encode tasks by bytes.
//!
//! Rows are copied in, so a queue never keeps a caller's buffer alive. They come in [steps](super::step),
//! and cuts are made only where one ends.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::WriterOptions;
use super::column::{ColumnState, TreeArray};
use super::leaf_options::LeafOptions;
use super::ledger::Ledger;
use super::relations::{self, Candidate, RelationPlan};
use super::reservation::Reservation;
use super::step::{Step, StepLimits};
use crate::column::Leaf;
use crate::format::limits::MAX_ROWS;
use crate::pool::JobQueue;
use crate::{Error, Result};

/// Copying this much takes several times as long as waking a thread.
const BYTES_A_THREAD: u64 = 512 << 10;
/// Ends a task whose values are so narrow that its bytes don't.
const MAX_TASK_SLOTS: usize = 1 << 21;
/// The same for a leaf in a relation, whose task holds a prediction of eight bytes for each row.
const MAX_RELATED_ROWS: usize = 1 << 19;

/// What a queue held when it was cut.
pub struct Queued {
    pub leaf: usize,
    pub values: Leaf,
}

/// Rows that are yet to be queued: of the table, or of one dictionary.
struct Pending {
    arrays: Vec<TreeArray>,
    rows: Range<usize>,
}

pub struct Queues {
    pub columns: Vec<ColumnState>,
    /// All that have been loaded.
    rows: u64,
    /// The decoded size of the steps that have ended.
    pub input_bytes: u64,
    /// Found when the first queue that could have one is cut.
    pub relations: Option<RelationPlan>,
    leaves: Vec<LeafOptions>,
    queues: Vec<Leaf>,
    ledger: Ledger,
    /// The last is the next.
    pending: Vec<Pending>,
    /// The table's step, which stays open between batches.
    step: Step,
    step_limits: StepLimits,
    reservation: Reservation,
    jobs: Arc<JobQueue>,
}

/// Whether the other queues are cut at the same row.
#[derive(Clone, Copy, PartialEq)]
enum Cut {
    Alone,
    WithAll,
}

impl Queues {
    pub fn new(
        columns: Vec<ColumnState>,
        leaves: Vec<LeafOptions>,
        options: &WriterOptions,
        jobs: Arc<JobQueue>,
    ) -> Self {
        let WriterOptions { task_bytes, budget, .. } = *options;
        let step_limits = StepLimits::new(options, leaves.len());
        Self {
            queues: leaves.iter().map(|leaf| Leaf::new(&leaf.shape)).collect(),
            ledger: Ledger::new(leaves.len(), budget.queues()),
            step_limits,
            reservation: Reservation {
                is_allowed: leaves.len() * task_bytes <= budget.queues(),
                task_bytes,
                step_bytes: step_limits.column_bytes as usize,
            },
            rows: 0,
            input_bytes: 0,
            pending: Vec::new(),
            step: Step::default(),
            columns,
            relations: None,
            leaves,
            jobs,
        }
    }

    /// Takes a batch with the right schema, for [`Self::step`] to go through.
    pub fn load(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows = self.rows.saturating_add(batch.num_rows() as u64);
        if self.rows > MAX_ROWS {
            return Err(Error::limit(format!("there are more rows than the limit of {MAX_ROWS}")));
        }
        if batch.num_rows() == 0 || batch.num_columns() == 0 {
            return Ok(());
        }
        let mut arrays = Vec::new();
        let mut dictionaries = Vec::new();
        for (column, array) in batch.columns().iter().enumerate() {
            let array = TreeArray { column, tree: 0, data: array.to_data(), rows: 0..array.len() };
            self.columns[column].announce(&array, &mut dictionaries)?;
            arrays.push(array);
        }
        self.pending.push(Pending { arrays, rows: 0..batch.num_rows() });
        for entries in dictionaries {
            self.pending.push(Pending { rows: entries.rows.clone(), arrays: vec![entries] });
        }
        Ok(())
    }

    /// Queues rows up to the end of a step, and returns the queues that are then cut. Returns `None`
    /// when the batch is used up.
    pub fn step(&mut self) -> Result<Option<Vec<Queued>>> {
        let Some(mut pending) = self.pending.pop() else { return Ok(None) };
        let is_table = pending.arrays[0].tree == 0;
        let mut step = if is_table { std::mem::take(&mut self.step) } else { Step::default() };
        let size_before = step.size();
        let rows =
            step.extend(&pending.arrays, pending.rows.clone(), &self.columns, self.step_limits)?;
        self.shred(&pending.arrays, rows.clone(), step.size() - size_before)?;
        pending.rows.start = rows.end;
        let mut full = Vec::new();
        if !pending.rows.is_empty() || !is_table || step.is_oversized {
            self.input_bytes = self.input_bytes.saturating_add(step.size());
            full = self.end_step(&pending)?;
        } else {
            self.step = step;
        }
        self.pending.extend((!pending.rows.is_empty()).then_some(pending));
        Ok(Some(full))
    }

    /// The rows of the table that have gone into the queues.
    pub fn queued_rows(&self) -> u64 {
        self.rows - self.pending.first().map_or(0, |table| table.rows.len() as u64)
    }

    /// Whether a step of the table has just ended, and all dictionaries so far are queued.
    pub fn is_between_steps(&self) -> bool {
        self.step.rows == 0 && self.pending.len() <= 1
    }

    /// Copies rows of that decoded size into their queues. Threads that are idle take some of the columns.
    fn shred(&mut self, arrays: &[TreeArray], rows: Range<usize>, size: u64) -> Result<()> {
        let reservation = self.reservation;
        let mut later_queues = self.queues.as_mut_slice();
        let mut next_leaf = 0;
        let parts = arrays.iter().map(|array| {
            let leaves = self.columns[array.column].leaves_of(array);
            let queues;
            (queues, later_queues) = std::mem::take(&mut later_queues)[leaves.start - next_leaf..]
                .split_at_mut(leaves.len());
            next_leaf = leaves.end;
            (array, queues)
        });
        let arrays_a_thread = (arrays.len() as u64 * BYTES_A_THREAD).div_ceil(size.max(1));
        let results = self.jobs.map(parts, arrays_a_thread as usize, |(array, queues)| {
            let column = &self.columns[array.column];
            let mut rest = rows.clone();
            // The first few rows show what to reserve for the others.
            if reservation.is_allowed
                && size >= BYTES_A_THREAD / 2
                && queues.iter().all(|queue| queue.rows() == 0)
            {
                rest.start += rows.len() / 8;
                column.shred(array, rows.start..rest.start, queues)?;
            }
            queues.iter_mut().try_for_each(|queue| reservation.grow(queue))?;
            column.shred(array, rest, queues)
        });
        results.into_iter().collect()
    }

    fn end_step(&mut self, pending: &Pending) -> Result<Vec<Queued>> {
        let mut full = Vec::new();
        for array in &pending.arrays {
            for leaf in self.columns[array.column].leaves_of(array) {
                self.cut_if_full(leaf, &mut full);
            }
        }
        let first_evicted = full.len();
        for leaf in self.ledger.largest() {
            self.cut(leaf, Cut::Alone, &mut full);
        }
        for Queued { leaf, values } in &full[first_evicted..] {
            // It is likely to get as long again, and would copy itself several times on the way.
            let half = |len: usize| len.next_power_of_two() / 2;
            let values = &values.values;
            self.queues[*leaf]
                .values
                .reserve(half(values.len()), half(values.all_string_bytes()))?;
        }
        Ok(full)
    }

    fn cut_if_full(&mut self, leaf: usize, full: &mut Vec<Queued>) {
        let queue = &self.queues[leaf];
        let size = queue.size();
        let max_slots = if self.may_be_related(leaf) { MAX_RELATED_ROWS } else { MAX_TASK_SLOTS };
        let is_full =
            size >= self.reservation.task_bytes || queue.counts().any(|slots| slots >= max_slots);
        self.ledger.set(leaf, size);
        if is_full {
            self.cut(leaf, Cut::Alone, full);
        }
    }

    fn may_be_related(&self, leaf: usize) -> bool {
        match &self.relations {
            Some(plan) => plan.has(leaf),
            None => self.leaves[leaf].relatable_column.is_some(),
        }
    }

    /// Cuts a queue unless it is empty, and at the same row those that it has a relation with.
    fn cut(&mut self, leaf: usize, cut: Cut, out: &mut Vec<Queued>) {
        if self.queues[leaf].rows() == 0 {
            return;
        }
        if self.relations.is_none() && self.may_be_related(leaf) {
            if self.queues[leaf].rows() >= relations::MIN_ROWS {
                self.relations = Some(RelationPlan::find(&self.candidates(), &self.jobs));
            } else if cut == Cut::Alone {
                // A column of long values fills its task too soon, and leaves the others to go on.
                self.leaves[leaf].relatable_column = None;
            }
        }
        let group = self.relations.as_ref().map_or([leaf].into(), |plan| plan.group_of(leaf));
        for &leaf in &*group {
            self.ledger.set(leaf, 0);
            let values =
                std::mem::replace(&mut self.queues[leaf], Leaf::new(&self.leaves[leaf].shape));
            out.push(Queued { leaf, values });
        }
    }

    fn candidates(&self) -> Vec<Candidate<'_>> {
        let mut candidates = Vec::new();
        for (leaf, (options, values)) in self.leaves.iter().zip(&self.queues).enumerate() {
            let settings = options.settings;
            let column = options.relatable_column;
            candidates.extend(column.map(|column| Candidate { column, leaf, values, settings }));
        }
        candidates
    }

    /// Cuts all that is left, the slowest to encode first, so that the threads finish together.
    pub fn cut_all(&mut self) -> Vec<Queued> {
        let mut leaves = Vec::from_iter(0..self.queues.len());
        leaves.sort_by_key(|&leaf| std::cmp::Reverse(self.queues[leaf].values.all_string_bytes()));
        let mut rest = Vec::new();
        leaves.into_iter().for_each(|leaf| self.cut(leaf, Cut::WithAll, &mut rest));
        rest
    }
}
