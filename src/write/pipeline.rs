//! Drives queues, tasks and pages within the memory budget. It does no I/O.
//!
//! Queues, tasks in flight and open pages each have a share of the budget. A task's chunks go to its
//! page only when later tasks have used up the share for tasks, however early it finished, so the
//! order of pages doesn't depend on timing. Only then does the caller wait: queues are cut in bursts,
//! and the threads need all of one to stay busy while the next is queued.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;

use super::WriterOptions;
use super::ledger::Ledger;
use super::page::{Output, PageWriter};
use super::queue::{ColumnState, Queues};
use super::recipe::{Recipe, recipes};
use super::task::{self, Encoded, Turns};
use crate::column::{Bounds, Cut, Leaf, Shape};
use crate::encoding::ValueType;
use crate::format::limits::MAX_LEAVES;
use crate::format::{self, Directory, MAGIC, proto};
use crate::pool::{Crew, Job, Task};
use crate::{Error, Result, check_interrupt, memory};

struct LeafState {
    recipe: Recipe,
    turns: Turns,
    pages: PageWriter,
}

/// Values that are cut, and wait to become a task.
struct Work {
    leaf: usize,
    values: Arc<Leaf>,
    /// The part for this task, if they are too many for one.
    part: Option<Cut>,
    size: usize,
}

pub struct Pipeline {
    schema: SchemaRef,
    options: WriterOptions,
    crew: Arc<Crew>,
    queues: Queues,
    leaves: Vec<LeafState>,
    waiting: VecDeque<Work>,
    /// Oldest first, each with its leaf and the memory that it counts for.
    in_flight: VecDeque<(usize, usize, Task<Encoded>)>,
    in_flight_bytes: usize,
    /// Jobs in flight that would only wait for their leaf's model to be trained, while a thread
    /// could do other work.
    held: Vec<(usize, Job)>,
    pages: Ledger,
    output: Output,
    /// Once the input has ended, the next leaf whose page is to be flushed.
    closing: Option<usize>,
}

