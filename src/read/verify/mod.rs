//! Checks all of a file, and goes on past damage.
//!
//! Each page is checked by itself first, which finds bit rot. Then each column is read in the rows
//! that are left, which finds parts that are sound alone but don't make valid arrays together.

mod faults;
mod index;
mod page;

use std::fmt;
use std::ops::Range;

use futures::{StreamExt, TryStreamExt, stream};

use self::faults::{Fault, Faults};
use self::page::Statistics;
use super::fetch::Scheduler;
use super::open::{OpenColumn, Output};
use super::{Query, scan};
use crate::column::Node;
use crate::filter::Selection;
use crate::format::MAGIC;
use crate::{ColumnPath, Error, Result};

/// How often the rows of one column are halved to find the invalid ones. It bounds the time.
const MOST_SPLITS: usize = 100;

/// A part of a file that is damaged. Columns and rows that no `Damage` names can be read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Damage {
    /// The position of the column, unless the damage lies outside all of them.
    pub column: Option<usize>,
    /// The column's name, unless that is lost too.
    pub name: Option<String>,
    /// The rows that need the damaged bytes; maybe none.
    pub rows: Range<u64>,
    /// The first thing that is wrong there.
    pub error: Error,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.column) {
            (Some(name), _) => write!(f, "column {name:?}, rows {:?}: ", self.rows)?,
            (None, Some(position)) => write!(f, "column #{position}, all rows: ")?,
            (None, None) => {}
        }
        f.write_str(self.error.cause())
    }
}

pub async fn verify(scheduler: Scheduler) -> Result<Vec<Damage>> {
    let Scheduler { file, jobs, .. } = &scheduler;
    let mut found = Vec::new();
    for Fault { rows, error } in check_between_pages(&scheduler).await?.0 {
        found.push(Damage { column: None, name: None, rows, error });
    }
    // This saves round trips. What fails here fails again below.
    _ = file.first_columns(usize::MAX, jobs).await;
    for position in 0..file.directory.len() {
        let mut faults = Faults::default();
        faults.note(file.open_columns(vec![position], jobs).await, 0..file.rows())?;
        if let Some(column) = file.column(position) {
            check_pages(
                &scheduler,
                column,
                &column.shape.trees[0],
                Statistics::Checked,
                &mut faults,
            )
            .await?;
            check_arrays(&scheduler, &[position.into()], &mut faults).await?;
            check_indexes(&scheduler, column, &mut faults).await?;
            if file.directory.candidates(column.name()).all(|at| at != position) {
                let error = Error::corrupt("the index of names doesn't have it");
                faults.0.push(Fault { rows: 0..0, error });
            }
        }
        let name = file.column(position).map(|column| column.name());
        found.extend(in_column(faults, position, name));
    }
    Ok(found)
}

/// The damage that keeps rows of one column from being read, where `paths` select `output` of it.
pub async fn unreadable(
    scheduler: &Scheduler,
    output: &Output,
    paths: &[ColumnPath],
) -> Result<Vec<Damage>> {
    let Output { column, node } = output;
    let mut faults = Faults::default();
    check_pages(scheduler, column, node, Statistics::Ignored, &mut faults).await?;
    check_arrays(scheduler, paths, &mut faults).await?;
    Ok(in_column(faults, column.position, Some(column.name())))
}

fn in_column(faults: Faults, position: usize, name: Option<&str>) -> Vec<Damage> {
    let damage = |Fault { rows, error }| Damage {
        column: Some(position),
        name: name.map(String::from),
        rows,
        error,
    };
    faults.0.into_iter().map(damage).collect()
}

/// Checks the magic and the checkpoints, which no row needs.
async fn check_between_pages(scheduler: &Scheduler) -> Result<Faults> {
    let mut faults = Faults::default();
    let start = scheduler.fetch(std::slice::from_ref(&(0..MAGIC.len() as u64))).await?;
    if start.concat() != MAGIC {
        let error = Error::corrupt("the file doesn't start with the magic bytes");
        faults.0.push(Fault { rows: 0..0, error });
    }
    for block in &scheduler.file.directory.table.checkpoints {
        let bytes = scheduler.fetch(&[block.range()]).await;
        faults.note(bytes.and_then(|bytes| block.verify(&bytes.concat(), "checkpoint")), 0..0)?;
    }
    Ok(faults)
}

