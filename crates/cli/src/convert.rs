//! `bifolio convert`.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::Fields;
use bifolio::{Query, query_batch};
use itertools::Itertools;

use crate::arguments::{Selection, Storage};
use crate::display::{count, size, tell};
use crate::exit::Status;
use crate::input::{Inputs, Rows, TextOptions, join};
use crate::output::{OutputOptions, Sharding};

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
    #[command(flatten)]
    output: OutputOptions,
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
        let target = self.output.target(output, self.sharding.options(), storage)?;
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
            write(stored.scan_to_join(query)?)?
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
}

/// Runs a query on rows that come from no .bfo file.
fn selected<'a>(Rows { schema, batches }: Rows<'a>, query: &Query) -> Result<Rows<'a>> {
    let schema = query_batch(&RecordBatch::new_empty(schema), query.clone())?.schema();
    let query = query.clone();
    let results = batches.map(move |batch| anyhow::Ok(query_batch(&batch?, query.clone())?));
    Ok(Rows { schema, batches: Box::new(results.flatten_ok().map(|batch| Ok(batch??))) })
}
