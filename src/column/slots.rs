//! Follows slots of an Arrow array down to its children, whatever its layout.

use std::borrow::Cow;
use std::ops::Range;

use arrow_buffer::ArrowNativeType;
use arrow_buffer::bit_iterator::BitSliceIterator;
use arrow_data::ArrayData;
use arrow_schema::{DataType, UnionMode};

use super::{Kind, Node};

/// Slots of an array, in any order and with repeats.
pub type Slots = [Range<usize>];

/// Appends a range unless it is empty, joined to the last one if they touch.
#[inline]
pub fn push_range<T: Copy + PartialOrd>(ranges: &mut Vec<Range<T>>, range: Range<T>) {
    match ranges.last_mut() {
        _ if range.is_empty() => {}
        Some(last) if last.end == range.start => last.end = range.end,
        _ => ranges.push(range),
    }
}

pub fn count(slots: &Slots) -> usize {
    slots.iter().map(Range::len).sum()
}

pub fn each(slots: &Slots) -> impl Iterator<Item = usize> {
    slots.iter().flat_map(Range::clone)
}

/// Each child of `node` with its array. Run ends are no child, as they aren't stored.
pub fn children<'a, 'b>(
    node: &'a Node,
    data: &'b ArrayData,
) -> impl Iterator<Item = (&'a Node, &'b ArrayData)> + Clone {
    let first = usize::from(node.kind == Kind::Runs);
    node.children.iter().zip(&data.child_data()[first..])
}

/// Those of `slots` that aren't null.
pub fn valid<'a>(data: &ArrayData, slots: &'a Slots) -> Cow<'a, Slots> {
    let Some(nulls) = data.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Cow::Borrowed(slots);
    };
    let mut valid = Vec::new();
    for range in slots {
        let runs =
            BitSliceIterator::new(nulls.validity(), nulls.offset() + range.start, range.len());
        runs.for_each(|(start, end)| {
            push_range(&mut valid, range.start + start..range.start + end)
        });
    }
    Cow::Owned(valid)
}

/// The children's slots, for a struct (`size` 1) or a fixed-size list.
pub fn scaled<'a>(data: &ArrayData, slots: &'a Slots, size: usize) -> Cow<'a, Slots> {
    let scale = |slot| (data.offset() + slot) * size;
    match (data.offset(), size) {
        (0, 1) => Cow::Borrowed(slots),
        _ => slots.iter().map(|range| scale(range.start)..scale(range.end)).collect(),
    }
}

/// The items of some lists. If there is a place for `lengths`, theirs go there.
pub fn list_items(
    data: &ArrayData,
    slots: &Slots,
    lengths: Option<&mut Vec<u32>>,
) -> Vec<Range<usize>> {
    match data.data_type() {
        DataType::LargeList(_) => offset_items::<i64>(data, slots, lengths),
        DataType::ListView(_) => view_items::<i32>(data, slots, lengths),
        DataType::LargeListView(_) => view_items::<i64>(data, slots, lengths),
        _ => offset_items::<i32>(data, slots, lengths),
    }
}

fn offset_items<O: ArrowNativeType>(
    data: &ArrayData,
    slots: &Slots,
    mut lengths: Option<&mut Vec<u32>>,
) -> Vec<Range<usize>> {
    let offsets = data.buffer::<O>(0);
    let mut items = Vec::new();
    for range in slots.iter().filter(|range| !range.is_empty()) {
        push_range(&mut items, offsets[range.start].as_usize()..offsets[range.end].as_usize());
        if let Some(lengths) = &mut lengths {
            let pairs = offsets[range.start..=range.end].windows(2);
            lengths.extend(pairs.map(|pair| (pair[1].as_usize() - pair[0].as_usize()) as u32));
        }
    }
    items
}

fn view_items<O: ArrowNativeType>(
    data: &ArrayData,
    slots: &Slots,
    mut lengths: Option<&mut Vec<u32>>,
) -> Vec<Range<usize>> {
    let offsets = data.buffer::<O>(0);
    let sizes = data.buffer::<O>(1);
    let mut items = Vec::new();
    for slot in each(slots) {
        let start = offsets[slot].as_usize();
        let size = sizes[slot].as_usize();
        push_range(&mut items, start..start + size);
        lengths.iter_mut().for_each(|lengths| lengths.push(size as u32));
    }
    items
}

/// Some slots of a union, by variant.
#[derive(Default)]
pub struct Variants {
    /// The variant number of each slot.
    pub tags: Vec<u32>,
    /// The slots of each variant's child.
    pub slots: Vec<Vec<Range<usize>>>,
}

pub fn variants(data: &ArrayData, slots: &Slots) -> Variants {
    let DataType::Union(fields, mode) = data.data_type() else { return Default::default() };
    let mut variant_of = [0; 256];
    (0..).zip(fields.iter()).for_each(|(variant, (id, _))| variant_of[id as u8 as usize] = variant);
    let offsets = (*mode == UnionMode::Dense).then(|| data.buffer::<i32>(1));
    let ids = data.buffer::<u8>(0);
    let mut variants = Variants { tags: Vec::new(), slots: vec![Vec::new(); fields.len()] };
    for slot in each(slots) {
        let variant = variant_of[usize::from(ids[slot])];
        let below = offsets.map_or(data.offset() + slot, |offsets| offsets[slot] as usize);
        variants.tags.push(variant);
        push_range(&mut variants.slots[variant as usize], below..below + 1);
    }
    variants
}

/// The slot of the values that each slot of a run-end encoded array stands for.
pub fn run_values(data: &ArrayData, slots: &Slots) -> Vec<Range<usize>> {
    fn find<E: ArrowNativeType>(data: &ArrayData, slots: &Slots) -> Vec<Range<usize>> {
        let child = &data.child_data()[0];
        let ends = &child.buffer::<E>(0)[..child.len()];
        let mut values = Vec::new();
        for range in slots {
            let mut run = ends.partition_point(|end| end.as_usize() <= data.offset() + range.start);
            for slot in range.clone() {
                run += usize::from(ends[run].as_usize() <= data.offset() + slot);
                push_range(&mut values, run..run + 1);
            }
        }
        values
    }
    match data.child_data()[0].data_type() {
        DataType::Int16 => find::<i16>(data, slots),
        DataType::Int32 => find::<i32>(data, slots),
        _ => find::<i64>(data, slots),
    }
}
