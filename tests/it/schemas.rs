//! Batches of another schema than was declared, and the union of two schemas.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, MapFieldNames, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType::*;
use arrow_schema::TimeUnit::*;
use arrow_schema::{DataType, Field, FieldRef, Schema};
use bifolio::ErrorKind::InvalidInput;
use bifolio::schema::{Conformer, unite, widen};
use bifolio::*;
use rand::RngExt;

use crate::generate;
use crate::logical::{rows, values};
use crate::support::*;

fn schema_of(field: impl Into<FieldRef>) -> Arc<Schema> {
    Arc::new(Schema::new(vec![field.into()]))
}

fn conformed(array: ArrayRef, declared: &DataType) -> Result<ArrayRef> {
    let mut conformer = Conformer::new(schema_of(Field::new("x", declared.clone(), true)));
    Ok(conformer.conform(&batch([("x", array)]))?.column(0).clone())
}

fn parsed(text: &str, data_type: &DataType) -> ArrayRef {
    cast(&StringArray::from(vec![Some(text), None]), data_type).unwrap()
}

#[test]
fn a_value_takes_another_type_only_if_it_stays_the_same() {
    let naive = |unit| Timestamp(unit, None);
    let cases = [
        ("127", Int64, Int8, true),
        ("128", Int64, Int8, false),
        ("-1", Int8, UInt64, false),
        ("3", Float64, Int32, true),
        ("3.5", Float64, Int32, false),
        ("NaN", Float64, Int32, false),
        ("9007199254740992", Int64, Float64, true),
        ("9007199254740993", Int64, Float64, false),
        ("9223372036854775807", Int64, Float64, false),
        ("0.5", Float64, Float32, true),
        ("NaN", Float64, Float32, true),
        ("0.1", Float64, Float32, false),
        ("1e300", Float64, Float32, false),
        ("1.50", Decimal128(9, 2), Decimal32(4, 1), true),
        ("1.55", Decimal128(9, 2), Decimal32(4, 1), false),
        ("12", Int64, Decimal128(4, 2), true),
        ("123", Int64, Decimal128(4, 2), false),
        ("0.1", Decimal128(9, 2), Float64, false),
        ("2024-01-01T00:00:01", naive(Nanosecond), naive(Second), true),
        ("2024-01-01T00:00:01.5", naive(Nanosecond), naive(Second), false),
        ("9999-01-01T00:00:00", naive(Second), naive(Nanosecond), false),
        ("2024-01-01", Date64, Date32, true),
        ("10:00:01", Time32(Second), Time64(Nanosecond), true),
        ("10:00:01.5", Time64(Microsecond), Time32(Second), false),
        ("7", Int64, Utf8, false),
        ("7", Utf8, Int64, false),
        ("7", Utf8, Binary, false),
        ("1", Int8, Boolean, false),
        ("7", Int64, naive(Second), false),
        ("2024-01-01", Date32, naive(Second), false),
        ("2024-01-01T00:00:00", naive(Second), Timestamp(Second, Some("+00:00".into())), false),
    ];
    for (text, from, to, is_exact) in cases {
        let result = conformed(parsed(text, &from), &to);
        if is_exact {
            assert_eq!(&result.unwrap(), &parsed(text, &to), "{text} from {from} to {to}");
        } else {
            assert_fails(result, InvalidInput, &["column \"x\"", &from.to_string()]);
        }
    }
}

/// A type for the same values, with other layouts and other names for its children.
fn relaid(rng: &mut Dice, data_type: &DataType) -> DataType {
    fn child(rng: &mut Dice, field: &Field, name: &str) -> FieldRef {
        Arc::new(Field::new(name, relaid(rng, field.data_type()), true))
    }
    match data_type {
        Utf8 | LargeUtf8 | Utf8View => {
            let keyed = Dictionary(Int32.into(), Utf8.into());
            generate::pick(rng, &[Utf8, LargeUtf8, Utf8View, keyed])
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            generate::pick(rng, &[Binary, LargeBinary, BinaryView])
        }
        FixedSizeList(item, size) if rng.random() => FixedSizeList(child(rng, item, "i"), *size),
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => {
            let item = child(rng, item, "i");
            let layouts: [fn(FieldRef) -> DataType; 4] = [List, LargeList, ListView, LargeListView];
            generate::pick(rng, &layouts)(item)
        }
        Map(entries, _) => {
            let Struct(pair) = entries.data_type() else { panic!("no map") };
            let pair = vec![Arc::new(Field::new("a", LargeUtf8, false)), child(rng, &pair[1], "b")];
            Map(Arc::new(Field::new_struct("e", pair, false)), false)
        }
        Struct(fields) => Struct(fields.iter().map(|it| child(rng, it, it.name())).collect()),
        Union(fields, mode) => {
            Union(fields.iter().map(|(id, it)| (id, child(rng, it, it.name()))).collect(), *mode)
        }
        Dictionary(_, entries) if rng.random() => {
            Dictionary(Int64.into(), relaid(rng, entries).into())
        }
        Dictionary(_, entries) if !has_union(entries) => relaid(rng, entries),
        RunEndEncoded(_, runs) if rng.random() => relaid(rng, runs.data_type()),
        RunEndEncoded(_, runs) => {
            RunEndEncoded(Field::new("ends", Int64, false).into(), child(rng, runs, "runs"))
        }
        other => other.clone(),
    }
}

