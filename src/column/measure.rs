//! Measures rows of an Arrow array before they are copied.

use std::ops::Range;
use std::slice;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, make_array};
use arrow_buffer::ArrowNativeType;
use arrow_data::ArrayData;
use arrow_schema::{DataType, FieldRef};

use super::shape::is_dense;
use super::slots::{self, Slots};
use super::{Kind, Node, Shape};
use crate::Result;

/// Past this, views and runs of a whole batch aren't followed.
const BATCH_CAP: u64 = 1 << 32;

/// About the bytes that the rows of `batch` take, whatever buffers they are a slice of. Views and runs
/// count as the values that they stand for, and dictionaries by their keys alone.
pub fn logical_size(batch: &RecordBatch) -> Result<u64> {
    sum_over_columns(batch, |field, array| {
        let shape = Shape::new(field)?;
        Ok(decoded_size(&shape.trees[0], &array.to_data(), 0..array.len(), BATCH_CAP))
    })
}

/// Like [`logical_size`], but each key of a dictionary also counts as the entry that it stands for.
pub fn expanded_size(batch: &RecordBatch) -> Result<u64> {
    sum_over_columns(batch, expanded_array_size)
}

pub fn expanded_array_size(field: &FieldRef, array: &dyn Array) -> Result<u64> {
    let shape = Shape::new(field)?;
    let measure = Measure { cap: BATCH_CAP, trees: Some(&shape.trees) };
    Ok(measure.slots(&shape.trees[0], &array.to_data(), slice::from_ref(&(0..array.len()))))
}

fn sum_over_columns(
    batch: &RecordBatch,
    size_of: impl Fn(&FieldRef, &dyn Array) -> Result<u64>,
) -> Result<u64> {
    let mut total: u64 = 0;
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let size = match field.data_type().primitive_width() {
            Some(width) => (width * array.len()) as u64,
            None => size_of(field, array)?,
        };
        total = total.saturating_add(size);
    }
    Ok(total)
}

/// The decoded size of some rows, or just something over `cap` if it is over that.
pub fn decoded_size(node: &Node, data: &ArrayData, rows: Range<usize>, cap: u64) -> u64 {
    Measure { cap, trees: None }.slots(node, data, slice::from_ref(&rows))
}

#[derive(Clone, Copy)]
struct Measure<'a> {
    cap: u64,
    /// Those of the column, if keys count as their entries.
    trees: Option<&'a [Node]>,
}

impl Measure<'_> {
    fn slots(self, node: &Node, data: &ArrayData, slots: &Slots) -> u64 {
        let fixed = node.slot_size.saturating_mul(slots::count(slots) as u64);
        // Stopping here keeps views and runs from being followed to a size that no memory holds.
        if fixed > self.cap {
            fixed
        } else {
            fixed.saturating_add(self.contents(node, data, slots))
        }
    }

    /// The decoded size of the list items and string bytes.
    fn contents(self, node: &Node, data: &ArrayData, slots: &Slots) -> u64 {
        let may_have_keys = self.trees.is_some() && !matches!(node.kind, Kind::Leaf(_));
        if !node.varies && !may_have_keys {
            return 0;
        }
        let slots = slots::valid(data, slots);
        let children = slots::children(node, data);
        let all_children = |slots: &Slots| {
            let sizes = children.clone().map(|(node, data)| self.contents(node, data, slots));
            sizes.fold(0, u64::saturating_add)
        };
        match node.kind {
            Kind::Leaf(_) => string_bytes(data, &slots) as u64,
            Kind::Dictionary { tree, .. } => self.entries(tree, data, &slots),
            Kind::Struct => all_children(&slots::scaled(data, &slots, 1)),
            Kind::FixedList(size) => all_children(&slots::scaled(data, &slots, size)),
            Kind::List => {
                let items = slots::list_items(data, &slots, None);
                self.slots(&node.children[0], &data.child_data()[0], &items)
            }
            Kind::Union => {
                let variants = children.zip(slots::variants(data, &slots).slots).enumerate();
                let sizes = variants.map(|(index, ((child, data), slots))| {
                    let is_dense = is_dense(node.field.data_type(), index);
                    let measure = if is_dense { Self::slots } else { Self::contents };
                    measure(self, child, data, &slots)
                });
                sizes.fold(0, u64::saturating_add)
            }
            Kind::Runs => all_children(&slots::run_values(data, &slots)),
        }
    }

    /// The size of the entry of each key.
    fn entries(self, tree: usize, dictionary: &ArrayData, slots: &Slots) -> u64 {
        let entries = &dictionary.child_data()[0];
        let Some(trees) = self.trees.filter(|_| !entries.is_empty()) else { return 0 };
        // Under a slice of lists, most keys may be those of other rows.
        let start = slots.iter().map(|range| range.start).min().unwrap_or(0);
        let end = slots.iter().map(|range| range.end).max().unwrap_or(0);
        let spanned = make_array(dictionary.slice(start, end - start));
        let keys = spanned.as_any_dictionary().normalized_keys();
        let keys = slots::each(slots).map(|slot| keys[slot - start]);
        let used = Vec::from_iter(keys.map(|key| key..key + 1));
        self.slots(&trees[tree], entries, &used)
    }
}

pub fn string_bytes(data: &ArrayData, slots: &Slots) -> usize {
    fn between<O: ArrowNativeType>(offsets: &[O], slots: &Slots) -> usize {
        let ranges = slots.iter().filter(|range| !range.is_empty());
        ranges.map(|range| offsets[range.end].as_usize() - offsets[range.start].as_usize()).sum()
    }
    match data.data_type() {
        DataType::Utf8 | DataType::Binary => between(data.buffer::<i32>(0), slots),
        DataType::LargeUtf8 | DataType::LargeBinary => between(data.buffer::<i64>(0), slots),
        DataType::FixedSizeBinary(size) => slots::count(slots) * *size as usize,
        _ => {
            let views = data.buffer::<u128>(0);
            slots::each(slots).map(|slot| views[slot] as u32 as usize).sum()
        }
    }
}
