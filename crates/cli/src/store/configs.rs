//! The flags that make up a config.

use anyhow::Result;
use bifolio_store::{Config, Term};

use super::partitions::{Chosen, literals, ranges};
use crate::arguments::key_value;
use crate::exit::Status;

#[derive(clap::Args)]
#[command(next_help_heading = "Config")]
pub struct ConfigFlags {
    /// When it runs, in UTC: @hourly, @daily or a cron expression
    #[arg(long)]
    schedule: Option<String>,
    /// It takes the place of the config with this name. The default is its schedule
    #[arg(long, requires = "schedule")]
    name: Option<String>,
    /// Rebuild all of its partitions each time, not only those that are missing or out of date
    #[arg(long, requires = "schedule")]
    full: bool,
    #[command(flatten)]
    chosen: Chosen,
    /// Partitions by an expression or a query, such as "day=SELECT DISTINCT day FROM events"
    #[arg(long, value_name = "COLUMN=SQL", value_parser = key_value)]
    partition_sql: Vec<(String, String)>,
    /// The first partition of a range, such as "day=current_date - INTERVAL '7 days'"
    #[arg(long, value_name = "COLUMN=SQL", value_parser = key_value)]
    first_sql: Vec<(String, String)>,
    /// The last partition of a range, such as day=current_date
    #[arg(long, value_name = "COLUMN=SQL", value_parser = key_value)]
    last_sql: Vec<(String, String)>,
}

fn expressions(pairs: &[(String, String)]) -> impl Iterator<Item = (&String, Term)> {
    pairs.iter().map(|(column, sql)| (column, Term::Sql(sql.clone())))
}

impl ConfigFlags {
    /// `None` if nothing was said.
    pub fn config(&self) -> Result<Option<Config>> {
        let Self { chosen, partition_sql, first_sql, last_sql, .. } = self;
        let values = chosen.values().map(|(column, value)| (column, value.into()));
        let values = Vec::from_iter(values.chain(expressions(partition_sql)));
        let firsts = literals(&chosen.first).chain(expressions(first_sql));
        let ranges = ranges(firsts, literals(&chosen.last).chain(expressions(last_sql)))?;
        let mut config = match &self.schedule {
            Some(schedule) => Config::new(schedule)?.full(self.full),
            None if values.is_empty() && ranges.is_empty() => return Ok(None),
            None => {
                return Err(
                    Status::Usage.because("a config that picks partitions needs a --schedule")
                );
            }
        };
        config =
            values.into_iter().fold(config, |config, (column, term)| config.values(column, [term]));
        config = ranges
            .into_iter()
            .fold(config, |config, (column, [first, last])| config.range(column, first, last));
        Ok(Some(self.name.iter().fold(config, Config::named)))
    }
}
