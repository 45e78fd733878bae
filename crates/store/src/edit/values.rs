//! Puts the values of an update in place of a batch's own, in the types of their columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::{Field, FieldRef, Schema, SchemaRef};
use bifolio::schema::{CategoryOrders, Conformer};

use crate::rows::{Contents, among_categories, check_schema, recorded_categories};
use crate::{Error, Result};

pub struct Updater {
    table: Contents,
    /// Those of the new values so far, but for values that got their column's own.
    pub new_categories: CategoryOrders,
}

#[derive(Clone)]
struct Column {
    field: FieldRef,
    array: ArrayRef,
}

impl Updater {
    pub fn new(table: Contents) -> Self {
        Self { table, new_categories: CategoryOrders::default() }
    }

    /// `values` has a row for each of `rows`, or one for all.
    pub fn update(&mut self, rows: &RecordBatch, values: &RecordBatch) -> Result<RecordBatch> {
        check_schema(values.schema_ref())?;
        let count = rows.num_rows();
        if ![1, count].contains(&values.num_rows()) {
            let message = format!("{count} rows can't get {} values", values.num_rows());
            return Err(Error::invalid(message));
        }
        let mut columns = Column::all_of(rows);
        for new in Column::all_of(values) {
            let name = new.field.name();
            let at = rows.schema_ref().index_of(name).map_err(|_| Error::no_column(name))?;
            let fitted = match columns[at].ordered_categories() {
                Some(stored) => self.as_categories(&new, &columns[at], stored)?,
                None => self.as_values(&new, &columns[at].field)?,
            };
            columns[at] = fitted.for_rows(count)?;
        }
        let (fields, arrays): (Vec<_>, _) =
            columns.into_iter().map(|column| (column.field, column.array)).unzip();
        let schema = Schema::new_with_metadata(fields, rows.schema_ref().metadata().clone());
        Ok(RecordBatch::try_new(Arc::new(schema), arrays)?)
    }

    fn as_values(&mut self, new: &Column, wanted: &FieldRef) -> Result<Column> {
        let fitted = match new.conformed(wanted) {
            // A column that has had only nulls has no type yet that binds it.
            Err(_) if self.table.is_all_null(wanted.name()) => {
                Column::like(&new.field, new.array.clone())
            }
            fitted => fitted?,
        };
        self.new_categories.unite(&fitted.category_orders()?)?;
        Ok(fitted)
    }

    /// Past the most that a table records, and in store format 1, some categories are only among those that
    /// the rows were `stored` with. Nothing tells how those rank among the table's, so the lists aren't joined.
    fn as_categories(&self, new: &Column, old: &Column, stored: ArrayRef) -> Result<Column> {
        let among = |categories| new.among(categories, &old.field);
        let keyed = match recorded_categories(&self.table, &old.field) {
            Some(recorded) if recorded.len() >= stored.len() => {
                among(recorded).or_else(|_| among(stored))
            }
            Some(recorded) => among(stored).or_else(|_| among(recorded)),
            // Without rows or a record there are no categories, and only the type can be checked.
            None if old.array.is_empty() => {
                new.conformed(&Column::like(&old.field, stored).field)?;
                return Ok(old.clone());
            }
            None => among(stored),
        };
        keyed.map_err(|it| it.within(format!("column {:?}", old.field.name())))
    }
}

impl Column {
    fn all_of(batch: &RecordBatch) -> Vec<Self> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        columns.map(|(field, array)| Self { field: field.clone(), array: array.clone() }).collect()
    }

    /// With the name and the metadata of `field`.
    fn like(field: &Field, array: ArrayRef) -> Self {
        let field = field.clone().with_data_type(array.data_type().clone()).with_nullable(true);
        Self { field: Arc::new(field), array }
    }

    fn ordered_categories(&self) -> Option<ArrayRef> {
        let entries = self.array.as_any_dictionary_opt()?.values();
        let is_ordered = self.field.dict_is_ordered() == Some(true);
        (is_ordered && !entries.data_type().is_nested()).then(|| entries.clone())
    }

    fn among(&self, categories: ArrayRef, wanted: &FieldRef) -> Result<Self> {
        let values = self.conformed(&Self::like(wanted, categories.clone()).field)?;
        let keyed = among_categories(&values.array, categories)?;
        Self::like(wanted, keyed).conformed(wanted)
    }

    fn conformed(&self, wanted: &FieldRef) -> Result<Self> {
        let fitted = Conformer::new(alone(wanted)).conform(&self.batch()?);
        let fitted = fitted.map_err(|it| Error::from(it).within("a new value doesn't fit"))?;
        Ok(Self { field: wanted.clone(), array: fitted.column(0).clone() })
    }

    fn category_orders(&self) -> Result<CategoryOrders> {
        let batch = self.batch()?;
        let mut conformer = Conformer::new(batch.schema()).check_category_order(true);
        conformer.conform(&batch)?;
        Ok(conformer.category_orders())
    }

    /// A single value is repeated.
    fn for_rows(self, count: usize) -> Result<Self> {
        if self.array.len() == count {
            return Ok(self);
        }
        let first = UInt32Array::from_value(0, count);
        Ok(Self { array: arrow_select::take::take(&self.array, &first, None)?, ..self })
    }

    fn batch(&self) -> Result<RecordBatch> {
        Ok(RecordBatch::try_new(alone(&self.field), vec![self.array.clone()])?)
    }
}

fn alone(field: &FieldRef) -> SchemaRef {
    Arc::new(Schema::new([field.clone()]))
}
