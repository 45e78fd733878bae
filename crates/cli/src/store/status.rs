//! `bifolio store status`.

use anyhow::Result;
use bifolio_store::{Availability, Hole, Job, JobStatus, Table};

use super::partitions::{describe, show_time};
use crate::arguments::Storage;
use crate::display::{count, say};

const MOST_CELLS: u64 = 60;
const MOST_HOLES: usize = 12;

/// Show which partitions each table has, how fresh it is, and how its jobs stand
///
/// In a strip, █ is present and · is missing. Where a cell stands for many partitions, ▒ is some of each.
#[derive(clap::Args)]
pub struct ShowStatus {
    /// A folder or a URL
    store: String,
    /// The default is all of them
    tables: Vec<String>,
    /// Name every hole, not only the first few
    #[arg(long)]
    all_holes: bool,
}

impl ShowStatus {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let store = storage.store_to_read(&self.store)?;
        let names = if self.tables.is_empty() { store.tables()? } else { self.tables.clone() };
        for (at, name) in names.iter().enumerate() {
            let lines = self.lines(&store.table(name)?)?;
            (at > 0).then(String::new).iter().chain(&lines).try_for_each(|line| say(line))?;
        }
        Ok(())
    }

    fn lines(&self, table: &Table) -> Result<Vec<String>> {
        let availability = table.availability()?;
        let materialization = table.materialization();
        let revision = materialization.as_ref().map(|it| format!(", revision {}", it.revision));
        let rows = count(table.num_rows(), "row");
        let columns = describe(&table.partition_by());
        let mut lines =
            vec![format!("{}: {rows}, {columns}{}", table.name(), revision.unwrap_or_default())];
        lines.extend(self.coverage(&availability).into_iter().map(|line| format!("  {line}")));
        for (values, group) in &availability.groups {
            let values =
                Vec::from_iter(values.iter().map(|(column, value)| format!("{column} {value}")));
            lines.push(format!("  {}", values.join(", ")));
            lines.extend(self.coverage(group).into_iter().map(|line| format!("    {line}")));
        }
        lines.extend(materialization.iter().flat_map(|it| &it.jobs).flat_map(job));
        Ok(lines)
    }

    fn coverage(&self, availability: &Availability) -> Vec<String> {
        let Availability { column, min, max, span, holes, valid_through, .. } = availability;
        let extent =
            column.as_ref().zip(min.as_ref().zip(max.as_ref())).map(|(column, (min, max))| {
                let between = if *span > 0 { strip(*span, holes) } else { "to".into() };
                format!("{column} {min} {between} {max}")
            });
        let shown =
            &holes[..if self.all_holes { holes.len() } else { holes.len().min(MOST_HOLES) }];
        let mut named = Vec::from_iter(shown.iter().map(|Hole { first, last, .. }| {
            if first == last { first.to_string() } else { format!("{first} to {last}") }
        }));
        named.extend(
            (shown.len() < holes.len()).then(|| format!("and {} more", holes.len() - shown.len())),
        );
        let missing = (!named.is_empty()).then(|| format!("missing {}", named.join(", ")));
        let fresh = valid_through.map(|time| format!("valid through {}", show_time(time)));
        [extent, missing, fresh].into_iter().flatten().collect()
    }
}

fn strip(span: u64, holes: &[Hole]) -> String {
    let cells = span.min(MOST_CELLS);
    let edge = |cell: u64| (u128::from(cell) * u128::from(span) / u128::from(cells)) as u64;
    let cell = |cell: u64| {
        let start = edge(cell);
        let end = edge(cell + 1);
        let within = |hole: &Hole| {
            hole.positions.end.min(end).saturating_sub(hole.positions.start.max(start))
        };
        match holes.iter().map(within).sum::<u64>() {
            0 => '█',
            missing if missing == end - start => '·',
            _ => '▒',
        }
    };
    (0..cells).map(cell).collect()
}

fn job(job: &Job) -> [String; 2] {
    let status = match (&job.status, job.last_success) {
        (JobStatus::Failed(reason), _) => format!("failed: {reason}"),
        (_, Some(time)) => format!("succeeded at {}", show_time(time)),
        (_, None) => "waiting".into(),
    };
    [
        format!("  config {}: {}", job.config.name(), job.config),
        format!("    job {} {status}", job.id),
    ]
}
