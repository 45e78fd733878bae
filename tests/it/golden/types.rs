//! A column of every Arrow type. Like the other tables, it is frozen.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, IntervalUnit, Schema, TimeUnit, UnionFields, UnionMode};

use super::tables::{integers, mix, words};

const ROWS: u64 = 60;

fn types() -> Vec<DataType> {
    use TimeUnit::*;
    let field = |name: &str, data_type, nullable| Arc::new(Field::new(name, data_type, nullable));
    let item = |data_type| field("item", data_type, true);
    let pair = |key| Struct([field("key", key, false), field("value", Float32, true)].into());
    let map = |key, sorted| Map(field("entries", pair(key), false), sorted);
    let variants = [field("n", Int16, true), field("s", Utf8, true), field("b", Boolean, false)];
    let union = |mode| Union(UnionFields::try_new([5, 0, 127], variants.clone()).unwrap(), mode);
    let runs = |ends, values| RunEndEncoded(field("ends", ends, false), item(values));
    let coded = |keys, values| Dictionary(Box::new(keys), Box::new(values));
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];

    let mut types = vec![Null, Boolean, Float16, Float32, Float64, Date32, Date64];
    types.extend(integers.clone());
    types.extend([Binary, LargeBinary, BinaryView, Utf8, LargeUtf8, Utf8View]);
    types.extend([FixedSizeBinary(3), FixedSizeBinary(0)]);
    types.extend([Decimal32(9, 2), Decimal64(18, -3), Decimal128(38, 10), Decimal256(76, 40)]);
    types.extend([Time32(Second), Time32(Millisecond), Time64(Microsecond), Time64(Nanosecond)]);
    for unit in [Second, Millisecond, Microsecond, Nanosecond] {
        types.extend([Timestamp(unit, None), Duration(unit)]);
    }
    types.push(Timestamp(Microsecond, Some("Europe/Lisbon".into())));
    types.extend(
        [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval),
    );
    types.extend([List(item(Int32)), LargeList(field("part", Utf8, false))]);
    types.extend([ListView(item(Int8)), LargeListView(item(Binary))]);
    types.extend([FixedSizeList(item(Float32), 3), FixedSizeList(item(Int8), 0)]);
    types.extend([map(Utf8, false), map(Int32, true), pair(Int64), Struct(Default::default())]);
    types.extend([union(UnionMode::Sparse), union(UnionMode::Dense)]);
    types.extend([runs(Int16, Utf8), runs(Int32, Int64), runs(Int64, List(item(Boolean)))]);
    types.extend(integers.map(|keys| coded(keys, Utf8)));
    types.extend([coded(Int8, Float64), coded(Int8, pair(coded(Int16, Binary)))]);
    types.push(List(item(pair(FixedSizeList(item(List(item(Null))), 2)))));
    types.push(List(item(union(UnionMode::Dense))));
    types
}

pub fn batch() -> RecordBatch {
    let note = |text: &str| HashMap::from([("note".to_owned(), text.to_owned())]);
    let mut fields = vec![Field::new("row", Int64, false).with_metadata(note("of a field"))];
    for (at, data_type) in types().into_iter().enumerate() {
        fields
            .push(Field::new(format!("c{at}"), data_type, true).with_dict_is_ordered(at % 2 == 0));
    }
    let columns = fields[1..].iter().map(|field| make_array(values(field, ROWS)));
    let columns = [integers(0..ROWS, |at, _| at)].into_iter().chain(columns).collect();
    RecordBatch::try_new(Schema::new_with_metadata(fields, note("of the file")).into(), columns)
        .unwrap()
}

/// The low `width` bytes of each number, with its sign extended.
fn numbers(width: usize, numbers: impl Iterator<Item = i64>) -> Buffer {
    let bytes = |number: i64| (0..width).map(move |at| (number >> (8 * at).min(63)) as u8);
    numbers.flat_map(bytes).collect()
}

