//! Gives the batches of a shard the schema of a query's result.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_schema::{Field, Fields, Schema, SchemaBuilder, SchemaRef};

use super::deleted::DeletedRows;
use crate::column::{expanded_size, logical_size};
use crate::schema::widen;
use crate::{Error, Result};

/// About the most that rows take, once they have been given the result's schema.
const CONFORMED_BYTES: u64 = 16 << 20;

pub struct Conforming {
    pub schema: SchemaRef,
    /// See [`super::translate::Translation::by_way_of`].
    pub by_way_of: Option<SchemaRef>,
    /// The columns that only the shard's folders have, each with its one value.
    pub constants: Vec<(String, ArrayRef)>,
    /// If it has a column of row numbers.
    pub numbering: Option<Numbering>,
}

/// Turns a file's row numbers into the dataset's.
pub struct Numbering {
    pub deleted: Option<Arc<DeletedRows>>,
    pub shift: i64,
}

impl Numbering {
    fn apply(&self, numbers: &ArrayRef) -> ArrayRef {
        let rank = |row| self.deleted.as_ref().map_or(row, |it| it.rank(row as u64) as i64);
        let numbers = numbers.as_primitive::<Int64Type>();
        Arc::new(numbers.unary::<_, Int64Type>(|row| rank(row) + self.shift))
    }
}

impl Conforming {
    /// Takes as many rows from the front of `rest` as fit a batch in the result's schema, and gives them that.
    pub fn next_rows(&self, rest: &mut Option<RecordBatch>) -> Result<Option<RecordBatch>> {
        let Some(mut batch) = rest.take() else { return Ok(None) };
        let rows = self.rows_at_a_time(&batch)?;
        if rows < batch.num_rows() {
            *rest = Some(batch.slice(rows, batch.num_rows() - rows));
            batch = batch.slice(0, rows);
        }
        if let Some(schema) = &self.by_way_of {
            batch = widen(&batch, schema)?;
        }
        if !self.constants.is_empty() || self.numbering.is_some() {
            batch = self.completed(batch).map_err(Error::limit)?;
        }
        widen(&batch, &self.schema).map(Some)
    }

    fn completed(&self, batch: RecordBatch) -> Result<RecordBatch, arrow_schema::ArrowError> {
        let (schema, mut columns, rows) = batch.into_parts();
        let mut schema = SchemaBuilder::from(&*schema);
        if let Some((numbering, numbers)) = self.numbering.as_ref().zip(columns.last_mut()) {
            *numbers = numbering.apply(numbers);
        }
        for (name, value) in &self.constants {
            schema.push(Field::new(name, value.data_type().clone(), true));
            columns.push(arrow_select::take::take(value, &UInt32Array::from_value(0, rows), None)?);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(schema.finish().into(), columns, &options)
    }

    fn rows_at_a_time(&self, batch: &RecordBatch) -> Result<usize> {
        if batch.num_rows() <= 1 || batch.schema_ref().fields() == self.schema.fields() {
            return Ok(batch.num_rows());
        }
        let most = batch.num_rows().min(rows_to_conform(&self.schema)?);
        let expanding = batch.project(&expanding_columns(batch.schema_ref(), &self.schema));
        let expanding = expanding.map_err(Error::invalid)?;
        if expanding.num_columns() == 0 {
            return Ok(most);
        }
        let mut rows = 1;
        while rows < most {
            let more = most.min(2 * rows);
            if expanded_size(&expanding.slice(0, more))? > CONFORMED_BYTES {
                break;
            }
            rows = more;
        }
        Ok(rows)
    }
}

/// The columns with a dictionary that the table has as plain values, so that each row gets a copy of its entry.
fn expanding_columns(own: &Schema, table: &Schema) -> Vec<usize> {
    let dictionaries = |field: &Field| {
        let alone = Schema::new(vec![field.clone()]);
        alone.flattened_fields().into_iter().filter_map(Field::dict_is_ordered).count()
    };
    let expands = |&at: &usize| {
        let count = dictionaries(own.field(at));
        count > 0
            && table.field_with_name(own.field(at).name()).is_ok_and(|to| dictionaries(to) < count)
    };
    (0..own.fields().len()).filter(expands).collect()
}

/// How many rows to give `schema` at a time, as nulls take memory too.
fn rows_to_conform(schema: &SchemaRef) -> Result<usize> {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let nothing = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)
        .map_err(Error::invalid)?;
    let nullable = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
    let nulls = widen(&nothing, &Schema::new(nullable.collect::<Fields>()).into());
    let bytes = nulls.map_or(Ok(0), |row| logical_size(&row))?;
    Ok((CONFORMED_BYTES / bytes.max(1)).clamp(1, i16::MAX as u64) as usize)
}
