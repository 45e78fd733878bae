//! Page assembly: packs one leaf's chunks into pages, in order.

use std::sync::{Arc, Weak};

use bytes::Bytes;
use prost::Message;

use super::chunks::Encoded;
use super::output::Output;
use crate::column::LeafShape;
use crate::encoding::{Encoding, StoredModel};
use crate::filter::Summaries;
use crate::format::{Block, ChunkEntry, PageHeader, proto};

/// Keeps a header quick to load for a lookup.
const MAX_CHUNKS: usize = 4096;
/// Keeps a page's decoded size, with one more chunk's, within 32 bits.
const MAX_DECODED_SIZE: u64 = 1 << 30;

/// About what one more page costs without its statistics: its header, a short chunk, and its description in
/// a checkpoint and at the end of the file.
const PAGE_COST: usize = 130;

pub struct PageWriter {
    shape: Arc<LeafShape>,
    open: Option<Box<OpenPage>>,
    /// The latest models in the file, which later pages may share.
    written: Vec<(Weak<StoredModel>, Block)>,
    /// A [`proto::Leaf`] so far. Messages merge when they are joined, and bytes take less memory.
    metadata: Vec<u8>,
    /// The rows that start in those pages.
    rows: u64,
    checkpointed: Checkpointed,
    /// That of the latest task.
    model: Weak<StoredModel>,
    /// The same, unless the task before had it too. The next one is then likely to have yet another.
    changing_model: Weak<StoredModel>,
    pub encodings: u64,
}

/// The pages that checkpoints have described.
#[derive(Default)]
struct Checkpointed {
    metadata_len: usize,
    rows: u64,
}

struct OpenPage {
    parts: Vec<Bytes>,
    chunks: Vec<ChunkEntry>,
    runs: Vec<ModelRun>,
    summaries: Summaries,
    chunks_len: usize,
    decoded_size: u64,
}

/// Chunks that have one model, or none.
struct ModelRun {
    first_chunk: u32,
    model: Option<Arc<StoredModel>>,
}

impl PageWriter {
    pub fn new(shape: Arc<LeafShape>) -> Self {
        Self {
            shape,
            open: None,
            written: Vec::new(),
            metadata: Vec::new(),
            rows: 0,
            checkpointed: Checkpointed::default(),
            model: Weak::new(),
            changing_model: Weak::new(),
            encodings: 0,
        }
    }

    /// The bytes that wait to be written.
    pub fn held(&self) -> usize {
        self.open.as_ref().map_or(0, |page| {
            let models: usize =
                page.runs.iter().flat_map(|run| &run.model).map(|model| model.memory).sum();
            page.chunks_len
                + models
                + size_of_val(page.chunks.as_slice())
                + page.summaries.memory_size()
        })
    }

    /// What those will take in the file, without their header. It takes time to store the models.
    pub fn stored_bytes(&self) -> usize {
        self.open.as_ref().map_or(0, |page| {
            let models = page.runs.iter().flat_map(|run| &run.model);
            page.chunks_len + models.map(|model| model.bytes().len()).sum::<usize>()
        })
    }

    /// Adds a task's chunks, and writes each page that they fill.
    pub fn add(&mut self, mut task: Encoded, page_bytes: usize, out: &mut Output) {
        self.encodings |= task.encodings;
        let model = task.model.as_ref().map_or_else(Weak::new, Arc::downgrade);
        self.changing_model = if model.ptr_eq(&self.model) { Weak::new() } else { model.clone() };
        self.model = model;
        let mut next = 0;
        while next < task.chunks.len() {
            let page = self.open.get_or_insert_with(|| Box::new(OpenPage::new(&self.shape)));
            let taken = page.take_chunks(&mut task, next, page_bytes);
            if self.shape.is_flat() {
                page.summaries.extend(&task.summaries, next..next + taken);
            }
            next += taken;
            if next < task.chunks.len() {
                self.flush(out);
            }
        }
    }

    /// Writes the open page, if there is one.
    pub fn flush(&mut self, out: &mut Output) {
        let Some(page) = self.open.take() else { return };
        let offset = out.offset;
        let is_flat = self.shape.is_flat();
        let run = |run: &ModelRun| proto::ModelRun {
            first_chunk: run.first_chunk,
            model: run.model.as_ref().map(|model| self.place(model, out)),
        };
        let models = page.runs.iter().map(run).collect();
        let statistics =
            (is_flat && page.chunks.len() > 1).then(|| out.push_block(page.summaries.encode()));
        let header =
            out.push_block(PageHeader::encode(out.offset, &page.chunks, models, statistics));
        let described = proto::Page {
            offset,
            header_start: header.offset - offset,
            header_len: header.len,
            header_checksum: header.checksum,
            chunks_len: page.chunks_len as u64,
            rows: page.chunks.iter().map(|chunk| u64::from(chunk.rows)).sum(),
            continues: page.chunks[0].rows == 0,
            decoded_size: page.decoded_size,
            statistics: is_flat.then(|| page.summaries.total()),
        };
        self.rows += described.rows;
        self.metadata
            .extend(proto::Leaf { pages: vec![described], ..Default::default() }.encode_to_vec());
        page.parts.into_iter().for_each(|part| out.push(part));
    }

