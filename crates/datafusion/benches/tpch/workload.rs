//! The tables and the 22 queries of TPC-H, in Bifolio and in Parquet with zstd.

#[path = "queries.rs"]
mod queries;

use std::error::Error;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bifolio::{FileWriter, ReaderOptions, WriterOptions};
use bifolio_datafusion::BifolioTable;
use datafusion::arrow::array::{RecordBatch, RecordBatchReader};
use datafusion::arrow::util::display::array_value_to_string;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, ZstdLevel};
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::{SessionConfig, SessionContext};
use tpchgen::generators::*;
use tpchgen_arrow::*;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn tables(scale: f64) -> [(&'static str, Box<dyn RecordBatchReader>); 8] {
    [
        ("customer", Box::new(CustomerArrow::new(CustomerGenerator::new(scale, 1, 1)))),
        ("lineitem", Box::new(LineItemArrow::new(LineItemGenerator::new(scale, 1, 1)))),
        ("nation", Box::new(NationArrow::new(NationGenerator::new(scale, 1, 1)))),
        ("orders", Box::new(OrderArrow::new(OrderGenerator::new(scale, 1, 1)))),
        ("part", Box::new(PartArrow::new(PartGenerator::new(scale, 1, 1)))),
        ("partsupp", Box::new(PartSuppArrow::new(PartSuppGenerator::new(scale, 1, 1)))),
        ("region", Box::new(RegionArrow::new(RegionGenerator::new(scale, 1, 1)))),
        ("supplier", Box::new(SupplierArrow::new(SupplierGenerator::new(scale, 1, 1)))),
    ]
}

/// Writes the tables to a folder, and returns a session for Bifolio's files and one for Parquet's.
pub async fn sessions(folder: &Path, scale: f64) -> Result<[SessionContext; 2]> {
    // As a double, 0.06 + 0.01 is less than 0.07, and query 6 would lose rows.
    let config =
        SessionConfig::new().set_bool("datafusion.sql_parser.parse_float_as_decimal", true);
    let [ours, theirs] = [(); 2].map(|()| SessionContext::new_with_config(config.clone()));
    for (name, batches) in tables(scale) {
        let [bfo, parquet] = ["bfo", "parquet"].map(|it| folder.join(name).with_extension(it));
        let zstd =
            WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
        let mut other =
            ArrowWriter::try_new(File::create(&parquet)?, batches.schema(), Some(zstd.build()))?;
        let mut writer = FileWriter::create(&bfo, batches.schema(), WriterOptions::default())?;
        for batch in batches {
            let batch = batch?;
            writer.write(&batch)?;
            other.write(&batch)?;
        }
        writer.finish()?;
        other.close()?;
        ours.register_table(
            name,
            Arc::new(BifolioTable::from_files(bfo, ReaderOptions::default()).await?),
        )?;
        theirs.register_parquet(name, parquet.to_string_lossy(), Default::default()).await?;
    }
    Ok([ours, theirs])
}

/// Plans and runs the query with that number, from 1.
pub async fn run(session: &SessionContext, number: usize) -> Result<Vec<RecordBatch>> {
    let text = queries::text(number).ok_or("there is no such query")?;
    let mut result = Vec::new();
    for statement in text.split(';').filter(|statement| !statement.trim().is_empty()) {
        result.extend(session.sql(statement).await?.collect().await?);
    }
    Ok(result)
}

/// The rows as text, sorted, since a query's order may leave ties.
pub fn answer(batches: &[RecordBatch]) -> Result<Vec<Vec<String>>> {
    let mut rows = Vec::new();
    for batch in batches {
        for row in 0..batch.num_rows() {
            let cells =
                batch.columns().iter().map(|column| Ok(array_value_to_string(column, row)?));
            rows.push(cells.collect::<Result<_>>()?);
        }
    }
    rows.sort();
    Ok(rows)
}
