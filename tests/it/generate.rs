//! Random schemas and arrays, with every layout that Arrow allows and rubbish under the nulls.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{Buffer, MutableBuffer, NullBuffer, i256};
use arrow_data::ArrayDataBuilder;
use arrow_schema::*;
use bifolio::{ColumnOptions, Encoding, FileWriter, Profile, WriterOptions};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::support::{Dice, array as shared, sentence};

pub fn pick<T: Clone>(rng: &mut Dice, choices: &[T]) -> T {
    choices.choose(rng).unwrap().clone()
}

/// Sizes so small that a few hundred rows cross chunks, tasks and pages.
pub fn writer_options(rng: &mut Dice) -> WriterOptions {
    WriterOptions::default()
        .profile(pick(rng, &[Profile::Balanced, Profile::Compact]))
        .chunk_bytes(pick(rng, &[1, 16, 100, 4096]))
        .page_bytes(pick(rng, &[1, 200, 5000, 1 << 20]))
        .task_bytes(pick(rng, &[64, 2000, 1 << 20, 1 << 20]))
        .memory_budget(pick(rng, &[4000, 1 << 16, 1 << 28, 1 << 28]))
}

/// The encodings that a caller can ask for. The others need a certain kind of table.
pub fn forcible_encodings() -> Vec<Encoding> {
    use Encoding::*;
    let mut encodings = Encoding::ALL.to_vec();
    encodings.retain(|it| !matches!(it, Mapped | Residual | LargeDictionary | SharedEntries));
    encodings
}

/// Forces an encoding on each column that it suits.
pub fn forcing(options: WriterOptions, schema: &SchemaRef, encoding: Encoding) -> WriterOptions {
    (0..schema.fields().len()).fold(options, |options, at| {
        let forced = options.clone().column(at, ColumnOptions::default().encoding(encoding));
        let suits = FileWriter::try_new(Vec::new(), schema.clone(), forced.clone()).is_ok();
        if suits { forced } else { options }
    })
}

pub fn flat_types() -> Vec<DataType> {
    use DataType::*;
    use TimeUnit::*;
    let integers = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64];
    let others = [
        Null,
        Boolean,
        Float16,
        Float32,
        Float64,
        Date32,
        Date64,
        Time32(Second),
        Time64(Nanosecond),
    ];
    let times = [
        Timestamp(Second, None),
        Timestamp(Nanosecond, Some("+05:45".into())),
        Duration(Millisecond),
    ];
    let intervals =
        [IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(Interval);
    let decimals = [Decimal32(9, 2), Decimal64(18, -3), Decimal128(38, 10), Decimal256(76, 4)];
    let strings = [
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        FixedSizeBinary(0),
        FixedSizeBinary(5),
    ];
    [&integers[..], &others, &times, &intervals, &decimals, &strings].concat()
}

pub fn field(rng: &mut Dice, name: &str, depth: usize) -> FieldRef {
    let data_type = data_type(rng, depth);
    // Arrow's typed constructors go by logical nulls, which these have without a bitmap.
    let must_be_nullable = matches!(
        data_type,
        DataType::Null
            | DataType::Union(..)
            | DataType::Dictionary(..)
            | DataType::RunEndEncoded(..)
    );
    let field = Field::new(name, data_type, must_be_nullable || rng.random_bool(0.7))
        .with_dict_is_ordered(rng.random());
    Arc::new(if rng.random_bool(0.2) { field.with_metadata([("unit", "µm")]) } else { field })
}

fn data_type(rng: &mut Dice, depth: usize) -> DataType {
    use DataType::*;
    if depth == 0 || rng.random_bool(0.25) {
        return pick(rng, &flat_types());
    }
    let (item, count) = (field(rng, "element", depth - 1), rng.random_range(0..4));
    let mut fields =
        |count| (0..count).map(|at| field(rng, &format!("f{at}"), depth - 1)).collect::<Vec<_>>();
    let (some, at_least_one) = (fields(count), fields(count.max(1)));
    match rng.random_range(0..12) {
        0 => List(item),
        1 => LargeList(item),
        2 => ListView(item),
        3 => LargeListView(item),
        4 => FixedSizeList(item, count),
        5 => {
            let entries = Struct(vec![Arc::new(Field::new("k", Utf8, false)), item].into());
            Map(Arc::new(Field::new("pairs", entries, false)), rng.random())
        }
        6 | 7 => Struct(some.into()),
        8 => {
            let variants = [7, 0, 100].into_iter().zip(at_least_one).collect();
            Union(variants, pick(rng, &[UnionMode::Dense, UnionMode::Sparse]))
        }
        9 => RunEndEncoded(
            Arc::new(Field::new("run_ends", pick(rng, &[Int16, Int32, Int64]), false)),
            item,
        ),
        _ => Dictionary(
            pick(rng, &[Int8, UInt8, Int16, UInt32, Int64]).into(),
            item.data_type().clone().into(),
        ),
    }
}

