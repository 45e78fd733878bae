//! Builds Arrow arrays from leaves, which may come from a damaged file and not agree.

use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{
    Array, BinaryViewArray, GenericByteArray, StringViewArray, UInt32Array, make_array,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_data::{ArrayData, ArrayDataBuilder};
use arrow_schema::{DataType, SortOptions, UnionFields, UnionMode};

use super::{Kind, Leaf, Node, spread};
use crate::encoding::{ByteValues, Values, with_numbers};
use crate::error::ensure;
use crate::{Error, Result, kernel, memory};

/// The version of a dictionary that keys refer to.
#[derive(Clone)]
pub struct Dictionary {
    pub tree: usize,
    /// Its first row in that tree.
    pub start: u64,
    pub entries: ArrayData,
}

/// The array of the `rows` rows in the leaves under `node`, which are used up.
///
/// `charge` is asked for any memory that the leaves' decoded size doesn't cover. A
/// [`crate::ErrorKind::LimitExceeded`] error means that fewer rows at a time would do.
pub fn assemble(
    node: &Node,
    leaves: &mut [Leaf],
    rows: usize,
    dictionaries: &[Dictionary],
    charge: &dyn Fn(u64) -> Result<()>,
) -> Result<ArrayData> {
    Assembler { dictionaries, charge }.node(node, leaves, 0, Slots { stored: rows, mask: None })
}

/// The slots of an array: those that are stored, and where they go among those under a null.
#[derive(Clone, Copy)]
struct Slots<'a> {
    stored: usize,
    mask: Option<&'a BooleanBuffer>,
}

impl<'a> Slots<'a> {
    fn under(mask: Option<&'a BooleanBuffer>, len: usize) -> Self {
        Self { stored: mask.map_or(len, BooleanBuffer::count_set_bits), mask }
    }

    fn len(self) -> usize {
        self.mask.map_or(self.stored, BooleanBuffer::len)
    }

    fn expect(self, items: usize) -> Result<()> {
        ensure!(items == self.stored, "{items} items where {} belong", self.stored);
        Ok(())
    }
}

struct Assembler<'a> {
    dictionaries: &'a [Dictionary],
    charge: &'a dyn Fn(u64) -> Result<()>,
}

