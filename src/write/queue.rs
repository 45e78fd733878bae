//! The accumulation queues: one for each leaf, cut into encode tasks by bytes.
//!
//! Rows are copied in, so a queue never keeps a caller's buffer alive. They come in *steps*: the most
//! rows that fit a set size. Cuts are made only where a step ends, which depends on the rows alone
//! and not on where batches end.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;

use super::column::{ColumnState, TreeArray};
use super::leaf_options::LeafOptions;
use super::ledger::Ledger;
use super::relations::{self, Candidate, RelationPlan};
use crate::budget::WriteBudget;
use crate::column::{self, Leaf, gallop};
use crate::format::limits::MAX_ROWS;
use crate::pool::JobQueue;
use crate::{Error, Result};

const MAX_STEP_ROWS: usize = 1 << 16;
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

/// What a step holds so far.
#[derive(Clone, Copy, Default)]
struct Step {
    rows: usize,
    size: u64,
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
    max_step_size: u64,
    task_bytes: usize,
    /// Whether each queue may take a whole task's memory in advance, and save growing into it.
    may_reserve: bool,
    jobs: Arc<JobQueue>,
}

impl Queues {
    pub fn new(
        columns: Vec<ColumnState>,
        leaves: Vec<LeafOptions>,
        task_bytes: usize,
        budget: WriteBudget,
        jobs: Arc<JobQueue>,
    ) -> Self {
        Self {
            queues: leaves.iter().map(|leaf| Leaf::new(&leaf.shape)).collect(),
            ledger: Ledger::new(leaves.len(), budget.queues()),
            // Each step looks at every leaf, so in a wide table it has to be longer.
            max_step_size: (task_bytes / 4).max(leaves.len() * 4096).min(budget.step()) as u64,
            may_reserve: leaves.len() * task_bytes <= budget.queues(),
            rows: 0,
            input_bytes: 0,
            pending: Vec::new(),
            step: Step::default(),
            columns,
            relations: None,
            leaves,
            task_bytes,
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
        let before = if is_table { self.step } else { Step::default() };
        let step = self.extended(before, &pending)?;
        let rows = pending.rows.start..pending.rows.start + step.rows - before.rows;
        for array in &pending.arrays {
            self.columns[array.column].shred(array, rows.clone(), &mut self.queues)?;
        }
        pending.rows.start = rows.end;
        let has_ended = !pending.rows.is_empty() || !is_table || step.size > self.max_step_size;
        if is_table {
            self.step = if has_ended { Step::default() } else { step };
        }
        let mut full = Vec::new();
        if has_ended {
            self.input_bytes = self.input_bytes.saturating_add(step.size);
            full = self.end_step(&pending)?;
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

    /// The step with as many of the pending rows as fit.
    fn extended(&self, mut step: Step, pending: &Pending) -> Result<Step> {
        let node = |array: &TreeArray| self.columns[array.column].node_of(array);
        let (varying, fixed): (Vec<_>, Vec<_>) =
            pending.arrays.iter().partition(|array| node(array).varies);
        let row_size = fixed.iter().map(|array| node(array).slot_size).fold(0, u64::saturating_add);
        let first = pending.rows.start;
        let max_size = self.max_step_size;
        step.rows += gallop(pending.rows.len().min(MAX_STEP_ROWS - step.rows), |done, more| {
            let rows = first + done..first + done + more;
            let size_of =
                |array| column::decoded_size(node(array), &array.data, rows.clone(), max_size);
            let size = step.size.saturating_add(row_size.saturating_mul(more as u64));
            let size = varying.iter().copied().map(size_of).fold(size, u64::saturating_add);
            if size <= max_size {
                step.size = size;
            }
            size <= max_size
        });
        if step.rows > 0 || pending.rows.is_empty() {
            return Ok(step);
        }
        // A row that is too large for a step is one by itself.
        let mut size = 0;
        for array in &pending.arrays {
            size += self.columns[array.column].checked_size(array, first..first + 1, "a value")?;
        }
        Ok(Step { rows: 1, size: size.max(max_size + 1) })
    }

    fn end_step(&mut self, pending: &Pending) -> Result<Vec<Queued>> {
        let mut full = Vec::new();
        for array in &pending.arrays {
            for leaf in self.columns[array.column].leaves_of(array) {
                self.cut_if_full(leaf, &mut full)?;
            }
        }
        let first_evicted = full.len();
        for leaf in self.ledger.largest() {
            self.cut(leaf, &mut full);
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

    fn cut_if_full(&mut self, leaf: usize, full: &mut Vec<Queued>) -> Result<()> {
        let queue = &self.queues[leaf];
        let size = queue.size();
        let count = queue.values.len();
        let string_bytes = queue.values.all_string_bytes();
        let max_slots = if self.may_be_related(leaf) { MAX_RELATED_ROWS } else { MAX_TASK_SLOTS };
        let is_full = size >= self.task_bytes || queue.counts().any(|slots| slots >= max_slots);
        self.ledger.set(leaf, size);
        if is_full {
            self.cut(leaf, full);
        }
        let values = &mut self.queues[leaf].values;
        if self.may_reserve && size > self.task_bytes / 32 && !values.is_reserved(self.task_bytes) {
            let full_size = self.task_bytes as u64 + self.max_step_size;
            let when_full = |now: usize| (now as u64 * full_size / size as u64) as usize;
            values.reserve(when_full(count), when_full(string_bytes))?;
        }
        Ok(())
    }

    fn may_be_related(&self, leaf: usize) -> bool {
        match &self.relations {
            Some(plan) => plan.has(leaf),
            None => self.leaves[leaf].relatable_column.is_some(),
        }
    }

    /// Cuts a queue unless it is empty, and at the same row those that it has a relation with.
    fn cut(&mut self, leaf: usize, out: &mut Vec<Queued>) {
        if self.queues[leaf].rows() == 0 {
            return;
        }
        if self.relations.is_none() && self.may_be_related(leaf) {
            if self.queues[leaf].rows() >= relations::MIN_ROWS {
                self.relations = Some(RelationPlan::find(&self.candidates(), &self.jobs));
            } else {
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
    pub fn finish(&mut self) -> Vec<Queued> {
        let mut leaves = Vec::from_iter(0..self.queues.len());
        leaves.sort_by_key(|&leaf| std::cmp::Reverse(self.queues[leaf].values.all_string_bytes()));
        let mut rest = Vec::new();
        leaves.into_iter().for_each(|leaf| self.cut(leaf, &mut rest));
        rest
    }
}
