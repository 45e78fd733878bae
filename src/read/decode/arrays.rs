//! Decodes leaves, and assembles them into arrays.

use std::ops::Range;
use std::sync::Arc;

use arrow_data::ArrayData;

use super::leaf::{Chunk, read_leaf};
use crate::column::chunk::Wanted;
use crate::column::{self, Dictionary, Leaf, Position};
use crate::encoding::{Scratch, ValueType, Values};
use crate::error::ensure;
use crate::filter::Selection;
use crate::kernel::{self, SymbolTable};
use crate::read::fetch::{Fetched, MemoryLimit};
use crate::read::open::Projection;
use crate::read::plan::{BatchRows, decoded_size};
use crate::{Error, Result, memory};

/// All that it takes to decode the rows of a plan, or any part of them.
pub struct Decoder {
    pub projection: Arc<Projection>,
    pub fetched: Fetched,
    /// For each output.
    pub dictionaries: Arc<Vec<Vec<Dictionary>>>,
}

impl Decoder {
    /// The array of each of the projection's `outputs`.
    pub fn arrays(
        &self,
        outputs: Range<usize>,
        rows: &BatchRows,
        limit: &MemoryLimit,
    ) -> Result<Vec<ArrayData>> {
        let earlier = &self.projection.outputs[..outputs.start];
        let mut next_leaf: usize = earlier.iter().map(|output| output.node.leaf_count).sum();
        let order = rows.order();
        let mut decoder = LeafDecoder::new(&self.fetched, &rows.selection, limit);
        let mut arrays = Vec::with_capacity(outputs.len());
        let mut leaves = Vec::new();
        for index in outputs {
            let output = &self.projection.outputs[index];
            let locate = |error: Error| {
                let error = error.in_rows(rows.selection.span());
                error.within(format!("column {:?}", output.column.name()))
            };
            leaves.clear();
            for at in next_leaf..next_leaf + output.node.leaf_count {
                let shape = &*self.fetched.plan.leaves[at].shape;
                let mut leaf = Leaf::new(shape);
                leaf.keys = self.projection.shares_strings[at].then(Vec::new);
                let reserved = decoder.reserve(at, &mut leaf)?;
                let mut reservation = limit.reservation();
                let mut grown =
                    |leaf: &Leaf| reservation.grow_to(leaf.footprint(shape)?.max(reserved));
                decoder.fill(at, &mut leaf, &mut grown)?;
                leaf.check_levels(shape, &mut decoder.checked).map_err(locate)?;
                leaves.push(match &order {
                    Some(order) => leaf.reordered(shape, order, grown).map_err(locate)?,
                    None => leaf,
                });
            }
            next_leaf += output.node.leaf_count;
            let dictionaries = self.dictionaries.get(index).map_or(&[][..], Vec::as_slice);
            let count = rows.count() as usize;
            let reserve = |bytes| limit.reserve(bytes);
            let array = column::assemble(&output.node, &mut leaves, count, dictionaries, &reserve);
            arrays.push(array.map_err(locate)?);
        }
        Ok(arrays)
    }
}

/// How [`decode_leaf`] gives a leaf's values.
#[derive(Clone, Copy)]
pub enum ValueForm {
    /// Only as a count.
    Absent,
    /// With [keys](Leaf::keys), so that the entries of a dictionary are there once.
    Keyed,
    Plain,
}

/// All the fetched rows of one of the plan's leaves.
pub fn decode_leaf(
    fetched: &Fetched,
    index: usize,
    form: ValueForm,
    limit: &MemoryLimit,
) -> Result<Leaf> {
    let rows = &fetched.plan.rows.selection;
    let open = &fetched.plan.leaves[index];
    let mut leaf = Leaf::new(&open.shape);
    match form {
        ValueForm::Absent => leaf.values = Values::Absent(0),
        ValueForm::Keyed => leaf.keys = Some(Vec::new()),
        ValueForm::Plain => {}
    }
    let mut decoder = LeafDecoder::new(fetched, rows, limit);
    let mut reservation = limit.reservation();
    decoder.fill(index, &mut leaf, |leaf| reservation.grow_to(leaf.footprint(&open.shape)?))?;
    let checked = leaf.check_levels(&open.shape, &mut decoder.checked).and_then(|()| {
        ensure!(
            leaf.rows() as u64 == rows.count(),
            "{} rows where {} belong",
            leaf.rows(),
            rows.count()
        );
        Ok(())
    });
    checked.map(|()| leaf).map_err(|error| open.locate(error, rows.span()))
}

/// Decodes the same rows of one leaf after another.
struct LeafDecoder<'a> {
    fetched: &'a Fetched,
    rows: &'a Selection,
    row_count: u64,
    limit: &'a MemoryLimit,
    wanted: Wanted,
    scratch: Scratch,
    /// The place in the leaf up to which its levels are known to agree.
    checked: Position,
}

