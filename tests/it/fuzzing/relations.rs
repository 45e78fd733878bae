//! Columns of any type that follow from each other come back, however they are written and read.

use arrow_array::{ArrayRef, RecordBatch, StringArray, UInt64Array, make_array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, IntervalUnit, TimeUnit};
use bifolio::*;
use rand::RngExt;

use crate::generate::pick;
use crate::logical::rows;
use crate::support::*;

pub fn check(input: &[u8]) {
    let rng = &mut Dice::loaded(input);
    let source = table(rng, 600);
    write_and_read(rng, &source, "fuzzed");
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..100).map(rng).map(|rng| rng.random_iter().take(256).collect()).collect()
}

pub fn number_types() -> Vec<DataType> {
    use DataType::*;
    [
        vec![Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float32, Float64],
        vec![Decimal32(9, 2), Decimal64(18, 2), Decimal128(38, 2), Decimal256(76, 2)],
        vec![Date32, Timestamp(TimeUnit::Microsecond, None), Duration(TimeUnit::Second)],
        vec![Interval(IntervalUnit::DayTime), Interval(IntervalUnit::MonthDayNano)],
    ]
    .concat()
}

/// The numbers in a type: as hundredths for floats, spelt out for strings, and else cut to its width.
pub fn typed(numbers: &[i64], data_type: &DataType, nulls: Option<NullBuffer>) -> ArrayRef {
    if data_type.is_string() {
        let text = numbers.iter().map(|n| format!("n°{n} ").repeat((n & 3) as usize + 1));
        let (offsets, bytes, _) = StringArray::from_iter_values(text).into_parts();
        return array(StringArray::new(offsets, bytes, nulls));
    }
    let width = data_type.primitive_width().unwrap();
    let float = |number: i64| match number % 211 {
        1 => f64::NAN,
        2 => -0.0,
        3 => f64::INFINITY,
        _ => number as f64 / 100.0,
    };
    let bits = |&number: &i64| match data_type {
        DataType::Float32 => (float(number) as f32).to_bits().into(),
        DataType::Float64 => float(number).to_bits() as i64,
        _ => number,
    };
    let bytes = |bits: i64| (0..width).map(move |at| (bits >> (8 * at).min(63)) as u8);
    let buffer: Buffer = numbers.iter().map(bits).flat_map(bytes).collect();
    let data = ArrayData::builder(data_type.clone()).len(numbers.len()).nulls(nulls);
    make_array(data.add_buffer(buffer).align_buffers(true).build().unwrap())
}

