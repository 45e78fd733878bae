//! Several inputs as one table.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow_schema::{Field, Schema, SchemaRef};
use indexmap::IndexMap;

use super::Part;
use crate::exit::Status;

/// Columns are matched by name, and are null in the rows of an input that lacks them.
pub fn join(
    parts: Vec<Part<'_>>,
) -> Result<(SchemaRef, impl Iterator<Item = Result<RecordBatch>>)> {
    let schema = match parts.as_slice() {
        [first, rest @ ..]
            if rest.iter().all(|part| part.schema.fields() == first.schema.fields()) =>
        {
            first.schema.clone()
        }
        _ => Arc::new(union(&parts)?),
    };
    let target = schema.clone();
    let batches = parts.into_iter().flat_map(|part| part.batches);
    Ok((schema, batches.map(move |batch| conform(&batch?, &target))))
}

fn union(parts: &[Part]) -> Result<Schema> {
    let mut fields = IndexMap::<&str, (Field, &str, usize)>::new();
    for (at, part) in parts.iter().enumerate() {
        for field in part.schema.fields() {
            let (name, new) = (field.name(), field.as_ref().clone().with_nullable(true));
            let Some((old, origin, last_seen)) = fields.get_mut(name.as_str()) else {
                fields.insert(name, (new, part.name, at));
                continue;
            };
            let refuse =
                |why: String| Err(Status::BadInput.because(format!("column {name:?} {why}")));
            match (old.data_type(), new.data_type()) {
                _ if std::mem::replace(last_seen, at) == at => {
                    return refuse(format!("is in {} twice, so it can't be matched", part.name));
                }
                (a, b) if a == b || b.is_null() => {}
                (a, _) if a.is_null() => (*old, *origin) = (new, part.name),
                (a, b) => return refuse(format!("is {a} in {origin}, and {b} in {}", part.name)),
            }
        }
    }
    let metadata = parts.first().map(|first| first.schema.metadata().clone()).unwrap_or_default();
    let fields: Vec<_> = fields.into_values().map(|(field, ..)| field).collect();
    Ok(Schema::new_with_metadata(fields, metadata))
}

fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let (own, rows) = (batch.schema_ref().fields(), batch.num_rows());
    let columns = if own == schema.fields() {
        batch.columns().to_vec()
    } else {
        let named: IndexMap<_, _> =
            own.iter().map(|field| field.name()).zip(batch.columns()).collect();
        let column = |field: &Arc<Field>| match named.get(field.name()) {
            Some(&column) if !column.data_type().is_null() => column.clone(),
            _ => new_null_array(field.data_type(), rows),
        };
        schema.fields().iter().map(column).collect()
    };
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}
