//! A folder of .bfo files, as the output of `convert`.

use anyhow::{Context, Result, bail};
use arrow_schema::SchemaRef;
use bifolio::{DatasetWriter, DatasetWriterOptions, FileReader, Location, ReaderOptions};

use super::Batches;

#[derive(clap::Args)]
#[command(next_help_heading = "Writing a folder of .bfo files")]
pub struct Sharding {
    /// Put the rows of each value of these columns in a folder such as year=2024
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    partition_by: Vec<String>,
    /// The size of file to aim for, such as 64MB or 1GiB [default: 512MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    file_size: Option<u64>,
}

fn parse_size(text: &str) -> Result<u64> {
    let size = parse_size::parse_size(text).ok().context("expected a size such as 64MB or 1GiB")?;
    if size == 0 {
        bail!("a file can't have no bytes");
    }
    Ok(size)
}

impl Sharding {
    /// `None` unless a flag asks for a folder.
    pub fn options(&self) -> Option<DatasetWriterOptions> {
        let options = DatasetWriterOptions::default().partition_by(&self.partition_by);
        let options = self.file_size.into_iter().fold(options, DatasetWriterOptions::file_bytes);
        (self.file_size.is_some() || !self.partition_by.is_empty()).then_some(options)
    }
}

/// Returns the size of the shards.
pub fn write(
    folder: &Location,
    options: DatasetWriterOptions,
    schema: SchemaRef,
    batches: impl Batches,
) -> Result<u64> {
    let mut writer = DatasetWriter::create(folder.clone(), schema, options)?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    let size = |shard| FileReader::open(shard, ReaderOptions::default()).map(|file| file.size());
    Ok(writer.finish()?.into_iter().map(size).sum::<bifolio::Result<_>>()?)
}
