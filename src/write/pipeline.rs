//! Drives queues, tasks and pages within the memory budget.
//!
//! A task's chunks go to its page only when later tasks have used up the budget for tasks, however
//! early it finished, so the order of pages doesn't depend on timing. The caller waits no sooner, as
//! queues are cut in bursts, and the threads need all of one to stay busy while the next is queued.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use foldhash::HashMap;
use futures::FutureExt;
use futures::channel::oneshot;
use prost::Message;

use super::WriterOptions;
use super::checkpoints::Checkpoints;
use super::chunks::Encoded;
use super::column::ColumnState;
use super::index::IndexWriter;
use super::leaf_options::{LeafOptions, leaf_options};
use super::ledger::Ledger;
use super::output::Output;
use super::page::PageWriter;
use super::queue::{Queued, Queues};
use super::sink::Put;
use super::task::{EncodeTask, Leaning, Reference};
use crate::column::{Bounds, Cut, Leaf};
use crate::encoding::{Encoding, ReusableModels};
use crate::format::{self, MAGIC, proto};
use crate::io::Then;
use crate::pool::{Caller, JobQueue, Task};
use crate::schema::Conformer;
use crate::{Result, check_interrupt};

struct LeafState {
    options: LeafOptions,
    /// What its latest task will hand on.
    models: Option<oneshot::Receiver<ReusableModels>>,
    tasks_in_flight: usize,
    pages: PageWriter,
    index: Option<Box<IndexWriter>>,
}

struct InFlight {
    leaf: usize,
    memory: usize,
    task: Task<Vec<Encoded>>,
}

pub struct Pipeline {
    pub schema: SchemaRef,
    options: WriterOptions,
    queues: Queues,
    /// Oldest first.
    in_flight: VecDeque<InFlight>,
    in_flight_memory: usize,
    leaves: Vec<LeafState>,
    open_pages: Ledger,
    output: Output,
    checkpoints: Checkpoints,
    pub jobs: Arc<JobQueue>,
}

impl Pipeline {
    pub fn new(schema: SchemaRef, options: WriterOptions, caller: Caller) -> Result<Self> {
        let columns = ColumnState::all_of(&schema, &options)?;
        let leaf_options = leaf_options(&schema, &columns, &options)?;
        let segment_rows = options.budget.index_segment_rows(options.index.len().max(1));
        let leaves = leaf_options.clone().into_iter().map(|options| LeafState {
            index: options.is_indexed.then(|| Box::new(IndexWriter::new(segment_rows))),
            pages: PageWriter::new(options.shape.clone()),
            models: None,
            tasks_in_flight: 0,
            options,
        });
        let jobs = Arc::new(JobQueue::new(options.threads, caller));
        let mut output = Output::default();
        output.push(Bytes::from_static(&MAGIC));
        Ok(Self {
            queues: Queues::new(columns, leaf_options, &options, jobs.clone()),
            in_flight: VecDeque::new(),
            in_flight_memory: 0,
            open_pages: Ledger::new(leaves.len(), options.budget.open_pages()),
            leaves: leaves.collect(),
            checkpoints: Checkpoints::new(options.checkpoint_bytes),
            jobs,
            output,
            schema,
            options,
        })
    }

    /// Queues the batch that `conformer` gave last, and starts a task for each queue that fills.
    pub async fn write<K>(
        &mut self,
        batch: &RecordBatch,
        conformer: &Conformer,
        sink: &mut impl Put<K>,
    ) -> Result<()> {
        self.queues.load(batch)?;
        while let Some(full) = self.queues.step()? {
            check_interrupt()?;
            self.encode(full, sink).await?;
            if self.queues.is_between_steps() && self.checkpoints.is_due(self.queues.input_bytes) {
                self.checkpoint_if_cheap(conformer, sink).await?;
            }
        }
        self.send_output(sink).await
    }

    async fn checkpoint_if_cheap<K>(
        &mut self,
        conformer: &Conformer,
        sink: &mut impl Put<K>,
    ) -> Result<()> {
        self.wait_for_tasks(0, sink).await?;
        let cost = self.checkpoint_cost();
        if self.checkpoints.try_to_spend(cost, self.encoded_bytes()) {
            return self.checkpoint(conformer, sink, Then::Sync).await;
        }
        self.checkpoints.try_again_soon(self.queues.input_bytes);
        Ok(())
    }

    /// About what one would add to the file now.
    fn checkpoint_cost(&self) -> u64 {
        let field_size = |field| format::describe_column(field, vec![], vec![]).encoded_len();
        let fields: usize = self.schema.fields().iter().map(|field| field_size(field)).sum();
        let leaves: usize = self.leaves.iter().map(|leaf| leaf.pages.checkpoint_cost()).sum();
        (self.table().encoded_len() + fields + leaves) as u64
    }

