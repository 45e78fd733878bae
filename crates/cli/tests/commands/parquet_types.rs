//! What Parquet holds beyond plain values: logical types, time zones, categories and checksums.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::*;
use arrow_buffer::{IntervalDayTime, IntervalMonthDayNano};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, add_encoded_arrow_schema_to_metadata};
use parquet::basic::{ConvertedType, LogicalType};
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::WriterProperties;
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;

use crate::arrays::{batch_of, in_a_list};
use crate::*;

/// A file without Arrow's schema, as DuckDB writes it.
fn foreign(columns: &str, batch: &RecordBatch) -> Folder {
    let root = parse_message_type(&format!("message m {{ {columns} }}")).unwrap();
    let options = ArrowWriterOptions::new().with_parquet_schema(SchemaDescriptor::new(root.into()));
    written(batch, options.with_skip_arrow_metadata(true))
}

fn written(batch: &RecordBatch, options: ArrowWriterOptions) -> Folder {
    let mut writer = ArrowWriter::try_new_with_options(vec![], batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    Folder::with("in.parquet", writer.into_inner().unwrap())
}

fn reader(folder: &Folder, name: &str) -> ParquetRecordBatchReaderBuilder<Bytes> {
    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
    ParquetRecordBatchReaderBuilder::try_new_with_options(folder.read(name).into(), options)
        .unwrap()
}

fn bytes_of<const N: usize>(values: &[[u8; N]]) -> ArrayRef {
    Arc::new(FixedSizeBinaryArray::try_from_iter(values.iter()).unwrap())
}

#[test]
fn uuid_and_json_are_kept_at_any_depth() {
    let json: ArrayRef = Arc::new(StringArray::from(vec!["{}"]));
    let columns = [("id", bytes_of(&[[7; 16]]), true), ("docs", in_a_list(json), true)];
    let folder = foreign(
        "optional fixed_len_byte_array(16) id (UUID);
         optional group docs (LIST) { repeated group list { optional binary item (JSON); } }",
        &RecordBatch::try_from_iter_with_nullable(columns).unwrap(),
    );
    folder.prints(&["convert", "in.parquet", "a.bfo"]);
    let schema = folder.batches("a.bfo")[0].schema();
    assert_eq!(schema.field(0).extension_type_name(), Some("arrow.uuid"));
    folder.prints(&["convert", "a.bfo", "out.parquet"]);
    let out = reader(&folder, "out.parquet");
    let logical = |leaf| out.parquet_schema().column(leaf).logical_type_ref().cloned();
    assert_eq!([0, 1].map(logical), [Some(LogicalType::Uuid), Some(LogicalType::Json)]);
}

#[test]
fn an_interval_keeps_its_months_at_any_depth() {
    let stored = bytes_of(&[[14, 0, 0, 0, 3, 0, 0, 0, 0, 0, 0, 0x80]]);
    let columns = [("term", stored.clone(), true), ("terms", in_a_list(stored), true)];
    let folder = foreign(
        "optional fixed_len_byte_array(12) term (INTERVAL);
         optional group terms (LIST) {
           repeated group list { optional fixed_len_byte_array(12) item (INTERVAL); }
         }",
        &RecordBatch::try_from_iter_with_nullable(columns).unwrap(),
    );
    let term = IntervalMonthDayNano::new(14, 3, (1 << 31) * 1_000_000);
    let term: ArrayRef = Arc::new(IntervalMonthDayNanoArray::from(vec![term]));
    folder.prints(&["convert", "in.parquet", "a.bfo"]);
    folder.prints(&["convert", "a.bfo", "out.parquet"]);
    folder.prints(&["convert", "out.parquet", "b.bfo"]);
    for name in ["a.bfo", "b.bfo"] {
        assert_eq!(folder.batches(name)[0].columns(), [term.clone(), in_a_list(term.clone())]);
    }
    let out = reader(&folder, "out.parquet");
    assert_eq!(out.parquet_schema().column(1).converted_type(), ConvertedType::INTERVAL);
}

#[test]
fn a_value_that_parquet_would_change_is_refused() {
    let too_long = Decimal128Array::from(vec![1 << 40]).with_precision_and_scale(5, 2).unwrap();
    let arrays: [ArrayRef; 4] = [
        Arc::new(IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(0, 0, 1)])),
        Arc::new(IntervalDayTimeArray::from(vec![IntervalDayTime::new(0, -1)])),
        Arc::new(IntervalYearMonthArray::from(vec![-1])),
        Arc::new(too_long),
    ];
    for array in arrays {
        let folder = Folder::with_batches(&[batch_of(in_a_list(array))]);
        folder.fails(&["convert", "a.bfo", "b.parquet"], UNSUPPORTED, "column \"x\"");
    }
}