impl Assembler<'_> {
    fn node(
        &self,
        node: &Node,
        leaves: &mut [Leaf],
        mut depth: usize,
        above: Slots,
    ) -> Result<ArrayData> {
        let data_type = node.field.data_type();
        let len = above.len();
        let mut valid = None;
        // The first leaf's levels stand for all, but each leaf's size was checked by its own.
        let expect_of_all = |leaves: &[Leaf], depth: usize, slots: Slots| {
            leaves.iter().try_for_each(|leaf| slots.expect(leaf.levels[depth].len()))?;
            let agree =
                leaves[1..].iter().all(|leaf| leaf.levels[depth] == leaves[0].levels[depth]);
            ensure!(agree, "its fields disagree on the nulls, lengths or variants above them");
            Ok(())
        };
        let slots = if node.nullable {
            expect_of_all(leaves, depth, above)?;
            valid = spread::deposit(leaves[0].levels[depth].take_bits(), above.mask);
            depth += 1;
            Slots::under(valid.as_ref(), len)
        } else {
            above
        };
        let nulls = valid.clone().map(NullBuffer::new);
        if matches!(node.kind, Kind::List | Kind::FixedList(_) | Kind::Union) {
            expect_of_all(leaves, depth, slots)?;
        }
        let array = ArrayDataBuilder::new(data_type.clone()).len(len).nulls(nulls.clone());
        let array = match (node.kind, data_type) {
            (Kind::Leaf(_), _) => return leaf(&mut leaves[0], data_type, slots, nulls, array),
            (Kind::Dictionary { tree, .. }, _) => {
                self.keys(tree, data_type, &mut leaves[0], slots, array)?
            }
            (Kind::List, _) => self.list(node, leaves, depth, slots, array)?,
            (Kind::FixedList(size), _) => {
                let mask =
                    slots.mask.map(|mask| NullBuffer::new(mask.clone()).expand(size).into_inner());
                let items = Slots { stored: slots.stored * size, mask: mask.as_ref() };
                let children = self.children(node, leaves, depth + 1, |_| items)?;
                with_children(array, node, slots, children)
            }
            (Kind::Union, DataType::Union(fields, mode)) => {
                (self.charge)(len as u64 * 10)?;
                self.union(node, fields, *mode, leaves, depth, slots)?
            }
            (Kind::Runs, DataType::RunEndEncoded(ends, _)) => {
                (self.charge)(len as u64 * 12)?;
                let values = self.node(&node.children[0], leaves, depth, slots)?;
                array.child_data(runs(values, &node.children[0], ends.data_type())?)
            }
            _ => with_children(array, node, slots, self.children(node, leaves, depth, |_| slots)?),
        };
        array.build().map_err(Error::corrupt)
    }

    fn children<'s>(
        &self,
        node: &Node,
        mut leaves: &mut [Leaf],
        depth: usize,
        slots: impl Fn(usize) -> Slots<'s>,
    ) -> Result<Vec<ArrayData>> {
        let mut arrays = Vec::new();
        for (index, child) in node.children.iter().enumerate() {
            let own;
            (own, leaves) = leaves.split_at_mut(child.leaf_count);
            arrays.push(self.node(child, own, depth, slots(index))?);
        }
        Ok(arrays)
    }

    fn list(
        &self,
        node: &Node,
        leaves: &mut [Leaf],
        depth: usize,
        slots: Slots,
        array: ArrayDataBuilder,
    ) -> Result<ArrayDataBuilder> {
        let lengths = leaves[0].levels[depth].numbers();
        let mut offsets = vec![0];
        memory::reserve_exact(&mut offsets, slots.len())?;
        offsets.extend_from_slice(lengths);
        let items = Slots { stored: kernel::sum(&offsets) as usize, mask: None };
        // Comes first, since it checks the count of items against what the leaves hold.
        for leaf in &*leaves {
            items.expect(leaf.counts().nth(depth + 1).unwrap_or(0))?;
        }
        let array = array.add_child_data(self.node(&node.children[0], leaves, depth + 1, items)?);
        kernel::running_sum(&mut offsets, 0);
        spread::offsets(&mut offsets, slots.mask);
        let sizes = || offsets.windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<u32>>();
        Ok(array.buffers(match node.field.data_type() {
            DataType::LargeList(_) => vec![widened(&offsets)?],
            DataType::ListView(_) => {
                vec![Buffer::from_slice_ref(&offsets[..slots.len()]), sizes().into()]
            }
            DataType::LargeListView(_) => {
                vec![widened(&offsets[..slots.len()])?, widened(&sizes())?]
            }
            _ => vec![offsets.into()],
        }))
    }

    fn union(
        &self,
        node: &Node,
        fields: &UnionFields,
        mode: UnionMode,
        leaves: &mut [Leaf],
        depth: usize,
        slots: Slots,
    ) -> Result<ArrayDataBuilder> {
        // A slot under a null becomes one of the first variant.
        let mut tags = leaves[0].levels[depth].numbers().to_vec();
        spread::values(&mut tags, slots.mask);
        let ids: Vec<i8> = fields.iter().map(|(id, _)| id).collect();
        let mut type_ids = Vec::new();
        ensure!(kernel::look_up(&ids, &tags, &mut type_ids), "an unknown variant of a union");
        let is_stored = |slot| slots.mask.is_none_or(|mask| mask.value(slot));
        let mut buffers = vec![type_ids.into()];
        let mut masks = Vec::new();
        if mode == UnionMode::Sparse {
            let mask = |tag| {
                BooleanBuffer::collect_bool(tags.len(), |at| tags[at] == tag && is_stored(at))
            };
            masks.extend((0..ids.len() as u32).map(mask));
        } else {
            let mut offsets = Vec::new();
            let mut stored = vec![Vec::new(); ids.len()];
            for (slot, &tag) in tags.iter().enumerate() {
                offsets.push(stored[tag as usize].len() as i32);
                stored[tag as usize].push(is_stored(slot));
            }
            buffers.push(offsets.into());
            masks.extend(stored.into_iter().map(BooleanBuffer::from));
        }
        let children =
            self.children(node, leaves, depth + 1, |tag| Slots::under(Some(&masks[tag]), 0))?;
        let array = ArrayDataBuilder::new(node.field.data_type().clone()).len(slots.len());
        Ok(array.buffers(buffers).child_data(children))
    }

    fn keys(
        &self,
        tree: usize,
        data_type: &DataType,
        leaf: &mut Leaf,
        slots: Slots,
        mut array: ArrayDataBuilder,
    ) -> Result<ArrayDataBuilder> {
        fn narrowed<K: ArrowNativeType>(rows: &[i64], start: u64, slots: Slots) -> Buffer {
            let mut keys = Vec::new();
            kernel::append_map(&mut keys, rows, move |row| {
                K::usize_as((row as u64 - start) as usize)
            });
            spread::values(&mut keys, slots.mask);
            keys.into()
        }
        let version = self.dictionaries.iter().find(|version| version.tree == tree);
        let Some(Dictionary { start, entries, .. }) = version else {
            return Err(Error::corrupt("keys without a dictionary"));
        };
        let (Values::I64(rows), DataType::Dictionary(key, _)) = (&leaf.values, data_type) else {
            return Err(Error::corrupt("keys without a dictionary"));
        };
        slots.expect(rows.len())?;
        let width = key.primitive_width().unwrap_or(8);
        let known = (entries.len() as u64).min(1 << (8 * width).min(63));
        let is_known = |row: &i64| (*row as u64).wrapping_sub(*start) < known;
        let all_known = rows.iter().fold(true, |all, row| all & is_known(row));
        ensure!(all_known, "a key outside its dictionary");
        if entries.is_empty() {
            // No key is valid, not even as a filler under a null.
            array = array.nulls(Some(NullBuffer::new_null(slots.len())));
        }
        let keys = match width {
            1 => narrowed::<u8>(rows, *start, slots),
            2 => narrowed::<u16>(rows, *start, slots),
            4 => narrowed::<u32>(rows, *start, slots),
            _ => narrowed::<u64>(rows, *start, slots),
        };
        Ok(array.add_buffer(keys).add_child_data(entries.clone()))
    }
}

