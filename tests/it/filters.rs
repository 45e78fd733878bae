//! A filtered read is a full read, filtered; and it skips what it can.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::*;
use arrow_buffer::i256;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bifolio::*;
use rand::RngExt;

use crate::generate::{self, pick};
use crate::layout::cost;
use crate::logical::{Value, rows};
use crate::support::*;

/// A value as plain Rust compares it.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
enum Plain {
    /// With whether half a unit is added.
    Integer(i256, bool),
    Float(f64),
    Bytes(Vec<u8>),
}

fn plain(value: &Value, data_type: &DataType) -> Option<Plain> {
    let bytes = match value {
        Value::Bytes(bytes) => bytes,
        Value::Many(fields) => return plain(&fields[0], data_type),
        _ => return None,
    };
    Some(match data_type {
        DataType::Float16 => {
            Plain::Float(half::f16::from_le_bytes(bytes[..].try_into().unwrap()).into())
        }
        DataType::Float32 => Plain::Float(f32::from_le_bytes(bytes[..].try_into().unwrap()).into()),
        DataType::Float64 => Plain::Float(f64::from_le_bytes(bytes[..].try_into().unwrap())),
        _ if data_type.is_primitive() || *data_type == DataType::Boolean => {
            let is_negative = !data_type.is_unsigned_integer() && bytes[bytes.len() - 1] >= 0x80;
            let mut wide = [if is_negative { 0xFF } else { 0 }; 32];
            wide[..bytes.len()].copy_from_slice(bytes);
            Plain::Integer(i256::from_le_bytes(wide), false)
        }
        _ => Plain::Bytes(bytes.clone()),
    })
}

/// A constant at or near `value`, in both forms.
fn constant(rng: &mut Dice, value: Plain, data_type: &DataType) -> (Plain, Literal) {
    use DataType::*;
    let units = match value {
        // Only 76 digits make a literal.
        Plain::Integer(units, _)
            if matches!(data_type, Decimal256(..)) && units.to_string().len() > 74 =>
        {
            units >> 9
        }
        Plain::Integer(units, _) => units,
        Plain::Float(float) => {
            let near = pick(
                rng,
                &[float, float, float.next_up(), float.next_down(), -float, f64::NAN, 1e300],
            );
            return (Plain::Float(near), near.into());
        }
        Plain::Bytes(mut bytes) => {
            bytes.truncate(pick(rng, &[usize::MAX, usize::MAX, bytes.len().saturating_sub(1), 1]));
            bytes.extend(pick(rng, &[&[][..], &[], &[0], &[0xFF]]));
            return (Plain::Bytes(bytes.clone()), bytes.into());
        }
    };
    let is_nanos = matches!(data_type, Boolean | Time64(_) | Timestamp(TimeUnit::Nanosecond, _));
    let half = !is_nanos && rng.random_bool(0.3);
    let nanos = |unit: i128| units.as_i128() * unit + i128::from(half) * unit / 2;
    let decimal = |scale: i8| {
        let tenths =
            units.wrapping_mul(i256::from_i128(10)) + i256::from_i128(5 * i128::from(half));
        Literal::decimal(&format!("{tenths}e{}", -scale - 1)).unwrap()
    };
    let literal = match data_type {
        Boolean => (units != i256::ZERO).into(),
        Date32 => Literal::datetime(nanos(86_400_000_000_000)),
        Date64 => Literal::datetime(nanos(1_000_000)),
        Time32(_) => Literal::time(nanos(1_000_000_000) as i64),
        Time64(_) => Literal::time(nanos(1) as i64),
        Timestamp(_, None) => Literal::datetime(nanos(1_000_000_000)),
        Timestamp(..) => Literal::instant(nanos(1)),
        Duration(_) => Literal::duration(nanos(1_000_000)),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale) => {
            decimal(*scale)
        }
        _ => decimal(0),
    };
    (Plain::Integer(units, half), literal)
}

struct Tested {
    path: String,
    data_type: DataType,
    values: Vec<Option<Plain>>,
}

