//! The flags that declare and choose partitions. No value has any syntax, so any text can be one.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Bound;
use std::time::SystemTime;

use anyhow::Result;
use bifolio_store::{PartitionColumn, PartitionValue, Partitions, Trigger};

use crate::arguments::key_value;
use crate::exit::Status;

#[derive(clap::Args)]
#[command(next_help_heading = "Partition columns")]
pub struct Columns {
    /// Such as region,day or at:hour. A kind is hour, day, month, year or categorical, and a period of
    /// an integer column is spelled like 20240131
    #[arg(long, value_name = "COLUMN[:KIND]", value_delimiter = ',')]
    partition_by: Option<Vec<String>>,
    /// Those of them that each read, replace and run has to constrain
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', requires = "partition_by")]
    required: Vec<String>,
    /// No partition columns, whatever the store's defaults are
    #[arg(long, conflicts_with = "partition_by")]
    unpartitioned: bool,
}

impl Columns {
    /// `None` if nothing was said.
    pub fn declared(&self) -> Result<Option<Vec<PartitionColumn>>> {
        let column = |text: &String| {
            let (name, kind) = text.rsplit_once(':').unwrap_or((text, "by-type"));
            Ok(PartitionColumn::new(name, kind.parse()?)
                .required(self.required.iter().any(|it| it == name)))
        };
        let columns = self.partition_by.iter().flatten().map(column).collect::<Result<Vec<_>>>()?;
        if let Some(name) =
            self.required.iter().find(|name| columns.iter().all(|it| it.name != **name))
        {
            return Err(
                Status::Usage.because(format!("{name:?} is required, but not in --partition-by"))
            );
        }
        Ok((self.unpartitioned || !columns.is_empty()).then_some(columns))
    }
}

pub fn describe(columns: &[PartitionColumn]) -> String {
    let each = columns.iter().map(|PartitionColumn { name, kind, required, .. }| {
        let kind = if *kind == Default::default() { String::new() } else { format!(":{kind}") };
        format!("{name}{kind}{}", if *required { " (required)" } else { "" })
    });
    if columns.is_empty() {
        "not partitioned".into()
    } else {
        format!("by {}", Vec::from_iter(each).join(", "))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Partitions")]
pub struct Chosen {
    /// A partition, such as day=2025-03-04. Those of one column add up
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = key_value)]
    pub partition: Vec<(String, String)>,
    /// The partition of the rows with a null in this column
    #[arg(long, value_name = "COLUMN")]
    pub null_partition: Vec<String>,
    /// The first partition of a range
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = key_value)]
    pub first: Vec<(String, String)>,
    /// The last partition of a range
    #[arg(long, value_name = "COLUMN=VALUE", value_parser = key_value)]
    pub last: Vec<(String, String)>,
}

impl Chosen {
    pub fn values(&self) -> impl Iterator<Item = (&String, PartitionValue)> {
        let nulls = self.null_partition.iter().map(|column| (column, PartitionValue::Null));
        literals(&self.partition).chain(nulls)
    }

    pub fn partitions(&self) -> Result<Partitions> {
        let mut partitions =
            self.values().fold(Partitions::all(), |all, (column, it)| all.value(column, it));
        for (column, ends) in ranges::<PartitionValue>(literals(&self.first), literals(&self.last))?
        {
            let [first, last] = ends.map(|end| end.map_or(Bound::Unbounded, Bound::Included));
            partitions = partitions.range(column, (first, last));
        }
        Ok(partitions)
    }
}

pub fn literals<T: for<'a> From<&'a str>>(
    pairs: &[(String, String)],
) -> impl Iterator<Item = (&String, T)> {
    pairs.iter().map(|(column, value)| (column, value.as_str().into()))
}

/// The two ends for each column that has any.
pub fn ranges<'a, T>(
    firsts: impl Iterator<Item = (&'a String, T)>,
    lasts: impl Iterator<Item = (&'a String, T)>,
) -> Result<BTreeMap<&'a String, [Option<T>; 2]>> {
    let mut ranges = BTreeMap::<_, [Option<T>; 2]>::new();
    for (end, (column, value)) in firsts.map(|it| (0, it)).chain(lasts.map(|it| (1, it))) {
        if ranges.entry(column).or_default()[end].replace(value).is_some() {
            return Err(Status::Usage.because(format!("{column:?} can have only one range")));
        }
    }
    Ok(ranges)
}

#[derive(clap::Args)]
pub struct Asker {
    /// Record in the history that a schedule asked for this, and not a person
    #[arg(long)]
    scheduled: bool,
}

impl Asker {
    pub fn trigger(&self) -> Trigger {
        if self.scheduled { Trigger::Schedule } else { Trigger::Person }
    }
}

/// A date or a time of ISO 8601, in UTC unless it has an offset.
pub fn parse_time(text: &str) -> Result<SystemTime> {
    Ok(arrow_cast::parse::string_to_datetime(&chrono::Utc, text)?.into())
}

pub fn show_time(time: SystemTime) -> String {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    let mut text = String::new();
    // The formatter takes only the years 1970 to 9999.
    let is_shown =
        since.is_ok() && write!(text, "{}", humantime::format_rfc3339_seconds(time)).is_ok();
    if is_shown { text } else { format!("{time:?}") }
}
