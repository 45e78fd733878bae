//! A table is the union of its schemas.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, MapFieldNames, StringBuilder};
use arrow_array::types::Int16Type;
use arrow_array::{
    ArrayRef, DictionaryArray, Int8Array, RecordBatch, RecordBatchIterator, RunArray, StringArray,
    StructArray, new_null_array,
};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bifolio::Filter;
use bifolio_store::*;

use crate::generate;
use crate::logical::{Value, rows};
use crate::support::*;

fn values(texts: &[&str], data_type: &DataType) -> ArrayRef {
    match data_type {
        DataType::Null => new_null_array(data_type, texts.len()),
        // Text that is no time would give nulls, which fit any type.
        DataType::Timestamp(..) => cast(&values(texts, &DataType::Int64), data_type).unwrap(),
        _ => cast(&StringArray::from(texts.to_vec()), data_type).unwrap(),
    }
}

#[test]
fn types_widen_in_either_order_only_where_nothing_is_lost() {
    use DataType::*;
    let dictionary = |keys: DataType| Dictionary(keys.into(), Utf8.into());
    let list = |item| DataType::new_list(item, true);
    let seconds = Timestamp(TimeUnit::Second, None);
    let cases = [
        (Int8, Int64, Some(Int64)),
        (UInt32, Int8, Some(Int64)),
        (Int32, Float32, Some(Float64)),
        (Null, Utf8, Some(Utf8)),
        (Utf8, Utf8View, Some(LargeUtf8)),
        (Decimal64(5, 2), Decimal64(18, 0), Some(Decimal128(20, 2))),
        (dictionary(Int8), dictionary(UInt8), Some(dictionary(Int16))),
        (dictionary(Int8), Utf8, Some(Utf8)),
        (
            list(Int8),
            DataType::new_large_list(Int16, true),
            Some(DataType::new_large_list(Int16, true)),
        ),
        (Int64, Float64, None),
        (UInt64, Int8, None),
        (Int32, Utf8, None),
        (Utf8, Binary, None),
        (seconds, Timestamp(TimeUnit::Nanosecond, None), None),
        (list(Int8), Int8, None),
    ];
    let (_folder, store) = in_folder(StoreOptions::default());
    for (a, b, wide) in cases.iter().flat_map(|(a, b, wide)| [(a, b, wide), (b, a, wide)]) {
        let name = format!("{a} then {b}");
        let of = |data_type| batch([("x", values(&["7", "100"], data_type))]);
        store.append(&name, [of(a)]).unwrap();
        let before = store.history().unwrap().len();
        let appending = store.append(&name, [of(b)]);
        let got = read(&store.table(&name).unwrap(), TableQuery::new());
        let Some(wide) = wide else {
            assert_fails(appending, ErrorKind::InvalidInput, &["column \"x\"", "can't also be"]);
            assert_eq!((got, store.history().unwrap().len()), (of(a), before));
            continue;
        };
        let expected = [a, b].map(|own| match own {
            Null => batch([("x", new_null_array(wide, 2))]),
            _ => of(wide),
        });
        assert_eq!(
            (got.column(0).data_type(), rows(std::slice::from_ref(&got))),
            (wide, rows(&expected)),
            "{name}"
        );
    }
}

#[test]
fn queries_go_by_name_and_take_what_is_missing_for_null() {
    let user = |name: &str, data_type: DataType, texts: &[&str]| {
        array(StructArray::from(vec![(
            Arc::new(Field::new(name, data_type.clone(), false)),
            values(texts, &data_type),
        )]))
    };
    let id = |range| ids(range).column(0).clone();
    let sources = [
        batch([("id", id(0..2)), ("user", user("age", DataType::Int8, &["7", "70"]))]),
        batch([("user", user("city", DataType::Utf8, &["Oslo"])), ("id", id(2..3))]),
        batch([("id", id(3..4)), ("user", user("age", DataType::Int32, &["700"]))]),
        ids(4..5),
    ];
    let (_folder, store) = in_folder(StoreOptions::default());
    sources.into_iter().for_each(|source| store.append("t", [source]).unwrap());
    for _ in ["in the log", "in files"] {
        let table = store.table("t").unwrap();
        let cases: [(_, &[i64]); 7] = [
            ("user.age > 50", &[1, 3]),
            ("user.age < 300", &[0, 1]),
            ("NOT user.age > 50", &[0]),
            ("user.age IS NULL", &[2, 4]),
            ("user.city IS NOT NULL OR id = 4", &[2, 4]),
            ("NOT (user.city = 'Lima' OR id = 0)", &[2]),
            ("user IS NULL", &[4]),
        ];
        for (sql, expected) in cases {
            let mut got = ids_in(&table, TableQuery::new().filter(sql.parse::<Filter>().unwrap()));
            got.sort_unstable();
            assert_eq!(got, expected, "{sql}");
        }
        let cities = rows(&table.read(TableQuery::new().columns(["user.city"])).unwrap());
        let count = |value: Value| cities.iter().filter(|row| row[0] == value).count();
        let oslo = Value::Many(vec![Value::Bytes(b"Oslo".into())]);
        assert_eq!([Value::Null, Value::Many(vec![Value::Null]), oslo].map(count), [1, 3, 1]);
        let unknown = table.scan(TableQuery::new().columns(["user.zip"]));
        assert_fails(unknown, ErrorKind::InvalidInput, &["table \"t\"", "\"zip\""]);
        store.flush().unwrap();
    }
    assert_eq!(store.table("t").unwrap().num_files(), 4);
}

