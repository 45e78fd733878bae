//! Copies rows of an Arrow array into leaves.

use std::ops::Range;
use std::slice;

use arrow_buffer::{ArrowNativeType, bit_util};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_schema::DataType;

use super::measure::string_bytes;
use super::slots::{self, Slots};
use super::{Kind, Leaf, Node, Shape, run_ends};
use crate::encoding::{ByteValues, Values, with_numbers};
use crate::{Error, Result, kernel, memory};

/// The dictionaries directly under `node`, each with the number of its tree.
pub fn dictionaries<'a>(node: &Node, data: &'a ArrayData, out: &mut Vec<(usize, &'a ArrayData)>) {
    match node.kind {
        Kind::Dictionary { tree, .. } => out.push((tree, &data.child_data()[0])),
        _ => slots::children(node, data).for_each(|(node, data)| dictionaries(node, data, out)),
    }
}

/// Whether two arrays for one tree would be stored alike, the dictionaries in them included.
pub fn same_rows(shape: &Shape, tree: usize, left: &ArrayData, right: &ArrayData) -> bool {
    if left.ptr_eq(right) || left.len() != right.len() {
        return left.len() == right.len();
    }
    start_alike(shape, tree, left, right)
}

/// The same for as many rows as the shorter has.
pub fn start_alike(shape: &Shape, tree: usize, left: &ArrayData, right: &ArrayData) -> bool {
    let len = left.len().min(right.len());
    let node = &shape.trees[tree];
    let starts = vec![0; shape.trees.len()];
    let mut ids = Vec::new();
    node.leaves(&mut ids);
    let leaves = |data, rows| {
        let mut leaves: Vec<Leaf> = ids.iter().map(|&id| Leaf::new(&shape.leaves[id])).collect();
        shred(node, data, rows, &starts, &mut leaves).ok().map(|()| leaves)
    };
    let mut inner_left = Vec::new();
    let mut inner_right = Vec::new();
    dictionaries(node, left, &mut inner_left);
    dictionaries(node, right, &mut inner_right);
    // A little at a time, to stop at the first difference and not to copy all of a large one.
    let mut parts = (0..len).step_by(256).map(|start| start..len.min(start + 256));
    let same_leaves = parts.all(|rows| {
        leaves(left, rows.clone()).is_some_and(|ours| Some(ours) == leaves(right, rows))
    });
    let mut inner = inner_left.into_iter().zip(inner_right);
    same_leaves && inner.all(|((tree, left), (_, right))| same_rows(shape, tree, left, right))
}

/// Appends rows to the leaves under `node`. Keys of the dictionary of tree `t` get `starts[t]` added.
pub fn shred(
    node: &Node,
    data: &ArrayData,
    rows: Range<usize>,
    starts: &[u64],
    leaves: &mut [Leaf],
) -> Result<()> {
    run_ends::check(node, data, rows.clone())?;
    Shredder { starts }.node(node, data, slice::from_ref(&rows), 0, leaves)
}

struct Shredder<'a> {
    starts: &'a [u64],
}

impl Shredder<'_> {
    fn node(
        &self,
        node: &Node,
        data: &ArrayData,
        all: &Slots,
        depth: usize,
        leaves: &mut [Leaf],
    ) -> Result<()> {
        let slots = slots::valid(data, all);
        if node.nullable {
            let bits = data.nulls().map(|nulls| nulls.inner());
            for leaf in &mut *leaves {
                all.iter().for_each(|range| leaf.levels[depth].push_slots(range.clone(), bits));
            }
        } else if slots::count(&slots) < slots::count(all) {
            let name = node.field.name();
            return Err(Error::invalid(format!("field {name:?} isn't nullable, but holds a null")));
        }
        let depth = depth + usize::from(node.nullable);
        match node.kind {
            Kind::Leaf(_) => copy_values(data, &slots, &mut leaves[0].values),
            Kind::Dictionary { tree, .. } => {
                copy_keys(data, &slots, self.starts[tree], &mut leaves[0].values)
            }
            Kind::Struct => {
                let slots = slots::scaled(data, &slots, 1);
                self.children(node, data, |_| &slots, depth, leaves)
            }
            Kind::FixedList(size) => {
                let count = slots::count(&slots);
                leaves.iter_mut().for_each(|leaf| leaf.levels[depth].push_slots(0..count, None));
                let items = slots::scaled(data, &slots, size);
                self.children(node, data, |_| &items, depth + 1, leaves)
            }
            Kind::List => {
                let mut lengths = Vec::new();
                let items = slots::list_items(data, &slots, Some(&mut lengths));
                leaves.iter_mut().for_each(|leaf| leaf.levels[depth].push_numbers(&lengths));
                self.children(node, data, |_| &items, depth + 1, leaves)
            }
            Kind::Union => {
                let variants = slots::variants(data, &slots);
                leaves.iter_mut().for_each(|leaf| leaf.levels[depth].push_numbers(&variants.tags));
                self.children(node, data, |variant| &variants.slots[variant], depth + 1, leaves)
            }
            Kind::Runs => {
                let values = slots::run_values(data, &slots);
                self.children(node, data, |_| &values, depth, leaves)
            }
        }
    }

    fn children<'s>(
        &self,
        node: &Node,
        data: &ArrayData,
        slots: impl Fn(usize) -> &'s Slots,
        depth: usize,
        mut leaves: &mut [Leaf],
    ) -> Result<()> {
        for (index, (child, data)) in slots::children(node, data).enumerate() {
            let own;
            (own, leaves) = leaves.split_at_mut(child.leaf_count);
            self.node(child, data, slots(index), depth, own)?;
        }
        Ok(())
    }
}