/// A field that isn't nullable may still be null under a null, but only if its parent is too.
fn with_children(
    array: ArrayDataBuilder,
    node: &Node,
    slots: Slots,
    children: Vec<ArrayData>,
) -> ArrayDataBuilder {
    let mut pairs = node.children.iter().zip(&children);
    let has_filler = pairs.any(|(child, data)| !child.nullable && data.null_count() > 0);
    let array = array.child_data(children);
    if has_filler { array.nulls(slots.mask.cloned().map(NullBuffer::new)) } else { array }
}

fn widened(offsets: &[u32]) -> Result<Buffer> {
    let mut wide = Vec::new();
    memory::reserve_exact(&mut wide, offsets.len())?;
    kernel::append_map(&mut wide, offsets, i64::from);
    Ok(wide.into())
}

fn leaf(
    leaf: &mut Leaf,
    data_type: &DataType,
    slots: Slots,
    nulls: Option<NullBuffer>,
    array: ArrayDataBuilder,
) -> Result<ArrayData> {
    slots.expect(leaf.value_count())?;
    let array = match (data_type, std::mem::replace(&mut leaf.values, Values::Absent(0))) {
        (DataType::Boolean, Values::I8(mut flags)) => {
            ensure!(flags.iter().fold(0, |all, flag| all | flag) & !1 == 0, "a boolean over 1");
            spread::values(&mut flags, slots.mask);
            let words = flags.chunks(64).map(|flags| kernel::test_bits(flags, |flag| flag != 0));
            array.add_buffer(words.collect::<Vec<u64>>().into())
        }
        (DataType::Union(_, mode), _) => {
            ensure!(slots.len() == 0, "values of a union without variants");
            let buffers = if *mode == UnionMode::Dense { 2 } else { 1 };
            array.buffers(vec![Buffer::from(Vec::<i32>::new()); buffers])
        }
        (DataType::FixedSizeBinary(size), Values::Bytes(values)) => {
            let size = *size as usize;
            ensure!(values.iter().all(|value| value.len() == size), "a value of another size");
            let mut bytes = values.data;
            let mask = slots.mask.map(|mask| NullBuffer::new(mask.clone()).expand(size));
            spread::values(&mut bytes, mask.as_ref().map(NullBuffer::inner));
            array.add_buffer(bytes.into())
        }
        (_, values) => with_numbers!(values, numbers => {
                let mut numbers = numbers;
                spread::values(&mut numbers, slots.mask);
                array.add_buffer(numbers.into())
            },
            Values::Bytes(values) => return match leaf.keys.take() {
                Some(keys) => shared_strings(values, keys, data_type, slots, nulls),
                None => strings(values, data_type, slots.mask, nulls),
            },
            Values::Absent(_) => array,
        ),
    };
    array.build().map_err(Error::corrupt)
}

