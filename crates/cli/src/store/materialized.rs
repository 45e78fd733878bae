//! The commands of `bifolio store` for materialized tables.

use std::time::SystemTime;

use anyhow::Result;
use bifolio_store::{Definition, Rollout, shadow_of};

use super::configs::ConfigFlags;
use super::partitions::{Asker, Chosen, Columns, parse_time};
use crate::arguments::Storage;
use crate::display::tell;
use crate::exit::Status;
use crate::sql::{Task, materialize};

const DEFINE_EXAMPLES: &str = "\
Examples:
  bifolio store define events daily \"SELECT day, count(*) AS clicks FROM clicks GROUP BY day\" --partition-by day
  bifolio store define events weekly \"$(cat weekly.sql)\" --schedule '0 3 * * 1' --full";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Define a table by a SQL query over the others, or change its query
    ///
    /// A new query fills the table TABLE@shadow, until `flip`. It can use partition columns as parameters,
    /// such as $day.
    #[command(after_help = DEFINE_EXAMPLES)]
    Define {
        store: String,
        table: String,
        query: String,
        /// Let a new query go live at once, with no rows until it has run
        #[arg(long)]
        at_once: bool,
        #[command(flatten)]
        columns: Columns,
        #[command(flatten)]
        config: ConfigFlags,
    },
    /// Add, edit or remove a config of a materialized table
    Config {
        store: String,
        table: String,
        /// Remove the config with this name
        #[arg(
            long,
            value_name = "NAME",
            conflicts_with = "schedule",
            required_unless_present = "schedule"
        )]
        remove: Option<String>,
        #[command(flatten)]
        config: ConfigFlags,
    },
    /// Run the jobs that are due, and exit. It is for cron or Airflow to call
    Refresh {
        store: String,
        /// The time to take for the present, in schedules and in SQL
        #[arg(long, value_name = "TIME", value_parser = parse_time)]
        now: Option<SystemTime>,
    },
    /// Rebuild partitions of a materialized table or of its shadow, or else all of it
    Backfill {
        store: String,
        table: String,
        #[command(flatten)]
        asker: Asker,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Make a table's shadow live, unless it lacks partitions that the table has
    Flip {
        store: String,
        table: String,
        /// Build those partitions first
        #[arg(long)]
        catch_up: bool,
    },
    /// Give up a table's shadow
    DropShadow { store: String, table: String },
}

impl Command {
    pub fn run(self, storage: &Storage) -> Result<()> {
        match self {
            Self::Define { store, table, query, at_once, columns, config } => {
                let rollout = if at_once { Rollout::AtOnce } else { Rollout::Shadow };
                let definition =
                    config.config()?.into_iter().fold(Definition::new(query), Definition::config);
                let definition =
                    columns.declared()?.into_iter().fold(definition, Definition::partition_by);
                materialize(storage, &store, Task::Define(&table, definition.rollout(rollout)))?;
                let shadow = shadow_of(&table);
                if storage.store_to_read(&store)?.tables()?.contains(&shadow) {
                    tell(&format!("`refresh` fills {shadow}, and `flip` makes it live"));
                }
                Ok(())
            }
            Self::Config { store, table, remove, config } => match config.config()? {
                Some(config) => materialize(storage, &store, Task::SetConfig(&table, config)),
                None => remove_config(storage, &store, &table, &remove.unwrap_or_default()),
            },
            Self::Refresh { store, now } => materialize(storage, &store, Task::Refresh(now)),
            Self::Backfill { store, table, asker, chosen } => {
                materialize(storage, &store, Task::Backfill(&table, chosen, asker.trigger()))
            }
            Self::Flip { store, table, catch_up } => {
                if catch_up {
                    materialize(storage, &store, Task::CatchUp(&table))?;
                }
                Ok(storage.existing_store(&store)?.flip(&table)?)
            }
            Self::DropShadow { store, table } => {
                Ok(storage.existing_store(&store)?.drop_shadow(&table)?)
            }
        }
    }
}

fn remove_config(storage: &Storage, store: &str, table: &str, name: &str) -> Result<()> {
    let store = storage.existing_store(store)?;
    let jobs = store.table(table)?.materialization().map(|it| it.jobs).unwrap_or_default();
    if jobs.iter().all(|job| job.config.name() != name) {
        return Err(Status::Usage.because(format!("table {table:?} has no config {name:?}")));
    }
    Ok(store.remove_config(table, name)?)
}
