//! `bifolio recover`.

use anyhow::Result;
use arrow_array::RecordBatch;
use bifolio::Recovery;

use crate::arguments::Storage;
use crate::display::{count, say, tell};
use crate::exit::Status;
use crate::output::OutputOptions;

const EXAMPLES: &str = "\
Examples:
  bifolio recover trips.bfo rescued.bfo
  bifolio recover trips.bfo fares.bfo --columns trip,fare
  bifolio recover .bifolio-a1B2c3.tmp trips.bfo";

/// Write out the sound rows of a file that is damaged, cut short or unfinished, and list the others
///
/// A file that has lost its end gives back the rows up to its last checkpoint. The command succeeds
/// whenever it writes its output, however many rows are missing.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Recover {
    /// The damaged file, by its path or its URL. It is left as it is
    input: String,
    /// A path, a URL, or - for standard output
    output: String,
    /// Only these columns or nested fields, so that damage to the others costs no rows
    #[arg(long, value_delimiter = ',')]
    columns: Option<Vec<String>>,
    #[command(flatten)]
    writing: OutputOptions,
}

impl Recover {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let input = storage.locate(&self.input)?;
        let name = input.to_string();
        if input.is_same_file(&storage.locate(&self.output)?) {
            let message =
                format!("{name} may hold more than can be recovered; name another output");
            return Err(Status::Usage.because(message));
        }
        let target = self.writing.target(&self.output, None, storage)?;
        let recovery = match self.columns {
            Some(columns) => Recovery::open_columns(input, columns, storage.reading())?,
            None => Recovery::open(input, storage.reading())?,
        };

        let batches = recovery.scan()?;
        let schema = batches.schema();
        let mut rows = 0;
        let counted =
            batches.inspect(|batch| rows += batch.as_ref().map_or(0, RecordBatch::num_rows));
        target.write(schema, counted.map(|batch| Ok(batch?)))?;

        let mut lines = losses(&recovery);
        lines.push(format!("{name} -> {}, {}", target.name, count(rows as u64, "row")));
        if target.is_standard_output() {
            lines.iter().for_each(|line| tell(line));
            return Ok(());
        }
        lines.iter().try_for_each(|line| say(line))
    }
}

/// What is damaged, and then which rows are missing for it.
fn losses(recovery: &Recovery) -> Vec<String> {
    let mut lines = Vec::from_iter(recovery.damage().iter().map(ToString::to_string));
    for rows in recovery.missing_rows() {
        lines.push(format!("missing: rows {rows:?} ({})", count(rows.end - rows.start, "row")));
    }
    match recovery.missing_from() {
        Some(row) => {
            lines.push(format!("missing: any rows from {row} on, after the last checkpoint"))
        }
        None if recovery.missing_rows().is_empty() => lines.push("no rows are missing".into()),
        None => {}
    }
    lines
}