/// A filter, and SQL's answer to it for each row.
fn filter(rng: &mut Dice, columns: &[Tested], depth: usize) -> (Filter, Vec<Option<bool>>) {
    if depth == 0 || rng.random_bool(0.3) {
        let tested = &columns[rng.random_range(0..columns.len())];
        return predicate(rng, tested);
    }
    let (left, a) = filter(rng, columns, depth - 1);
    if rng.random_bool(0.35) {
        return (!left, a.iter().map(|truth| truth.map(|truth| !truth)).collect());
    }
    let ((right, b), decisive) = (filter(rng, columns, depth - 1), rng.random::<bool>());
    let combine = |(&a, &b): (&Option<bool>, &Option<bool>)| {
        if a == Some(decisive) || b == Some(decisive) { Some(decisive) } else { a.and(b) }
    };
    (
        if decisive { left.or(right) } else { left.and(right) },
        a.iter().zip(&b).map(combine).collect(),
    )
}

fn predicate(
    rng: &mut Dice,
    Tested { path, data_type, values }: &Tested,
) -> (Filter, Vec<Option<bool>>) {
    let (subject, known) =
        (column(path.as_str()), values.iter().flatten().cloned().collect::<Vec<_>>());
    if known.is_empty() || rng.random_bool(0.1) {
        return (subject.is_null(), values.iter().map(|value| Some(value.is_none())).collect());
    }
    let (kind, count, with_null) =
        (rng.random_range(0..9), pick(rng, &[2, 3, 20]), rng.random_bool(0.2));
    let near = |_| {
        let value = pick(rng, &known);
        constant(rng, value, data_type)
    };
    let (constants, literals): (Vec<Plain>, Vec<Literal>) = (0..count).map(near).unzip();
    let (first, literal) = (&constants[0], literals[0].clone());
    let answers = |test: &dyn Fn(&Plain) -> Option<bool>| {
        values.iter().map(|value| value.as_ref().and_then(test)).collect()
    };
    let ordered = |accepted: &[Ordering]| {
        answers(&|value| {
            Some(value.partial_cmp(first).is_some_and(|order| accepted.contains(&order)))
        })
    };
    match (kind, first) {
        (0, _) => (subject.lt(literal), ordered(&[Ordering::Less])),
        (1, _) => (subject.le(literal), ordered(&[Ordering::Less, Ordering::Equal])),
        (2, _) => (subject.gt(literal), ordered(&[Ordering::Greater])),
        (3, _) => (subject.ge(literal), ordered(&[Ordering::Greater, Ordering::Equal])),
        (4, _) => (subject.ne(literal), answers(&|value| Some(value != first))),
        (5, _) => (
            subject.between(literal, literals[1].clone()),
            answers(&|value| Some(first <= value && *value <= constants[1])),
        ),
        (6, _) => {
            let found = |value: &Plain| {
                if constants.contains(value) { Some(true) } else { (!with_null).then_some(false) }
            };
            (
                subject.is_in(literals.into_iter().chain(with_null.then_some(Literal::NULL))),
                answers(&found),
            )
        }
        (7, Plain::Bytes(prefix)) => (
            subject.starts_with(literal),
            answers(&|value| {
                Some(matches!(value, Plain::Bytes(bytes) if bytes.starts_with(prefix)))
            }),
        ),
        _ => (subject.eq(literal), ordered(&[Ordering::Equal])),
    }
}

