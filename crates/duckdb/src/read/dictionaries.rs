//! Keeps long dictionaries from DuckDB, which imports all of a dictionary's entries again for each chunk.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};
use arrow_select::take::take;
use bifolio::schema::ENTRIES_PREFIX;

use crate::error::Result;

/// An eighth of a chunk's rows.
pub const SHORT_DICTIONARY: usize = 256;

/// The same rows, with plain values in each column whose dictionary is long. DuckDB's type is the same.
pub fn without_long_dictionaries(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, mut columns, _) = batch.into_parts();
    let mut fields = schema.fields().to_vec();
    for (field, column) in fields.iter_mut().zip(&mut columns) {
        if let Some(values) = plain_values(field, column) {
            let plain = field.as_ref().clone().with_data_type(values.data_type().clone());
            *field = Arc::new(plain.with_nullable(true));
            *column = values;
        }
    }
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

fn plain_values(field: &Field, column: &ArrayRef) -> Option<ArrayRef> {
    let dictionary = column.as_any_dictionary_opt()?;
    let is_extension = field.extension_type_name().is_some()
        || field.metadata().keys().any(|key| key.starts_with(ENTRIES_PREFIX));
    if is_extension || dictionary.values().len() <= SHORT_DICTIONARY {
        return None;
    }
    // Values that are too large for one array stay in their dictionary.
    take(dictionary.values(), dictionary.keys(), None).ok()
}
