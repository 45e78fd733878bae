//! Goes through the chunks of one leaf, and checks each before anything reads it.

use std::borrow::Cow;
use std::ops::Range;

use crate::column::chunk::Wanted;
use crate::column::{LeafShape, LevelData};
use crate::encoding::{Model, Stream};
use crate::error::ensure;
use crate::filter::Selection;
use crate::read::fetch::{Fetched, MemoryLimit, SharedChunk};
use crate::read::plan::{chunk_runs, length};
use crate::wire::Input;
use crate::{Result, kernel};

/// A task reads at most about this much at a time, so that it is still in cache when it is decoded.
const READ_BYTES: u64 = 256 << 10;
/// How much of a mapped file is loaded ahead while a chunk decodes. The CPU won't cross pages by itself.
const PREFETCH_BYTES: usize = 4 << 10;
/// A chunk that decodes to no more than this passes any limit, as only a part of it may be wanted.
const SMALL_CHUNK_BYTES: u64 = 2 << 20;

/// A chunk whose checksum has passed, with the wanted rows of it.
pub struct Chunk<'a> {
    /// Its place in its page.
    pub number: usize,
    /// How many rows start in it.
    pub rows: usize,
    pub wanted: &'a mut Wanted,
    pub shared: Option<&'a SharedChunk>,
    shape: &'a LeafShape,
    decoded_size: u64,
    input: Input<'a>,
    model: Option<&'a Model>,
}

impl<'a> Chunk<'a> {
    /// Appends the wanted slots of as many of the leaf's levels as `out` has.
    pub fn read_levels(&mut self, out: &mut [LevelData]) -> Result<()> {
        self.wanted.read_levels(&mut self.input, &self.shape.levels, out)
    }

    /// After all the levels: the values. [`Self::ranges`] then tells which are wanted.
    pub fn values(&mut self) -> Result<Stream<'a>> {
        let value_type = self.shape.value_type;
        let stream = Stream::read(self.input, value_type, self.model, self.decoded_size as usize)?;
        // Batches that share an opaque chunk keep it decoded, and count it by its decoded size.
        let fits = (stream.len() * value_type.width()) as u64 <= self.decoded_size;
        ensure!(fits || self.rows <= 1 || !stream.is_opaque(), "more values than its size allows");
        self.wanted.within(stream.len())?;
        Ok(stream)
    }

    pub fn ranges(&self) -> &[Range<usize>] {
        &self.wanted.ranges
    }
}

/// Calls `visit` with each chunk of one of the plan's leaves that holds any of `rows`, in order.
/// An error says which chunk it is about, and which rows need that.
pub fn read_leaf(
    fetched: &Fetched,
    index: usize,
    rows: &Selection,
    limit: &MemoryLimit,
    wanted: &mut Wanted,
    mut visit: impl FnMut(Chunk) -> Result<()>,
) -> Result<()> {
    let leaf = &*fetched.plan.leaves[index];
    for header in fetched.plan.pages_of(index) {
        for run in chunk_runs(header, rows, READ_BYTES) {
            let in_run = |error| leaf.locate(error, header.touched_rows(run.clone()));
            let run_bytes = fetched.bytes(header.extent(run.clone())).map_err(in_run)?;
            let mut rest = Input(&run_bytes);
            for number in run {
                let chunk = number..number + 1;
                let extent = header.extent(chunk.clone());
                let bytes = rest.take(length(&extent) as usize)?;
                if matches!(run_bytes, Cow::Borrowed(_)) {
                    kernel::prefetch(&rest.0[..rest.0.len().min(PREFETCH_BYTES)]);
                }
                let held = header.rows(chunk.clone());
                let place = |row: u64| (row - held.start) as usize;
                let ranges =
                    rows.within(held.clone()).map(|rows| place(rows.start)..place(rows.end));
                wanted.start(place(held.end), ranges);
                let decoded_size = header.decoded_size(chunk.clone());
                let result = header.verify(number, bytes).and_then(|()| {
                    // Strings are decoded before they can be measured, but never past their chunk's size.
                    limit.check(if decoded_size > SMALL_CHUNK_BYTES { decoded_size } else { 0 })?;
                    visit(Chunk {
                        number,
                        rows: place(held.end),
                        wanted,
                        shared: fetched.shared(leaf, extent.start),
                        shape: &leaf.shape,
                        decoded_size,
                        input: Input(bytes),
                        model: header.model_of(number).and_then(|block| fetched.model(leaf, block)),
                    })
                });
                result.map_err(|error| {
                    let error = error.within(format!("the chunk at byte {}", extent.start));
                    leaf.locate(error, header.touched_rows(chunk))
                })?;
            }
        }
    }
    Ok(())
}
