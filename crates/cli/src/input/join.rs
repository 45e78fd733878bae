//! Several inputs as one table.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};
use bifolio::schema::{Conformer, unite, widen};

use super::part::{Part, Rows, in_input};
use crate::exit::Status;

/// Columns are matched by name, and are null in the rows of an input that lacks them.
pub fn join(mut parts: Vec<Part<'_>>) -> Result<Rows<'_>> {
    let schema = Arc::new(unite_parts(&mut parts)?);
    // One input comes out as it is, whatever its dictionaries.
    let mut conformer = Conformer::new(schema.clone()).check_category_order(parts.len() > 1);
    let fields = schema.fields().clone();
    let widened = parts.into_iter().flat_map(move |part| {
        let own =
            Arc::new(Schema::new_with_metadata(fields.clone(), part.schema.metadata().clone()));
        part.batches
            .map(move |batch| (part.name, batch.and_then(|it| widen(&it, &own).map_err(bad_input))))
    });
    let conformed = widened.map(move |(name, batch)| {
        batch
            .and_then(|batch| conformer.conform(&batch).map_err(bad_input))
            .map_err(|error| in_input(name, error))
    });
    Ok(Rows { schema, batches: Box::new(conformed) })
}

fn bad_input(refusal: bifolio::Error) -> anyhow::Error {
    Status::BadInput.because(refusal)
}

fn unite_parts(parts: &mut [Part]) -> Result<Schema> {
    let Some(first) = parts.first() else { return Ok(Schema::empty()) };
    let mut united = Schema::clone(&first.schema);
    for at in 1..parts.len() {
        if let Ok(wider) = unite(&united, &parts[at].schema) {
            united = wider;
            continue;
        }
        let (earlier, later) = parts.split_at_mut(at);
        let part = &mut later[0];
        for field in part.schema.clone().fields() {
            if united.field_with_name(field.name()).is_ok_and(|own| conflict(own, field)) {
                settle(field, part, earlier, &mut united)?;
            }
        }
        united =
            unite(&united, &part.schema).map_err(|error| in_input(part.name, bad_input(error)))?;
    }
    Ok(united)
}

fn conflict(a: &Field, b: &Field) -> bool {
    let alone = |field: &Field| Schema::new(vec![field.clone()]);
    a.data_type() != b.data_type() && unite(&alone(a), &alone(b)).is_err()
}

/// Of two types that conflict, one gives way if it has only nulls: pandas makes such a column floats.
fn settle(field: &Field, part: &mut Part, earlier: &mut [Part], united: &mut Schema) -> Result<()> {
    let name = field.name();
    if untype_if_null(part, name)? {
        return Ok(());
    }
    for other in earlier {
        let Ok(own) = other.schema.field_with_name(name).cloned() else { continue };
        if !own.data_type().is_null() && !untype_if_null(other, name)? {
            let [own, new] = [own.data_type(), field.data_type()];
            let why =
                format!("column {name:?} is {own} in {}, and {new} in {}", other.name, part.name);
            return Err(Status::BadInput.because(why));
        }
    }
    *united = untyped(united, name);
    Ok(())
}

/// Gives a column the null type unless the first batch has a value in it. A later value is then refused.
fn untype_if_null(part: &mut Part, name: &str) -> Result<bool> {
    let first = part.batches.next().transpose()?;
    let is_null = first.as_ref().is_none_or(|batch| has_only_nulls(batch, name));
    let rest = std::mem::replace(&mut part.batches, Box::new(std::iter::empty()));
    part.batches = Box::new(first.map(Ok).into_iter().chain(rest));
    if !is_null {
        return Ok(false);
    }
    part.schema = Arc::new(untyped(&part.schema, name));
    let name = name.to_owned();
    let check = move |batch: Result<RecordBatch>| {
        let batch = batch?;
        ensure!(has_only_nulls(&batch, &name), "column {name:?} has another type in another input");
        Ok(batch)
    };
    let unchecked = std::mem::replace(&mut part.batches, Box::new(std::iter::empty()));
    part.batches = Box::new(unchecked.map(check));
    Ok(true)
}

fn has_only_nulls(batch: &RecordBatch, column: &str) -> bool {
    batch.column_by_name(column).is_some_and(|array| array.logical_null_count() == array.len())
}

fn untyped(schema: &Schema, column: &str) -> Schema {
    let untyped = |field: &FieldRef| match field.name() == column {
        true => Field::new(column, DataType::Null, true).into(),
        false => field.clone(),
    };
    let fields: Fields = schema.fields().iter().map(untyped).collect();
    Schema::new_with_metadata(fields, schema.metadata().clone())
}