    /// Writes out all the rows so far, with what it takes to read them if no more of the file follows.
    pub async fn checkpoint<K>(
        &mut self,
        conformer: &Conformer,
        sink: &mut impl Put<K>,
        then: Then,
    ) -> Result<()> {
        self.schema = conformer.schema_of_first(self.queues.queued_rows());
        self.checkpoints.start_interval(self.queues.input_bytes);
        self.checkpoints.is_asked_for |= then == Then::Keep;
        self.drain(sink).await?;
        for leaf in 0..self.leaves.len() {
            self.flush_page(leaf);
            self.send_output(sink).await?;
        }
        self.write_checkpoint();
        sink.put(std::mem::take(&mut self.output.parts), then).await
    }

    /// Encodes what is queued, and waits for every task.
    pub async fn drain<K>(&mut self, sink: &mut impl Put<K>) -> Result<()> {
        let rest = self.queues.cut_all();
        self.encode(rest, sink).await?;
        self.wait_for_tasks(0, sink).await
    }

    /// About the bytes of the rows that have been through their tasks.
    pub fn encoded_bytes(&self) -> u64 {
        self.output.offset
            + self.leaves.iter().map(|leaf| leaf.pages.stored_bytes() as u64).sum::<u64>()
    }

    /// Encodes what is still queued, and writes the open pages and the metadata.
    pub async fn finish<K>(&mut self, conformer: &Conformer, sink: &mut impl Put<K>) -> Result<()> {
        self.schema = conformer.schema();
        let rest = self.queues.cut_all();
        self.encode(rest, sink).await?;
        self.leaves
            .iter_mut()
            .flat_map(|leaf| &mut leaf.index)
            .for_each(|index| index.end_last_segment(&self.jobs));
        self.end_pages(sink).await?;
        for leaf in 0..self.leaves.len() {
            if let Some(index) = &mut self.leaves[leaf].index {
                index.write_all_but(0, &mut self.output).await?;
            }
            self.flush_page(leaf);
            self.send_output(sink).await?;
        }
        // With this one, damage to the metadata that follows costs no rows.
        let has_checkpoints = !self.checkpoints.written.is_empty();
        if self.checkpoints.is_asked_for
            || (has_checkpoints
                && self.checkpoints.try_to_spend(self.checkpoint_cost(), self.output.offset))
        {
            self.write_checkpoint();
        }
        // Opening a remote file reads its end, which then has the filters of a small one.
        for index in self.leaves.iter_mut().flat_map(|leaf| &mut leaf.index) {
            index.write_filter(&mut self.output);
        }
        self.write_metadata();
        sink.put(std::mem::take(&mut self.output.parts), Then::Commit).await
    }

    async fn encode<K>(&mut self, queues: Vec<Queued>, sink: &mut impl Put<K>) -> Result<()> {
        // Related queues are cut together, and references come first.
        let mut references = HashMap::default();
        for Queued { leaf, values } in queues {
            let values = Arc::new(values);
            for part in self.parts(leaf, &values) {
                let mut task = self.task(leaf, values.clone(), part);
                if task.part.is_none() {
                    self.relate(leaf, &mut task, &mut references);
                }
                self.start(leaf, task);
                self.wait_for_tasks(self.options.budget.tasks_in_flight(), sink).await?;
            }
            if let Some(index) = &mut self.leaves[leaf].index {
                index.add(&values, &self.jobs);
                index.write_all_but(1, &mut self.output).await?;
            }
        }
        Ok(())
    }

    /// Gives a task the references that it leans on, or adds it to them if others lean on it.
    fn relate(
        &self,
        leaf: usize,
        task: &mut EncodeTask,
        references: &mut HashMap<usize, Reference>,
    ) {
        let Some(plan) = self.queues.relations.as_ref().filter(|plan| plan.has(leaf)) else {
            return;
        };
        if let Some(dependent) = plan.dependents.get(&leaf).cloned() {
            let own = dependent.references.iter().map(|leaf| references.get(leaf).cloned());
            task.leaning =
                own.collect::<Option<_>>().map(|references| Leaning { dependent, references });
            return;
        }
        let (sender, receiver) = plan.keys.contains(&leaf).then(oneshot::channel).unzip();
        task.keys_out = sender;
        let keys = receiver.map(FutureExt::shared);
        let value_type = task.options.shape.value_type;
        references.insert(leaf, Reference { values: task.values.clone(), value_type, keys });
    }

    /// The part of a queue's values for each task: all for one, unless a huge row is among them.
    fn parts(&self, leaf: usize, values: &Leaf) -> Vec<Option<Cut>> {
        let size = self.options.task_bytes.max(64 << 10);
        if values.size() <= 2 * size {
            return vec![None];
        }
        let shape = &self.leaves[leaf].options.shape;
        let bounds = Bounds { items: usize::MAX / 2, size, decoded_size: u64::MAX };
        let next = |cut: &Cut| cut.next(values, shape, bounds, bounds);
        std::iter::successors(next(&Cut::whole(values, false).start()), next).map(Some).collect()
    }