/// A null key has no variant, so it has no equal in a union.
fn has_union(data_type: &DataType) -> bool {
    data_type.to_string().contains("Union")
}

#[test]
fn any_layout_takes_any_other_at_any_depth() {
    for seed in seeds(600) {
        let rng = &mut rng(seed);
        let own = schema_of(generate::field(rng, "x", 3));
        let source = generate::batch(rng, &own, 40);
        let declared = schema_of(Field::new("x", relaid(rng, own.field(0).data_type()), true));
        let context = format!("seed {seed}: {own} as {declared}");
        let expected = values(source.column(0));

        let mut writer =
            FileWriter::try_new(Vec::new(), declared.clone(), Default::default()).unwrap();
        writer.write(&source).unwrap_or_else(|error| panic!("{context}: {error}"));
        let back = open(writer.finish().unwrap()).read(Query::new()).unwrap();
        assert!(rows(&back) == rows(std::slice::from_ref(&source)), "{context}");

        let united = unite(&own, &declared).unwrap_or_else(|error| panic!("{context}: {error}"));
        assert_eq!(unite(&united, &declared).unwrap(), united, "{context}");
        let wide = widen(&source, &united.into()).unwrap_or_else(|it| panic!("{context}: {it}"));
        wide.column(0).to_data().validate_full().unwrap();
        assert!(values(wide.column(0)) == expected, "{context}");
    }
}

#[test]
fn both_writers_convert_and_match_columns_by_name() {
    let declared = batch([("n", counting(2)), ("text", prose(0, 2, 2))]);
    let narrow = cast(&declared["n"], &Int8).unwrap();
    let other = batch([("text", cast(&declared["text"], &Utf8View).unwrap()), ("n", narrow)]);
    let options = WriterOptions::default;
    let mut blocking = FileWriter::try_new(Vec::new(), declared.schema(), options()).unwrap();
    blocking.write(&other).unwrap();
    let mut not_blocking =
        AsyncFileWriter::try_new(Vec::new(), declared.schema(), options()).unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    runtime.block_on(not_blocking.write(&other)).unwrap();
    for bytes in [blocking.finish(), runtime.block_on(not_blocking.finish())] {
        assert_eq!(read(&open(bytes.unwrap()), Query::new()), declared);
    }
}

#[test]
fn a_batch_of_the_declared_types_is_not_copied() {
    let source = batch([("n", counting(2)), ("text", prose(0, 2, 2))]);
    let equal = Arc::new(Schema::clone(&source.schema()));
    let conformed = Conformer::new(equal).conform(&source).unwrap();
    assert!(source.columns().iter().zip(conformed.columns()).all(|(a, b)| Arc::ptr_eq(a, b)));
}

#[test]
fn a_map_goes_by_the_places_of_its_key_and_value() {
    let map = |entry: &str, key: &str, value: &str| {
        let names = MapFieldNames { entry: entry.into(), key: key.into(), value: value.into() };
        let mut builder = MapBuilder::new(Some(names), StringBuilder::new(), Int32Builder::new());
        builder.keys().append_value("a");
        builder.values().append_value(1);
        builder.append(true).unwrap();
        array(builder.finish())
    };
    let declared = map("entries", "key", "value");
    assert_eq!(&conformed(map("tags", "keys", "values"), declared.data_type()).unwrap(), &declared);
    let Map(entries, _) = declared.data_type() else { panic!("no map") };
    assert_fails(
        conformed(declared.clone(), &Map(entries.clone(), true)),
        InvalidInput,
        &["sorted"],
    );
}

