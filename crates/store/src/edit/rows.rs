//! Deletes and updates rows.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchIterator, UInt32Array};
use arrow_schema::{ArrowError, Field, FieldRef, Schema, SchemaRef};
use bifolio::Filter;
use bifolio::schema::{CategoryOrders, Conformer, without_range_index};

use super::choice::{Matches, RowChoice};
use super::transaction::Edit;
use crate::commit::{StagedFiles, stage};
use crate::read::Snapshot;
use crate::rows::{Contents, Intake, among_categories, check_schema, recorded_categories};
use crate::{Error, Result, Store, TableQuery};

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
    let contents = snapshot.catalog.contents(&snapshot.stored)?;
    let schema = Arc::new(without_range_index(&snapshot.schema));
    let mut brought = CategoryOrders::default();
    let mut update =
        |rows: RecordBatch| with_values(&contents, &rows, &values(&rows)?, &mut brought);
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
    let mut staged = stage(&snapshot.catalog, &snapshot.name, &mut rows)?;
    let contents = rows.contents();
    drop(rows);
    staged.0.observed = Contents { categories: brought, ..contents }.observed();
    Ok(Some(staged))
}

/// It adds the categories of new values to `brought`, unless it gives those the table's own.
fn with_values(
    table: &Contents,
    rows: &RecordBatch,
    values: &RecordBatch,
    brought: &mut CategoryOrders,
) -> Result<RecordBatch> {
    check_schema(values.schema_ref())?;
    let count = rows.num_rows();
    if ![1, count].contains(&values.num_rows()) {
        return Err(Error::invalid(format!("{count} rows can't get {} values", values.num_rows())));
    }
    let mut fields = rows.schema_ref().fields().to_vec();
    let mut columns = rows.columns().to_vec();
    for (own, array) in values.schema_ref().fields().iter().zip(values.columns()) {
        let name = own.name();
        let at = rows.schema_ref().index_of(name).map_err(|_| Error::no_column(name))?;
        let is_ordered = fields[at].dict_is_ordered() == Some(true);
        let mut array = match rows.column(at).as_any_dictionary_opt() {
            Some(old) if is_ordered && !old.values().data_type().is_nested() => {
                // Past the most that a table records, and in store format 1, only the rows have some.
                let among = |categories| as_categories(array, own, categories, &fields[at]);
                let stored = old.values().clone();
                let keyed = match recorded_categories(table, &fields[at]) {
                    Some(recorded) if recorded.len() >= stored.len() => {
                        among(recorded).or_else(|_| among(stored))
                    }
                    Some(recorded) => among(stored).or_else(|_| among(recorded)),
                    None if count == 0 => {
                        conformed(array, own, &typed(&fields[at], &stored))?;
                        continue;
                    }
                    None => among(stored),
                };
                keyed.map_err(|it| it.within(format!("column {name:?}")))?
            }
            _ => {
                let fitted = match conformed(array, own, &fields[at]) {
                    // A column that has had only nulls has no type yet that binds it.
                    Err(_) if table.is_all_null(name) => {
                        fields[at] = Arc::new(own.as_ref().clone().with_nullable(true));
                        array.clone()
                    }
                    fitted => fitted?,
                };
                brought.unite(&category_orders(&fitted, &fields[at])?)?;
                fitted
            }
        };
        if array.len() != count {
            array = arrow_select::take::take(&array, &UInt32Array::from_value(0, count), None)?;
        }
        columns[at] = array;
    }
    let schema = Schema::new_with_metadata(fields, rows.schema_ref().metadata().clone());
    Ok(RecordBatch::try_new(Arc::new(schema), columns)?)
}

fn as_categories(
    array: &ArrayRef,
    own: &FieldRef,
    categories: ArrayRef,
    wanted: &FieldRef,
) -> Result<ArrayRef> {
    let values = conformed(array, own, &typed(wanted, &categories))?;
    let keyed = among_categories(&values, categories)?;
    conformed(&keyed, &typed(wanted, &keyed), wanted)
}

fn typed(field: &Field, like: &ArrayRef) -> FieldRef {
    Arc::new(field.clone().with_data_type(like.data_type().clone()).with_nullable(true))
}

fn conformed(array: &ArrayRef, own: &FieldRef, wanted: &FieldRef) -> Result<ArrayRef> {
    let batch = RecordBatch::try_new(alone(own), vec![array.clone()])?;
    let fitted = Conformer::new(alone(wanted)).conform(&batch);
    Ok(fitted.map_err(|it| Error::from(it).within("a new value doesn't fit"))?.column(0).clone())
}

fn category_orders(array: &ArrayRef, field: &FieldRef) -> Result<CategoryOrders> {
    let batch = RecordBatch::try_new(alone(field), vec![array.clone()])?;
    let mut conformer = Conformer::new(batch.schema()).check_category_order(true);
    conformer.conform(&batch)?;
    Ok(conformer.category_orders())
}

fn alone(field: &FieldRef) -> SchemaRef {
    Arc::new(Schema::new([field.clone()]))
}
