//! Streams batches into a file and out of it in async code, within a small memory budget.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use bifolio::{AsyncFileReader, AsyncFileWriter, Query, ReaderOptions, WriterOptions, column};
use futures::TryStreamExt;

const BUDGET: usize = 16 << 20;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("numbers.bfo");
    let schema = Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, false)]));

    let options = WriterOptions::default().memory_budget(BUDGET);
    let mut writer = AsyncFileWriter::create(&path, schema.clone(), options)?;
    for start in (0..1_000_000).step_by(10_000) {
        let numbers = Int64Array::from_iter_values(start..start + 10_000);
        writer.write(&RecordBatch::try_new(schema.clone(), vec![Arc::new(numbers)])?).await?;
    }
    writer.finish().await?;

    let file = AsyncFileReader::open(&path, ReaderOptions::default().memory_budget(BUDGET)).await?;
    let mut batches = file.scan(Query::new().filter(column("n").ge(750_000))).await?;
    while let Some(batch) = batches.try_next().await? {
        println!("{} rows", batch.num_rows());
    }
    Ok(())
}
