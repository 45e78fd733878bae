//! Checks all of a file, and goes on past damage.
//!
//! Each page is checked by itself first, which finds bit rot. Then each column is read in the rows
//! that are left, which finds parts that are sound alone but don't make valid arrays together.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::file::OpenColumn;
use super::scheduler::Scheduler;
use super::{Query, scan, verify_page};
use crate::filter::Selection;
use crate::format::MAGIC;
use crate::{Error, ErrorKind, Result};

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

/// Damage within one column: some rows, and what is wrong with them.
#[derive(Default)]
pub struct Faults(Vec<(Range<u64>, Error)>);

impl Faults {
    /// Notes damage and returns `None`. Any other failure is an error, as it says nothing of the file.
    pub fn note<T>(&mut self, result: Result<T>, rows: Range<u64>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.kind() != ErrorKind::Corrupt => Err(error),
            Err(error) => {
                self.extend(Self(vec![(rows, error)]));
                Ok(None)
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Joins each to the last one if they touch.
    pub fn extend(&mut self, more: Self) {
        for (rows, error) in more.0 {
            match self.0.last_mut() {
                Some((last, _)) if (last.start..=last.end).contains(&rows.start) => {
                    last.end = last.end.max(rows.end);
                }
                _ => self.0.push((rows, error)),
            }
        }
    }

    fn sort(&mut self) {
        let mut all = std::mem::take(self);
        all.0.sort_by_key(|(rows, _)| rows.start);
        self.extend(all);
    }
}

pub async fn verify(scheduler: &Scheduler) -> Result<Vec<Damage>> {
    let (file, mut found) = (&scheduler.file, Vec::new());
    let start = scheduler.fetch(std::slice::from_ref(&(0..MAGIC.len() as u64))).await?;
    if start.concat() != MAGIC {
        let error = Error::corrupt("the file doesn't start with the magic bytes");
        found.push(Damage { column: None, name: None, rows: 0..0, error });
    }
    // This saves round trips. What fails here fails again below.
    _ = file.open_columns((0..file.directory.len()).collect(), scheduler).await;
    for position in 0..file.directory.len() {
        let mut faults = Faults::default();
        faults.note(file.open_columns(vec![position], scheduler).await, 0..file.rows())?;
        let (column, open) = (Some(position), file.column(position));
        if let Some(open) = open {
            check_pages(scheduler, open, &mut faults).await?;
            check_arrays(scheduler, position, &mut faults).await?;
        }
        let name = open.map(|open| open.name().to_owned());
        if name
            .as_ref()
            .is_some_and(|name| file.directory.candidates(name).all(|at| at != position))
        {
            faults.0.push((0..0, Error::corrupt("the index of names doesn't have it")));
        }
        let damage = |(rows, error)| Damage { column, name: name.clone(), rows, error };
        found.extend(faults.0.into_iter().map(damage));
    }
    Ok(found)
}

async fn check_pages(
    scheduler: &Scheduler,
    column: &Arc<OpenColumn>,
    faults: &mut Faults,
) -> Result<()> {
    let mut pages = Vec::new();
    for (tree, leaf) in column.leaf_numbers() {
        if let Some(leaf) = faults.note(column.leaf(tree, leaf), 0..column.tree_rows(0))? {
            pages.extend((0..leaf.meta.pages.len()).map(|page| (tree, leaf.clone(), page)));
        }
    }
    let checks = stream::iter(pages).map(|(tree, leaf, page)| async move {
        Ok::<_, Error>((tree, verify_page::check(scheduler, leaf, page).await?))
    });
    let within_budget = scheduler.file.options.memory_budget as usize >> 24;
    let mut checks = checks.buffered(scheduler.crew.threads.min(within_budget) + 1);
    while let Some((tree, mut more)) = checks.try_next().await? {
        more.0.iter_mut().for_each(|(rows, _)| *rows = table_rows(column, tree, rows.clone()));
        faults.extend(more);
    }
    faults.sort();
    Ok(())
}

/// The rows of the table that need some rows of one of a column's trees.
fn table_rows(column: &OpenColumn, tree: usize, rows: Range<u64>) -> Range<u64> {
    let holds_tree = |outer: &usize| {
        let mut inner = Vec::new();
        column.shape.trees[*outer].dictionaries(&mut inner);
        inner.contains(&tree)
    };
    let Some(outer) = (0..tree).find(holds_tree).filter(|_| !rows.is_empty()) else {
        return if tree == 0 { rows } else { 0..0 };
    };
    let (versions, end) = (&column.dictionaries[tree - 1], column.tree_rows(outer));
    let first_row = |at: usize| versions.get(at).map_or(end, |version| version.first_row.min(end));
    let first = versions.partition_point(|version| version.entries.end <= rows.start);
    let after = versions.partition_point(|version| version.entries.start < rows.end);
    table_rows(column, outer, first_row(first)..first_row(after))
}

async fn check_arrays(scheduler: &Scheduler, position: usize, faults: &mut Faults) -> Result<()> {
    let damaged: Selection = faults.0.iter().map(|(rows, _)| rows.clone()).collect();
    let mut pending = Selection::from(0..scheduler.file.rows()).without(&damaged).ranges().to_vec();
    let (mut splits, mut first, known) = (0, Faults::default(), faults.0.len());
    while let Some(mut rows) = pending.pop() {
        let query = Query::new().columns([position]).rows(rows.clone());
        let reading = async {
            let (_, mut batches) = scan::start(scheduler.sibling(), query).await?;
            while let Some(batch) = batches.try_next().await? {
                rows.start += batch.num_rows() as u64;
            }
            Ok(())
        };
        let result: Result<()> = reading.await;
        let blamed = result.as_ref().err().and_then(Error::rows).unwrap_or(0..0);
        let bad = blamed.start.max(rows.start)..blamed.end.min(rows.end);
        let bad = if bad.is_empty() { rows.clone() } else { bad };
        let mut found = Faults::default();
        if found.note(result, bad.clone())?.is_some() {
            continue;
        }
        // An error names all the rows that were read together, so they are tried again in parts.
        let middle = bad.start.midpoint(bad.end);
        let mut parts = vec![bad.end..rows.end, rows.start..bad.start];
        if splits < MOST_SPLITS && rows.end - rows.start > 1 {
            parts.extend([middle..bad.end, bad.start..middle]);
            first = if splits == 0 { found } else { first };
            splits += 1;
        } else {
            faults.0.extend(found.0);
        }
        pending.extend(parts.into_iter().filter(|rows| !rows.is_empty()));
    }
    if faults.0.len() == known {
        faults.extend(first);
    }
    faults.sort();
    Ok(())
}