    /// Where a model is, after writing it if it is new.
    fn place(&mut self, model: &Arc<StoredModel>, out: &mut Output) -> Block {
        if let Some((_, block)) =
            self.written.iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(model))
        {
            return *block;
        }
        let block = out.push_block(model.bytes().clone());
        self.written.truncate(3);
        self.written.insert(0, (Arc::downgrade(model), block));
        block
    }

    /// About what a checkpoint would add to the file for this leaf, if it came now.
    pub fn checkpoint_cost(&self) -> usize {
        let runs = self.open.iter().flat_map(|page| &page.runs);
        let mut models = runs.flat_map(|run| &run.model);
        let stored_twice = models.find(|model| Arc::as_ptr(model) == self.changing_model.as_ptr());
        let new_pages = self.metadata.len() - self.checkpointed.metadata_len;
        let statistics = self.open.as_ref().filter(|_| self.shape.is_flat());
        let statistics = statistics.map_or(0, |page| page.summaries.total().encoded_len());
        PAGE_COST + 2 * statistics + new_pages + stored_twice.map_or(0, |model| model.bytes().len())
    }

    /// The metadata of the pages that have been written since this was last called.
    pub fn checkpoint_metadata(&mut self, relation: Option<&proto::Relation>) -> Bytes {
        let now = Checkpointed { metadata_len: self.metadata.len(), rows: self.rows };
        let earlier = std::mem::replace(&mut self.checkpointed, now);
        let rest = proto::Leaf { earlier_rows: earlier.rows, ..self.without_pages(relation) };
        [&self.metadata[earlier.metadata_len..], &rest.encode_to_vec()].concat().into()
    }

    /// The leaf's metadata, once its last page is written.
    pub fn take_metadata(
        &mut self,
        relation: Option<&proto::Relation>,
        index: Vec<proto::IndexSegment>,
    ) -> Bytes {
        let rest = proto::Leaf { index, ..self.without_pages(relation) };
        self.metadata.extend(rest.encode_to_vec());
        std::mem::take(&mut self.metadata).into()
    }

    fn without_pages(&self, relation: Option<&proto::Relation>) -> proto::Leaf {
        let is_used = Encoding::all_in(self.encodings).any(Encoding::needs_predictions);
        let relation = relation.filter(|_| is_used).cloned();
        proto::Leaf { encodings: self.encodings, relation, ..Default::default() }
    }
}

impl OpenPage {
    fn new(shape: &LeafShape) -> Self {
        let summaries = Summaries::new(shape.value_type);
        Self {
            parts: Vec::new(),
            chunks: Vec::new(),
            runs: Vec::new(),
            summaries,
            chunks_len: 0,
            decoded_size: 0,
        }
    }

    /// Adds as many of the task's chunks from `first` on as fit, and returns their number.
    fn take_chunks(&mut self, task: &mut Encoded, first: usize, page_bytes: usize) -> usize {
        let first_chunk = self.chunks.len();
        let first_byte = self.chunks_len;
        for chunk in &task.chunks[first..] {
            if !self.fits(chunk, page_bytes) {
                break;
            }
            self.chunks.push(*chunk);
            self.chunks_len += chunk.len as usize;
            self.decoded_size += u64::from(chunk.decoded_size);
        }
        self.parts.push(task.bytes.split_to(self.chunks_len - first_byte));
        if let Some(newest) = &task.model {
            let models = self.runs.iter_mut().flat_map(|run| &mut run.model);
            models
                .filter(|old| old.lineage == newest.lineage)
                .for_each(|old| *old = newest.clone());
        }
        let last_model = self.runs.last().and_then(|run| run.model.as_ref());
        let is_new_model = last_model.map(Arc::as_ptr) != task.model.as_ref().map(Arc::as_ptr);
        if is_new_model && self.chunks.len() > first_chunk {
            self.runs.push(ModelRun { first_chunk: first_chunk as u32, model: task.model.clone() });
        }
        self.chunks.len() - first_chunk
    }

    fn fits(&self, chunk: &ChunkEntry, page_bytes: usize) -> bool {
        let fits = self.chunks_len + chunk.len as usize <= page_bytes;
        self.chunks.is_empty()
            || (fits && self.chunks.len() < MAX_CHUNKS && self.decoded_size < MAX_DECODED_SIZE)
    }
}
