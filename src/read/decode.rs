//! Decode tasks: a plan's chunks to leaves, and those to a batch.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, make_array};
use arrow_data::ArrayData;

use super::plan::{PagePlan, Plan, READ_BYTES, SharedChunk, chunk_runs, page_weight};
use super::projection::Projection;
use super::rows::BatchRows;
use crate::column::chunk::Wanted;
use crate::column::{self, Dictionary, Leaf, Level, Track};
use crate::encoding::{Scratch, Stream, ValueType, Values};
use crate::error::ensure;
use crate::filter::Selection;
use crate::kernel::{self, Pieces};
use crate::wire::Input;
use crate::{Error, ErrorKind, Result};

/// How much of a mapped file is loaded ahead while a chunk decodes. The CPU won't cross pages by itself.
const PREFETCH_BYTES: usize = 4 << 10;

/// A chunk whose checksum has passed, with the wanted rows of it.
pub struct Chunk<'a> {
    input: Input<'a>,
    model: Option<&'a crate::encoding::Model>,
    weight: u64,
    value_type: ValueType,
    shared: Option<&'a SharedChunk>,
    wanted: &'a mut Wanted,
}

impl<'a> Chunk<'a> {
    /// Appends the wanted slots of the leaf's first levels to `tracks`.
    pub fn read_tracks(&mut self, levels: &[Level], tracks: &mut [Track]) -> Result<()> {
        self.wanted.read_tracks(&mut self.input, levels, tracks)
    }

    /// After all the tracks: the values, and which of them are wanted.
    pub fn values(&mut self) -> Result<(Stream<'a>, &[Range<usize>])> {
        let stream = Stream::read(self.input, self.value_type, self.model, self.weight as usize)?;
        let ranges = self.wanted.within(stream.len())?;
        Ok((stream, ranges))
    }
}

/// Calls `visit` with each chunk of one of the plan's leaves that holds any of `rows`, in order.
pub fn for_each_chunk(
    plan: &Plan,
    index: usize,
    rows: &Selection,
    wanted: &mut Wanted,
    mut visit: impl FnMut(Chunk) -> Result<()>,
) -> Result<()> {
    let leaf = &plan.leaves[index];
    for PagePlan { page, header, .. } in plan.pages(index) {
        let mut models = header.models().peekable();
        for run in chunk_runs(header, &leaf.meta.pages[*page], rows, READ_BYTES) {
            let extent = header.extent(run.clone());
            let bytes = plan
                .bytes(extent.clone())
                .map_err(|error| leaf.blame(error, header.touched_rows(run.clone())))?;
            for chunk in run {
                let (own, place) = (header.rows(chunk..chunk + 1), header.extent(chunk..chunk + 1));
                let (read, rest) = bytes.split_at((place.end - extent.start) as usize);
                if matches!(bytes, Cow::Borrowed(_)) {
                    kernel::prefetch(&rest[..rest.len().min(PREFETCH_BYTES)]);
                }
                let bytes = &read[(place.start - extent.start) as usize..];
                let within = |range: Range<u64>| {
                    (range.start - own.start) as usize..(range.end - own.start) as usize
                };
                wanted.rows = Some(within(own.clone()).end);
                wanted.ranges.clear();
                wanted.ranges.extend(rows.within(own.clone()).map(within));
                wanted.all = own.is_empty() || wanted.ranges.first() == Some(&within(own.clone()));

                while models.next_if(|(_, chunks)| chunks.end <= chunk).is_some() {}
                let model = models.peek().filter(|(_, chunks)| chunks.contains(&chunk));
                let checked = Chunk {
                    input: Input(bytes),
                    model: model
                        .and_then(|(block, _)| plan.model(index, block.offset))
                        .map(Arc::as_ref),
                    weight: header.weight(chunk..chunk + 1),
                    value_type: leaf.shape.value_type,
                    shared: plan.shared(index, place.start),
                    wanted,
                };
                header.verify(chunk, bytes).and_then(|()| visit(checked)).map_err(|error| {
                    leaf.blame(
                        error.within(format!("the chunk at byte {}", place.start)),
                        header.touched_rows(chunk..chunk + 1),
                    )
                })?;
            }
        }
    }
    Ok(())
}

/// Decodes the batches of one plan.
pub struct Decoder<'a> {
    projection: &'a Projection,
    plan: &'a Plan,
    /// For each output.
    dictionaries: &'a [Vec<Dictionary>],
    /// The most that a leaf may weigh for one row, and for several.
    limits: (u64, u64),
    wanted: Wanted,
    scratch: Scratch,
}

impl<'a> Decoder<'a> {
    pub fn new(
        projection: &'a Projection,
        plan: &'a Plan,
        dictionaries: &'a [Vec<Dictionary>],
        limits: (u64, u64),
    ) -> Self {
        Self {
            projection,
            plan,
            dictionaries,
            limits,
            wanted: Wanted::default(),
            scratch: Scratch::default(),
        }
    }