/// For a leaf whose strings share their bytes: the dictionary that was copied to it last, and where to.
#[derive(Default)]
struct CopiedEntries {
    address: usize,
    first: u32,
}

impl<'a> LeafDecoder<'a> {
    fn new(fetched: &'a Fetched, rows: &'a Selection, limit: &'a MemoryLimit) -> Self {
        let (wanted, scratch, checked) = Default::default();
        Self { fetched, rows, row_count: rows.count(), limit, wanted, scratch, checked }
    }

    /// Lets the values be decoded straight into their final buffer, and returns about the size of that.
    fn reserve(&self, index: usize, leaf: &mut Leaf) -> Result<u64> {
        let plan = &self.fetched.plan;
        let shape = &*plan.leaves[index].shape;
        let width = shape.value_type.width().max(1);
        let fixed = shape.slot_sizes[0].saturating_mul(self.row_count).min(self.limit.available());
        let is_small_lookup =
            self.row_count == 1 && plan.decoded_size <= memory::ORDINARY_BYTES as u64;
        if leaf.keys.is_some() || (shape.varies() && is_small_lookup) {
            return Ok(fixed);
        } else if !shape.varies() {
            return leaf.values.reserve(fixed as usize / width, 0).map(|()| fixed);
        }
        // The estimate is exact but for the chunks at the ends.
        let estimate: u64 =
            plan.pages_of(index).map(|header| decoded_size(header, self.rows)).sum();
        let varying = estimate.min(self.limit.available()).saturating_sub(fixed) as usize;
        let bytes = varying + varying / 32 + varying.min(SymbolTable::SLACK);
        match shape.value_type {
            ValueType::Bytes => {
                leaf.values.reserve((self.row_count as usize).min(fixed as usize / width), bytes)?
            }
            _ => leaf.values.reserve(bytes / width, 0)?,
        }
        Ok(fixed + varying as u64)
    }

    /// Appends the rows to `leaf`. `grown` is called after each chunk, and can stop it.
    fn fill(
        &mut self,
        index: usize,
        leaf: &mut Leaf,
        mut grown: impl FnMut(&Leaf) -> Result<()>,
    ) -> Result<()> {
        let Self { fetched, rows, row_count, limit, wanted, scratch, checked } = self;
        let shape = &*fetched.plan.leaves[index].shape;
        checked.clear();
        checked.extend(leaf.counts());
        let mut copied = CopiedEntries::default();
        let mut row_may_go_on = false;
        read_leaf(fetched, index, rows, limit, wanted, |mut chunk| {
            // The levels of a row's fragments agree only once all are there.
            if row_may_go_on && chunk.rows > 0 {
                leaf.check_levels(shape, checked)
                    .map_err(|error| error.within("the row before"))?;
            }
            row_may_go_on = chunk.rows <= 1;
            chunk.read_levels(&mut leaf.levels)?;
            append_values(&mut chunk, leaf, *row_count, &mut copied, scratch)?;
            if !row_may_go_on {
                leaf.check_levels(shape, checked)?;
            }
            grown(leaf)
        })
    }
}

#[inline]
fn append_values(
    chunk: &mut Chunk,
    leaf: &mut Leaf,
    leaf_rows: u64,
    copied: &mut CopiedEntries,
    scratch: &mut Scratch,
) -> Result<()> {
    let stream = chunk.values()?;
    if let Values::Absent(count) = &mut leaf.values {
        *count += chunk.ranges().iter().map(Range::len).sum::<usize>();
        return Ok(());
    }
    let start = leaf.values.len() as u32;
    // Copying a dictionary pays only for rows that use a good part of it.
    if let Some(keys) = &mut leaf.keys
        && let Some(entries) = stream.dictionary().filter(|all| all.len() as u64 <= 2 * leaf_rows)
    {
        let address = std::ptr::from_ref(entries).addr();
        if copied.address != address {
            *copied = CopiedEntries { address, first: start };
            leaf.values.gather(entries, std::iter::once(0..entries.len()));
        }
        let first = copied.first;
        kernel::append_map(keys, stream.codes(chunk.ranges(), scratch)?, move |code| first + code);
        return Ok(());
    }
    let is_shareable = stream.is_opaque() && !stream.needs_predictions() && !chunk.wanted.all;
    let shared = is_shareable.then(|| chunk.shared()).flatten();
    // After a failure, decoding once more gives the error.
    let decode_all = || stream.decode_all(scratch).ok();
    match shared.as_ref().and_then(|shared| shared.get_or_init(decode_all).as_ref()) {
        Some(all) => leaf.values.gather(all, chunk.ranges().iter().cloned()),
        None => stream.decode(chunk.ranges(), scratch, &mut leaf.values)?,
    }
    if let Some(keys) = &mut leaf.keys {
        keys.extend(start..leaf.values.len() as u32);
    }
    Ok(())
}
