//! Several inputs of different schemas as one table.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, DictionaryArray, Float64Array, Int8Array, Int64Array, RecordBatch, StringArray,
    StringViewArray,
};
use arrow_schema::{Field, Schema};
use bifolio::{FileReader, FileWriter, WriterOptions};

use crate::{BAD_INPUT, Folder};

const BOTH: [&str; 2] = ["a.bfo", "b.bfo"];
const CONVERT: [&str; 4] = ["convert", "a.bfo", "b.bfo", "both.bfo"];

fn column(array: ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter_with_nullable([("x", array, true)]).unwrap()
}

fn number() -> RecordBatch {
    column(Arc::new(Int64Array::from(vec![1])))
}

fn with_field(batch: RecordBatch, change: impl Fn(Field) -> Field) -> RecordBatch {
    let schema = Schema::new(vec![change(batch.schema().field(0).clone())]);
    RecordBatch::try_new(schema.into(), batch.columns().to_vec()).unwrap()
}

fn folder(inputs: [RecordBatch; 2]) -> Folder {
    let folder = Folder::empty();
    for (name, batch) in BOTH.into_iter().zip(inputs) {
        let options = WriterOptions::default();
        let mut writer = FileWriter::create(folder.path(name), batch.schema(), options).unwrap();
        writer.write(&batch).unwrap();
        writer.finish().unwrap();
    }
    folder
}

#[test]
fn types_are_united_and_nulls_take_any() {
    let text = || column(Arc::new(StringArray::from(vec!["a"])));
    let views = column(Arc::new(StringViewArray::from(vec!["b"])));
    folder([text(), views]).table(&BOTH).is("LargeUtf8", "x\na\nb\n");
    let missing = || column(Arc::new(Float64Array::from(vec![None])));
    folder([text(), missing()]).table(&BOTH).is("Utf8", "x\na\n\"\"\n");
    folder([missing(), text()]).table(&BOTH).is("Utf8", "x\n\"\"\na\n");
    folder([text(), missing().slice(0, 0)]).table(&BOTH).is("Utf8", "x\na\n");
}

#[test]
fn extension_types_with_other_parameters_are_refused() {
    let periods = |length: &str| {
        let metadata = [("ARROW:extension:name", "period"), ("ARROW:extension:metadata", length)];
        with_field(number(), |field| field.with_metadata(metadata))
    };
    folder([periods("D"), periods("M")]).fails(&CONVERT, BAD_INPUT, "b.bfo: column \"x\"");
}

#[test]
fn categories_in_another_order_are_refused_and_text_has_none() {
    let grades = |entries: [&str; 2]| {
        let entries = Arc::new(StringArray::from(entries.to_vec()));
        let keyed = DictionaryArray::new(Int8Array::from(vec![0]), entries);
        with_field(column(Arc::new(keyed)), |field| field.with_dict_is_ordered(true))
    };
    let folder = folder([grades(["low", "high"]), grades(["high", "low"])]);
    folder.fails(&CONVERT, BAD_INPUT, "b.bfo: column \"x\"");
    folder.fails(&["convert", "?.bfo", "both.bfo"], BAD_INPUT, "earlier order");
    folder.fails(&["convert", "?.bfo", "both.bfo", "--columns", "x"], BAD_INPUT, "earlier order");
    folder.write("c.csv", "x\nhigh\nlow\n");
    folder.prints(&["convert", "a.bfo", "c.csv", "both.bfo"]);
    let both = FileReader::open(folder.path("both.bfo"), Default::default()).unwrap();
    assert_eq!(both.schema().unwrap().field(0).dict_is_ordered(), Some(false));
}

#[test]
fn a_pandas_range_index_goes_on_or_is_refused() {
    let indexed = |start: i64| {
        let range = format!(r#""name": "id", "start": {start}, "stop": {}, "step": 1"#, start + 1);
        let frame =
            format!(r#"{{"index_columns": [{{"kind": "range", {range}}}], "columns": []}}"#);
        let schema = Schema::clone(&number().schema()).with_metadata([("pandas", frame)]);
        number().with_schema(schema.into()).unwrap()
    };
    let consecutive = folder([indexed(5), indexed(6)]);
    consecutive.prints(&CONVERT);
    let both = FileReader::open(consecutive.path("both.bfo"), Default::default()).unwrap();
    assert!(both.schema().unwrap().metadata()["pandas"].contains(r#""start":5,"step":1,"stop":7"#));
    folder([indexed(5), indexed(5)]).fails(&CONVERT, BAD_INPUT, "index \"id\"");
}
