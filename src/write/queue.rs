//! The accumulation queues: one for each leaf, cut into encode tasks by bytes.
//!
//! Rows are copied in, so a queue never keeps a caller's buffer alive. They come in *steps*: the most
//! rows that weigh no more than a set amount. Cuts are made only where a step ends, which depends on
//! the rows alone and not on where batches end.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_data::ArrayData;

use super::ledger::Ledger;
use crate::column::{self, Leaf, LeafShape, Shape, gallop};
use crate::format::limits::{MAX_ROWS, MAX_VALUE_BYTES};
use crate::format::proto;
use crate::{Error, Result};

const MAX_STEP_ROWS: usize = 1 << 16;
/// Ends a task whose values are so narrow that its bytes don't.
const MAX_TASK_SLOTS: usize = 1 << 21;

pub struct ColumnState {
    pub shape: Shape,
    /// The leaves of each tree, numbered across all columns.
    tree_leaves: Vec<Range<usize>>,
    /// The rows that each tree has been given.
    tree_rows: Vec<u64>,
    /// For each dictionary's tree: where its current version starts, and its entries.
    starts: Vec<u64>,
    current: Vec<Option<ArrayData>>,
    pub versions: Vec<proto::Dictionary>,
}

impl ColumnState {
    pub fn new(shape: Shape, first_leaf: usize) -> Self {
        let (trees, mut end) = (shape.trees.len(), first_leaf);
        let tree_leaves = shape.trees.iter().map(|tree| {
            end += tree.leaf_count;
            end - tree.leaf_count..end
        });
        Self {
            tree_leaves: tree_leaves.collect(),
            tree_rows: vec![0; trees],
            starts: vec![0; trees],
            current: vec![None; trees],
            versions: vec![proto::Dictionary::default(); trees - 1],
            shape,
        }
    }

    pub fn leaves(&self) -> Range<usize> {
        self.tree_leaves[0].start..self.tree_leaves[0].start + self.shape.leaves.len()
    }

    /// Notes that `data` is next for `tree`, and adds a feed for each dictionary in it that changed.
    fn announce(
        &mut self,
        column: usize,
        tree: usize,
        data: &ArrayData,
        feeds: &mut Vec<Feed>,
    ) -> Result<()> {
        let mut dictionaries = Vec::new();
        if self.shape.trees.len() > 1 {
            column::dictionaries(&self.shape.trees[tree], data, &mut dictionaries);
        }
        for (inner, entries) in dictionaries {
            let last = self.current[inner].replace(entries.clone());
            if last.is_some_and(|last| column::same_rows(&self.shape, inner, &last, entries)) {
                continue;
            }
            if column::weigh(&self.shape.trees[inner], entries, 0..entries.len(), MAX_VALUE_BYTES)
                > MAX_VALUE_BYTES
            {
                return Err(self.too_large("a dictionary"));
            }
            self.versions[inner - 1].first_rows.push(self.tree_rows[tree]);
            self.versions[inner - 1].entries.push(entries.len() as u64);
            self.starts[inner] = self.tree_rows[inner];
            feeds.push(Feed {
                arrays: vec![(column, inner, entries.clone())],
                rows: 0..entries.len(),
                is_table: false,
            });
            self.announce(column, inner, entries, feeds)?;
        }
        self.tree_rows[tree] += data.len() as u64;
        Ok(())
    }

    fn too_large(&self, what: &str) -> Error {
        let name = self.shape.trees[0].field.name();
        Error::limit(format!(
            "{what} of column {name:?} is larger than the limit of {MAX_VALUE_BYTES} bytes"
        ))
    }
}

/// Rows that are yet to be queued: of the table, or of one dictionary.
struct Feed {
    /// Each with its column and its tree.
    arrays: Vec<(usize, usize, ArrayData)>,
    rows: Range<usize>,
    is_table: bool,
}

/// The rows and the weight so far.
#[derive(Clone, Copy, Default)]
struct Step(usize, u64);

pub struct Queues {
    pub columns: Vec<ColumnState>,
    pub rows: u64,
    shapes: Vec<Arc<LeafShape>>,
    queues: Vec<Leaf>,
    ledger: Ledger,
    /// The last is the next.
    feeds: Vec<Feed>,
    /// The table's step, which stays open between batches.
    step: Step,
    step_weight: u64,
    task_bytes: usize,
    /// Whether each queue may take a whole task's memory in advance, and save growing into it.
    is_roomy: bool,
}

impl Queues {
    pub fn new(columns: Vec<ColumnState>, task_bytes: usize, limit: usize) -> Self {
        let shapes: Vec<_> =
            columns.iter().flat_map(|column| column.shape.leaves.clone()).collect();
        // Each step looks at every leaf, so in a wide table it has to be longer.
        let step_weight = (task_bytes / 4).max(shapes.len() * 4096).min(limit / 4) as u64;
        Self {
            queues: shapes.iter().map(|shape| Leaf::new(shape)).collect(),
            ledger: Ledger::new(shapes.len(), limit),
            is_roomy: shapes.len() * task_bytes <= limit,
            rows: 0,
            feeds: Vec::new(),
            step: Step::default(),
            columns,
            shapes,
            step_weight,
            task_bytes,
        }
    }