    fn task(&mut self, leaf: usize, values: Arc<Leaf>, part: Option<Cut>) -> EncodeTask {
        let LeafState { options, models, .. } = &mut self.leaves[leaf];
        let size = match &part {
            Some(part) => values.size_between(&options.shape, &part.from, &part.to),
            None => values.size(),
        };
        let (models_out, next) = oneshot::channel();
        let models_in = models.replace(next);
        let options = options.clone();
        EncodeTask {
            options,
            values,
            part,
            size,
            models_in,
            models_out,
            leaning: None,
            keys_out: None,
        }
    }

    fn start(&mut self, leaf: usize, task: EncodeTask) {
        // Even an empty task takes some memory. A small one counts twice, as allocators keep small blocks
        // apart by size, so its chunks can't reuse the memory of its values.
        let memory = 1024 + task.size + task.size.min(128 << 10);
        let task = self.jobs.spawn(task.run(self.jobs.spawner()));
        self.in_flight.push_back(InFlight { leaf, memory, task });
        self.in_flight_memory += memory;
        self.leaves[leaf].tasks_in_flight += 1;
    }

    /// Adds the oldest tasks' chunks to their pages, until the others take at most `memory`.
    async fn wait_for_tasks<K>(&mut self, memory: usize, sink: &mut impl Put<K>) -> Result<()> {
        while let Some(oldest) = self.in_flight.pop_front_if(|_| self.in_flight_memory > memory) {
            self.add_to_page(oldest).await?;
            self.send_output(sink).await?;
        }
        Ok(())
    }

    /// Waits for every task. A leaf's page is written right after its last one, while others still run.
    async fn end_pages<K>(&mut self, sink: &mut impl Put<K>) -> Result<()> {
        while let Some(oldest) = self.in_flight.pop_front() {
            let leaf = oldest.leaf;
            self.add_to_page(oldest).await?;
            // The rest of an index goes before the page.
            if let LeafState { tasks_in_flight: 0, index: None, .. } = self.leaves[leaf] {
                self.flush_page(leaf);
            }
            self.send_output(sink).await?;
        }
        Ok(())
    }

    async fn add_to_page(&mut self, InFlight { leaf, memory, task }: InFlight) -> Result<()> {
        check_interrupt()?;
        self.in_flight_memory -= memory;
        let LeafState { pages, tasks_in_flight, .. } = &mut self.leaves[leaf];
        *tasks_in_flight -= 1;
        for encoded in task.await? {
            pages.add(encoded, self.options.page_bytes, &mut self.output);
        }
        self.open_pages.set(leaf, pages.held());
        for leaf in self.open_pages.largest() {
            self.flush_page(leaf);
        }
        Ok(())
    }

    fn flush_page(&mut self, leaf: usize) {
        self.leaves[leaf].pages.flush(&mut self.output);
        self.open_pages.set(leaf, 0);
    }

    async fn send_output<K>(&mut self, sink: &mut impl Put<K>) -> Result<()> {
        if self.output.parts.is_empty() {
            return Ok(());
        }
        sink.put(std::mem::take(&mut self.output.parts), Then::GoOn).await
    }

    fn table(&self) -> proto::Table {
        let metadata =
            self.schema.metadata().iter().map(|(key, value)| (key.clone(), value.clone()));
        let rows = self.queues.queued_rows();
        proto::Table { rows, metadata: metadata.collect(), checkpoints: Vec::new() }
    }

    /// Every page has to be written first.
    fn write_checkpoint(&mut self) {
        if self.checkpoints.cover(self.queues.queued_rows()) {
            return;
        }
        let mut columns = Vec::new();
        for (field, column) in self.schema.fields().iter().zip(&mut self.queues.columns) {
            let leaves = column.leaves().map(|leaf| {
                let relation = self.queues.relations.as_ref().and_then(|plan| plan.relation(leaf));
                self.leaves[leaf].pages.checkpoint_metadata(relation)
            });
            let leaves = leaves.collect();
            columns.push(format::describe_column(field, leaves, column.checkpoint_versions()));
        }
        self.checkpoints.write(self.table(), columns, &mut self.output);
    }

    fn write_metadata(&mut self) {
        let checkpoints = std::mem::take(&mut self.checkpoints.written);
        let table = proto::Table { checkpoints, ..self.table() };
        let fields = self.schema.fields().iter();
        let columns = fields.zip(&mut self.queues.columns).map(|(field, column)| {
            // Any leaf may be the first that a reader parses, so each says what the column needs.
            let shared =
                if column.has_shared_entries() { Encoding::SharedEntries.bit() } else { 0 };
            let leaves = column.leaves().map(|leaf| {
                let relation = self.queues.relations.as_ref().and_then(|plan| plan.relation(leaf));
                let LeafState { pages, index, .. } = &mut self.leaves[leaf];
                pages.encodings |= shared;
                let segments = index.take().map(|index| index.segments).unwrap_or_default();
                pages.take_metadata(relation, segments)
            });
            format::describe_column(field, leaves.collect(), column.take_versions())
        });
        self.output.parts.extend(format::encode_end(self.output.offset, columns, &table));
    }
}
