//! The way in for a caller's rows.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use bifolio::schema::{Conformer, widen};

use super::contents::Contents;
use crate::{Error, Result};

/// Gives a stream the schema that it declares, and notes what its table will have to hold.
pub struct Intake<'a> {
    source: Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + 'a>,
    conformer: Conformer,
    /// That of the batches that it gives, which has no metadata.
    bare: SchemaRef,
    returned: VecDeque<RecordBatch>,
    has_rows: bool,
    /// For each column, whether it has had anything but nulls.
    has_values: Vec<bool>,
}

impl<'a> Intake<'a> {
    pub fn new(source: impl RecordBatchReader + 'a) -> Self {
        let schema = source.schema();
        Self {
            source: Box::new(source.fuse()),
            bare: Arc::new(Schema::new(schema.fields().clone())),
            returned: VecDeque::new(),
            has_rows: false,
            has_values: vec![false; schema.fields().len()],
            conformer: Conformer::new(schema).check_category_order(true),
        }
    }

    /// For rows that have been read or computed, whose dictionaries come in any order.
    pub fn in_any_category_order(self) -> Self {
        Self { conformer: self.conformer.check_category_order(false), ..self }
    }

    pub fn bare_schema(&self) -> SchemaRef {
        self.bare.clone()
    }

    /// Those of the rows so far.
    pub fn contents(&self) -> Contents {
        let columns = self.bare.fields().iter().zip(&self.has_values);
        let null_columns = columns.filter(|(_, has_values)| self.has_rows && !**has_values);
        Contents {
            schema: self.conformer.schema(),
            categories: self.conformer.category_orders(),
            null_columns: null_columns.map(|(field, _)| field.name().clone()).collect(),
        }
    }

    /// Those of the first rows, by which most streams that don't fit can be refused before they are written.
    pub fn first_contents(&mut self) -> Result<Contents> {
        while !self.has_rows
            && let Some(batch) = self.pull()?
        {
            self.returned.extend((batch.num_rows() > 0).then_some(batch));
        }
        Ok(self.contents())
    }

    /// Takes back all the rows that it has given, to give them again.
    pub fn put_back(&mut self, batches: Vec<RecordBatch>) {
        self.returned = batches.into();
    }

    fn pull(&mut self) -> Result<Option<RecordBatch>> {
        let failed = |error| Error::from(error).within("the source of the rows failed");
        let Some(batch) = self.source.next().transpose().map_err(failed)? else { return Ok(None) };
        let differs = |error| Error::from(error).within("the batches of one append differ");
        let batch = self.conformer.conform(&batch).map_err(differs)?;
        self.has_rows |= batch.num_rows() > 0;
        for (has_values, array) in self.has_values.iter_mut().zip(batch.columns()) {
            // A null of a union still tells its variant.
            let is_union = matches!(array.data_type(), DataType::Union(..));
            *has_values = *has_values || is_union || array.logical_null_count() < array.len();
        }
        Ok(Some(widen(&batch, &self.bare)?))
    }
}

impl Iterator for Intake<'_> {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.returned.pop_front().map(Ok).or_else(|| self.pull().transpose())
    }
}
