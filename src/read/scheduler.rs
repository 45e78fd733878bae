//! Gets the bytes that a plan needs, in few requests.
//!
//! A local file needs little of this: a decode task reads its own chunks, since a cached read takes a
//! microsecond and leaves them in that core's cache. From an object store, nearby ranges are merged
//! across columns, and a scan has [`super::prefetch`] start them long before they are needed.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::Shared;

use super::cache::Key;
use super::file::{OpenFile, OpenLeaf};
use super::room::Room;
use crate::Result;
use crate::encoding::Model;
use crate::format::{Block, PageHeader};
use crate::io::{Reading, Source, Tuning};
use crate::pool::{Caller, Crew};

const LOCAL_TUNING: Tuning = Tuning { merge_gap: 0, request_bytes: 1 << 20 };

/// A request that has been made.
pub struct Extent {
    pub end: u64,
    /// No row from this one on needs it.
    pub end_row: u64,
    bytes: Shared<Reading>,
}

pub struct Scheduler {
    pub file: Arc<OpenFile>,
    pub crew: Arc<Crew>,
    /// What was asked for ahead of need, by its first byte.
    pub ahead: BTreeMap<u64, Extent>,
    /// The budget for that.
    pub read_ahead_bytes: u64,
    /// For the headers and models of several plans that are held at once, beside the room of each.
    pub common_room: Option<Arc<Room>>,
}

/// Sorts ranges, and joins those that `tuning` allows.
fn merged(mut ranges: Vec<Range<u64>>, tuning: Tuning) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(tuning.merge_gap);
        let joins = next.start < last.end
            || (is_near && next.end.saturating_sub(last.start) <= tuning.request_bytes);
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    ranges
}

/// The extents that hold all of `range` between them, and the part that each holds.
fn cover<'a>(
    extents: &'a BTreeMap<u64, Extent>,
    range: &Range<u64>,
) -> Option<Vec<(&'a Extent, Range<usize>)>> {
    let (mut parts, mut at) = (Vec::new(), range.start);
    while at < range.end {
        let (&start, extent) =
            extents.range(..=at).next_back().filter(|(_, extent)| extent.end > at)?;
        let end = extent.end.min(range.end);
        parts.push((extent, (at - start) as usize..(end - start) as usize));
        at = end;
    }
    Some(parts)
}

impl Scheduler {
    pub fn new(file: Arc<OpenFile>, crew: Arc<Crew>) -> Self {
        Self {
            read_ahead_bytes: file.options.memory_budget / 4 * 3,
            file,
            crew,
            ahead: BTreeMap::new(),
            common_room: None,
        }
    }

    /// One that shares this one's threads, and has nothing asked for yet.
    pub fn sibling(&self) -> Self {
        Self {
            read_ahead_bytes: self.read_ahead_bytes,
            common_room: self.common_room.clone(),
            ..Self::new(self.file.clone(), self.crew.clone())
        }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.file.source
    }

    pub fn request(&self, range: Range<u64>, end_row: u64) -> (u64, Extent) {
        let bytes = self.source().start(range.clone(), &self.crew).shared();
        (range.start, Extent { end: range.end, end_row, bytes })
    }

    /// The bytes of each range, in one round trip at most.
    pub async fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let source = self.source();
        let tuning = source.remote_tuning();
        if tuning.is_none() && self.crew.caller == Caller::Blocking {
            let read = |range: &Range<u64>| {
                source.in_tail(range).map_or_else(|| source.read_shared(range.clone()), Ok)
            };
            return ranges.iter().map(read).collect();
        }
        let is_missing = |range: &&Range<u64>| {
            source.in_tail(range).is_none() && cover(&self.ahead, range).is_none()
        };
        let missing = merged(
            ranges.iter().filter(is_missing).cloned().collect(),
            tuning.unwrap_or(LOCAL_TUNING),
        );
        let now: BTreeMap<u64, Extent> =
            missing.into_iter().map(|range| self.request(range, 0)).collect();
        let mut fetched = Vec::with_capacity(ranges.len());
        for range in ranges {
            let mut parts = Vec::from_iter(source.in_tail(range));
            if parts.is_empty() {
                for (extent, part) in
                    cover(&now, range).or_else(|| cover(&self.ahead, range)).unwrap_or_default()
                {
                    parts.push(extent.bytes.clone().await?.slice(part));
                }
            }
            fetched.push(if parts.len() == 1 {
                parts.swap_remove(0)
            } else {
                parts.concat().into()
            });
        }
        Ok(fetched)
    }

    /// Gets each item from the cache, or else reads and parses it. `parse` also returns its size.
    async fn load<I, T: Any + Send + Sync>(
        &self,
        items: &[I],
        room: &Room,
        place: impl Fn(&I) -> (Key, Range<u64>),
        parse: impl Fn(&I, Bytes) -> Result<(T, usize)>,
    ) -> Result<Vec<Arc<T>>> {
        let mut found = self.file.cache.get::<T>(items.iter().map(|item| place(item).0));
        let missing: Vec<usize> = (0..items.len()).filter(|&at| found[at].is_none()).collect();
        if !missing.is_empty() {
            let take = |bytes| {
                let mut rooms = self.common_room.as_deref().into_iter().chain([room]);
                rooms
                    .try_for_each(|room| room.take(bytes))
                    .map_err(|error| error.within("the headers and models"))
            };
            let ranges: Vec<_> = missing.iter().map(|&at| place(&items[at]).1).collect();
            ranges.iter().try_for_each(|range| take(range.end - range.start))?;
            for (at, bytes) in missing.into_iter().zip(self.fetch(&ranges).await?) {
                let (value, size) = parse(&items[at], bytes)?;
                take(size as u64)?;
                let value = found[at].insert(Arc::new(value));
                self.file.cache.insert(place(&items[at]).0, value.clone(), size);
            }
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// The header of each page, given as a leaf and a number in it.
    pub async fn headers(
        &self,
        pages: &[(&OpenLeaf, usize)],
        room: &Room,
    ) -> Result<Vec<Arc<PageHeader>>> {
        let place = |&(leaf, page): &(&OpenLeaf, usize)| {
            (Key::Header(leaf.id, page), leaf.meta.pages[page].header.range())
        };
        let parse = |&(leaf, page): &(&OpenLeaf, usize), bytes| {
            let page = &leaf.meta.pages[page];
            let header = PageHeader::decode(bytes, page)
                .map_err(|error| leaf.blame(error, page.touched_rows()))?;
            let size = header.memory_size();
            Ok((header, size))
        };
        self.load(pages, room, place, parse).await
    }

    pub fn has_model(&self, leaf: &OpenLeaf, model: &Block) -> bool {
        self.file.cache.get::<Model>([Key::Model(leaf.id, *model)].into_iter())[0].is_some()
    }

    /// Each model, given with its leaf and some rows that need it.
    pub async fn models(
        &self,
        models: &[(&OpenLeaf, Block, Range<u64>)],
        room: &Room,
    ) -> Result<Vec<Arc<Model>>> {
        let place =
            |(leaf, block, _): &(&OpenLeaf, Block, _)| (Key::Model(leaf.id, *block), block.range());
        let parse = |(leaf, block, rows): &(&OpenLeaf, Block, Range<u64>), bytes: Bytes| {
            let model = block
                .verify(&bytes, "model")
                .and_then(|()| Model::read(&bytes, leaf.shape.value_type));
            let model = model.map_err(|error| leaf.blame(error, rows.clone()))?;
            let size = model.memory_size();
            Ok((model, size))
        };
        self.load(models, room, place, parse).await
    }
}
