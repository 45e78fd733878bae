//! `bifolio store ingest`.

use std::collections::VecDeque;
use std::io::{BufRead, Cursor, Read};
use std::time::Duration;

use anyhow::{Context, Result};
use arrow_array::RecordBatchIterator;
use arrow_schema::ArrowError;
use bifolio::Profile;
use bifolio_store::{Receipt, StagedFiles, Store, StoreOptions};

use crate::Storage;
use crate::convert::read_input;
use crate::display::printable;
use crate::formats::arrow_streams;

/// Add files or standard input to a table, and create the store and the table if need be
///
/// Files are added together or not at all, beside any streaming writer. An Arrow IPC stream on standard
/// input is added as it arrives, which makes this the streaming writer.
#[derive(clap::Args)]
pub struct Ingest {
    store: String,
    table: String,
    /// Any that `convert` reads. The default is standard input
    files: Vec<String>,
    /// Add nothing if files were added to this table under this name before, so that a job can safely run again
    #[arg(long)]
    token: Option<String>,
    /// Balanced, or compact for smaller files that are slower to read
    #[arg(long, default_value = "balanced")]
    profile: Profile,
    /// How long streamed rows may stay in the log before they go to a file
    #[arg(long, default_value = "1m", value_parser = humantime::parse_duration)]
    flush_after: Duration,
}

impl Ingest {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let options = StoreOptions::default().profile(self.profile).flush_after(self.flush_after);
        let store = storage.store(&self.store, options)?;
        let summary = match self.files.as_slice() {
            [] => self.add_standard_input(&store, storage)?,
            [only] if only == "-" => self.add_standard_input(&store, storage)?,
            files => self.add_files(&store, storage, files)?,
        };
        eprintln!("{}", printable(&summary));
        Ok(())
    }

    fn add_files(&self, store: &Store, storage: &Storage, files: &[String]) -> Result<String> {
        let stage = |file: &String| {
            let (_, schema, batches) = read_input(storage, file)?;
            let failed = |error| ArrowError::ExternalError(format!("{error:#}").into());
            let batches =
                RecordBatchIterator::new(batches.map(|batch| batch.map_err(failed)), schema);
            store.stage(&self.table, batches).with_context(|| format!("{file} was not added"))
        };
        let staged = files.iter().map(stage).collect::<Result<Vec<_>>>()?;
        let rows: u64 = staged.iter().map(StagedFiles::num_rows).sum();
        let version = store.commit(&staged, self.token.as_deref())?;
        Ok(match &self.token {
            Some(token) => format!("{} has the rows of {token:?} in version {version}", self.table),
            None => format!("added {rows} rows to {} in version {version}", self.table),
        })
    }

    fn add_standard_input(&self, store: &Store, storage: &Storage) -> Result<String> {
        let (mut input, mut start) = (std::io::stdin().lock(), Vec::new());
        (&mut input).take(6).read_to_end(&mut start)?;
        let extension = match start.as_slice() {
            [] => anyhow::bail!("standard input is empty"),
            [0xFF, 0xFF, 0xFF, 0xFF, ..] => ".arrows",
            [b'B', b'F', b'O', 0x89, ..] => ".bfo",
            [b'P', b'A', b'R', b'1', ..] => ".parquet",
            b"ARROW1" => ".arrow",
            [b'{' | b'[', ..] => {
                anyhow::bail!("standard input looks like JSON, which can't be read")
            }
            _ => ".csv",
        };
        let mut input = Cursor::new(start).chain(input);
        if extension == ".arrows" && self.token.is_none() {
            return self.stream(store, input);
        }
        // The others can't be read in one pass.
        let mut copy =
            tempfile::Builder::new().prefix("standard-input-").suffix(extension).tempfile()?;
        std::io::copy(&mut input, &mut copy)?;
        self.add_files(store, storage, &[copy.path().display().to_string()])
    }

    fn stream(&self, store: &Store, input: impl BufRead) -> Result<String> {
        let (mut receipts, mut rows) = (VecDeque::<(usize, Receipt)>::new(), 0);
        let mut settle = |receipts: &mut VecDeque<(usize, Receipt)>, waits: bool| {
            while let Some((count, receipt)) = receipts.front()
                && let Some(outcome) =
                    if waits { Some(receipt.wait()) } else { receipt.wait_for(Duration::ZERO) }
            {
                rows += outcome.map(|()| count)?;
                receipts.pop_front();
            }
            anyhow::Ok(())
        };
        let read = arrow_streams(input).try_for_each(|batch| {
            let batch = batch.context("standard input")?;
            receipts.push_back((batch.num_rows(), store.submit(&self.table, [batch])?));
            settle(&mut receipts, false)
        });
        let result = read.and(settle(&mut receipts, true)).and(store.close().map_err(Into::into));
        let summary = format!("added {rows} rows to {}", self.table);
        result.context(summary.clone()).map(|()| summary)
    }
}