async fn check_pages(
    scheduler: &Scheduler,
    column: &OpenColumn,
    part: &Node,
    statistics: Statistics,
    faults: &mut Faults,
) -> Result<()> {
    let mut pages = Vec::new();
    for leaf in column.leaves_under(part) {
        if let Some(leaf) = faults.note(leaf, 0..column.tree_rows(0))? {
            pages.extend((0..leaf.meta.pages.len()).map(|page| (leaf.clone(), page)));
        }
    }
    let checks = stream::iter(pages).map(|(leaf, page)| async move {
        let tree = leaf.tree;
        let mut faults = Faults::default();
        for Fault { rows, error } in page::check(scheduler, leaf, page, statistics).await?.0 {
            let users = table_rows(column, tree, rows.into());
            // Damage that no row needs is still damage.
            let users =
                if users.is_empty() { std::slice::from_ref(&(0..0)) } else { users.ranges() };
            faults.0.extend(
                users.iter().map(|rows| Fault { rows: rows.clone(), error: error.clone() }),
            );
        }
        Ok::<_, Error>(faults)
    });
    let at_once = scheduler.jobs.threads.min(scheduler.file.options.budget.whole_pages()) + 1;
    let mut checks = checks.buffered(at_once);
    while let Some(mut more) = checks.try_next().await? {
        more.merge();
        faults.0.extend(more.0);
    }
    faults.merge();
    Ok(())
}

/// Only filters read an index, so its damage costs no rows. One of damaged rows can't be checked.
async fn check_indexes(
    scheduler: &Scheduler,
    column: &OpenColumn,
    faults: &mut Faults,
) -> Result<()> {
    let damaged: Selection = faults.0.iter().map(|fault| fault.rows.clone()).collect();
    for leaf in column.leaves().flatten() {
        for (number, segment) in leaf.meta.index.iter().enumerate() {
            if !damaged.meets(segment.covered()) {
                faults.note(index::check_segment(scheduler, &leaf, number).await, 0..0)?;
            }
        }
    }
    Ok(())
}

/// The rows of the table that need some rows of one of a column's trees.
fn table_rows(column: &OpenColumn, tree: usize, rows: Selection) -> Selection {
    let holds_tree = |outer: &usize| {
        let mut inner = Vec::new();
        column.shape.trees[*outer].dictionaries(&mut inner);
        inner.contains(&tree)
    };
    let Some(outer) = (0..tree).find(holds_tree) else { return rows };
    let versions = &column.dictionaries[tree - 1];
    let end = column.tree_rows(outer);
    let first_row = |at: usize| versions.get(at).map_or(end, |version| version.first_row.min(end));
    let damaged = (0..versions.len()).filter(|&at| rows.meets(versions[at].entries.clone()));
    table_rows(column, outer, damaged.map(|at| first_row(at)..first_row(at + 1)).collect())
}

async fn check_arrays(
    scheduler: &Scheduler,
    paths: &[ColumnPath],
    faults: &mut Faults,
) -> Result<()> {
    let damaged: Selection = faults.0.iter().map(|fault| fault.rows.clone()).collect();
    let mut pending = Selection::from(0..scheduler.file.rows()).without(&damaged).ranges().to_vec();
    let known = faults.0.len();
    let mut first_found = None;
    let mut splits = 0;
    while let Some(mut rows) = pending.pop() {
        let Err(error) = read_column(scheduler, paths, &mut rows).await else { continue };
        let named = error.rows().unwrap_or(0..0);
        let bad = named.start.max(rows.start)..named.end.min(rows.end);
        let bad = if bad.is_empty() { rows.clone() } else { bad };
        let mut found = Faults::default();
        found.note::<()>(Err(error), bad.clone())?;
        // An error names all the rows that were read together, so they are tried again in parts.
        let middle = bad.start.midpoint(bad.end);
        let mut parts = vec![bad.end..rows.end, rows.start..bad.start];
        if splits < MOST_SPLITS && rows.end - rows.start > 1 {
            parts.extend([middle..bad.end, bad.start..middle]);
            first_found.get_or_insert(found);
            splits += 1;
        } else {
            faults.0.extend(found.0);
        }
        pending.extend(parts.into_iter().filter(|rows| !rows.is_empty()));
    }
    if faults.0.len() == known {
        faults.0.extend(first_found.unwrap_or_default().0);
    }
    faults.merge();
    Ok(())
}

/// Reads some rows of a column, and leaves in `rows` those that it didn't get to.
async fn read_column(
    scheduler: &Scheduler,
    paths: &[ColumnPath],
    rows: &mut Range<u64>,
) -> Result<()> {
    let query = Query::new().columns(paths.iter().cloned()).rows(rows.clone());
    let mut scan = scan::start(scheduler.sibling(), query).await?;
    while let Some(batch) = scan.batches.try_next().await? {
        rows.start += batch.num_rows() as u64;
    }
    Ok(())
}