    /// Takes a batch with the right schema, for [`Self::step`] to go through.
    pub fn load(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows = self.rows.saturating_add(batch.num_rows() as u64);
        if self.rows > MAX_ROWS {
            return Err(Error::limit(format!("there are more rows than the limit of {MAX_ROWS}")));
        }
        if batch.num_rows() > 0 && batch.num_columns() > 0 {
            let arrays: Vec<_> =
                (0..).zip(batch.columns()).map(|(at, array)| (at, 0, array.to_data())).collect();
            for (at, _, data) in &arrays {
                self.columns[*at].announce(*at, 0, data, &mut self.feeds)?;
            }
            self.feeds.insert(0, Feed { arrays, rows: 0..batch.num_rows(), is_table: true });
        }
        Ok(())
    }

    /// Queues rows up to the end of a step, and returns the queues that are then cut, each with its
    /// leaf's number. Returns `None` when the batch is used up.
    pub fn step(&mut self) -> Result<Option<Vec<(usize, Leaf)>>> {
        let Some(mut feed) = self.feeds.pop() else { return Ok(None) };
        let (rows, step) =
            self.measure(&feed, if feed.is_table { self.step } else { Step::default() })?;
        let rows = feed.rows.start..feed.rows.start + rows;
        for (column, tree, data) in &feed.arrays {
            let ColumnState { shape, tree_leaves, starts, .. } = &self.columns[*column];
            let leaves = &mut self.queues[tree_leaves[*tree].clone()];
            column::shred(&shape.trees[*tree], data, rows.clone(), starts, leaves).map_err(
                |error| error.within(format!("column {:?}", shape.trees[0].field.name())),
            )?;
        }
        feed.rows.start = rows.end;
        let has_ended = !feed.rows.is_empty() || !feed.is_table || step.1 > self.step_weight;
        if feed.is_table {
            self.step = if has_ended { Step::default() } else { step };
        }
        let cuts = if has_ended { self.end_step(&feed)? } else { Vec::new() };
        self.feeds.extend((!feed.rows.is_empty()).then_some(feed));
        Ok(Some(cuts))
    }

    /// How many of the feed's rows belong to `step`, and the step with them.
    fn measure(&self, feed: &Feed, Step(step_rows, mut weight): Step) -> Result<(usize, Step)> {
        let node = |(column, tree, _): &(usize, usize, ArrayData)| {
            &self.columns[*column].shape.trees[*tree]
        };
        let (varying, fixed): (Vec<_>, Vec<_>) =
            feed.arrays.iter().partition(|array| node(array).varies);
        let row_weight =
            fixed.iter().fold(0u64, |sum, array| sum.saturating_add(node(array).slot_weight));
        let first = feed.rows.start;
        let rows = gallop(feed.rows.len().min(MAX_STEP_ROWS - step_rows), |done, more| {
            let rows = first + done..first + done + more;
            let weights = varying
                .iter()
                .map(|array| column::weigh(node(array), &array.2, rows.clone(), self.step_weight));
            let total = weights
                .fold(row_weight.saturating_mul(more as u64), u64::saturating_add)
                .saturating_add(weight);
            let fits = total <= self.step_weight;
            weight = if fits { total } else { weight };
            fits
        });
        if step_rows + rows > 0 || feed.rows.is_empty() {
            return Ok((rows, Step(step_rows + rows, weight)));
        }
        // A row that is too heavy for a step is one by itself.
        for array in &feed.arrays {
            if column::weigh(node(array), &array.2, first..first + 1, MAX_VALUE_BYTES)
                > MAX_VALUE_BYTES
            {
                return Err(self.columns[array.0].too_large("a value"));
            }
        }
        Ok((1, Step(1, u64::MAX)))
    }

    fn end_step(&mut self, feed: &Feed) -> Result<Vec<(usize, Leaf)>> {
        let mut cuts = Vec::new();
        for (column, tree, _) in &feed.arrays {
            for leaf in self.columns[*column].tree_leaves[*tree].clone() {
                let queue = &mut self.queues[leaf];
                let (size, values) = (queue.size(), &queue.values);
                let (count, string_bytes) = (values.len(), values.string_bytes(values.len()));
                let is_full =
                    size >= self.task_bytes || queue.counts().any(|slots| slots >= MAX_TASK_SLOTS);
                self.ledger.set(leaf, size);
                if is_full {
                    cuts.push(self.cut(leaf));
                }
                if self.is_roomy
                    && size > self.task_bytes / 32
                    && !self.queues[leaf].values.is_reserved(self.task_bytes)
                {
                    let scale = |part: usize| {
                        (part as u64 * (self.task_bytes as u64 + self.step_weight) / size as u64)
                            as usize
                    };
                    self.queues[leaf].values.reserve(scale(count), scale(string_bytes))?;
                }
            }
        }
        for leaf in self.ledger.largest() {
            let (_, full) = self.cut(leaf);
            // It is likely to get as long again, and would copy itself several times on the way.
            let (count, half) = (full.values.len(), |len: usize| len.next_power_of_two() / 2);
            self.queues[leaf].values.reserve(half(count), half(full.values.string_bytes(count)))?;
            cuts.push((leaf, full));
        }
        Ok(cuts)
    }

    fn cut(&mut self, leaf: usize) -> (usize, Leaf) {
        self.ledger.set(leaf, 0);
        (leaf, std::mem::replace(&mut self.queues[leaf], Leaf::new(&self.shapes[leaf])))
    }

    /// Cuts all that is left, the slowest to encode first, so that the threads finish together.
    pub fn finish(&mut self) -> Vec<(usize, Leaf)> {
        let mut cuts: Vec<_> = (0..self.queues.len()).map(|leaf| self.cut(leaf)).collect();
        cuts.retain(|(_, queue)| queue.rows() > 0);
        cuts.sort_by_key(|(_, queue)| {
            std::cmp::Reverse(queue.values.string_bytes(queue.values.len()))
        });
        cuts
    }
}
