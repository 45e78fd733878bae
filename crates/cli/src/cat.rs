//! `bifolio cat`.

use std::ops::Range;

use anyhow::{Context, Result};
use bifolio::Query;

use crate::arguments::{Selection, Storage};
use crate::display::say;
use crate::output::{Printer, TABLE_ROWS};

const EXAMPLES: &str = "\
Examples:
  bifolio cat trips.bfo --columns trip,fare --where \"km > 10\" --limit 20
  bifolio cat trips.bfo --rows 5000000..5000020
  bifolio cat trips.bfo --rows -10.. --format jsonl
  bifolio cat trips.bfo --format csv --spreadsheet > trips.csv
  bifolio cat sales/ --where \"year = 2024\" | less -S";

/// Print the rows of a .bfo file or of many, reading little more than is printed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cat {
    /// A file, a folder or a quoted glob, by its path or its URL
    file: String,
    /// A range of rows, from 0 and without its end: 10..20, ..20, 10.., or -10.. for the last ten
    #[arg(long, value_name = "RANGE", value_parser = parse_range, allow_hyphen_values = true)]
    rows: Option<Range<i64>>,
    /// Print what --where skips, and by what, in place of the rows
    #[arg(long, requires = "filter", conflicts_with = "rows")]
    explain: bool,
    #[command(flatten)]
    printing: Printing,
}

#[derive(clap::Args)]
pub struct Printing {
    #[command(flatten)]
    selection: Selection,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    limit: Option<u64>,
    #[command(flatten)]
    pub printer: Printer,
}

fn parse_range(text: &str) -> Result<Range<i64>> {
    let (start, end) = text.split_once("..").context("expected a range such as 10..20")?;
    let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
    Ok(bound(start)?.unwrap_or(0)..bound(end)?.unwrap_or(i64::MAX))
}

impl Printing {
    pub fn query(&self) -> Result<Query> {
        Ok(self
            .limit
            .into_iter()
            .fold(self.selection.query()?.batch_size(TABLE_ROWS), Query::limit))
    }
}

impl Cat {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let stored = storage.stored(&self.file)?;
        let mut query = self.printing.query()?;
        if let Some(filter) = query.get_filter().filter(|_| self.explain) {
            return stored.explain(filter)?.to_string().lines().try_for_each(say);
        }
        if let Some(rows) = self.rows {
            let count = stored.num_rows()?;
            // As with head, asking for more rows than there are is no mistake.
            let place = |bound: i64| match u64::try_from(bound) {
                Ok(from_start) => from_start.min(count),
                Err(_) => count.saturating_add_signed(bound),
            };
            query = query.rows(place(rows.start)..place(rows.end));
        }
        let rows = stored.scan(query)?;
        self.printing.printer.print(rows.schema, rows.batches)
    }
}
