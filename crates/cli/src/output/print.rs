//! Rows on standard output.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bifolio::WriterOptions;

use super::{Writing, table};
use crate::display::printable;
use crate::exit::Status;
use crate::format::Format;

/// The flags of any command that prints rows.
#[derive(clap::Args)]
#[command(next_help_heading = "Printing")]
pub struct Printer {
    /// How to print the rows
    #[arg(long, value_enum, default_value_t = Layout::Table)]
    format: Layout,
    /// In csv or tsv, put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    spreadsheet: bool,
    /// In a table, the most characters that a cell shows, or 0 for all
    #[arg(long, value_name = "CHARACTERS", default_value_t = 80)]
    cell_width: usize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Layout {
    Table,
    Csv,
    Tsv,
    Jsonl,
    Json,
}

impl Printer {
    pub fn print<E: Into<anyhow::Error>>(
        &self,
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch, E>>,
    ) -> Result<()> {
        let batches = batches.map(|batch| batch.map_err(Into::into));
        let format = match self.format {
            Layout::Csv => Format::Csv,
            Layout::Tsv => Format::Tsv,
            _ if self.spreadsheet => {
                return Err(Status::Usage.because("--spreadsheet needs --format csv or tsv"));
            }
            Layout::Jsonl => Format::Jsonl,
            Layout::Json => Format::Json,
            Layout::Table => {
                let width = if self.cell_width == 0 { usize::MAX } else { self.cell_width };
                return table::write(io::stdout(), &schema, batches, width);
            }
        };
        let bifolio = WriterOptions::default();
        let out = escaped_on_terminal(io::stdout());
        Writing { format, bifolio, for_spreadsheet: self.spreadsheet }.write(out, schema, batches)
    }
}

/// For text in whole characters.
pub fn escaped_on_terminal(out: impl Write + IsTerminal + Send + 'static) -> Box<dyn Write + Send> {
    if out.is_terminal() { Box::new(Terminal(out)) } else { Box::new(out) }
}

/// Escapes all that a terminal would obey, but for line ends and tabs.
struct Terminal<W>(W);

impl<W: Write> Write for Terminal<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut shown = String::new();
        for segment in String::from_utf8_lossy(bytes).split_inclusive(['\n', '\t']) {
            let text = segment.trim_end_matches(['\n', '\t']);
            shown.extend([&printable(text), &segment[text.len()..]]);
        }
        self.0.write_all(shown.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