    /// Appends a batch of `rows`, or several if they turn out to be too much for one.
    pub fn batches(&mut self, rows: &BatchRows, out: &mut Vec<RecordBatch>) -> Result<()> {
        let arrays = match self.arrays(rows) {
            Err(error) if error.kind() == ErrorKind::LimitExceeded && rows.count() > 1 => {
                return rows.halves().iter().try_for_each(|half| self.batches(half, out));
            }
            arrays => arrays?.into_iter().map(make_array).collect(),
        };
        // The types are the schema's own, so comparing their names would only cost time.
        let options = RecordBatchOptions::new()
            .with_row_count(Some(rows.count() as usize))
            .with_match_field_names(false);
        out.push(
            RecordBatch::try_new_with_options(self.projection.schema.clone(), arrays, &options)
                .map_err(Error::corrupt)?,
        );
        Ok(())
    }

    pub fn arrays(&mut self, rows: &BatchRows) -> Result<Vec<ArrayData>> {
        let (count, order) = (rows.count() as usize, rows.order());
        let limit = if count == 1 { self.limits.0 } else { self.limits.1 };
        let (mut arrays, mut leaves, mut next) =
            (Vec::with_capacity(self.projection.outputs.len()), Vec::new(), 0);
        for (index, output) in self.projection.outputs.iter().enumerate() {
            let blame = |error: Error| {
                error.within(format!(
                    "column {:?}, rows {:?}",
                    output.column.name(),
                    rows.selection.span()
                ))
            };
            leaves.clear();
            for at in next..next + output.node.leaf_count {
                let leaf = self.leaf(at, &rows.selection, limit)?;
                leaves.push(match &order {
                    Some(order) => {
                        leaf.reordered(&self.plan.leaves[at].shape, order, limit).map_err(blame)?
                    }
                    None => leaf,
                });
            }
            next += output.node.leaf_count;
            let dictionaries = self.dictionaries.get(index).map_or(&[][..], Vec::as_slice);
            arrays.push(
                column::assemble(&output.node, &mut leaves, count, dictionaries).map_err(blame)?,
            );
        }
        Ok(arrays)
    }

    fn leaf(&mut self, index: usize, rows: &Selection, limit: u64) -> Result<Leaf> {
        let shape = &*self.plan.leaves[index].shape;
        let mut leaf = self.empty_leaf(index, rows, limit);
        let (scratch, mut entries) = (&mut self.scratch, (0, 0));
        let row_count = rows.count();
        for_each_chunk(self.plan, index, rows, &mut self.wanted, |mut chunk| {
            chunk.read_tracks(&shape.levels, &mut leaf.tracks)?;
            let (shared, weight, is_whole) = (chunk.shared, chunk.weight, chunk.wanted.all);
            // Strings are decoded before they can be weighed, and only in part if there are several.
            if weight > limit.max(1 << 21) {
                return Err(column::too_heavy(limit));
            }
            let (stream, ranges) = chunk.values()?;
            let filled = leaf.values.len();
            match (&mut leaf.keys, stream.dictionary(), shared) {
                // Copying a dictionary pays only for rows that use a good part of it.
                (Some(keys), Some(dictionary), _)
                    if dictionary.values.len() as u64 <= 2 * row_count =>
                {
                    // The address of the dictionary that was copied last, and where to.
                    let (address, count) =
                        (std::ptr::from_ref(dictionary).addr(), dictionary.values.len());
                    if entries.0 != address {
                        entries = (address, filled as u32);
                        leaf.values.gather(&dictionary.values, std::iter::once(0..count));
                    }
                    let (codes, first) = (stream.codes(ranges, scratch)?, entries.1);
                    ensure!(kernel::all_below(codes, count), "a code outside its dictionary");
                    kernel::append_map(keys, codes, move |code| first + code);
                    return leaf.check_weight(shape, limit);
                }
                (_, _, Some(shared)) if stream.is_opaque() && !is_whole => {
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
            leaf.check_weight(shape, limit)
        })?;
        Ok(leaf)
    }

    /// A leaf with room for `rows`, so that values are decoded straight into their final buffer.
    fn empty_leaf(&self, index: usize, rows: &Selection, limit: u64) -> Leaf {
        let open = &self.plan.leaves[index];
        let (shape, count) = (&*open.shape, rows.count());
        let mut leaf = Leaf::new(shape);
        let fixed = shape.weights[0].saturating_mul(count).min(limit);
        let width = shape.value_type.width().max(1) as u64;
        if self.projection.shares_strings[index] {
            leaf.keys = Some(Vec::new());
        } else if !shape.varies() {
            leaf.values.reserve((fixed / width) as usize, 0);
        } else if count > 1 {
            let pages = self.plan.pages(index).iter();
            let weight: u64 = pages
                .map(|page| page_weight(&page.header, &open.meta.pages[page.page], rows))
                .sum();
            // The estimate is exact but for the chunks at the ends.
            let rest = weight.min(limit).saturating_sub(fixed);
            let rest = (rest + rest / 32 + rest.min(Pieces::SLACK as u64)) as usize;
            match shape.value_type {
                ValueType::Bytes => leaf.values.reserve(count as usize, rest),
                _ => leaf.values.reserve(rest / width as usize, 0),
            }
        }
        leaf
    }
}