fn byte_array<T: ByteArrayType>(
    values: ByteValues,
    nulls: Option<NullBuffer>,
) -> Result<GenericByteArray<T>> {
    let offsets = match size_of::<T::Offset>() {
        4 => values.offsets.into(),
        _ => widened(&values.offsets)?,
    };
    kernel::byte_array(ScalarBuffer::from(offsets), values.data, nulls)
}

fn strings(
    mut values: ByteValues,
    data_type: &DataType,
    mask: Option<&BooleanBuffer>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayData> {
    spread::offsets(&mut values.offsets, mask);
    Ok(match data_type {
        DataType::Utf8 => byte_array::<Utf8Type>(values, nulls)?.into(),
        DataType::LargeUtf8 => byte_array::<LargeUtf8Type>(values, nulls)?.into(),
        DataType::Utf8View => StringViewArray::from(&byte_array::<Utf8Type>(values, nulls)?).into(),
        DataType::LargeBinary => byte_array::<LargeBinaryType>(values, nulls)?.into(),
        DataType::BinaryView => {
            BinaryViewArray::from(&byte_array::<BinaryType>(values, nulls)?).into()
        }
        _ => byte_array::<BinaryType>(values, nulls)?.into(),
    })
}

/// A dictionary array or views, from `keys` into `entries`.
fn shared_strings(
    mut entries: ByteValues,
    mut keys: Vec<u32>,
    data_type: &DataType,
    slots: Slots,
    nulls: Option<NullBuffer>,
) -> Result<ArrayData> {
    if entries.len() == 0 && slots.len() > 0 {
        entries.push(b"");
    }
    spread::values(&mut keys, slots.mask);
    if let DataType::Dictionary(_, entry_type) = data_type {
        let entries = without_repeats(entries, &mut keys);
        let array = ArrayDataBuilder::new(data_type.clone()).len(keys.len()).nulls(nulls);
        let array =
            array.add_buffer(keys.into()).add_child_data(strings(entries, entry_type, None, None)?);
        return array.build().map_err(Error::corrupt);
    }
    let views = make_array(strings(entries, data_type, None, None)?);
    let taken = arrow_select::take::take(&views, &UInt32Array::new(keys.into(), nulls), None);
    taken.map(|views| views.to_data()).map_err(Error::corrupt)
}

/// Each entry once, as pandas needs its categories, with `keys` changed to match.
fn without_repeats(entries: ByteValues, keys: &mut [u32]) -> ByteValues {
    let mut places = foldhash::HashMap::default();
    let mut distinct = ByteValues::default();
    let mut place_of = |entry| {
        *places.entry(entry).or_insert_with(|| {
            distinct.push(entry);
            distinct.len() as u32 - 1
        })
    };
    let new_keys: Vec<u32> = entries.iter().map(&mut place_of).collect();
    if distinct.len() < entries.len() {
        // A key that is out of range stays so, and is refused with the array.
        keys.iter_mut().for_each(|key| *key = new_keys.get(*key as usize).map_or(*key, |&it| it));
    }
    distinct
}

/// The run ends and the values of a run-end encoded array with these rows.
fn runs(rows: ArrayData, node: &Node, end_type: &DataType) -> Result<Vec<ArrayData>> {
    let rows = make_array(rows);
    // Arrow takes keys with equal entries for equal, and the nulls of all variants. Those stay apart.
    fn compares_exactly(node: &Node) -> bool {
        // Its `take` also panics on such nulls in a field that claims to have none.
        let hides_nulls = node.kind == Kind::Runs || node.field.data_type().is_null();
        !matches!(node.kind, Kind::Dictionary { .. } | Kind::Union)
            && (node.field.is_nullable() || !hides_nulls)
            && node.children.iter().all(compares_exactly)
    }
    let compare = compares_exactly(node)
        .then(|| arrow_cmp::make_comparator(&rows, &rows, SortOptions::default()).ok())
        .flatten();
    let differs =
        |at| at == 0 || compare.as_ref().is_none_or(|compare| compare(at - 1, at).is_ne());
    let starts: Vec<u32> = (0..rows.len()).filter(|&at| differs(at)).map(|at| at as u32).collect();
    let ends = starts.iter().copied().chain([rows.len() as u32]).skip(1);
    let ends: Buffer = match end_type {
        DataType::Int16 if rows.len() > i16::MAX as usize => {
            return Err(Error::limit("more values than 16-bit run ends can count"));
        }
        DataType::Int16 => ends.map(|end| end as i16).collect(),
        DataType::Int32 => ends.collect(),
        _ => ends.map(i64::from).collect(),
    };
    let ends = ArrayDataBuilder::new(end_type.clone()).len(starts.len()).add_buffer(ends).build();
    let values = match starts.len() == rows.len() {
        true => Ok(rows),
        false => arrow_select::take::take(&rows, &UInt32Array::from(starts), None),
    };
    Ok(vec![ends.map_err(Error::corrupt)?, values.map_err(Error::corrupt)?.to_data()])
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_schema::Field;

    use super::*;
    use crate::column::Shape;

    /// The second leaf's decoded size was checked for no items, but the first would have it filled for many.
    #[test]
    fn sibling_leaves_must_agree() {
        let huge =
            Field::new("b", DataType::new_fixed_size_list(DataType::Int8, i32::MAX, false), false);
        let item =
            Field::new_struct("item", vec![Field::new("a", DataType::Int8, false), huge], true);
        let shape = Shape::new(&Arc::new(Field::new_list("x", item, false))).unwrap();
        let mut leaves: Vec<Leaf> = shape.leaves.iter().map(|leaf| Leaf::new(leaf)).collect();
        leaves[0].levels[0].push_numbers(&[65_536]);
        leaves[0].levels[1].push_slots(0..65_536, Some(&BooleanBuffer::new_unset(65_536)));
        leaves[1].levels[0].push_numbers(&[0]);
        let error = assemble(&shape.trees[0], &mut leaves, 1, &[], &|_| Ok(())).unwrap_err();
        assert_eq!(
            error.to_string(),
            "its fields disagree on the nulls, lengths or variants above them"
        );
    }

    #[test]
    fn values_without_rows_have_a_footprint() {
        let shape =
            &Shape::new(&Arc::new(Field::new("x", DataType::Int64, true))).unwrap().leaves[0];
        let leaf = Leaf { values: Values::I64(vec![0; 1000]), ..Leaf::new(shape) };
        assert_eq!(leaf.footprint(shape).unwrap(), 8000);
    }
}
