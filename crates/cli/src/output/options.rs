//! The flags that say how an output is written.

use anyhow::Result;
use bifolio::{Compatibility, DatasetWriterOptions, Profile, WriteMode, WriterOptions};

use super::{Target, Writing};
use crate::arguments::Storage;
use crate::exit::Status;
use crate::format::{self, Compression, Format};

#[derive(clap::Args)]
pub struct OutputOptions {
    /// The format of the output. The default goes by its name; arrows is Arrow's stream
    #[arg(long, value_enum, value_name = "FORMAT")]
    to: Option<Format>,
    /// Compress the output, as a name that ends in .gz or .zst does
    #[arg(long, value_enum, value_name = "CODEC")]
    compress: Option<Compression>,
    /// For .bfo: balanced, or compact for a smaller file that is slower to read
    #[arg(long, default_value = "balanced")]
    profile: Profile,
    /// For .bfo: 1 to write only what the first release reads, which takes more space
    #[arg(long, default_value = "latest", value_name = "RELEASE")]
    compatibility: Compatibility,
    /// For .bfo: give these columns a key index, which finds the rows with a value at once
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    index: Vec<String>,
    /// For CSV and TSV: put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    spreadsheet: bool,
    /// Replace the output if it exists
    #[arg(long, short)]
    force: bool,
}

impl OutputOptions {
    /// Where `output` leads, which is a folder if there is `sharding`. It mustn't exist, unless forced.
    pub fn target(
        &self,
        output: &str,
        sharding: Option<DatasetWriterOptions>,
        storage: &Storage,
    ) -> Result<Target> {
        let target = self.resolve(output, sharding, storage)?;
        if !self.force && target.exists()? {
            let message = format!("{} exists; pass --force to replace it", target.name);
            return Err(Status::Exists.because(message));
        }
        Ok(target)
    }

    fn resolve(
        &self,
        output: &str,
        sharding: Option<DatasetWriterOptions>,
        storage: &Storage,
    ) -> Result<Target> {
        let endings = format::by_name(output);
        let Some(format) = self.to.or(endings.format).or(sharding.as_ref().map(|_| Format::Bfo))
        else {
            return Err(Status::Usage.because(
                "the output needs --to, or a name that ends in .bfo, .csv, .tsv, .jsonl, .json, \
                 .parquet, .arrow or .arrows",
            ));
        };
        if self.spreadsheet && !matches!(format, Format::Csv | Format::Tsv) {
            return Err(Status::Usage.because("--spreadsheet is for a CSV or TSV output"));
        }
        if !self.index.is_empty() && format != Format::Bfo {
            return Err(Status::Usage.because("--index is for a .bfo output"));
        }
        let bifolio = WriterOptions::default()
            .profile(self.profile)
            .compatibility(self.compatibility)
            .index(self.index.clone());
        let writing = Writing { format, bifolio, for_spreadsheet: self.spreadsheet };
        let compression = self.compress.or(endings.compression);
        let Some(sharding) = sharding else {
            return Target::new(output, writing, compression, storage);
        };
        if format != Format::Bfo || compression.is_some() || output == "-" {
            return Err(Status::Usage
                .because("--partition-by and --file-size write a folder of .bfo files"));
        }
        let mode = if self.force { WriteMode::Overwrite } else { WriteMode::Error };
        Target::folder(output, writing, sharding.mode(mode), storage)
    }
}
