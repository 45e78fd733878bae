//! `bifolio sql`, and all else that needs DataFusion. That is behind a feature, as it is slow to build.

#[cfg_attr(not(feature = "sql"), path = "no_engine.rs")]
mod engine;

use anyhow::Result;
pub use engine::Engine;

use crate::output::Printer;
use crate::{Storage, key_value};

const EXAMPLES: &str = "\
Examples:
  bifolio sql \"SELECT day, avg(fare) FROM 'trips.bfo' GROUP BY day\"
  bifolio sql --table trips=s3://bucket/trips/ \"SELECT count(*) FROM trips\"
  bifolio sql --store events \"INSERT INTO clicks SELECT * FROM 'late/'\"";

/// Run SQL on .bfo files, folders of them, and the tables of a store
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sql {
    /// One or more statements. The last one's rows are printed
    query: String,
    /// The store whose tables it may name
    #[arg(long)]
    store: Option<String>,
    /// A name for a file or a folder
    #[arg(long, value_name = "NAME=PATH", value_parser = key_value, conflicts_with = "store")]
    table: Vec<(String, String)>,
    #[command(flatten)]
    printer: Printer,
}

impl Sql {
    pub fn run(self, storage: &Storage) -> Result<()> {
        engine::query(storage, &self)
    }
}