#[test]
fn a_time_zone_is_kept_when_the_writer_changed_the_unit() {
    // pyarrow stores seconds as milliseconds, under a schema that still says seconds.
    let stored = TimestampMillisecondArray::from(vec![1000]).with_timezone("UTC");
    let stored = batch_of(in_a_list(Arc::new(stored)));
    let in_oslo =
        |unit| DataType::new_list(DataType::Timestamp(unit, Some("Europe/Oslo".into())), true);
    let mut properties = WriterProperties::default();
    let meant = Schema::new(vec![Field::new("x", in_oslo(TimeUnit::Second), true)]);
    add_encoded_arrow_schema_to_metadata(&meant, &mut properties);
    let options = ArrowWriterOptions::new().with_properties(properties);
    written(&stored, options.with_skip_arrow_metadata(true)).table(&["in.parquet"]).is(
        &in_oslo(TimeUnit::Millisecond).to_string(),
        "x\n\"[\"\"1970-01-01T01:00:01+01:00\"\"]\"\n",
    );
}

#[test]
fn a_time_of_day_in_utc_stays_in_utc() {
    let batch = batch_of(Arc::new(Time64MicrosecondArray::from(vec![1])));
    let folder = foreign("optional int64 x (TIME(MICROS,true));", &batch);
    folder.prints(&["convert", "in.parquet", "a.bfo"]);
    folder.prints(&["convert", "a.bfo", "out.parquet"]);
    let [before, after] = ["in.parquet", "out.parquet"]
        .map(|name| reader(&folder, name).parquet_schema().column(0).logical_type_ref().cloned());
    assert_eq!(after, before);
}

#[test]
fn rows_without_columns_are_refused() {
    let options = RecordBatchOptions::new().with_row_count(Some(2));
    let batch = RecordBatch::try_new_with_options(Schema::empty().into(), vec![], &options);
    let folder = Folder::with_batches(&[batch.unwrap()]);
    folder.fails(&["convert", "a.bfo", "a.parquet"], UNSUPPORTED, "without columns");
}

#[test]
fn a_page_with_a_wrong_checksum_is_refused() {
    let properties = WriterProperties::builder().set_dictionary_enabled(false).build();
    let batch = batch_of(Arc::new(Int32Array::from(vec![7])));
    let folder = written(&batch, ArrowWriterOptions::new().with_properties(properties));
    folder.table(&["in.parquet"]).is("Int32", "x\n7\n");

    // Arrow writes no checksum, so a wrong one is put in the page's header. The page gives up two bytes for it.
    let mut bytes = folder.read("in.parquet");
    let [b'P', b'A', b'R', b'1', 0x15, 0, 0x15, _, 0x15, size, 0x2C, ..] = bytes[..] else {
        panic!("{bytes:?}")
    };
    let (start, len) = reader(&folder, "in.parquet").metadata().row_group(0).column(0).byte_range();
    let page_end = (start + len) as usize;
    bytes.drain(page_end - 2..page_end);
    bytes.splice(9..11, [size - 4, 0x15, 2, 0x1C]);
    refuses("in.parquet", bytes, "CRC");
}

/// Rows whose keys are into `values`.
fn categories(values: &ArrayRef, keys: &[Option<i8>], is_ordered: bool) -> RecordBatch {
    let array = DictionaryArray::new(Int8Array::from(keys.to_vec()), values.clone());
    let field = Field::new("x", array.data_type().clone(), true).with_dict_is_ordered(is_ordered);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![Arc::new(array)]).unwrap()
}

fn words(words: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(words.to_vec()))
}

fn through_parquet(batches: &[RecordBatch]) -> (Folder, Vec<RecordBatch>) {
    let folder = Folder::with_batches(batches);
    folder.prints(&["convert", "a.bfo", "out.parquet"]);
    folder.prints(&["convert", "out.parquet", "b.bfo"]);
    let back = folder.batches("b.bfo");
    (folder, back)
}

#[test]
fn categories_keep_their_order_and_the_unused_ones() {
    let numbers: ArrayRef = Arc::new(Int64Array::from(vec![30, 10, 40, 20]));
    let in_oslo = DataType::Timestamp(TimeUnit::Microsecond, Some("Europe/Oslo".into()));
    let mut all = vec![words(&["low", "mid", "", "high"])];
    for data_type in [DataType::UInt8, DataType::Float32, DataType::Utf8View, in_oslo] {
        all.push(cast(&numbers, &data_type).unwrap());
    }
    all.push(Arc::new(Int32Array::from_iter_values((0..128).rev())));
    all.push(cast(&all[5], &DataType::Utf8).unwrap());
    for values in &all {
        for is_ordered in [true, false] {
            let batch = categories(values, &[Some(3), None, Some(0), Some(3)], is_ordered);
            let (_, back) = through_parquet(std::slice::from_ref(&batch));
            assert_eq!(back, [batch]);
            assert_eq!(back[0].column(0).as_any_dictionary().values(), values);
            assert_eq!(back[0].schema().field(0).dict_is_ordered(), Some(is_ordered));
        }
    }
}

