//! `bifolio store ingest`, `replace` and `upsert`.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use arrow_array::RecordBatchIterator;
use arrow_schema::{ArrowError, Fields};
use bifolio::{Compatibility, Profile};
use bifolio_store::{Partitions, Receipt, ReplaceOptions, StagedFiles, Store, StoreOptions};
use itertools::Itertools;

use super::partitions::{Asker, Chosen, parse_time};
use crate::arguments::Storage;
use crate::display::{count, tell};
use crate::exit::Status;
use crate::format::Format;
use crate::input::{Batches, Inputs, Opened, Part, Rows, TextOptions, join, live_batches};

const EXAMPLES: &str = "\
Examples:
  bifolio store ingest events clicks monday.csv tuesday.jsonl.gz --token week-12
  tail -F clicks.jsonl | bifolio store ingest events clicks
  psql -c 'COPY orders TO STDOUT CSV HEADER' | bifolio store ingest shop orders --atomic";

const REPLACE_EXAMPLES: &str = "\
Examples:
  bifolio store replace events clicks fixed.csv --partition day=2025-03-04
  bifolio store replace events clicks --empty --first day=2025-12-24 --last day=2025-12-26";

/// Add files or a pipe to a table, and create the store and the table if need be
///
/// Files are added together or not at all, beside any streaming writer. Text or an Arrow IPC stream from
/// one pipe is added as it arrives, which makes this the streaming writer. Text is read as `convert`
/// reads it, and takes the types that the table has.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Ingest {
    /// A folder or a URL
    store: String,
    table: String,
    /// Any that `convert` reads
    #[arg(default_value = "-")]
    files: Vec<String>,
    /// Read a pipe to its end, and then add it as a file: whole or not at all, with types that fit every row
    #[arg(long)]
    atomic: bool,
    /// Add nothing if files were added to this table under this name before, so that a job can safely run
    /// again. It implies --atomic
    #[arg(long)]
    token: Option<String>,
    /// Balanced, or compact for smaller files that are slower to read
    #[arg(long, default_value = "balanced")]
    profile: Profile,
    /// 1 to write only what the first release reads, which takes more space
    #[arg(long, default_value = "latest", value_name = "RELEASE")]
    compatibility: Compatibility,
    /// Stream beside other processes that append, with a commit for each batch
    #[arg(long)]
    shared: bool,
    /// How long streamed rows may stay in the log before they go to a file
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration)]
    flush_after: Duration,
    /// Declare afterwards that the table has all of its rows up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    valid_through: Option<SystemTime>,
    #[command(flatten)]
    reading: TextOptions,
}

/// Swap the rows of some partitions for those of files, in one commit. Other rows are refused
#[derive(clap::Args)]
#[command(after_help = REPLACE_EXAMPLES)]
pub struct Replace {
    /// A folder or a URL
    store: String,
    table: String,
    /// Any that `convert` reads
    #[arg(required_unless_present = "empty")]
    files: Vec<String>,
    /// Leave the partitions present, with no rows
    #[arg(long, conflicts_with = "files")]
    empty: bool,
    /// Replace the whole table
    #[arg(long, conflicts_with = "Chosen", required_unless_present = "Chosen")]
    all: bool,
    /// Declare in the same commit that the table has all of its rows up to this time
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    valid_through: Option<SystemTime>,
    #[command(flatten)]
    asker: Asker,
    #[command(flatten)]
    chosen: Chosen,
    #[command(flatten)]
    reading: TextOptions,
}

/// Add the rows of files in one commit, each in place of any with the same key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bifolio store upsert shop items prices.csv --on id")]
pub struct Upsert {
    /// A folder or a URL
    store: String,
    table: String,
    /// Any that `convert` reads
    #[arg(default_value = "-")]
    files: Vec<String>,
    /// The columns of the key
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', required = true)]
    on: Vec<String>,
    #[command(flatten)]
    reading: TextOptions,
}

impl Upsert {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let store = storage.existing_store(&self.store)?;
        let inputs = Inputs::open(&self.files, &self.reading, storage)?;
        let (schema, batches) = inputs.read(&columns(&store, &self.table)?, true, |parts| {
            check_same_columns(&parts)?;
            let Rows { schema, batches } = join(parts)?;
            Ok((schema, batches.collect::<Result<Vec<_>>>()?))
        })?;
        let batches = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        let rows = store.upsert(&self.table, batches, self.on)?;
        tell(&format!("put {} in {}", count(rows, "row"), self.table));
        Ok(())
    }
}

/// Joined inputs have nulls for the columns that they lack, which would take the place of stored values.
fn check_same_columns(parts: &[Part]) -> Result<()> {
    let names = parts.iter().flat_map(|part| part.schema.fields()).map(|field| field.name());
    for name in names.unique() {
        let (having, lacking): (Vec<_>, Vec<_>) = parts.iter().partition(|it| it.has_column(name));
        if let Some((with, without)) = having.first().zip(lacking.first()) {
            return Err(Status::BadInput.because(format!(
                "{} has column {name:?} and {} lacks it: upsert one at a time",
                with.name, without.name
            )));
        }
    }
    Ok(())
}

