//! `bifolio cat`.

use std::io::{IsTerminal, Write};

use anyhow::Context;
use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::SchemaRef;
use bifolio::{Filter, Query};

use crate::{Storage, display};

/// Rows that are laid out together, which is what keeps a table of any length in bounded memory.
pub const TABLE_ROWS: usize = 1000;

/// Print the rows of a file
#[derive(clap::Args)]
pub struct Cat {
    file: String,
    /// A range of rows, counted from 0 and without its end: 10..20, ..20 or 10..
    #[arg(long, value_name = "RANGE", value_parser = parse_range)]
    rows: Option<(u64, Option<u64>)>,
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
    #[arg(long, value_enum, default_value_t = Format::Table)]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Csv,
    Jsonl,
}

fn parse_range(text: &str) -> anyhow::Result<(u64, Option<u64>)> {
    let (start, end) = text.split_once("..").context("expected a range such as 10..20")?;
    let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose();
    Ok((bound(start)?.unwrap_or(0), bound(end)?))
}

impl Cat {
    pub fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let file = storage.open(&self.file)?;
        let mut query = self
            .printing
            .columns
            .clone()
            .into_iter()
            .fold(Query::new().batch_size(TABLE_ROWS), Query::columns);
        query = self.printing.limit.into_iter().fold(query, Query::limit);
        if let Some(sql) = &self.printing.filter {
            query = query.filter(sql.parse::<Filter>()?);
        }
        if let Some((start, end)) = self.rows {
            // As with head, asking for more rows than there are is no mistake.
            query = query
                .rows(start.min(file.num_rows())..end.unwrap_or(u64::MAX).min(file.num_rows()));
        }
        let batches = file.scan(query)?;
        self.printing.print(batches.schema(), batches)
    }
}

impl Printing {
    pub fn print<E: std::error::Error + Send + Sync + 'static>(
        &self,
        schema: SchemaRef,
        mut batches: impl Iterator<Item = Result<RecordBatch, E>>,
    ) -> anyhow::Result<()> {
        let first = batches.next().unwrap_or_else(|| Ok(RecordBatch::new_empty(schema)));
        let mut out = std::io::stdout().lock();
        for (index, batch) in [first].into_iter().chain(batches).enumerate() {
            let text = render(&batch?, self.format, index == 0)?;
            if out.is_terminal() {
                text.split_terminator('\n')
                    .try_for_each(|line| writeln!(out, "{}", display::printable(line)))?;
            } else {
                out.write_all(text.as_bytes())?;
            }
        }
        Ok(out.flush()?)
    }
}

fn render(batch: &RecordBatch, format: Format, is_first: bool) -> anyhow::Result<String> {
    let mut text = Vec::new();
    match format {
        Format::Csv => {
            arrow_csv::WriterBuilder::new().with_header(is_first).build(&mut text).write(batch)?
        }
        Format::Jsonl => {
            let builder = arrow_json::WriterBuilder::new().with_explicit_nulls(true);
            builder.build::<_, arrow_json::writer::LineDelimited>(&mut text).write(batch)?;
        }
        Format::Table => {
            let options = FormatOptions::new().with_null("null");
            let mut rows = vec![Vec::new(); batch.num_rows()];
            for column in batch.columns() {
                let cells = ArrayFormatter::try_new(column, &options)?;
                for (at, row) in rows.iter_mut().enumerate() {
                    row.push(cells.value(at).try_to_string()?);
                }
            }
            let fields = batch.schema_ref().fields().iter();
            let headings: Vec<_> = fields
                .map(|field| (field.name().as_str(), field.data_type().is_numeric()))
                .collect();
            writeln!(text, "{}", display::table(&headings, &rows))?;
        }
    }
    Ok(String::from_utf8(text)?)
}