#[test]
fn lists_take_a_fixed_size_only_if_all_have_it() {
    let lists = |last: Vec<Option<i32>>| {
        let rows = [Some(vec![Some(1), Some(2)]), None, Some(last)];
        array(ListArray::from_iter_primitive::<Int32Type, _, _>(rows))
    };
    let pairs = DataType::new_fixed_size_list(Int32, 2, true);
    let fitting = lists(vec![Some(3), None]);
    assert_eq!(values(&conformed(fitting.clone(), &pairs).unwrap()), values(&fitting));
    assert_fails(conformed(lists(vec![Some(3)]), &pairs), InvalidInput, &["\"x\"", "1 items"]);
    let required = DataType::new_list(Int32, false);
    assert_fails(conformed(fitting, &required), InvalidInput, &["\"x\"", "null"]);
}

#[test]
fn what_no_row_shows_need_not_fit() {
    let numbers = array(Int64Array::from(vec![1, 1000]));
    let second_is_null = Some(NullBuffer::from(vec![true, false]));
    let field = |data_type| Arc::new(Field::new("n", data_type, false));
    let structs =
        StructArray::new([field(Int64)].into(), vec![numbers.clone()], second_is_null.clone());
    let offsets = OffsetBuffer::from_lengths([1, 1]);
    let hidden = ListArray::new(field(Int64), offsets.clone(), numbers.clone(), second_is_null);
    let sliced = ListArray::new(field(Int64), offsets, numbers, None).slice(0, 1);
    assert!(conformed(array(structs), &Struct([field(Int8)].into())).is_ok());
    assert!(conformed(array(hidden), &List(field(Int8))).is_ok());
    assert!(conformed(array(sliced), &List(field(Int8))).is_ok());
}

#[test]
fn a_short_slice_of_a_huge_array_fits_small_offsets() {
    // Nothing touches most of these zeros, so they take no memory.
    let offsets = OffsetBuffer::from_lengths([1 << 31, 2]);
    let huge = LargeBinaryArray::new(offsets, vec![0u8; (1 << 31) + 2].into(), None);
    let short = array(huge.slice(1, 1));
    assert_eq!(values(&conformed(short.clone(), &Binary).unwrap()), values(&short));
    assert_fails(conformed(array(huge), &Binary), InvalidInput, &["\"x\"", "overflow"]);
}

#[test]
fn nulls_of_any_type_fit_any_that_is_nullable() {
    let nulls = new_null_array(&Float64, 3);
    for declared in [Utf8, DataType::new_list(Date32, false), Timestamp(Second, None)] {
        let got = conformed(nulls.clone(), &declared).unwrap();
        assert_eq!(&got, &new_null_array(&declared, 3));
    }
    let mut conformer = Conformer::new(schema_of(Field::new("x", Utf8, false)));
    assert_fails(conformer.conform(&batch([("x", nulls)])), InvalidInput, &["\"x\"", "null"]);
}

#[test]
fn two_names_of_one_time_zone_are_one_type() {
    let mut cases = vec![
        ("UTC", "Etc/UTC", true),
        ("UTC", "+00:00", true),
        ("+05:30", "+0530", true),
        ("UTC", "+01:00", false),
        ("Mars/Olympus", "Mars/Hellas", false),
    ];
    if cfg!(feature = "time-zones") {
        cases.extend([
            ("Asia/Kolkata", "Asia/Calcutta", true),
            ("America/New_York", "US/Eastern", true),
            ("Etc/GMT-1", "+01:00", true),
            ("Asia/Kolkata", "+05:30", false),
            ("America/New_York", "America/Toronto", false),
            ("Europe/London", "UTC", false),
        ]);
    }
    for (first, second, is_same) in cases {
        let [first, second] = [first, second]
            .map(|zone| array(TimestampSecondArray::from(vec![1]).with_timezone(zone)));
        let schemas = [&first, &second].map(|it| batch([("x", it.clone())]).schema());
        assert_eq!(
            unite(&schemas[0], &schemas[1]).ok(),
            is_same.then(|| Schema::clone(&schemas[0]))
        );
        assert_eq!(conformed(second, first.data_type()).ok(), is_same.then_some(first));
    }
}

