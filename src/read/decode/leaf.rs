//! Goes through the chunks of one leaf, and checks each before anything reads it.
//!
//! A chunk that leans on other columns reads the same rows of those here, so no caller need know.

use std::borrow::Cow;
use std::ops::Range;

use arrow_buffer::BooleanBuffer;

use crate::column::chunk::Wanted;
use crate::column::{Leaf, LevelData, realign};
use crate::encoding::{Model, Scratch, Stream, ValueType, to_integers};
use crate::error::ensure;
use crate::filter::Selection;
use crate::format::proto::Term;
use crate::read::fetch::{Fetched, MemoryLimit, SharedChunk};
use crate::read::open::OpenLeaf;
use crate::read::plan::{chunk_runs, length};
use crate::wire::Input;
use crate::{Error, Result, kernel};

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
    /// Its first byte.
    offset: u64,
    leaf: &'a OpenLeaf,
    fetched: &'a Fetched,
    limit: &'a MemoryLimit,
    /// The first row that starts in it.
    pub first_row: u64,
    /// For a leaf that leans on others: the wanted rows, and which of them have a value.
    selection: &'a Selection,
    validity: Option<BooleanBuffer>,
    decoded_size: u64,
    input: Input<'a>,
    model: Option<&'a Model>,
}

impl<'a> Chunk<'a> {
    /// Appends the wanted slots of as many of the leaf's levels as `out` has.
    pub fn read_levels(&mut self, out: &mut [LevelData]) -> Result<()> {
        let start = out.first().map_or(0, LevelData::len);
        self.wanted.read_levels(&mut self.input, &self.leaf.shape.levels, out)?;
        if let (Some(level), Some(_)) = (out.first(), &self.leaf.meta.relation) {
            self.validity = level.bits(start..level.len());
        }
        Ok(())
    }

    /// After all the levels: the values. [`Self::ranges`] then tells which are wanted.
    pub fn values(&mut self) -> Result<Stream<'a>> {
        let value_type = self.leaf.shape.value_type;
        let stream = Stream::read(self.input, value_type, self.model, self.decoded_size as usize)?;
        // Batches that share an opaque chunk keep it decoded, and count it by its decoded size.
        let fits = (stream.len() * value_type.width()) as u64 <= self.decoded_size;
        ensure!(fits || self.rows <= 1 || !stream.is_opaque(), "more values than its size allows");
        self.wanted.within(stream.len())?;
        Ok(if stream.needs_predictions() {
            stream.with_predictions(self.predictions()?)
        } else {
            stream
        })
    }

    /// One for each wanted value.
    fn predictions(&self) -> Result<Vec<i64>> {
        let relation = self.leaf.meta.relation.as_ref().filter(|_| self.rows > 0);
        let relation = relation.ok_or_else(|| Error::corrupt("it leans on no column"))?;
        let rows = self.selection.head(self.first_row..self.first_row + self.rows as u64, u64::MAX);
        let count = rows.count() as usize;
        relation.predict(|term| self.read_reference(term, relation.is_map(), &rows, count))
    }

    /// A reference's integer or key beside each wanted value.
    fn read_reference(
        &self,
        term: &Term,
        as_keys: bool,
        rows: &Selection,
        count: usize,
    ) -> Result<Vec<i64>> {
        let index = self.fetched.plan.reference(term.column as usize);
        let index = index.ok_or_else(|| Error::corrupt("it leans on a column that isn't read"))?;
        let shape = &self.fetched.plan.leaves[index].shape;
        let mut leaf = Leaf::new(shape);
        leaf.values.reserve(if as_keys { 0 } else { count }, 0)?;
        let mut keys = Vec::with_capacity(if as_keys { count } else { 0 });
        let mut scratch = Scratch::default();
        read_leaf(self.fetched, index, rows, self.limit, &mut Wanted::default(), |mut chunk| {
            ensure!(
                as_keys || shape.value_type != ValueType::Bytes,
                "a sum or a product of strings"
            );
            ensure!(chunk.rows > 0, "a part of a row where whole ones belong");
            chunk.read_levels(&mut leaf.levels)?;
            let stream = chunk.values()?;
            if as_keys && stream.dictionary().is_some() {
                let codes = stream.codes(chunk.ranges(), &mut scratch)?;
                kernel::append_map(&mut keys, codes, |code| i64::from(code) + 1);
            } else if as_keys {
                // A sound file maps nothing from such a chunk.
                keys.extend(chunk.ranges().iter().cloned().flatten().map(|_| -1));
            } else {
                stream.decode(chunk.ranges(), &mut scratch, &mut leaf.values)?;
            }
            Ok(())
        })?;
        let integers = match as_keys {
            true => keys,
            false => to_integers(Cow::Owned(leaf.values), shape.value_type, term.exponent as u8),
        };
        let validity = leaf.levels.first_mut().and_then(LevelData::take_bits);
        let values = validity.as_ref().map_or(count, BooleanBuffer::count_set_bits);
        ensure!(integers.len() == values, "{} items where {values} belong", integers.len());
        Ok(realign(integers, validity.as_ref(), self.validity.as_ref()))
    }

    /// The place for all its values, if others are likely to want the rest of them.
    pub fn shared(&self) -> Option<SharedChunk> {
        self.fetched.shared.get(self.leaf, self.offset, self.rows, self.decoded_size)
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
            let run_bytes = match header.held(run.clone()) {
                Some(held) => Cow::Borrowed(held),
                None => fetched.bytes(header.extent(run.clone())).map_err(in_run)?,
            };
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
                        offset: extent.start,
                        leaf,
                        fetched,
                        limit,
                        first_row: held.start,
                        selection: rows,
                        validity: None,
                        decoded_size,
                        input: Input(bytes),
                        model: header.model_of(number).and_then(|block| fetched.model(leaf, block)),
                    })
                });
                result.map_err(|error| {
                    let error = error.within(format!("the chunk at byte {}", extent.start));
                    // Damage to a column that this one leans on costs only the rows that they share.
                    let own = header.touched_rows(chunk);
                    let named = error.rows().unwrap_or(own.clone());
                    let shared = own.start.max(named.start)..own.end.min(named.end);
                    leaf.locate(error, if shared.is_empty() { own } else { shared })
                })?;
            }
        }
    }
    Ok(())
}