pub fn batch(rng: &mut Dice, schema: &SchemaRef, rows: usize) -> RecordBatch {
    let columns = schema.fields().iter().map(|field| array(rng, field, rows)).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).unwrap()
}

/// A slice of a longer array.
pub fn array(rng: &mut Dice, field: &Field, len: usize) -> ArrayRef {
    let (before, after) = (pick(rng, &[0, 0, 1, 11]), pick(rng, &[0, 2]));
    unsliced(rng, field, before + len + after).slice(before, len)
}

fn nulls(rng: &mut Dice, len: usize) -> Option<NullBuffer> {
    let (share, run) = (pick(rng, &[0.0, 0.0, 0.02, 0.5, 0.98, 1.0]), pick(rng, &[1, 1, 70]));
    let runs = std::iter::repeat_with(|| std::iter::repeat_n(!rng.random_bool(share), run));
    Some(runs.flatten().take(len).collect::<NullBuffer>())
}

fn offsets(rng: &mut Dice, len: usize) -> Vec<i64> {
    let (longest, mut end) = (pick(rng, &[0, 2, 4]), rng.random_range(0..3));
    let long_one = rng.random_range(0..len * 3 + 1);
    let mut next = |at| {
        let more = if at == long_one { 150 } else { rng.random_range(0..=longest) };
        end += more;
        end - more
    };
    (0..=len).map(&mut next).collect()
}

/// Integers as a buffer of that many bytes each.
fn narrowed(numbers: impl IntoIterator<Item = i64>, width: usize) -> Buffer {
    let mut buffer = MutableBuffer::new(0);
    numbers.into_iter().for_each(|number| buffer.extend_from_slice(&number.to_le_bytes()[..width]));
    buffer.into()
}

fn unsliced(rng: &mut Dice, field: &Field, len: usize) -> ArrayRef {
    use DataType::*;
    let data_type = field.data_type();
    let has_bitmap =
        field.is_nullable() && !matches!(data_type, Null | Union(..) | RunEndEncoded(..));
    let mut nulls = has_bitmap.then(|| nulls(rng, len)).flatten();
    let width = if matches!(data_type, LargeList(_) | LargeListView(_)) { 8 } else { 4 };
    let child = |rng: &mut Dice, field: &Field, len: usize| array(rng, field, len).to_data();
    let builder = ArrayDataBuilder::new(data_type.clone()).len(len);
    let builder = match data_type {
        Null => builder,
        List(item) | LargeList(item) | Map(item, _) => {
            let offsets = offsets(rng, len);
            builder
                .add_child_data(child(rng, item, offsets[len] as usize))
                .add_buffer(narrowed(offsets, width))
        }
        ListView(item) | LargeListView(item) => {
            let starts: Vec<i64> = (0..len).map(|_| rng.random_range(0..20)).collect();
            let sizes = narrowed((0..len).map(|_| rng.random_range(0..4)), width);
            builder
                .buffers(vec![narrowed(starts, width), sizes])
                .add_child_data(child(rng, item, 23))
        }
        FixedSizeList(item, size) => builder.add_child_data(child(rng, item, len * *size as usize)),
        Struct(fields) => {
            builder.child_data(fields.iter().map(|field| child(rng, field, len)).collect())
        }
        Union(fields, mode) => {
            let ids: Vec<i64> = fields.iter().map(|(id, _)| id.into()).collect();
            let mut buffers = vec![narrowed((0..len).map(|_| pick(rng, &ids)), 1)];
            buffers.extend(
                (*mode == UnionMode::Dense).then(|| narrowed((0..len as i64).map(|at| at / 2), 4)),
            );
            builder
                .buffers(buffers)
                .child_data(fields.iter().map(|(_, field)| child(rng, field, len)).collect())
        }
        RunEndEncoded(ends, values) => {
            let at: Vec<i64> =
                (1..=len as i64).filter(|&end| end == len as i64 || rng.random_bool(0.3)).collect();
            let (count, buffer) =
                (at.len(), narrowed(at, ends.data_type().primitive_width().unwrap()));
            let ends =
                ArrayDataBuilder::new(ends.data_type().clone()).len(count).add_buffer(buffer);
            builder.child_data(vec![ends.build().unwrap(), child(rng, values, count)])
        }
        Dictionary(key, values) => {
            let entries = pick(rng, &[0, 1, 5, 100]);
            nulls = if entries == 0 { Some(NullBuffer::new_null(len)) } else { nulls };
            let keys = narrowed(
                (0..len).map(|_| rng.random_range(0..entries.max(1))),
                key.primitive_width().unwrap(),
            );
            let values = Field::new("", values.as_ref().clone(), true);
            builder.add_buffer(keys).add_child_data(child(rng, &values, entries as usize))
        }
        flat => flat_values(rng, flat, len).to_data().into_builder(),
    };
    make_array(builder.nulls(nulls).build().unwrap())
}

