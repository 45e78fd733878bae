//! Decode tasks: a plan's chunks to leaves, and those to arrays.

use std::ops::Range;
use std::sync::Arc;

use arrow_data::ArrayData;

use super::chunks::{Chunk, for_each_chunk};
use super::plan::{Plan, page_weight};
use super::projection::Projection;
use super::room::Room;
use super::rows::BatchRows;
use crate::column::chunk::Wanted;
use crate::column::{self, Dictionary, Leaf, LeafShape, Position};
use crate::encoding::{Scratch, ValueType, Values};
use crate::error::ensure;
use crate::filter::Selection;
use crate::kernel::{self, Pieces};
use crate::{Error, Result, memory};

/// All that it takes to decode the rows of a plan, or any part of them.
pub struct Decoder {
    pub projection: Arc<Projection>,
    pub plan: Plan,
    /// For each output.
    pub dictionaries: Arc<Vec<Vec<Dictionary>>>,
}

/// What one leaf after another is decoded with.
#[derive(Default)]
struct Buffers {
    wanted: Wanted,
    scratch: Scratch,
    /// The place in the leaf up to which its levels are known to agree.
    checked: Position,
}

impl Decoder {
    /// The array of each of the projection's `outputs`.
    pub fn arrays(
        &self,
        outputs: Range<usize>,
        rows: &BatchRows,
        room: &Room,
    ) -> Result<Vec<ArrayData>> {
        let (count, order) = (rows.count() as usize, rows.order());
        let earlier = &self.projection.outputs[..outputs.start];
        let mut next: usize = earlier.iter().map(|output| output.node.leaf_count).sum();
        let (mut arrays, mut leaves) = (Vec::with_capacity(outputs.len()), Vec::new());
        let mut buffers = Buffers::default();
        for index in outputs {
            let output = &self.projection.outputs[index];
            let blame = |error: Error| {
                let error = error.in_rows(rows.selection.span());
                error.within(format!("column {:?}", output.column.name()))
            };
            leaves.clear();
            for at in next..next + output.node.leaf_count {
                let (shape, mut share) = (&*self.plan.leaves[at].shape, room.share());
                let (empty, reserved) =
                    self.empty_leaf(at, &rows.selection, room.left()).map_err(blame)?;
                let mut grown = |leaf: &Leaf| share.grow_to(leaf.footprint(shape)?.max(reserved));
                let leaf = self.fill(at, empty, &rows.selection, room, &mut buffers, &mut grown)?;
                leaf.check_levels(shape, &mut buffers.checked).map_err(blame)?;
                leaves.push(match &order {
                    Some(order) => leaf.reordered(shape, order, grown).map_err(blame)?,
                    None => leaf,
                });
            }
            next += output.node.leaf_count;
            let dictionaries = self.dictionaries.get(index).map_or(&[][..], Vec::as_slice);
            arrays.push(
                column::assemble(&output.node, &mut leaves, count, dictionaries, &|bytes| {
                    room.take(bytes)
                })
                .map_err(blame)?,
            );
        }
        Ok(arrays)
    }

    fn fill(
        &self,
        index: usize,
        mut leaf: Leaf,
        rows: &Selection,
        room: &Room,
        Buffers { wanted, scratch, checked }: &mut Buffers,
        mut grown: impl FnMut(&Leaf) -> Result<()>,
    ) -> Result<Leaf> {
        let shape = &*self.plan.leaves[index].shape;
        let mut entries = Entries { rows: rows.count(), address: 0, first: 0 };
        checked.clear();
        checked.extend(leaf.counts());
        let mut may_go_on = false;
        for_each_chunk(&self.plan, index, rows, room, wanted, |mut chunk| {
            // The levels of a row's pieces agree only once all are there.
            if may_go_on && chunk.rows > 0 {
                leaf.check_levels(shape, checked)
                    .map_err(|error| error.within("the row before"))?;
            }
            may_go_on = chunk.rows <= 1;
            chunk.read_tracks(&shape.levels, &mut leaf.tracks)?;
            append_values(&mut chunk, &mut leaf, shape, &mut entries, scratch)?;
            if !may_go_on {
                leaf.check_levels(shape, checked)?;
            }
            grown(&leaf)
        })?;
        Ok(leaf)
    }

    /// A leaf with room for `rows`, so that values are decoded straight into their final buffer, and
    /// about the size of that.
    fn empty_leaf(&self, index: usize, rows: &Selection, limit: u64) -> Result<(Leaf, u64)> {
        let open = &self.plan.leaves[index];
        let (shape, count) = (&*open.shape, rows.count());
        let mut leaf = Leaf::new(shape);
        let fixed = shape.weights[0].saturating_mul(count).min(limit);
        let (width, mut rest) = (shape.value_type.width().max(1) as u64, 0);
        if self.projection.shares_strings[index] {
            leaf.keys = Some(Vec::new());
        } else if !shape.varies() {
            leaf.values.reserve((fixed / width) as usize, 0)?;
        } else if count > 1 || self.plan.weight > memory::ORDINARY_BYTES as u64 {
            let pages = self.plan.pages(index).iter();
            let weight: u64 = pages
                .map(|page| page_weight(&page.header, &open.meta.pages[page.page], rows))
                .sum();
            // The estimate is exact but for the chunks at the ends.
            rest = weight.min(limit).saturating_sub(fixed);
            let bytes = (rest + rest / 32 + rest.min(Pieces::SLACK as u64)) as usize;
            match shape.value_type {
                ValueType::Bytes => {
                    leaf.values.reserve(count.min(fixed / width) as usize, bytes)?
                }
                _ => leaf.values.reserve(bytes / width as usize, 0)?,
            }
        }
        Ok((leaf, fixed + rest))
    }
}

/// For a leaf of that many `rows` whose strings share their bytes: the dictionary that was copied to
/// it last, and where to.
struct Entries {
    rows: u64,
    address: usize,
    first: u32,
}

#[inline]
fn append_values(
    chunk: &mut Chunk,
    leaf: &mut Leaf,
    shape: &LeafShape,
    entries: &mut Entries,
    scratch: &mut Scratch,
) -> Result<()> {
    let shared = chunk.shared.filter(|_| !chunk.wanted.all);
    let (stream, ranges) = chunk.values()?;
    let filled = leaf.values.len();
    match (&mut leaf.keys, stream.dictionary(), shared) {
        // Copying a dictionary pays only for rows that use a good part of it.
        (Some(keys), Some(dictionary), _) if dictionary.values.len() as u64 <= 2 * entries.rows => {
            let (address, count) = (std::ptr::from_ref(dictionary).addr(), dictionary.values.len());
            if entries.address != address {
                (entries.address, entries.first) = (address, filled as u32);
                leaf.values.gather(&dictionary.values, std::iter::once(0..count));
            }
            let (codes, first) = (stream.codes(ranges, scratch)?, entries.first);
            ensure!(kernel::all_below(codes, count), "a code outside its dictionary");
            kernel::append_map(keys, codes, move |code| first + code);
            return Ok(());
        }
        (_, _, Some(shared)) if stream.is_opaque() => {
            let all = shared.get_or_init(|| {
                let mut all = Values::new(shape.value_type);
                stream.decode_all(scratch, &mut all).map(|()| all)
            });
            leaf.values.gather(all.as_ref().map_err(Error::clone)?, ranges.iter().cloned());
        }
        _ => stream.decode(ranges, scratch, &mut leaf.values)?,
    }
    if let Some(keys) = &mut leaf.keys {
        keys.extend(filled as u32..leaf.values.len() as u32);
    }
    Ok(())
}
