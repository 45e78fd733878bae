//! Choosing columns, fields and the layout of strings.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field};
use bifolio::*;

use crate::layout::cost;
use crate::logical::values;
use crate::support::*;

fn record<const N: usize>(fields: [(&str, ArrayRef); N]) -> ArrayRef {
    let nulls: NullBuffer = (0..fields[0].1.len()).map(|row| row % 5 != 0).collect();
    let (fields, columns, _) = StructArray::from(batch(fields)).into_parts();
    array(StructArray::new(fields, columns, Some(nulls)))
}

fn pairs(items: ArrayRef) -> ArrayRef {
    let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    array(ListArray::new(item, OffsetBuffer::from_repeated_length(2, items.len() / 2), items, None))
}

#[test]
fn a_nested_field_reads_only_its_leaf() {
    let (city, heavy) = (prose(0, 20_000, 1), || noise(0, 20_000));
    let user =
        record([("id", heavy()), ("address", record([("zip", heavy()), ("city", city.clone())]))]);
    let visits = pairs(record([("at", noise(1, 40_000)), ("page", counting(40_000))]));
    let file = stored(&batch([("user", user), ("visits", visits)]), WriterOptions::default());
    let expected = batch([
        ("visits", pairs(record([("page", counting(40_000))]))),
        ("user", record([("address", record([("city", city)]))])),
    ]);
    let (_, bytes) = cost(&file, || {
        assert_eq!(
            read(
                &file,
                Query::new().columns(["visits.page", "user.address.city"]).batch_size(20_000)
            ),
            expected
        )
    });
    let wanted =
        |leaf: &&LeafLayout| ["visits.page", "user.address.city"].contains(&leaf.path.as_str());
    assert!(bytes <= file.layout().unwrap().iter().filter(wanted).map(|leaf| leaf.bytes).sum());

    let merged =
        read(&file, Query::new().columns(["user.address.city", "user.id", "user.address"]));
    assert_eq!(merged, read(&file, Query::new().columns(["user"])));
}

#[test]
fn dots_and_twins_can_be_named() {
    let inner = record([("b", noise(1, 3)), ("c.d", noise(2, 3))]);
    let source =
        batch([("a", inner), ("a.b", noise(3, 3)), ("twin", noise(4, 3)), ("twin", noise(5, 3))]);
    let file = stored(&source, WriterOptions::default());
    let one = |path: ColumnPath| read(&file, Query::new().columns([path])).column(0).clone();
    assert_eq!(&one("a.b".into()), source.column(1));
    assert_eq!(&one(ColumnPath::new(["a", "b"])), &record([("b", noise(1, 3))]));
    assert_eq!(&one(ColumnPath::new(["a", "c.d"])), &record([("c.d", noise(2, 3))]));
    assert_eq!(&one(3.into()), source.column(3));
    assert_fails(
        file.scan(Query::new().columns(["twin"])),
        ErrorKind::InvalidInput,
        &["twin", "position", "[2, 3]"],
    );
    assert_eq!(read(&file, Query::new().columns([0usize; 0])).num_rows(), 3);
}

#[test]
fn strings_come_as_views_or_dictionaries_without_being_expanded() {
    let long = |row: usize| {
        (!row.is_multiple_of(9))
            .then(|| format!("{}{}", "a long and much repeated value ".repeat(9), row * row % 5))
    };
    let source = batch([
        ("repeated", array(StringArray::from_iter((0..5000).map(long)))),
        ("distinct", prose(0, 5000, 5)),
    ]);
    let file = stored(&source, WriterOptions::default());
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for (layout, data_type) in
        [(StringLayout::View, DataType::Utf8View), (StringLayout::Dictionary, dictionary)]
    {
        let query = Query::new().strings(layout).batch_size(5000);
        let got = file.read(query.clone()).unwrap().remove(0);
        for (column, written) in got.columns().iter().zip(source.columns()) {
            assert_eq!((column.data_type(), values(column)), (&data_type, values(written)));
        }
        assert!(
            got.column(0).get_array_memory_size() < source.column(0).get_array_memory_size() / 10
        );
        assert_eq!(
            values(read(&file, query.take([7, 1, 7])).column(0))[2],
            values(source.column(0))[7]
        );
    }
    let got = read(&file, Query::new().strings(StringLayout::Dictionary).rows(0..100));
    assert_eq!(got.column(0).as_any_dictionary().values().len(), 3);
    let got = read(&file, Query::new().strings(StringLayout::Dictionary).take([1]));
    assert_eq!(
        got.column(0).as_any_dictionary().values().len(),
        1,
        "one row copied a whole dictionary"
    );
}

#[test]
fn a_limit_applies_to_the_result() {
    let file = stored(&batch([("n", counting(100))]), WriterOptions::default());
    let numbers = |query: Query| {
        read(&file, query.limit(2)).column(0).as_primitive::<types::Int64Type>().values().to_vec()
    };
    assert_eq!(numbers(Query::new().rows(10..20)), [10, 11]);
    assert_eq!(numbers(Query::new().filter(column("n").gt(50))), [51, 52]);
    assert_eq!(numbers(Query::new().take([9, 70, 3, 60, 80]).filter(column("n").gt(50))), [70, 60]);
}

#[test]
fn one_huge_value_does_not_make_every_batch_tiny() {
    let values =
        (0..30_000).map(|row| if row == 0 { "x".repeat(60 << 20) } else { row.to_string() });
    let options =
        WriterOptions::default().column("x", ColumnOptions::default().encoding(Encoding::Plain));
    let bytes = write(&[batch([("x", array(StringArray::from_iter_values(values)))])], options);
    let file = FileReader::from_bytes(bytes, ReaderOptions::default().threads(2)).unwrap();
    for query in [Query::new(), Query::new().rows(1000..30_000)] {
        let batches = file.read(query).unwrap().len();
        assert!(batches <= 32, "{batches}");
    }
}

#[test]
fn a_batch_that_tasks_share_has_each_column_in_its_place() {
    const ROWS: usize = 9000;
    let column = |seed: u64| match seed % 3 {
        0 => noise(seed, ROWS),
        1 => record([("a", noise(seed, ROWS)), ("b", noise(!seed, ROWS))]),
        _ => {
            let keys = Int8Array::from_iter_values((0..ROWS).map(|row| (row % 7) as i8));
            array(DictionaryArray::new(keys, prose(seed, 7, 2)))
        }
    };
    let columns = (0..151).map(|seed| (format!("c{seed}"), column(seed)));
    let table = RecordBatch::try_from_iter(columns).unwrap();
    assert!(table.get_array_memory_size() > 8 << 20);
    let file = stored(&table, WriterOptions::default());
    let whole = Query::new().batch_size(ROWS);
    assert!(file.read(whole.clone()).unwrap() == [table.clone()]);

    let backwards = UInt64Array::from_iter_values((0..ROWS as u64).rev());
    let taken = file.read(whole.take(backwards.values().to_vec())).unwrap();
    assert!(taken == [arrow_select::take::take_record_batch(&table, &backwards).unwrap()]);
}