#[test]
fn the_nulls_of_missing_columns_come_a_batch_at_a_time() {
    let runs = RunArray::<Int16Type>::try_new(&vec![1].into(), &noise(0, 1)).unwrap();
    let vectors = new_null_array(&DataType::new_fixed_size_list(DataType::Float32, 256, true), 1);
    let unreachable_entries = DictionaryArray::new(Int8Array::from(vec![0]), noise(0, 200));
    let (_folder, store) = in_folder(StoreOptions::default());
    store.append("t", [ids(0..100_000)]).unwrap();
    store
        .append(
            "t",
            [batch([
                ("runs", array(runs)),
                ("vectors", vectors),
                ("keys", array(unreachable_entries)),
            ])],
        )
        .unwrap();
    for name in ["runs", "vectors", "keys"] {
        let batches = store.table("t").unwrap().read(TableQuery::new().columns([name])).unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 100_001);
        assert!(batches.iter().all(|batch| batch.get_array_memory_size() < 20 << 20));
    }
}

#[test]
fn a_refused_append_leaves_nothing_and_harms_no_other() {
    let (folder, store) = in_folder(StoreOptions::default());
    let twins = batch([("a", noise(0, 1)), ("a", noise(0, 1))]);
    assert_fails(
        store.append("t", [twins]),
        ErrorKind::InvalidInput,
        &["more than one column or field \"a\""],
    );
    assert_fails(store.append("", [ids(0..1)]), ErrorKind::InvalidInput, &["name"]);
    let mixed = store.append("t", [ids(0..1), batch([("a", noise(0, 1))])]);
    assert_fails(mixed, ErrorKind::InvalidInput, &["differ", "\"a\""]);
    assert!(store.tables().unwrap().is_empty());

    // This process doesn't know of the column yet.
    let other = Store::open(folder.path(), StoreOptions::default()).unwrap();
    other.commit(&[other.stage("t", reader(ids(0..1))).unwrap()], None).unwrap();
    let receipts =
        [batch([("id", prose(0, 1, 1))]), ids(1..2)].map(|rows| store.submit("t", [rows]));
    let [refused, taken] = receipts.map(|receipt| receipt?.wait());
    assert_fails(refused, ErrorKind::InvalidInput, &["column \"id\" is Int64"]);
    taken.and_then(|()| store.close()).unwrap();
    assert_has(&store, "t", 0..2);
}

#[test]
fn any_type_comes_back_from_the_log_and_from_files_beside_rows_that_lack_it() {
    let (_folder, store) = in_folder(StoreOptions::default());
    let mut expected = Vec::new();
    for seed in seeds(120) {
        let rng = &mut rng(seed);
        let schema = Arc::new(Schema::new(vec![generate::field(rng, "x", 3)]));
        let sources: Vec<RecordBatch> =
            [3, 20, 1].map(|rows| generate::batch(rng, &schema, rows)).into();
        store.submit(&seed.to_string(), sources[..2].to_vec()).unwrap();
        store.submit(&seed.to_string(), sources[2..].to_vec()).unwrap();
        expected.push((seed.to_string(), rows(&sources)));
    }
    store.append("last", [ids(0..1)]).unwrap();
    let of_x = || TableQuery::new().columns(["x"]);
    for (name, rows_of_x) in &expected {
        assert!(
            rows(&store.table(name).unwrap().read(of_x()).unwrap()) == *rows_of_x,
            "seed {name}"
        );
    }
    store.flush().unwrap();
    expected.iter().for_each(|(name, _)| _ = store.submit(name, [ids(0..2)]).unwrap());
    store.close().unwrap();
    for (name, rows_of_x) in &expected {
        let got =
            store.table(name).unwrap().read(of_x()).unwrap_or_else(|e| panic!("seed {name}: {e}"));
        got.iter().for_each(|batch| batch.column(0).to_data().validate_full().unwrap());
        assert!(rows(&got).len() == 26 && rows(&got)[..24] == *rows_of_x, "seed {name}");
    }
}

#[test]
fn the_parts_of_a_map_go_by_the_tables_names_whatever_a_file_calls_them() {
    let tags = |key: &str, value: &str, number: i32| {
        let names = MapFieldNames { entry: "entries".into(), key: key.into(), value: value.into() };
        let mut builder = MapBuilder::new(Some(names), StringBuilder::new(), Int32Builder::new());
        builder.keys().append_value("a");
        builder.values().append_value(number);
        builder.append(true).unwrap();
        batch([("tags", array(builder.finish()))])
    };
    let (_folder, store) = in_folder(StoreOptions::default());
    for (key, value) in [("key", "value"), ("keys", "values")] {
        store.append("t", [tags(key, value, 7)]).unwrap();
    }
    let table = store.table("t").unwrap();
    assert_eq!(rows(&table.read(TableQuery::new()).unwrap()), rows(&vec![tags("k", "v", 7); 2]));
    let only_values = rows(&table.read(TableQuery::new().columns(["tags.value"])).unwrap());
    let seven = Value::Many(vec![Value::Many(vec![Value::Bytes(7i32.to_le_bytes().into())])]);
    assert_eq!(only_values, [[seven.clone()], [seven]]);
}

#[test]
fn a_value_after_many_nulls_of_another_type_refuses_all_of_a_stream() {
    let (_folder, store) = in_folder(StoreOptions::default());
    store.append("t", [batch([("id", prose(0, 1, 1))])]).unwrap();
    let chunks = [batch([("id", new_null_array(&DataType::Int64, 500))]), ids(0..1)];
    let schema = chunks[0].schema();
    let stream = RecordBatchIterator::new(chunks.clone().map(Ok), schema);
    assert_fails(store.stage("t", stream), ErrorKind::InvalidInput, &["column \"id\""]);
    assert_fails(store.append("t", chunks), ErrorKind::InvalidInput, &["column \"id\""]);
    assert_eq!(store.table("t").unwrap().num_rows(), 1);
}