#[test]
fn any_filter_on_any_comparable_type() {
    let mut types = generate::flat_types();
    types.retain(|data_type| !matches!(data_type, DataType::Interval(_)));
    let (mut kept, mut pruned) = (0, 0);
    for seed in seeds(250) {
        let rng = &mut rng(seed);
        let (mut fields, mut columns, mut options) =
            (Vec::new(), Vec::new(), generate::writer_options(rng));
        for name in ["a", "b"] {
            let data_type = pick(rng, &types);
            let inner = Arc::new(Field::new("x", data_type.clone(), true));
            let (stored_type, path) = match rng.random_range(0..8) {
                0 | 1 => (DataType::Struct(vec![inner].into()), format!("{name}.x")),
                2 => (
                    DataType::Dictionary(DataType::Int8.into(), data_type.clone().into()),
                    name.into(),
                ),
                3 => (
                    DataType::RunEndEncoded(
                        Field::new("run_ends", DataType::Int32, false).into(),
                        inner,
                    ),
                    name.into(),
                ),
                _ => (data_type.clone(), name.into()),
            };
            if data_type.is_string() && rng.random() {
                let encoding = pick(rng, &[Encoding::Fsst, Encoding::OnPair, Encoding::Tokens]);
                options = options
                    .task_bytes(1 << 20)
                    .memory_budget(1 << 28)
                    .column(name, ColumnOptions::default().encoding(encoding));
            }
            fields.push(Field::new(name, stored_type, true));
            columns.push(Tested { path, data_type, values: Vec::new() });
        }
        let schema = Arc::new(Schema::new(fields));
        let sources = [300, 40, 200].map(|rows| generate::batch(rng, &schema, rows));
        let file = open(write(&sources, options));
        let all = rows(&file.read(Query::new()).unwrap());
        for (at, tested) in columns.iter_mut().enumerate() {
            tested.values = all.iter().map(|row| plain(&row[at], &tested.data_type)).collect();
        }
        for _ in 0..8 {
            let ((filter, answers), range) =
                (filter(rng, &columns, 2), pick(rng, &[0..540, 0..540, 77..333]));
            let expected: Vec<_> = range
                .clone()
                .filter(|&row| answers[row] == Some(true))
                .map(|row| all[row].clone())
                .collect();
            let query =
                Query::new().filter(filter.clone()).rows(range.start as u64..range.end as u64);
            let got =
                rows(&file.read(query).unwrap_or_else(|error| panic!("seed {seed}: {error}")));
            assert!(
                got == expected,
                "seed {seed}: {} rows, not {}, for {filter:?} on {schema}",
                got.len(),
                expected.len()
            );
            // Any file with a match has to pass, and one of a single row mostly shouldn't without one.
            let pruner = Pruner::new(&filter, &schema).unwrap();
            let row = rng.random_range(0..300);
            let one = stored(&sources[0].slice(row, 1), WriterOptions::default());
            for (file, answers) in [(&file, &answers[..]), (&one, &answers[row..=row])] {
                let statistics = FileStatistics::from_bytes(file.statistics().unwrap().to_bytes());
                let may_match = pruner.may_match(&statistics.unwrap());
                assert!(may_match || !answers.contains(&Some(true)), "seed {seed}: {filter:?}");
                pruned += usize::from(!may_match);
            }
            kept += usize::from(!got.is_empty() && got.len() < range.len());
        }
    }
    assert!(kept >= seeds(250).count(), "the filters are too often trivial");
    assert!(pruned >= 2 * seeds(250).count(), "too few files are ruled out");
}

/// The numbers of the rows of a one-column table, named `x`, that pass.
fn passing(values: &ArrayRef, sql: &str) -> Result<Vec<i64>> {
    let file = stored(
        &batch([("x", values.clone()), ("row", counting(values.len()))]),
        WriterOptions::default(),
    );
    let batches = file.read(Query::new().columns(["row"]).filter(sql.parse()?))?;
    Ok(batches
        .iter()
        .flat_map(|batch| batch.column(0).as_primitive::<Int64Type>().values().to_vec())
        .collect())
}

