//! Writes a small table, scans it with a filter and looks up a row.
//! docs/architecture.md follows these three calls through the code.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StringArray};
use bifolio::{FileReader, FileWriter, Query, ReaderOptions, WriterOptions, column};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let names = StringArray::from(vec!["ash", "elm", "yew"]);
    let heights = [Some(vec![Some(30), Some(35)]), None, Some(vec![Some(20)])];
    let heights = ListArray::from_iter_primitive::<Int64Type, _, _>(heights);
    let batch = RecordBatch::try_from_iter_with_nullable([
        ("name", Arc::new(names) as ArrayRef, true),
        ("heights", Arc::new(heights), true),
    ])?;

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("trees.bfo");
    let mut writer = FileWriter::create(&path, batch.schema(), WriterOptions::default())?;
    writer.write(&batch)?;
    writer.finish()?;

    let file = FileReader::open(&path, ReaderOptions::default())?;
    let yews = Query::new().columns(["heights"]).filter(column("name").eq("yew"));
    for found in file.scan(yews)? {
        println!("the heights of yews: {:?}", found?["heights"]);
    }
    let second = file.read(Query::new().take([1]))?;
    println!("the second tree: {:?}", second[0]["name"]);
    Ok(())
}