#[test]
fn the_dictionary_page_has_the_categories_for_other_readers() {
    let grades = words(&["low", "mid", "high"]);
    let keys: Vec<_> = (0..50_000).map(|row| [Some(2), None, Some(0)][row % 3]).collect();
    let lists = batch_of(in_a_list(categories(&grades, &keys, true).column(0).clone()));
    let (folder, _) = through_parquet(std::slice::from_ref(&lists));
    // The last rows are found by the index of pages.
    let mut rows = reader(&folder, "out.parquet").with_offset(49_990).build().unwrap();
    let last = rows.next().unwrap().unwrap();
    assert_eq!(last.column(0), &lists.column(0).slice(49_990, 10));
    let items = last.column(0).as_list::<i32>().values();
    assert_eq!(items.as_dictionary::<Int8Type>().values(), &grades);
}

#[test]
fn categories_are_read_in_order_from_several_row_groups() {
    let grades = words(&["low", "mid", "high"]);
    let short = categories(&words(&["low", "mid"]), &[Some(1)], true);
    let long = categories(&grades, &[Some(2), Some(0)], true);
    let (folder, back) = through_parquet(&[short, long]);
    assert_eq!(reader(&folder, "out.parquet").metadata().num_row_groups(), 2);
    assert_eq!(back.last().unwrap().column(0).as_any_dictionary().values(), &grades);
    assert_eq!(folder.table(&["out.parquet"]).csv, "x\nmid\nhigh\nlow\n");
}

#[test]
fn dictionaries_without_an_order_share_a_row_group_while_their_keys_last() {
    let batch = |first: i32| {
        let values = cast(&Int32Array::from_iter_values(first..first + 60), &DataType::Utf8);
        categories(&values.unwrap(), &[Some(59), Some(0)], false)
    };
    let (folder, _) = through_parquet(&[batch(0), batch(50), batch(200)]);
    assert_eq!(reader(&folder, "out.parquet").metadata().num_row_groups(), 2);
    assert_eq!(folder.table(&["out.parquet"]).csv, "x\n59\n0\n109\n50\n259\n200\n");
}

#[test]
fn categories_whose_order_is_not_in_the_file_claim_none() {
    let numbers: ArrayRef = Arc::new(Int8Array::from(vec![2, 1]));
    for (writer, values, has_pages) in [
        ("parquet-cpp-arrow", words(&["2", "1"]), false),
        ("parquet-cpp-arrow", numbers, true),
        ("parquet-rs", words(&["2", "1"]), true),
    ] {
        let properties = WriterProperties::builder()
            .set_created_by(writer.into())
            .set_dictionary_enabled(has_pages);
        let options = ArrowWriterOptions::new().with_properties(properties.build());
        let folder = written(&categories(&values, &[Some(1), Some(0)], true), options);
        assert_eq!(folder.table(&["in.parquet"]).csv, "x\n1\n2\n");
        assert_eq!(folder.batches("out.bfo")[0].schema().field(0).dict_is_ordered(), Some(false));
    }
}

#[test]
fn a_dictionary_that_arrow_cannot_read_comes_as_its_values() {
    let flags: ArrayRef = Arc::new(BooleanArray::from(vec![true, false]));
    let batch = categories(&flags, &[Some(1), None, Some(0)], false);
    let folder = written(&batch, ArrowWriterOptions::new());
    folder.table(&["in.parquet"]).is("Boolean", "x\nfalse\n\"\"\ntrue\n");
}

#[test]
fn the_schemas_metadata_is_in_the_footer_too_unless_it_describes_another_file() {
    let rows = batch_of(Arc::new(Int8Array::from(vec![1])));
    let metadata = [("geo", "{}"), ("org.apache.spark.sql.parquet.row.metadata", "{}")];
    let schema = Schema::clone(&rows.schema()).with_metadata(metadata);
    let folder = Folder::with_batches(&[rows.with_schema(schema.into()).unwrap()]);
    folder.prints(&["convert", "a.bfo", "a.parquet"]);
    let file = ParquetRecordBatchReaderBuilder::try_new(Bytes::from(folder.read("a.parquet")));
    let footer = file.unwrap().metadata().file_metadata().key_value_metadata().cloned();
    let [geo, arrow] = &footer.unwrap()[..] else { panic!("the footer should have two keys") };
    assert_eq!((geo.key.as_str(), geo.value.as_deref()), ("geo", Some("{}")));
    assert_eq!(arrow.key, "ARROW:schema");
}
