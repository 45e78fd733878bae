//! `bifolio convert`.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::Fields;
use bifolio::{Compatibility, Profile, Query, WriteMode, WriterOptions, query_batch};
use itertools::Itertools;

use crate::arguments::{Selection, Storage};
use crate::display::{count, size, tell};
use crate::exit::Status;
use crate::format::{self, Compression, Format};
use crate::input::{Inputs, Rows, TextOptions, join};
use crate::output::{Sharding, Target, Writing};

const EXAMPLES: &str = "\
Examples:
  bifolio convert trips.csv trips.bfo
  bifolio convert logs/*.jsonl.gz s3://bucket/logs.bfo --profile compact
  bifolio convert export.csv sales.bfo --date-order dmy --type zip=text
  bifolio convert trips.bfo trips.parquet --columns trip,fare --where \"km > 10\"
  bifolio convert exports/ sales/ --partition-by year --file-size 256MB
  bifolio convert events/ clicks.parquet --table clicks
  producer | bifolio convert - - --to arrows | consumer";

/// Convert between .bfo, CSV, TSV, JSON Lines, JSON, Parquet and Arrow IPC
///
/// The encoding, the delimiter, the header and the types of text are found from its content. Where that
/// is ambiguous, the message names the line, the column and the flag that settles it.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "bifolio convert [OPTIONS] <INPUT>... <OUTPUT>")]
pub struct Convert {
    /// The inputs, whose columns are matched by name, and then the output. Each is a path, a URL, or -
    /// for standard input or output. An input may be a folder or a quoted glob
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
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
    /// Read this table of the store that is the one input, with its types
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    sharding: Sharding,
    #[command(flatten)]
    reading: TextOptions,
}

impl Convert {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let Some((output, inputs @ [_, ..])) = self.files.split_last() else {
            return Err(Status::Usage.because("name the output after the input"));
        };
        let target = self.target(output, storage)?;
        if !self.force && target.exists()? {
            let message = format!("{} exists; pass --force to replace it", target.name);
            return Err(Status::Exists.because(message));
        }
        let inputs = self.inputs(inputs, storage)?;
        let query = self.selection.query()?;
        let mut rows = 0;
        let mut write = |Rows { schema, batches }: Rows| {
            // This may be the second attempt.
            rows = 0;
            target.write(
                schema,
                batches.inspect(|batch| rows += batch.as_ref().map_or(0, RecordBatch::num_rows)),
            )
        };
        let written = if self.selection.is_everything() {
            inputs.read(&Fields::empty(), target.is_atomic(), |parts| write(join(parts)?))?
        } else if let Some(stored) = inputs.as_stored()? {
            write(stored.scan(query)?)?
        } else {
            inputs.read(&Fields::empty(), target.is_atomic(), |parts| {
                write(selected(join(parts)?, &query)?)
            })?
        };
        let before = size(inputs.size());
        let after = size(written);
        let rows = count(rows as u64, "row");
        tell(&format!("{} ({before}) -> {} ({after}), {rows}", inputs.name(), target.name));
        Ok(())
    }

    fn inputs<'a>(&'a self, inputs: &[String], storage: &'a Storage) -> Result<Inputs<'a>> {
        match (&self.table, inputs) {
            (None, _) => Inputs::open(inputs, &self.reading, storage),
            (Some(name), [store]) => {
                Inputs::of_table(storage.store_to_read(store)?.table(name)?, &self.reading, storage)
            }
            _ => Err(Status::Usage.because("--table takes one input, the store")),
        }
    }

    fn target(&self, output: &str, storage: &Storage) -> Result<Target> {
        let endings = format::by_name(output);
        let sharding = self.sharding.options();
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

/// Runs a query on rows that come from no .bfo file.
fn selected<'a>(Rows { schema, batches }: Rows<'a>, query: &Query) -> Result<Rows<'a>> {
    let schema = query_batch(&RecordBatch::new_empty(schema), query.clone())?.schema();
    let query = query.clone();
    let results = batches.map(move |batch| anyhow::Ok(query_batch(&batch?, query.clone())?));
    Ok(Rows { schema, batches: Box::new(results.flatten_ok().map(|batch| Ok(batch??))) })
}