#[test]
fn sql_text_and_literals_mean_their_values() {
    let bytes = array(UInt8Array::from(vec![Some(0), Some(3), Some(255), None]));
    let big = array(UInt64Array::from(vec![1, 1 << 63, u64::MAX]));
    let floats = array(Float32Array::from(vec![-0.0, 0.1, f32::NAN, 16_777_216.0]));
    let prices =
        array(Decimal128Array::from(vec![-150, 10, 11]).with_precision_and_scale(9, 2).unwrap());
    let text = array(StringArray::from(vec!["it's", "50%", "Ærø", ""]));
    let days = array(Date32Array::from(vec![19_723, 19_724]));
    let zoned = array(TimestampSecondArray::from(vec![0, 3600, i64::MAX]).with_timezone("+01:00"));
    let flags = array(BooleanArray::from(vec![Some(true), Some(false), None]));
    let spans = array(DurationSecondArray::from(vec![90, 91]));
    let doubles = array(Float64Array::from(vec![1e30, -6.022e23]));
    let cases: [(&ArrayRef, &str, &[i64]); 36] = [
        (&doubles, "x = 1e30 OR x IN (-6.022e23)", &[0, 1]),
        (&spans, "x > INTERVAL '1.5' MINUTE", &[1]),
        (&zoned, "x = '1970-01-01 00:00:00+00'", &[0]),
        (&bytes, "x > 0 AND x < 255 OR x = 0 OR x = 255", &[0, 1, 2]),
        (&bytes, "x > -1 AND x < 1000", &[0, 1, 2]),
        (&bytes, "x = 256 OR x = 2.5 OR x >= 1e40", &[]),
        (&bytes, "2.5 < x", &[1, 2]),
        (&bytes, "x NOT BETWEEN 1 AND 3.0", &[0, 2]),
        (&bytes, "x NOT IN (0, 3)", &[2]),
        (&bytes, "x NOT IN (0, NULL)", &[]),
        (&bytes, "NOT (x = 3 OR x IS NULL)", &[0, 2]),
        (&bytes, "x = NULL OR NOT x <> NULL OR FALSE", &[]),
        (&bytes, "TRUE", &[0, 1, 2, 3]),
        (&big, "x > 9223372036854775807", &[1, 2]),
        (&big, "x = 18446744073709551615", &[2]),
        (&floats, "x = 0", &[0]),
        (&floats, "x > 0.1 AND x < 0.11", &[1]),
        (&floats, "NOT x < 1", &[2, 3]),
        (&floats, "x <> 16777217", &[0, 1, 2, 3]),
        (&prices, "x = 0.1", &[1]),
        (&prices, "x > -1.505 AND x <= 0.109", &[0, 1]),
        (&text, "x = 'it''s'", &[0]),
        (&text, "x LIKE 'Æ%' OR x LIKE ''", &[2, 3]),
        (&text, "starts_with(x, '50%')", &[1]),
        (&text, "\"x\" NOT LIKE 'i%'", &[1, 2, 3]),
        (&text, "x = X'353025'", &[1]),
        (&days, "x = '2024-01-02'", &[1]),
        (&days, "x < TIMESTAMP '2024-01-01 00:00:01'", &[0]),
        (&zoned, "x = '1970-01-01 02:00'", &[1]),
        (&zoned, "x = '1970-01-01T01:00:00Z'", &[1]),
        (&zoned, "x = '1970-01-01T01:00Z'", &[1]),
        (&zoned, "x = '1970-01-01 03:00+02:00'", &[1]),
        (&zoned, "x > TIMESTAMP '1970-01-01 01:00:00.5'", &[1, 2]),
        (&zoned, "x > DATE '9999-12-31'", &[2]),
        (&flags, "x", &[0]),
        (&flags, "NOT x", &[1]),
    ];
    for (values, sql, expected) in cases {
        assert_eq!(passing(values, sql).unwrap(), expected, "{sql}");
    }

    let refused =
        |values, sql, words| assert_fails(passing(values, sql), ErrorKind::InvalidInput, words);
    refused(&bytes, "x = 'three'", &["\"x\"", "UInt8", "three"]);
    refused(&text, "x > 5", &["\"x\"", "Utf8", "5"]);
    refused(&days, "x = '2024-13-01'", &["Date32", "2024-13-01"]);
    refused(&bytes, "x LIKE '1%'", &["UInt8", "start with"]);
    refused(&text, "x LIKE 5", &["a pattern"]);
    refused(&bytes, "x + 1 = 2", &["a column"]);
    refused(&bytes, "x = 1; DROP TABLE t", &["not valid SQL"]);
    assert_fails(passing(&bytes, &"x = 1 OR ".repeat(100_000)), ErrorKind::LimitExceeded, &["IN"]);
    assert_eq!(passing(&bytes, &("x = 1 OR ".repeat(1900) + "x = 3")).unwrap(), [1]);
    assert_eq!(passing(&bytes, &format!("x IN ({}3)", "-1, ".repeat(9000))).unwrap(), [1]);
    for (values, item) in [(&text, "X'353025'"), (&days, "DATE '2024-01-02'")] {
        let list = format!("x IN ({})", [item; 9000].join(", "));
        assert_eq!(passing(values, &list).unwrap(), [1]);
    }
    assert!(passing(&bytes, &("(".repeat(2000) + "x = 3" + &")".repeat(2000))).is_err());
}

#[test]
fn a_large_float_equals_the_decimal_that_it_is_printed_as() {
    let values = Decimal128Array::from(vec![10_i128.pow(23)]).with_precision_and_scale(38, 0);
    let source = batch([("x", array(values.unwrap()))]);
    let query = Query::new().filter(column("x").eq(1e23));
    assert_eq!(read(&stored(&source, WriterOptions::default()), query), source);
}