/// Grows the capacity by half, not by doubling, which in a wide table would double the writer's memory.
fn grow<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() < more {
        memory::reserve_exact(values, more.max(values.len() / 2))?;
    }
    Ok(())
}

fn copy_values(data: &ArrayData, slots: &Slots, out: &mut Values) -> Result<()> {
    let count = slots::count(slots);
    if let (DataType::Boolean, Values::I8(out)) = (data.data_type(), &mut *out) {
        let bits = data.buffers()[0].as_slice();
        grow(out, count)?;
        out.extend(slots::each(slots).map(|at| bit_util::get_bit(bits, data.offset() + at) as i8));
        return Ok(());
    }
    with_numbers!(out, out => {
            grow(out, count)?;
            // As bytes, since Arrow aligns intervals less strictly than integers of their width.
            let width = data.data_type().primitive_width().unwrap_or(1);
            let bytes = &data.buffers()[0][data.offset() * width..];
            for range in slots {
                kernel::append_bytes(out, &bytes[range.start * width..range.end * width]);
            }
        },
        Values::Bytes(out) => {
            grow(&mut out.offsets, count)?;
            grow(&mut out.data, string_bytes(data, slots))?;
            copy_strings(data, slots, out);
        }
        Values::Absent(total) => *total += count,
    );
    Ok(())
}

fn copy_strings(data: &ArrayData, slots: &Slots, out: &mut ByteValues) {
    let ranges = slots.iter().filter(|range| !range.is_empty());
    match data.data_type() {
        DataType::Utf8 | DataType::Binary => {
            let offsets = data.buffer::<u32>(0);
            ranges.for_each(|range| {
                out.extend(&offsets[range.start..=range.end], &data.buffers()[1])
            });
        }
        DataType::LargeUtf8 | DataType::LargeBinary => {
            let offsets = data.buffer::<i64>(0);
            for range in ranges {
                let first = offsets[range.start];
                let last = offsets[range.end];
                let shift = out.data.len() as i64 - first;
                let ends = &offsets[range.start + 1..=range.end];
                kernel::append_map(&mut out.offsets, ends, move |end| (end + shift) as u32);
                out.data.extend_from_slice(&data.buffers()[1][first as usize..last as usize]);
            }
        }
        DataType::FixedSizeBinary(size) => {
            let size = *size as usize;
            let bytes = &data.buffers()[0][data.offset() * size..];
            slots::each(slots).for_each(|at| out.push(&bytes[at * size..][..size]));
        }
        _ => {
            let views = data.buffer::<u128>(0);
            for view in slots::each(slots).map(|slot| views[slot]) {
                let ByteView { length, buffer_index, offset, .. } = view.into();
                let inline = view.to_le_bytes();
                let bytes = if length <= MAX_INLINE_VIEW_LEN {
                    &inline[4..]
                } else {
                    &data.buffers()[1 + buffer_index as usize][offset as usize..]
                };
                out.push(&bytes[..length as usize]);
            }
        }
    }
}

fn copy_keys(data: &ArrayData, slots: &Slots, start: u64, out: &mut Values) -> Result<()> {
    fn copy<K: ArrowNativeType>(
        data: &ArrayData,
        slots: &Slots,
        start: u64,
        out: &mut Vec<i64>,
    ) -> bool {
        let keys = data.buffer::<K>(0);
        let entries = data.child_data()[0].len();
        slots.iter().map(|range| &keys[range.clone()]).all(|keys| {
            kernel::append_map(out, keys, move |key| {
                start.wrapping_add(key.as_usize() as u64) as i64
            });
            keys.iter().fold(true, |known, key| known & (key.as_usize() < entries))
        })
    }
    let (DataType::Dictionary(key, _), Values::I64(out)) = (data.data_type(), out) else {
        unreachable!("a dictionary's leaf has its keys");
    };
    grow(out, slots::count(slots))?;
    let known = match key.as_ref() {
        DataType::Int8 => copy::<i8>(data, slots, start, out),
        DataType::UInt8 => copy::<u8>(data, slots, start, out),
        DataType::Int16 => copy::<i16>(data, slots, start, out),
        DataType::UInt16 => copy::<u16>(data, slots, start, out),
        DataType::Int32 => copy::<i32>(data, slots, start, out),
        DataType::UInt32 => copy::<u32>(data, slots, start, out),
        _ => copy::<u64>(data, slots, start, out),
    };
    known.then_some(()).ok_or_else(|| Error::invalid("a key lies outside its dictionary"))
}