fn values(field: &Field, len: u64) -> ArrayData {
    let data_type = field.data_type();
    let has_nulls =
        field.is_nullable() && !matches!(data_type, Null | Union(..) | RunEndEncoded(..));
    let nulls = has_nulls
        .then(|| NullBuffer::from_iter((0..len).map(|at| !mix(at + len).is_multiple_of(5))));
    let array = ArrayData::builder(data_type.clone()).len(len as usize).nulls(nulls);
    let each =
        |width, value: &dyn Fn(u64) -> u64| numbers(width, (0..len).map(|at| value(at) as i64));
    let is_large = matches!(data_type, LargeBinary | LargeUtf8 | LargeList(_) | LargeListView(_));
    let offset_width = if is_large { 8 } else { 4 };
    let offsets = |length: &dyn Fn(u64) -> u64| {
        numbers(offset_width, (0..=len).map(|end| (0..end).map(length).sum::<u64>() as i64))
    };
    let string = |at| words(at, at % 4);
    let array = match data_type {
        Null => array,
        Boolean => {
            let bits = BooleanBuffer::from_iter((0..len).map(|at| mix(at) % 3 == 1));
            array.add_buffer(bits.into_inner())
        }
        Binary | LargeBinary | Utf8 | LargeUtf8 => array
            .add_buffer(offsets(&|at| string(at).len() as u64))
            .add_buffer((0..len).flat_map(|at| string(at).into_bytes()).collect()),
        BinaryView | Utf8View => {
            let views = arrow_array::StringViewArray::from_iter_values((0..len).map(string));
            array.buffers(ArrayData::from(views).buffers().to_vec())
        }
        FixedSizeBinary(size) => array.add_buffer(each(*size as usize, &mix)),
        List(item) | LargeList(item) | Map(item, _) => array
            .add_buffer(offsets(&|at| at % 3))
            .add_child_data(values(item, (0..len).map(|at| at % 3).sum())),
        ListView(item) | LargeListView(item) => array
            .add_buffer(each(offset_width, &|at| mix(at) % 7))
            .add_buffer(each(offset_width, &|at| at % 4))
            .add_child_data(values(item, 10)),
        FixedSizeList(item, size) => array.add_child_data(values(item, len * *size as u64)),
        Struct(fields) => array.child_data(fields.iter().map(|field| values(field, len)).collect()),
        Union(fields, mode) => {
            let mut buffers = vec![each(1, &|at| [5, 0, 127][mix(at) as usize % 3])];
            buffers.extend((*mode == UnionMode::Dense).then(|| each(4, &|at| at)));
            array.buffers(buffers).child_data(fields.iter().map(|(_, f)| values(f, len)).collect())
        }
        Dictionary(keys, entries) => array
            .add_buffer(each(keys.primitive_width().unwrap(), &|at| mix(at) % 6))
            .add_child_data(values(&Field::new("", entries.as_ref().clone(), true), 7)),
        RunEndEncoded(ends, item) => {
            let (runs, width) = (len.div_ceil(4), ends.data_type().primitive_width().unwrap());
            let ends = ArrayData::builder(ends.data_type().clone()).len(runs as usize);
            let ends =
                ends.add_buffer(numbers(width, (1..=runs).map(|run| len.min(4 * run) as i64)));
            array.child_data(vec![ends.align_buffers(true).build().unwrap(), values(item, runs)])
        }
        // Both signs, and for some types all the bits that they have.
        fixed => {
            let is_full = fixed.is_integer() || fixed.is_floating() || matches!(fixed, Interval(_));
            let small = |at| (mix(at) % 2000).wrapping_sub(500);
            let value = |at| if is_full { mix(at).rotate_left(7) } else { small(at) };
            array.add_buffer(each(fixed.primitive_width().unwrap(), &value))
        }
    };
    array.align_buffers(true).build().unwrap()
}