/// Numbers of the kinds that different encodings are for.
fn numbers(rng: &mut Dice, len: usize, bits: u32) -> Vec<i256> {
    let any = |rng: &mut Dice| i256::from_parts(rng.random(), rng.random()) >> (256 - bits) as u8;
    let (top, small) = (i256::MAX >> (256 - bits) as u8, |n: i64| i256::from_i128(n.into()));
    let mut few: Vec<i256> = (0..3).map(|_| any(rng)).collect();
    few.extend([top, top.wrapping_neg(), top.wrapping_add(i256::ONE), i256::ZERO, i256::MINUS_ONE]);
    let (kind, mut last) = (rng.random_range(0..8), pick(rng, &few));
    let mut next = || {
        last = match kind {
            0 => last,
            1 => any(rng),
            2 => pick(rng, &few),
            3 => last.wrapping_add(small(rng.random_range(0..5))),
            4 if rng.random_bool(0.95) => last,
            5 => small(rng.random_range(-40..40) * 1000),
            _ if rng.random_bool(0.02) => pick(rng, &few),
            _ => small(rng.random_range(-5..10)),
        };
        last
    };
    (0..len).map(|_| next()).collect()
}

fn floats(rng: &mut Dice, len: usize) -> Vec<f64> {
    let special =
        [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, 5e-324];
    let (kind, odd) = (rng.random_range(0..4), pick(rng, &[0.0, 0.03, 1.0]));
    let mut next = || match kind {
        _ if rng.random_bool(odd) => pick(rng, &special),
        0 => f64::from(rng.random_range(-9000..9000)) / 100.0,
        1 => f64::from(rng.random_range(0..4096)) * 0.001,
        2 => rng.random::<f64>() - 0.5,
        _ => f64::from(rng.random_range(-3..4)),
    };
    (0..len).map(|_| next()).collect()
}

fn strings(rng: &mut Dice, len: usize) -> Vec<String> {
    let few: Vec<String> = (0..6).map(|words| sentence(rng, words * words / 2)).collect();
    let (kind, prefix) =
        (rng.random_range(0..4), "a long prefix that is shared/".repeat(pick(rng, &[1, 6])));
    let mut next = |at: usize| match kind {
        0 => pick(rng, &few),
        1 => pick(rng, &["", "a", "ab", "b", "\u{10FFFF}", "a\0"]).into(),
        2 => format!("{prefix}{:04}", at + rng.random_range(0..3)),
        _ => {
            let words = if rng.random_bool(0.01) { 900 } else { rng.random_range(0..12) };
            sentence(rng, words)
        }
    };
    (0..len).map(&mut next).collect()
}

fn flat_values(rng: &mut Dice, data_type: &DataType, len: usize) -> ArrayRef {
    use DataType::*;
    let cast = |array: ArrayRef| arrow_cast::cast(&array, data_type).unwrap();
    let raw = |bytes: Vec<u8>| {
        let builder = ArrayDataBuilder::new(data_type.clone())
            .len(len)
            .add_buffer(Buffer::from(bytes.as_slice()));
        make_array(builder.build().unwrap())
    };
    match data_type {
        Boolean => shared(BooleanArray::from_iter(
            numbers(rng, len, 8).iter().map(|n| Some(n.is_negative())),
        )),
        Utf8 | LargeUtf8 | Utf8View => cast(shared(StringArray::from(strings(rng, len)))),
        Binary | LargeBinary | BinaryView => {
            let invert = pick(rng, &[0, 0xFF]);
            let values = strings(rng, len)
                .into_iter()
                .map(|text| text.bytes().map(|b| b ^ invert).collect::<Vec<_>>());
            cast(shared(BinaryArray::from_iter_values(values)))
        }
        Float16 | Float32 | Float64 if rng.random_bool(0.8) => {
            cast(shared(Float64Array::from(floats(rng, len))))
        }
        _ => {
            let width = if let FixedSizeBinary(size) = data_type {
                *size as usize
            } else {
                data_type.primitive_width().unwrap()
            };
            let numbers = numbers(rng, len, 8 * width.max(1) as u32);
            raw(numbers
                .iter()
                .flat_map(|number| number.to_le_bytes().into_iter().take(width))
                .collect())
        }
    }
}
