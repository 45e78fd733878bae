//! `bifolio store`.

mod configs;
mod edits;
mod ingest;
mod materialized;
mod partitions;
mod status;
mod tables;
mod versions;

use std::io::Write;
use std::time::Duration;

use anyhow::Result;

use bifolio_store::{Store, StoreOptions, TableQuery, Vacuum};

pub use self::partitions::Chosen;
use crate::arguments::Storage;
use crate::cat::Printing;
use crate::display::{Heading, say, size, table};
use crate::exit::Status;

/// Add to, edit, read and look after the tables of a store, which is a folder or a URL
#[derive(clap::Subcommand)]
pub enum StoreCommand {
    Create(tables::Create),
    Defaults(tables::SetDefaults),
    Ingest(ingest::Ingest),
    Replace(ingest::Replace),
    #[command(flatten)]
    Edit(edits::Command),
    #[command(flatten)]
    Versions(versions::Command),
    Status(status::ShowStatus),
    #[command(flatten)]
    Materialized(materialized::Command),
    /// List the tables
    Ls {
        store: String,
        /// List the versions that are retained instead
        #[arg(long)]
        history: bool,
    },
    /// Print the rows of a table
    Cat {
        store: String,
        table: String,
        /// Read a tag or the files of a version, and not the latest rows
        #[arg(long = "at", value_name = "VERSION")]
        version: Option<String>,
        #[command(flatten)]
        chosen: Chosen,
        #[command(flatten)]
        printing: Printing,
    },
    /// Move the rows of the log to files, and merge small files
    Compact {
        store: String,
        /// The default is all of them
        tables: Vec<String>,
    },
    /// Delete what no retained version needs
    Vacuum {
        store: String,
        /// How long a version is kept once it has been replaced, such as 12h or 0s
        #[arg(long, default_value = "7d", value_parser = humantime::parse_duration)]
        retain: Duration,
    },
    /// Check the manifests, the log and every byte of the files
    Verify {
        store: String,
    },
}

impl Storage {
    fn store(&self, store: &str, options: StoreOptions) -> Result<Store> {
        Ok(Store::open(self.locate(store)?, options.reading(self.reading()))?)
    }

    pub fn store_to_read(&self, store: &str) -> Result<Store> {
        self.store(store, StoreOptions::default().read_only(true))
    }

    /// A mistyped path shouldn't become a new store.
    pub fn existing_store(&self, store: &str) -> Result<Store> {
        self.store_to_read(store).and_then(|_| self.store(store, StoreOptions::default()))
    }
}

impl StoreCommand {
    pub fn run(self, storage: &Storage) -> Result<()> {
        match self {
            Self::Create(create) => create.run(storage),
            Self::Defaults(defaults) => defaults.run(storage),
            Self::Ingest(ingest) => ingest.run(storage),
            Self::Replace(replace) => replace.run(storage),
            Self::Edit(command) => command.run(storage),
            Self::Versions(command) => command.run(storage),
            Self::Status(status) => status.run(storage),
            Self::Materialized(command) => command.run(storage),
            Self::Ls { store, history } => {
                let store = storage.store_to_read(&store)?;
                let text = if history { list_versions(&store) } else { list_tables(&store) };
                Ok(writeln!(std::io::stdout(), "{}", text?)?)
            }
            Self::Cat { store, table, version, chosen, printing } => {
                let store = storage.store_to_read(&store)?;
                let table = match version {
                    Some(version) => store.table_as_of(&table, version.as_str())?,
                    None => store.table(&table)?,
                };
                let batches = table
                    .scan(TableQuery::from(printing.query()?).partitions(chosen.partitions()?))?;
                printing.printer.print(batches.schema(), batches)
            }
            Self::Compact { store, tables } => {
                let store = storage.existing_store(&store)?;
                store.flush()?;
                for name in if tables.is_empty() { store.tables()? } else { tables } {
                    let done = store.compact(&name)?;
                    say(&format!("{name}: merged {} files into {}", done.merged, done.written))?;
                }
                Ok(())
            }
            Self::Vacuum { store, retain } => {
                let done = storage.existing_store(&store)?.vacuum(retain)?;
                let Vacuum { objects, oldest_version: oldest, .. } = done;
                let bytes = size(done.bytes);
                say(&format!("deleted {objects} objects, {bytes}; the oldest version is {oldest}"))
            }
            Self::Verify { store } => {
                let name = storage.locate(&store)?;
                let problems = storage.store_to_read(&store)?.verify()?;
                if problems.is_empty() {
                    return say(&format!("{name} is sound"));
                }
                problems.iter().try_for_each(|problem| say(&problem.to_string()))?;
                Err(Status::Damaged.because(format!("{name} is damaged")))
            }
        }
    }
}

fn list_tables(store: &Store) -> Result<String> {
    let row = |name: String| {
        let table = store.table(&name)?;
        let columns = table.schema().fields().len() as u64;
        let files = table.num_files() as u64;
        let counts =
            [columns, table.num_rows(), table.num_logged_rows(), files].map(|n| n.to_string());
        Ok([name].into_iter().chain(counts).chain([size(table.size())]).collect())
    };
    let headings = ["table", "columns", "rows", "in the log", "files", "size"];
    let rows = store.tables()?.into_iter().map(row).collect::<Result<Vec<_>>>()?;
    Ok(table(&headings.map(|name| Heading { name, is_numeric: name != "table" }), &rows))
}

fn list_versions(store: &Store) -> Result<String> {
    let rows = store.history()?.into_iter().map(|commit| {
        let time = partitions::show_time(commit.time);
        let by = commit.trigger.map_or(String::new(), |it| format!("{it:?}").to_lowercase());
        vec![commit.version.to_string(), time, by, commit.operation]
    });
    let names = ["version", "time", "asked by", "operation"];
    let headings = names.map(|name| Heading { name, is_numeric: name == "version" });
    Ok(table(&headings, &rows.collect::<Vec<_>>()))
}