#[test]
fn statistics_and_matches_keep_reads_small() {
    const ROWS: usize = 400_000;
    let urls = StringArray::from_iter_values(
        (0..ROWS).map(|row| format!("https://example.com/a/long/common/prefix/{row:07}")),
    );
    let source = batch([
        ("id", counting(ROWS)),
        ("url", array(urls)),
        ("key", noise(0, ROWS)),
        ("payload", noise(1, ROWS)),
    ]);
    let bytes = write(std::slice::from_ref(&source), WriterOptions::default().page_bytes(1 << 20));
    let (key, size) =
        (source.column(2).as_primitive::<Int64Type>().value(123_456), bytes.len() as u64);
    let reading = |query: Query, expected: RecordBatch| {
        let file = open(bytes.clone());
        cost(&file, || assert_eq!(read(&file, query), expected)).1
    };
    let finding = |filter: Filter| reading(Query::new().filter(filter), source.slice(123_456, 1));
    assert!(finding(column("id").eq(123_456)) < size / 100);
    assert!(
        finding(column("url").eq("https://example.com/a/long/common/prefix/0123456")) < size / 100
    );
    // No statistics help with this column, but the others are still read only where it matches.
    assert!(finding(column("key").between(key, key)) < 8 * ROWS as u64 + size / 100);
    assert_eq!(
        reading(
            Query::new().filter(column("id").lt(0).or(column("key").is_null())),
            source.slice(0, 0)
        ),
        0
    );
    assert!(
        reading(Query::new().filter(column("key").ne(key)).limit(5), source.slice(0, 5))
            < size / 20
    );
    assert!(reading(Query::new().limit(5), source.slice(0, 5)) < size / 100);
}

#[test]
fn columns_may_be_named_like_keywords() {
    for name in [
        "user",
        "date",
        "day",
        "interval",
        "from",
        "case",
        "position",
        "current_date",
        "select",
        "values",
    ] {
        let file = stored(&batch([(name, counting(3))]), WriterOptions::default());
        let filter =
            format!("{name} BETWEEN 1 AND 2 AND NOT {name} IN (2) AND 0 < {name}").parse().unwrap();
        assert_eq!(read(&file, Query::new().filter(filter)).column(0), &counting(3).slice(1, 1));
    }
}

#[test]
fn two_columns_compare_row_by_row_with_or_without_nulls() {
    use DataType::*;
    let operators: [(&str, &[Ordering]); 6] = [
        ("=", &[Ordering::Equal]),
        ("<>", &[Ordering::Less, Ordering::Greater]),
        ("<", &[Ordering::Less]),
        ("<=", &[Ordering::Less, Ordering::Equal]),
        (">", &[Ordering::Greater]),
        (">=", &[Ordering::Greater, Ordering::Equal]),
    ];
    let types =
        [(Int8, Int8), (Date32, Date32), (Int32, Int64), (Decimal128(9, 0), Decimal128(9, 2))];
    for (left_type, right_type) in &types {
        for null_row in [None, Some(70)] {
            let left = |row: i64| (Some(row) != null_row).then_some((row % 7 - 3) as i32);
            let right = |row: i64| Some((row % 5 - 2) as i32);
            let typed = |value: &dyn Fn(i64) -> Option<i32>, data_type| {
                arrow_cast::cast(&Int32Array::from_iter((0..200).map(value)), data_type).unwrap()
            };
            let (a, b) = (typed(&left, left_type), typed(&right, right_type));
            let source = batch([("row", counting(200)), ("a", a), ("b", b)]);
            let file = stored(&source, WriterOptions::default());
            for (operator, orders) in operators {
                for (prefix, wanted) in [("", true), ("NOT ", false)] {
                    let text = format!("{prefix}a {operator} b");
                    let found = read(&file, Query::new().filter(text.parse().unwrap()));
                    let expected = (0..200).filter(|&row| {
                        let pair = left(row).zip(right(row));
                        pair.is_some_and(|(a, b)| orders.contains(&a.cmp(&b)) == wanted)
                    });
                    let found = found.column(0).as_primitive::<Int64Type>().values().to_vec();
                    assert_eq!(found, Vec::from_iter(expected), "{text} of {left_type}");
                }
            }
        }
    }
}
