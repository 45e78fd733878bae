//! The arguments of `bifolio sql`.

use crate::arguments::key_value;
use crate::output::Printer;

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
    pub query: String,
    /// The store whose tables it may name
    #[arg(long)]
    pub store: Option<String>,
    /// A name for a file or a folder
    #[arg(long, value_name = "NAME=PATH", value_parser = key_value, conflicts_with = "store")]
    pub table: Vec<(String, String)>,
    #[command(flatten)]
    pub printer: Printer,
}
