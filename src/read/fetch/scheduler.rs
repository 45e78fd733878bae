//! One request's way to a file's bytes, and through its cache to page headers and models.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::memory_limit::MemoryLimit;
use crate::Result;
use crate::encoding::{Model, read_model};
use crate::format::PageHeader;
use crate::io::Requests;
use crate::pool::JobQueue;
use crate::read::open::{Key, OpenFile, OpenLeaf};
use crate::read::plan::{ModelRef, PageRef, Remaining, Workload, length};

pub struct Scheduler {
    pub file: Arc<OpenFile>,
    pub jobs: Arc<JobQueue>,
    /// What was asked for ahead of need, and the budget for that.
    pub ahead: Requests,
    pub read_ahead_bytes: u64,
    /// For the headers and models of several plans that are held at once, beside the limit of each.
    pub common_limit: Option<Arc<MemoryLimit>>,
    /// Whether the request is itself one of many jobs, and so gains nothing by starting others to decode.
    pub decodes_in_place: bool,
}

/// A part of the file that is parsed once and then cached.
pub trait Cached {
    type Parsed: Any + Send + Sync;
    fn key(&self) -> Key;
    fn extent(&self) -> Range<u64>;
    fn parse(&self, bytes: Bytes) -> Result<Self::Parsed>;
    fn memory_size(parsed: &Self::Parsed) -> usize;
}

impl Scheduler {
    pub fn new(file: Arc<OpenFile>, jobs: Arc<JobQueue>) -> Self {
        let read_ahead_bytes = file.options.budget.read_ahead();
        Self {
            file,
            jobs,
            ahead: Requests::default(),
            read_ahead_bytes,
            common_limit: None,
            decodes_in_place: false,
        }
    }

    /// One with the same threads and limits, which has asked for nothing yet.
    pub fn sibling(&self) -> Self {
        Self {
            read_ahead_bytes: self.read_ahead_bytes,
            common_limit: self.common_limit.clone(),
            decodes_in_place: self.decodes_in_place,
            ..Self::new(self.file.clone(), self.jobs.clone())
        }
    }

    pub fn workload<'a>(
        &'a self,
        leaves: &'a [Arc<OpenLeaf>],
        rows: &'a Remaining,
    ) -> Workload<'a> {
        let threads = if self.decodes_in_place { 1 } else { self.jobs.threads };
        Workload { file: &self.file, leaves, rows, threads }
    }

    pub async fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.ahead.fetch(ranges, &self.file.source, &self.jobs).await
    }

    pub fn is_cached<C: Cached>(&self, item: &C) -> bool {
        self.file.caches.metadata.get::<C::Parsed>([item.key()].into_iter())[0].is_some()
    }

    /// [`Self::load_within`] the most that any rows may need.
    pub async fn load<C: Cached>(&self, items: &[C]) -> Result<Vec<Arc<C::Parsed>>> {
        self.load_within(items, &MemoryLimit::new(self.file.options.max_metadata_bytes())).await
    }

    /// Gets each item from the cache, or else reads and parses it.
    pub async fn load_within<C: Cached>(
        &self,
        items: &[C],
        limit: &MemoryLimit,
    ) -> Result<Vec<Arc<C::Parsed>>> {
        let mut found = self.file.caches.metadata.get(items.iter().map(C::key));
        let missing: Vec<usize> = (0..items.len()).filter(|&at| found[at].is_none()).collect();
        let reserve = |bytes| {
            let mut limits = self.common_limit.as_deref().into_iter().chain([limit]);
            let reserved = limits.try_for_each(|limit| limit.reserve(bytes));
            reserved.map_err(|error| error.within("the headers and models"))
        };
        let extents: Vec<_> = missing.iter().map(|&at| items[at].extent()).collect();
        extents.iter().map(length).try_for_each(reserve)?;
        for (at, bytes) in missing.into_iter().zip(self.fetch(&extents).await?) {
            let parsed = Arc::new(items[at].parse(bytes)?);
            let size = C::memory_size(&parsed);
            reserve(size as u64)?;
            self.file.caches.metadata.insert(items[at].key(), parsed.clone(), size);
            found[at] = Some(parsed);
        }
        Ok(found.into_iter().flatten().collect())
    }
}

impl Cached for PageRef<'_> {
    type Parsed = PageHeader;

    fn key(&self) -> Key {
        Key::Header(self.leaf.id, self.page)
    }

    fn extent(&self) -> Range<u64> {
        // Reading so few bytes by themselves would cost more than decoding them, and a dataset has many such pages.
        const MAX_HELD_BYTES: u64 = 1 << 10;
        let page = self.meta();
        let header = page.header.range();
        if page.extent.end - header.end <= MAX_HELD_BYTES {
            header.start..page.extent.end
        } else {
            header
        }
    }

    fn parse(&self, bytes: Bytes) -> Result<PageHeader> {
        let page = self.meta();
        PageHeader::decode(bytes, page)
            .map_err(|error| self.leaf.locate(error, page.touched_rows()))
    }

    fn memory_size(header: &PageHeader) -> usize {
        header.memory_size()
    }
}

impl Cached for ModelRef<'_> {
    type Parsed = Model;

    fn key(&self) -> Key {
        Key::Model(self.leaf.id, self.block)
    }

    fn extent(&self) -> Range<u64> {
        self.block.range()
    }

    fn parse(&self, bytes: Bytes) -> Result<Model> {
        let shape = &self.leaf.shape;
        self.block
            .verify(&bytes, "model")
            .and_then(|()| read_model(&bytes, shape.value_type, shape.data_type.is_string()))
            .map_err(|error| self.leaf.locate(error, self.rows.clone()))
    }

    fn memory_size(model: &Model) -> usize {
        model.memory_size
    }
}