impl Replace {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let store = storage.existing_store(&self.store)?;
        let partitions = self.chosen.partitions()?;
        let staged = match self.empty {
            true => Vec::new(),
            false => {
                stage(&store, &self.table, &Inputs::open(&self.files, &self.reading, storage)?)?
            }
        };
        let options = ReplaceOptions::default().trigger(self.asker.trigger());
        let options = self.valid_through.into_iter().fold(options, ReplaceOptions::valid_through);
        let version = store.replace_staged(&self.table, &partitions, &staged, options)?;
        tell(&format!(
            "put {} in {partitions} of {} in version {version}",
            rows_in(&staged),
            self.table
        ));
        Ok(())
    }
}

impl Ingest {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let open = |file: &String| Opened::new(file, self.reading.from, storage);
        let open_store = || {
            let options =
                StoreOptions::default().profile(self.profile).compatibility(self.compatibility);
            storage.store(&self.store, options.flush_after(self.flush_after).shared(self.shared))
        };
        let inputs = match self.files.as_slice() {
            [only] if self.may_stream(only, storage)? => match open(only)? {
                Opened::Pipe(pipe) if pipe.format.is_none_or(can_stream) => {
                    let store = open_store()?;
                    let batches = live_batches(pipe, columns(&store, &self.table)?, &self.reading)?;
                    return self.stream(&store, batches).and_then(|()| self.declare(&store));
                }
                other => Inputs::new([Ok(other)].into_iter(), &self.reading, storage)?,
            },
            files => Inputs::open(files, &self.reading, storage)?,
        };
        let store = open_store()?;
        self.add_files(&store, &inputs).and_then(|()| self.declare(&store))
    }

    fn declare(&self, store: &Store) -> Result<()> {
        let declare = |time| store.declare_valid_through(&self.table, &Partitions::all(), time);
        Ok(self.valid_through.into_iter().try_for_each(declare)?)
    }

    /// A file that the shell has put on standard input is still a file.
    fn may_stream(&self, file: &str, storage: &Storage) -> Result<bool> {
        let may_be_pipe = match file {
            "-" => !Path::new("/dev/stdin").is_file(),
            _ => storage.files_of(file)?.is_none(),
        };
        Ok(!self.atomic && self.token.is_none() && may_be_pipe)
    }

    fn add_files(&self, store: &Store, inputs: &Inputs) -> Result<()> {
        let staged = stage(store, &self.table, inputs)?;
        let rows = rows_in(&staged);
        let version = store.commit(&staged, self.token.as_deref())?;
        tell(&match &self.token {
            Some(token) => format!("{} has the rows of {token:?} in version {version}", self.table),
            None => format!("added {rows} to {} in version {version}", self.table),
        });
        Ok(())
    }

    fn stream(&self, store: &Store, mut batches: Batches) -> Result<()> {
        let mut receipts = VecDeque::<(u64, Receipt)>::new();
        let mut rows = 0;
        let mut settle = |receipts: &mut VecDeque<(u64, Receipt)>, waits: bool| {
            while let Some((count, receipt)) = receipts.front()
                && let Some(outcome) =
                    if waits { Some(receipt.wait()) } else { receipt.wait_for(Duration::ZERO) }
            {
                rows += outcome.map(|()| count)?;
                receipts.pop_front();
            }
            anyhow::Ok(())
        };
        let read = batches.try_for_each(|batch| {
            let batch = batch?;
            receipts.push_back((batch.num_rows() as u64, store.submit(&self.table, [batch])?));
            settle(&mut receipts, false)
        });
        let result = read.and(settle(&mut receipts, true)).and(store.close().map_err(Into::into));
        let summary = format!("added {} to {}", count(rows, "row"), self.table);
        result.with_context(|| format!("{summary}, and then stopped")).map(|()| tell(&summary))
    }
}

fn can_stream(format: Format) -> bool {
    format.is_text() || format == Format::Arrows
}

fn columns(store: &Store, table: &str) -> Result<Fields> {
    Ok(match store.tables()?.iter().any(|own| own == table) {
        true => store.table(table)?.schema().fields().clone(),
        false => Fields::empty(),
    })
}

fn stage(store: &Store, table: &str, inputs: &Inputs) -> Result<Vec<StagedFiles>> {
    inputs.read(&columns(store, table)?, true, |parts| {
        parts.into_iter().map(|part| stage_part(store, table, part)).collect()
    })
}

fn stage_part(store: &Store, table: &str, part: Part) -> Result<StagedFiles> {
    // The store would keep only the text of an input's error.
    let mut cause = None;
    let mut set_aside = |error| {
        cause = Some(error);
        ArrowError::ExternalError("the input failed".into())
    };
    let name = part.name;
    let batches = part.batches.map(|batch| batch.map_err(&mut set_aside));
    let staged = store.stage(table, RecordBatchIterator::new(batches, part.schema));
    cause.map_or_else(|| staged.with_context(|| format!("{name} was not added")), Err)
}

fn rows_in(staged: &[StagedFiles]) -> String {
    count(staged.iter().map(StagedFiles::num_rows).sum(), "row")
}
