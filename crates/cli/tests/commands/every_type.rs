//! Each of Arrow's types, alone and within each other, through Parquet and as text.

use std::sync::Arc;

use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType::*;
use arrow_schema::TimeUnit::*;
use arrow_schema::{DataType, Field, UnionFields};
use serde_json::{Value, json};

use crate::arrays::{batch_of, in_a_list};
use crate::*;

/// A column of a value and a null, and that value as JSON.
#[derive(Clone)]
struct Case {
    array: ArrayRef,
    value: Value,
}

fn leaves() -> Vec<Case> {
    let mut cases = Vec::new();
    let mut add = |source: &dyn Array, types: &[DataType], value: Value| {
        for data_type in types {
            cases.push(Case { array: cast(source, data_type).unwrap(), value: value.clone() });
        }
    };
    let one = Int32Array::from(vec![Some(1), None]);
    let text = |text| StringArray::from(vec![Some(text), None]);
    add(&NullArray::new(2), &[Null], Value::Null);
    add(&one, &[Boolean], json!(true));
    add(&one, &[Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64], json!(1));
    let decimals = [Decimal32(5, 1), Decimal64(12, 1), Decimal128(30, 1), Decimal256(60, 1)];
    add(&one, &decimals, json!(1.0));
    add(&one, &[Float16, Float32, Float64], json!(1.0));
    add(&text("é\""), &[Utf8, LargeUtf8, Utf8View], json!("é\""));
    let bytes = BinaryArray::from(vec![Some(&b"\xFF"[..]), None]);
    add(&bytes, &[Binary, LargeBinary, BinaryView, FixedSizeBinary(1)], json!("ff"));
    add(&one, &[Date32], json!("1970-01-02"));
    let clocks = [Time32(Second), Time32(Millisecond), Time64(Microsecond), Time64(Nanosecond)];
    add(&text("09:15:00"), &clocks, json!("09:15:00"));
    let seconds = DurationSecondArray::from(vec![Some(2), None]);
    for unit in [Second, Millisecond, Microsecond, Nanosecond] {
        let in_oslo = Timestamp(unit, Some("Europe/Oslo".into()));
        for (data_type, time) in
            [(Timestamp(unit, None), "2024-01-02T03:04:05"), (in_oslo, "2024-01-02T03:04:05+01:00")]
        {
            add(&text(time), &[data_type], json!(time));
        }
        add(&seconds, &[Duration(unit)], json!("PT2S"));
    }
    let intervals: [(ArrayRef, _); 3] = [
        (Arc::new(IntervalYearMonthArray::from(vec![Some(14), None])), "1 years 2 mons"),
        (
            Arc::new(IntervalDayTimeArray::from(vec![Some(IntervalDayTime::new(3, 0)), None])),
            "3 days",
        ),
        (
            Arc::new(IntervalMonthDayNanoArray::from(vec![
                Some(IntervalMonthDayNano::new(14, 3, 0)),
                None,
            ])),
            "14 mons 3 days",
        ),
    ];
    cases.extend(intervals.map(|(array, text)| Case { array, value: json!(text) }));
    cases
}

fn field_of(name: &str, array: &ArrayRef) -> Arc<Field> {
    Arc::new(Field::new(name, array.data_type().clone(), true))
}

/// Each has the value in its first row, and the null in its second.
fn within_others(Case { array, value }: &Case) -> Vec<Case> {
    let item = field_of("item", array);
    let list = in_a_list(array.clone());
    let keys = Int8Array::from(vec![0, 1]);
    let runs = RunArray::<Int32Type>::try_new(&Int32Array::from(vec![1, 2]), array).unwrap();
    let views =
        ListViewArray::new(item.clone(), vec![0, 1].into(), vec![1, 1].into(), array.clone(), None);
    let all: [(ArrayRef, Value); 7] = [
        (Arc::new(DictionaryArray::new(keys, array.clone())), value.clone()),
        (Arc::new(runs), value.clone()),
        (list, json!([value])),
        (Arc::new(views), json!([value])),
        (Arc::new(FixedSizeListArray::new(item.clone(), 1, array.clone(), None)), json!([value])),
        (Arc::new(StructArray::from(vec![(item, array.clone())])), json!({ "item": value })),
        (map(Arc::new(Int32Array::from(vec![7, 8])), array.clone()), json!({ "7": value })),
    ];
    all.map(|(array, value)| Case { array, value }).into()
}

fn map(keys: ArrayRef, values: ArrayRef) -> ArrayRef {
    let offsets = OffsetBuffer::from_repeated_length(1, keys.len());
    let key = Arc::new(Field::new("key", keys.data_type().clone(), false));
    let entries = StructArray::from(vec![(key, keys), (field_of("value", &values), values)]);
    let field = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    Arc::new(MapArray::new(field, offsets, entries, None, false))
}