impl Pipeline {
    pub fn new(schema: SchemaRef, options: WriterOptions, crew: Arc<Crew>) -> Result<Self> {
        let (mut columns, mut leaf_count) = (Vec::new(), 0);
        for field in schema.fields() {
            let shape =
                Shape::new(field).and_then(|shape| format::check_field(field).map(|()| shape));
            let shape =
                shape.map_err(|error| error.within(format!("column {:?}", field.name())))?;
            leaf_count += shape.leaves.len();
            if leaf_count > MAX_LEAVES {
                return Err(Error::limit(format!(
                    "there are more leaf columns than the limit of {MAX_LEAVES}"
                )));
            }
            let first_leaf = leaf_count - shape.leaves.len();
            columns.push(ColumnState::new(shape, first_leaf));
        }
        let share = options.memory_budget / 4;
        let leaves = recipes(&schema, &columns, &options)?.into_iter().map(|recipe| LeafState {
            pages: PageWriter::new(recipe.shape.clone()),
            turns: Turns::default(),
            recipe,
        });
        let mut output = Output::default();
        output.push(Bytes::from_static(&MAGIC));
        Ok(Self {
            leaves: leaves.collect(),
            queues: Queues::new(columns, options.task_bytes, share),
            waiting: VecDeque::new(),
            in_flight: VecDeque::new(),
            in_flight_bytes: 0,
            held: Vec::new(),
            pages: Ledger::new(leaf_count, share),
            closing: None,
            output,
            schema,
            options,
            crew,
        })
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn load(&mut self, batch: &RecordBatch) -> Result<()> {
        self.queues.load(batch)
    }

    /// Ends the input, with the metadata that the schema has come to. The file is complete when
    /// [`Self::next_output`] has nothing more.
    pub fn close(&mut self, schema: SchemaRef) {
        self.schema = schema;
        self.queues.finish().into_iter().for_each(|(leaf, values)| self.divide(leaf, values));
        self.closing = Some(0);
    }

    /// Works until there are bytes for the sink, or until all that was loaded is queued.
    pub async fn next_output(&mut self) -> Result<Option<Vec<Bytes>>> {
        loop {
            check_interrupt()?;
            let is_draining = self.closing.is_some() && self.waiting.is_empty();
            // A task that is over the share by itself stays alone in flight.
            if (self.in_flight_bytes > self.options.memory_budget / 8 || is_draining)
                && let Some((leaf, size, task)) = self.in_flight.pop_front()
            {
                self.in_flight_bytes -= size;
                self.release(|_| true);
                self.add_to_page(leaf, task.await?);
            } else if let Some(work) = self.waiting.pop_front() {
                self.start(work);
            } else if let Some(leaf) = self.closing {
                match leaf.cmp(&self.leaves.len()) {
                    std::cmp::Ordering::Less => self.leaves[leaf].pages.flush(&mut self.output),
                    std::cmp::Ordering::Equal => self.write_metadata(),
                    std::cmp::Ordering::Greater => return Ok(None),
                }
                self.closing = Some(leaf + 1);
            } else if let Some(cuts) = self.queues.step()? {
                cuts.into_iter().for_each(|(leaf, values)| self.divide(leaf, values));
            } else {
                return Ok(None);
            }
            if !self.output.parts.is_empty() {
                return Ok(Some(std::mem::take(&mut self.output.parts)));
            }
        }
    }

    /// Makes one task of a queue's values, or several if a huge row is among them.
    fn divide(&mut self, leaf: usize, values: Leaf) {
        let (size, values) = (values.size(), Arc::new(values));
        if size <= 2 * self.options.task_bytes.max(64 << 10) {
            return self.waiting.push_back(Work { leaf, values, part: None, size });
        }
        let shape = &self.leaves[leaf].recipe.shape;
        let bounds = Bounds {
            items: usize::MAX / 2,
            size: self.options.task_bytes.max(64 << 10),
            weight: u64::MAX,
        };
        let cuts = std::iter::successors(Some(Cut::before_rows(&values)), |cut| {
            cut.next(&values, shape, bounds, bounds)
        });
        for cut in cuts.skip(1) {
            let size = values.size_between(shape, &cut.from, &cut.to);
            self.waiting.push_back(Work { leaf, values: values.clone(), part: Some(cut), size });
        }
    }

    fn start(&mut self, Work { leaf, values, part, size }: Work) {
        let LeafState { recipe, turns, .. } = &mut self.leaves[leaf];
        let must_wait = recipe.shape.value_type == ValueType::Bytes && turns.is_undecided();
        let (recipe, turn) = (recipe.clone(), turns.next());
        let (job, task) = Job::new(move || {
            // A huge value is copied to its piece, and encoders make buffers of up to twice its size.
            memory::ensure_available(size, 4)?;
            let Some(part) = part else { return task::encode(&recipe, &values, false, turn) };
            let mut piece = Leaf::new(&recipe.shape);
            piece.extend(&values, &part.from, &part.to);
            drop(values);
            task::encode(&recipe, &piece, part.row_end.is_some(), turn)
        });
        if must_wait {
            self.held.push((leaf, job));
        } else {
            self.release(|turns| !turns.is_undecided());
            self.crew.start(job);
        }
        // Even an empty task takes some memory. A small one counts twice, as allocators keep small blocks
        // apart by size, so its chunks can't reuse the memory of its values.
        let memory = 1024 + size + size.min(128 << 10);
        self.in_flight.push_back((leaf, memory, task));
        self.in_flight_bytes += memory;
    }

    /// Starts the held jobs of the leaves that are `ready`.
    fn release(&mut self, ready: impl Fn(&Turns) -> bool) {
        // Asked once for each leaf, so that its jobs can't overtake each other.
        let mut answers = foldhash::HashMap::default();
        let is_ready = |(leaf, _): &mut (usize, Job)| {
            *answers.entry(*leaf).or_insert_with(|| ready(&self.leaves[*leaf].turns))
        };
        self.held.extract_if(.., is_ready).for_each(|(_, job)| self.crew.start(job));
    }

    fn add_to_page(&mut self, leaf: usize, encoded: Encoded) {
        let pages = &mut self.leaves[leaf].pages;
        pages.add(encoded, self.options.page_bytes, &mut self.output);
        self.pages.set(leaf, pages.held());
        for leaf in self.pages.largest() {
            self.leaves[leaf].pages.flush(&mut self.output);
            self.pages.set(leaf, 0);
        }
    }

    fn write_metadata(&mut self) {
        let metadata = self
            .schema
            .metadata()
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let table = proto::Table { rows: self.queues.rows, metadata };
        let mut blocks = Vec::new();
        for (field, column) in self.schema.fields().iter().zip(&mut self.queues.columns) {
            let leaves =
                self.leaves[column.leaves()].iter_mut().map(|leaf| leaf.pages.take_metadata());
            let bytes = format::encode_column(
                field,
                leaves.collect(),
                std::mem::take(&mut column.versions),
            );
            blocks.push((field.name().as_str(), self.output.push_block(bytes)));
        }
        let directory = self.output.push_block(Directory::encode(&blocks, &table));
        self.output.push(format::encode_footer(directory, blocks.len()).into());
    }
}
