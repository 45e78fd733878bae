//! Goes through the chunks of a plan, and checks each before anything reads it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::file::OpenLeaf;
use super::plan::{PagePlan, Plan, READ_BYTES, SharedChunk, chunk_runs};
use super::room::Room;
use crate::column::chunk::Wanted;
use crate::column::{Level, Track};
use crate::encoding::{Model, Stream, ValueType};
use crate::error::ensure;
use crate::filter::Selection;
use crate::format::PageHeader;
use crate::wire::Input;
use crate::{Result, kernel};

/// How much of a mapped file is loaded ahead while a chunk decodes. The CPU won't cross pages by itself.
const PREFETCH_BYTES: usize = 4 << 10;
/// A chunk that weighs no more than this is decoded whatever room is left, as only a part may be wanted.
const LIGHT_CHUNK: u64 = 2 << 20;

/// A chunk whose checksum has passed, with the wanted rows of it.
pub struct Chunk<'a> {
    /// The rows that start in it.
    pub rows: usize,
    pub wanted: &'a mut Wanted,
    pub shared: Option<&'a SharedChunk>,
    weight: u64,
    input: Input<'a>,
    model: Option<&'a Model>,
    value_type: ValueType,
}

impl<'a> Chunk<'a> {
    /// Appends the wanted slots of the leaf's first levels to `tracks`.
    pub fn read_tracks(&mut self, levels: &[Level], tracks: &mut [Track]) -> Result<()> {
        self.wanted.read_tracks(&mut self.input, levels, tracks)
    }

    /// After all the tracks: the values, and which of them are wanted.
    pub fn values(&mut self) -> Result<(Stream<'a>, &[Range<usize>])> {
        let stream = Stream::read(self.input, self.value_type, self.model, self.weight as usize)?;
        // Batches that share an opaque chunk keep it decoded, and count it by its weight.
        let fits = (stream.len() * self.value_type.width()) as u64 <= self.weight;
        ensure!(
            fits || self.rows <= 1 || !stream.is_opaque(),
            "more values than its weight allows"
        );
        let ranges = self.wanted.within(stream.len())?;
        Ok((stream, ranges))
    }
}

/// A chunk as it was read, and what decoding it will take.
pub struct Unchecked<'a> {
    /// Its place in its page.
    pub number: usize,
    pub bytes: &'a [u8],
    pub model: Option<&'a Model>,
    pub shared: Option<&'a SharedChunk>,
}

/// What the chunks of one page are read with.
pub struct PageChunks<'a> {
    pub leaf: &'a OpenLeaf,
    pub header: &'a PageHeader,
    pub rows: &'a Selection,
    pub room: &'a Room,
}

impl PageChunks<'_> {
    /// Checks the chunk, and calls `visit` with it. An error says where it is.
    #[inline]
    pub fn visit(
        &self,
        Unchecked { number: chunk, bytes, model, shared }: Unchecked,
        wanted: &mut Wanted,
        visit: impl FnOnce(Chunk) -> Result<()>,
    ) -> Result<()> {
        let Self { leaf, header, room, .. } = *self;
        let (own, weight) = (header.rows(chunk..chunk + 1), header.weight(chunk..chunk + 1));
        let within = |range: Range<u64>| {
            (range.start - own.start) as usize..(range.end - own.start) as usize
        };
        let rows = within(own.clone()).end;
        wanted.rows = Some(rows);
        wanted.ranges.clear();
        wanted.ranges.extend(self.rows.within(own.clone()).map(within));
        wanted.all = rows == 0 || wanted.ranges.first() == Some(&(0..rows));

        let (input, value_type) = (Input(bytes), leaf.shape.value_type);
        let result = header.verify(chunk, bytes).and_then(|()| {
            // Strings are decoded before they can be weighed, but never past their chunk's weight.
            if weight > LIGHT_CHUNK && weight > room.left() {
                return Err(room.exceeded());
            }
            visit(Chunk { rows, weight, wanted, shared, input, model, value_type })
        });
        result.map_err(|error| {
            let place = format!("the chunk at byte {}", header.extent(chunk..chunk).start);
            leaf.blame(error.within(place), header.touched_rows(chunk..chunk + 1))
        })
    }
}

/// Calls `visit` with each chunk of one of the plan's leaves that holds any of `rows`, in order.
pub fn for_each_chunk(
    plan: &Plan,
    index: usize,
    rows: &Selection,
    room: &Room,
    wanted: &mut Wanted,
    mut visit: impl FnMut(Chunk) -> Result<()>,
) -> Result<()> {
    let leaf = &plan.leaves[index];
    for PagePlan { page, header, .. } in plan.pages(index) {
        let (chunks, mut models) =
            (PageChunks { leaf, header, rows, room }, header.models().peekable());
        for run in chunk_runs(header, &leaf.meta.pages[*page], rows, READ_BYTES) {
            let extent = header.extent(run.clone());
            let bytes = plan
                .bytes(extent.clone())
                .map_err(|error| leaf.blame(error, header.touched_rows(run.clone())))?;
            for chunk in run {
                let place = header.extent(chunk..chunk + 1);
                let (read, rest) = bytes.split_at((place.end - extent.start) as usize);
                if matches!(bytes, Cow::Borrowed(_)) {
                    kernel::prefetch(&rest[..rest.len().min(PREFETCH_BYTES)]);
                }
                while models.next_if(|(_, chunks)| chunks.end <= chunk).is_some() {}
                let model = models.peek().filter(|(_, chunks)| chunks.contains(&chunk));
                let model = model.and_then(|(block, _)| plan.model(index, block));
                let unchecked = Unchecked {
                    number: chunk,
                    bytes: &read[(place.start - extent.start) as usize..],
                    model: model.map(Arc::as_ref),
                    shared: plan.shared(index, place.start),
                };
                chunks.visit(unchecked, wanted, &mut visit)?;
            }
        }
    }
    Ok(())
}
