//! `bifolio cat`.

use std::ops::Range;

use anyhow::{Context, Result};
use arrow_array::RecordBatchReader;
use bifolio::{Filter, Query};

use crate::arguments::Storage;
use crate::output::{Printer, TABLE_ROWS};

const EXAMPLES: &str = "\
Examples:
  bifolio cat trips.bfo --columns trip,fare --where \"km > 10\" --limit 20
  bifolio cat trips.bfo --rows 5000000..5000020
  bifolio cat trips.bfo --rows -10.. --format jsonl
  bifolio cat trips.bfo --format csv --spreadsheet > trips.csv
  bifolio cat trips.bfo | less -S";

/// Print the rows of a .bfo file, reading little more than is printed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Cat {
    /// A path or a URL
    file: String,
    /// A range of rows, from 0 and without its end: 10..20, ..20, 10.., or -10.. for the last ten
    #[arg(long, value_name = "RANGE", value_parser = parse_range, allow_hyphen_values = true)]
    rows: Option<Range<i64>>,
    #[command(flatten)]
    printing: Printing,
}

#[derive(clap::Args)]
pub struct Printing {
    /// The columns or nested fields to print, such as id,user.city
    #[arg(long, value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// A SQL condition, such as "price > 3 AND city IN ('Oslo', 'Lima')"
    #[arg(long = "where", value_name = "SQL")]
    pub filter: Option<String>,
    /// Stop after this many rows
    #[arg(long, value_name = "ROWS")]
    pub limit: Option<u64>,
    #[command(flatten)]
    pub printer: Printer,
}

fn parse_range(text: &str) -> Result<Range<i64>> {
    let (start, end) = text.split_once("..").context("expected a range such as 10..20")?;
    let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
    Ok(bound(start)?.unwrap_or(0)..bound(end)?.unwrap_or(i64::MAX))
}

impl Cat {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let file = storage.open(&self.file)?;
        let query = Query::new().batch_size(TABLE_ROWS);
        let mut query = self.printing.columns.clone().into_iter().fold(query, Query::columns);
        query = self.printing.limit.into_iter().fold(query, Query::limit);
        if let Some(sql) = &self.printing.filter {
            query = query.filter(sql.parse::<Filter>()?);
        }
        if let Some(rows) = self.rows {
            // As with head, asking for more rows than there are is no mistake.
            let place = |bound: i64| match u64::try_from(bound) {
                Ok(from_start) => from_start.min(file.num_rows()),
                Err(_) => file.num_rows().saturating_add_signed(bound),
            };
            query = query.rows(place(rows.start)..place(rows.end));
        }
        let reader = file.scan(query)?.into_reader();
        self.printing.printer.print(reader.schema(), reader)
    }
}