#[test]
fn an_extension_type_and_its_parameters_are_part_of_the_type_at_any_depth() {
    let column = |extension: Option<(&str, &str)>, is_nested: bool| {
        let mut field = Field::new("x", Int64, true);
        if let Some((name, parameters)) = extension {
            field.set_metadata([
                ("ARROW:extension:name", name),
                ("ARROW:extension:metadata", parameters),
            ]);
        }
        if !is_nested {
            return RecordBatch::try_new(schema_of(field), vec![counting(1)]).unwrap();
        }
        let lists =
            ListArray::new(field.into(), OffsetBuffer::from_lengths([1]), counting(1), None);
        batch([("x", array(lists))])
    };
    let days = Some(("period", r#"{"freq": "D", "step": 1}"#));
    let cases = [
        (days, Some(("period", r#"{"step":1,"freq":"\u0044"}"#)), true),
        (Some(("id", "")), Some(("id", "{}")), true),
        (days, Some(("period", r#"{"freq": "M", "step": 1}"#)), false),
        (Some(("id", "")), Some(("count", "")), false),
        (days, None, false),
        (None, days, false),
    ];
    for (declared, own, is_same) in cases {
        for is_nested in [false, true] {
            let [declared, own] = [declared, own].map(|it| column(it, is_nested));
            let conformed = Conformer::new(declared.schema()).conform(&own);
            let united = unite(&declared.schema(), &own.schema());
            if is_same {
                assert_eq!(conformed.unwrap(), declared);
                assert_eq!(united.unwrap(), *declared.schema());
            } else {
                assert_fails(conformed, InvalidInput, &["column \"x\""]);
                assert_fails(united, InvalidInput, &["column \"x\""]);
            }
        }
    }
}

#[test]
fn categories_keep_one_order_if_that_is_asked_for() {
    let grades = |entries: &[&str]| {
        let keyed = DictionaryArray::new(
            Int8Array::from(vec![0]),
            array(StringArray::from(entries.to_vec())),
        );
        let field = Field::new("grade", keyed.data_type().clone(), true).with_dict_is_ordered(true);
        RecordBatch::try_new(schema_of(field), vec![array(keyed)]).unwrap()
    };
    let first = grades(&["low", "mid"]);
    let options = WriterOptions::default().check_category_order(true);
    let mut writer = FileWriter::try_new(Vec::new(), first.schema(), options).unwrap();
    writer.write(&first).unwrap();
    for entries in [&["mid", "low"][..], &["low", "fair", "mid"]] {
        assert_fails(writer.write(&grades(entries)), InvalidInput, &["\"grade\"", "before"]);
    }
    for entries in [&["mid"][..], &["low", "mid", "high"], &["low", "high"]] {
        writer.write(&grades(entries)).unwrap();
    }
    assert_eq!(open(writer.finish().unwrap()).num_rows(), 4);
}

#[test]
fn joined_files_have_metadata_that_is_true_of_all_their_rows() {
    let file = |key: &str, text: String| {
        let schema = Schema::new(vec![Field::new("x", Int64, true)]).with_metadata([(key, text)]);
        let rows = RecordBatch::try_new(schema.into(), vec![counting(2)]).unwrap();
        bytes::Bytes::from(write(&[rows], WriterOptions::default()))
    };
    let indexed = |start: i64| {
        let range = format!(r#""name": "id", "start": {start}, "stop": {}, "step": 1"#, start + 2);
        file(
            "pandas",
            format!(r#"{{"index_columns": [{{"kind": "range", {range}}}], "columns": []}}"#),
        )
    };
    let joined = concat_files(&[indexed(5), indexed(7)]).unwrap().unwrap();
    let frame = open(joined.concat()).schema().unwrap().metadata()["pandas"].clone();
    assert!(frame.contains(r#""start":5,"step":1,"stop":9"#), "{frame}");
    for start in [0, 5] {
        assert_fails(concat_files(&[indexed(5), indexed(start)]), InvalidInput, &["index \"id\""]);
    }

    let labelled = |names: &str| {
        let feature = format!(r#"{{"names": {names}, "_type": "ClassLabel"}}"#);
        file("huggingface", format!(r#"{{"info": {{"features": {{"x": {feature}}}}}}}"#))
    };
    let swapped = [labelled(r#"["cat", "dog"]"#), labelled(r#"["dog", "cat"]"#)];
    assert_fails(concat_files(&swapped), InvalidInput, &["column \"x\"", "ClassLabel"]);
}
