//! Deletes and updates rows.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::ArrowError;
use bifolio::Filter;
use bifolio::schema::without_range_index;

use super::choice::{Matches, RowChoice};
use super::transaction::Edit;
use super::values::Updater;
use crate::commit::{StagedFiles, stage};
use crate::read::Snapshot;
use crate::rows::Intake;
use crate::{Result, Store, TableQuery};

impl Store {
    /// Deletes some rows in one commit, those in the log too, and returns how many they were. Their bytes stay
    /// until a [compaction](Self::compact) and a [vacuum](Self::vacuum).
    ///
    /// ```
    /// # use std::sync::Arc;
    /// # use arrow_array::{ArrayRef, Int64Array, RecordBatch};
    /// use bifolio::column;
    /// use bifolio_store::{Store, StoreOptions};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// let ids = |ids: Vec<i64>| RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from(ids)) as ArrayRef)]);
    /// let store = Store::open(folder.path(), StoreOptions::default())?;
    /// store.append("users", [ids(vec![1, 2, 3])?])?;
    ///
    /// assert_eq!(store.delete("users", column("id").eq(2))?, 1);
    /// assert_eq!(store.update("users", column("id").eq(3), |_| ids(vec![30]))?, 1);
    /// assert_eq!(store.table("users")?.num_rows(), 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn delete<'a>(&self, table: &str, rows: impl Into<RowChoice<'a>>) -> Result<u64> {
        let choice = rows.into();
        let mut count = 0;
        self.edit(table, &format!("delete rows of {table:?}"), |snapshot| {
            check_required(&snapshot.0, &choice.filter)?;
            let matches = choice.find(&snapshot.0)?;
            count = matches.count();
            Ok(Edit { changed: matches.deleted()?, ..Edit::default() })
        })?;
        Ok(count)
    }

    /// Sets some columns of some rows in one commit, and returns how many those were. They move to the end of the
    /// table.
    ///
    /// `values` gets batches of the rows as they are, and gives the columns to set, with a value for each row or
    /// one for all. Each has to fit its column's type. It may get the same rows more than once.
    pub fn update<'a>(
        &self,
        table: &str,
        rows: impl Into<RowChoice<'a>>,
        mut values: impl FnMut(&RecordBatch) -> Result<RecordBatch, ArrowError>,
    ) -> Result<u64> {
        let choice = rows.into();
        let mut count = 0;
        self.edit(table, &format!("update rows of {table:?}"), |snapshot| {
            check_required(&snapshot.0, &choice.filter)?;
            let matches = choice.find(&snapshot.0)?;
            count = matches.count();
            let added = stage_updated(&snapshot.0, &matches, &mut values)?;
            Ok(Edit { changed: matches.deleted()?, added, ..Edit::default() })
        })?;
        self.compactor.watch(table);
        Ok(count)
    }
}

fn check_required(snapshot: &Snapshot, filter: &Filter) -> Result<()> {
    snapshot.chosen(&TableQuery::new().filter(filter.clone())).map(drop)
}

fn stage_updated(
    snapshot: &Snapshot,
    matches: &Matches,
    values: &mut impl FnMut(&RecordBatch) -> Result<RecordBatch, ArrowError>,
) -> Result<Option<StagedFiles>> {
    let mut updater = Updater::new(snapshot.catalog.contents(&snapshot.stored)?);
    let schema = Arc::new(without_range_index(&snapshot.schema));
    let mut update = |rows: RecordBatch| updater.update(&rows, &values(&rows)?);
    let mut updated = snapshot.reread(schema.clone(), matches.shards()?)?.map(|rows| update(rows?));
    let Some(first) = updated.next().transpose()? else {
        // A value that doesn't fit is a mistake, whether or not any row is to get it.
        drop(updated);
        return update(RecordBatch::new_empty(schema)).map(|_| None);
    };
    let schema = first.schema();
    let batches = [Ok(first)].into_iter().chain(updated).map(|it| it.map_err(ArrowError::from));
    // Each stored row may have only some of the table's categories, so their sequence tells no order.
    let mut rows = Intake::new(RecordBatchIterator::new(batches, schema)).in_any_category_order();
    let staged = stage(&snapshot.catalog, &snapshot.name, &mut rows)?;
    drop(rows);
    Ok(Some(staged.with_categories(&updater.new_categories)))
}