/// Every leaf alone and one level down, and some of them two levels down.
fn cases() -> Vec<Case> {
    let mut cases = leaves();
    cases.extend(leaves().iter().flat_map(within_others));
    let is_deep = |case: &&Case| {
        matches!(case.array.data_type(), Boolean | Utf8 | Time32(Second) | Interval(_))
    };
    for case in leaves().iter().filter(is_deep).flat_map(within_others) {
        let is_encoded =
            |it: &Case| matches!(it.array.data_type(), Dictionary(..) | RunEndEncoded(..));
        // Arrow's files have no dictionary or runs directly within another.
        let outer = within_others(&case).into_iter();
        cases.extend(outer.filter(|outer| !(is_encoded(outer) && is_encoded(&case))));
    }
    cases
}

fn with_columns(cases: &[Case]) -> Folder {
    let columns =
        cases.iter().enumerate().map(|(at, it)| (format!("c{at}"), it.array.clone(), true));
    Folder::with_batches(&[RecordBatch::try_from_iter_with_nullable(columns).unwrap()])
}

fn json_rows(folder: &Folder, name: &str) -> Value {
    folder.prints(&["cat", name, "--format", "json"]).parse().unwrap()
}

#[test]
fn each_is_printed_as_json_as_csv_and_in_a_table() {
    let cases = cases();
    let folder = with_columns(&cases);
    let rows = json_rows(&folder, "a.bfo");
    folder.prints(&["convert", "a.bfo", "a.csv"]);
    folder.prints(&["convert", "a.csv", "text.bfo", "--all-text"]);
    let cells = json_rows(&folder, "text.bfo");
    for (at, Case { array, value }) in cases.iter().enumerate() {
        let column = format!("c{at}");
        assert_eq!(&rows[0][&column], value, "{}", array.data_type());
        let cell = match (&cells[0][&column], value) {
            (Value::String(text), Value::Number(_)) => json!(text.parse::<f64>().unwrap()),
            (Value::String(text), value) if !value.is_string() => text.parse().unwrap(),
            (cell, _) => cell.clone(),
        };
        let value = value.as_f64().map_or(value.clone(), Value::from);
        assert_eq!(cell, value, "{}", array.data_type());
    }
    let table = folder.prints(&["cat", "a.bfo"]);
    assert!(table.lines().count() == 4 && !table.contains("ERROR"), "{table}");
}

#[test]
fn each_comes_back_from_parquet() {
    let cases = cases();
    let folder = with_columns(&cases);
    folder.prints(&["convert", "a.bfo", "a.parquet"]);
    folder.prints(&["convert", "a.parquet", "b.bfo"]);
    let [rows, back] = ["a.bfo", "b.bfo"].map(|name| json_rows(&folder, name));
    for (at, case) in cases.iter().enumerate() {
        let column = |rows: &Value| [0, 1].map(|row| rows[row][format!("c{at}")].clone());
        assert_eq!(column(&back), column(&rows), "{}", case.array.data_type());
    }
}

fn union() -> ArrayRef {
    let children: Vec<ArrayRef> =
        vec![Arc::new(Int8Array::from(vec![1])), Arc::new(StringArray::from(vec!["a"]))];
    let fields = [field_of("n", &children[0]), field_of("s", &children[1])];
    let fields = UnionFields::try_new([5, 2], fields).unwrap();
    Arc::new(
        UnionArray::try_new(fields, vec![2, 5].into(), Some(vec![0, 0].into()), children).unwrap(),
    )
}

#[test]
fn unions_and_maps_with_any_keys_are_json_objects() {
    let numbers: ArrayRef = Arc::new(Int8Array::from(vec![1, 2]));
    let words: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
    for (array, value) in [
        (union(), json!({ "s": "a" })),
        (in_a_list(union()), json!([{ "s": "a" }])),
        (map(words.clone(), numbers.clone()), json!({ "a": 1 })),
        (map(in_a_list(words), numbers), json!({ "[\"a\"]": 1 })),
    ] {
        let folder = Folder::with_batches(&[batch_of(array)]);
        assert_eq!(json_rows(&folder, "a.bfo")[0]["x"], value);
    }
}

#[test]
fn what_parquet_has_no_type_for_is_refused_by_name() {
    let hundreds = Decimal128Array::from(vec![1]).with_precision_and_scale(5, -2).unwrap();
    let arrays: [ArrayRef; 4] = [
        union(),
        Arc::new(StructArray::new_empty_fields(1, None)),
        new_null_array(&FixedSizeBinary(0), 1),
        Arc::new(hundreds),
    ];
    for array in arrays {
        let folder = Folder::with_batches(&[batch_of(in_a_list(array))]);
        folder.fails(&["convert", "a.bfo", "a.parquet"], UNSUPPORTED, "column \"x\"");
    }
}
