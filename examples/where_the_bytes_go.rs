//! Writes orders in both profiles, and shows how each column is stored and what it leans on.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use bifolio::{FileReader, FileWriter, Profile, ReaderOptions, WriterOptions};
use rand::RngExt;

fn orders(count: usize) -> Result<RecordBatch, arrow_schema::ArrowError> {
    let mut rng = rand::rng();
    let products = Int64Array::from_iter_values((0..count).map(|_| rng.random_range(0..200)));
    let names = products.values().iter().map(|product| format!("product number {product}"));
    let names = StringArray::from_iter_values(names);
    let ordered = Int64Array::from_iter_values((0..count).map(|_| rng.random_range(0..10_000)));
    let shipped = ordered.values().iter().map(|day| day + rng.random_range(1..5));
    let shipped = Int64Array::from_iter_values(shipped);
    RecordBatch::try_from_iter([
        ("product", Arc::new(products) as ArrayRef),
        ("name", Arc::new(names)),
        ("ordered", Arc::new(ordered)),
        ("shipped", Arc::new(shipped)),
    ])
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let batch = orders(100_000)?;
    let schema = batch.schema();
    for profile in [Profile::Balanced, Profile::Compact] {
        let options = WriterOptions::default().profile(profile);
        let mut writer = FileWriter::try_new(Vec::new(), schema.clone(), options)?;
        writer.write(&batch)?;
        let file = FileReader::from_bytes(writer.finish()?, ReaderOptions::default())?;

        println!("{profile}: {} bytes", file.size());
        for leaf in file.layout()? {
            let others = Vec::from_iter(leaf.leans_on.iter().map(|&at| schema.field(at).name()));
            println!(
                "  {}: {} bytes, {:?}, leans on {others:?}",
                leaf.path, leaf.bytes, leaf.encodings
            );
        }
    }
    Ok(())
}