/// `a` and `b`, a column `c` that mostly follows from them, and `dice` with numbers below 100.
pub fn table(rng: &mut Dice, count: usize) -> RecordBatch {
    let is_map = rng.random_bool(0.35);
    let formula: fn(i64, i64) -> i64 = match rng.random_range(0..5) {
        _ if is_map => |a, _| (a >> 1).wrapping_mul(0x9E37_79B9_7F4A_7C15_u64 as i64) >> 20,
        0 => |a, b| a.wrapping_add(b % 4),
        1 => |a, _| a.wrapping_mul(-3),
        2 => |a, b| a.wrapping_add(b),
        3 => |a, b| a.wrapping_sub(b),
        _ => |a, b| a.wrapping_mul(b),
    };
    let mut types = number_types();
    if is_map {
        types.extend(vec![DataType::Utf8; 15]);
        types.push(DataType::Float16);
    }
    let usual_type = pick(rng, &types);
    let base = pick(rng, &[0, 0, 0, -20, i32::MAX as i64 - 20, i64::MAX - 20]);
    let spread = if is_map { 24 } else { pick(rng, &[120, 30_000]) };
    let exception_rate = pick(rng, &[0.0, 0.02]);
    let holds_until = pick(rng, &[count, count * 2 / 3]);
    let null_patterns: [usize; 3] = std::array::from_fn(|_| rng.random_range(0..7));
    let types = [(); 3].map(|()| match rng.random_bool(0.3) {
        true => pick(rng, &types),
        false => usual_type.clone(),
    });

    // The second half brings new keys, so that dictionaries and maps grow.
    let first = |at| rng.random_range(0..spread) + if at > count / 2 { spread / 4 } else { 0 };
    let a = Vec::from_iter((0..count).map(first).map(|offset| base.wrapping_add(offset)));
    let b = Vec::from_iter((0..count).map(|_| rng.random_range(0..spread / 8)));
    let c = Vec::from_iter((0..count).map(|at| match rng.random_bool(exception_rate) {
        true => pick(rng, &[i64::MIN, i64::MAX, 0, 77]),
        false if at >= holds_until => rng.random_range(0..8),
        false => formula(a[at], b[at]),
    }));
    let mut columns = Vec::new();
    for (at, (name, numbers)) in [("a", a), ("b", b), ("c", c)].into_iter().enumerate() {
        let is_valid = |row: usize| match null_patterns[at] {
            4 => rng.random_bool(0.98),
            5 => rng.random_bool(0.7),
            6 => row < count * 3 / 4,
            _ => true,
        };
        let nulls = NullBuffer::from_iter((0..count).map(is_valid));
        columns.push((name, typed(&numbers, &types[at], Some(nulls)), null_patterns[at] > 1));
    }
    let dice = UInt64Array::from_iter_values((0..count).map(|_| rng.random_range(0..100)));
    columns.push(("dice", array(dice), false));
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

/// Sizes that are small, but mostly leave enough rows in the first task to find a relation.
pub fn writer_options(rng: &mut Dice) -> WriterOptions {
    WriterOptions::default()
        .profile(pick(rng, &[Profile::Balanced, Profile::Compact]))
        .chunk_bytes(pick(rng, &[1, 40, 300, 4096, 4096]))
        .page_bytes(pick(rng, &[200, 1 << 20]))
        .task_bytes(pick(rng, &[5000, 12_000, 1 << 20]))
        .memory_budget(pick(rng, &[100_000, 1 << 28, 1 << 28]))
}

/// Returns the layout of the file that it checked.
pub fn write_and_read(rng: &mut Dice, source: &RecordBatch, context: &str) -> Vec<LeafLayout> {
    let context = format!("{context}, {}", source.schema());
    let bytes = write(std::slice::from_ref(source), writer_options(rng));
    let options = ReaderOptions::default().memory_budget(pick(rng, &[1 << 16, 1 << 28]));
    let file = FileReader::from_bytes(bytes, options).unwrap();
    assert_eq!(format!("{:?}", file.verify()), "Ok([])", "{context}");
    let read = |file: &FileReader, query: &Query| {
        let batches = file.read(query.clone());
        rows(&batches.unwrap_or_else(|error| panic!("{context}, {query:?}: {error}")))
    };

    let count = source.num_rows() as u64;
    let start = rng.random_range(0..count);
    let range = start..rng.random_range(start..=count);
    let scattered = Vec::from_iter((0..20).map(|_| rng.random_range(0..count)));
    let dice: &UInt64Array = arrow_array::cast::as_primitive_array(source.column(3));
    let below = |bound| Vec::from_iter((0..count).filter(|&row| dice.value(row as usize) < bound));
    let cases = [
        (Query::new(), (0..count).collect()),
        (Query::new().rows(range.clone()), range.collect()),
        (Query::new().take([start]), vec![start]),
        (Query::new().take(scattered.clone()), scattered),
        (Query::new().filter(column("dice").lt(60)), below(60)),
        (Query::new().filter(column("dice").lt(1)), below(1)),
    ];
    let known = rows(std::slice::from_ref(source));
    for (query, wanted) in cases {
        let columns = pick(rng, &[&[0, 1, 2][..], &[2, 0], &[2], &[0]]);
        let layouts = [StringLayout::AsWritten, StringLayout::View, StringLayout::Dictionary];
        let query = query.columns(columns.iter().copied()).strings(pick(rng, &layouts));
        let query = query.batch_size(pick(rng, &[97, 10_000]));
        let projected =
            |row: u64| columns.iter().map(|&at| known[row as usize][at].clone()).collect();
        let expected: Vec<Vec<_>> = wanted.into_iter().map(projected).collect();
        assert!(read(&file, &query) == expected, "{context}, {query:?}");
    }

    // A file without relations says what a filter on the related columns has to find.
    let twin = stored(source, WriterOptions::default().compatibility(Compatibility::Release1));
    for at in [0, 2] {
        let filter = match source.column(at).data_type() {
            DataType::Utf8 => column(at).lt("n°3"),
            data_type if data_type.is_numeric() => column(at).gt(pick(rng, &[0, 10, 100])),
            _ => column(at).is_not_null(),
        };
        let query = Query::new().filter(filter.and(column("dice").lt(pick(rng, &[3, 100]))));
        assert!(read(&file, &query) == read(&twin, &query), "{context}, {query:?}");
    }
    file.layout().unwrap()
}
