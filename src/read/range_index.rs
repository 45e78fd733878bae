//! Keeps a pandas `RangeIndex` true of the rows that a query gives.

use std::ops::Range;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};

use super::open::OpenFile;
use crate::schema::RangeIndex;

/// `schema` with the index of some `consecutive` rows, or with none for any others. Returns `None` if it
/// is true as it is.
pub fn schema_of_result(
    file: &OpenFile,
    schema: &Schema,
    consecutive: Option<Range<u64>>,
) -> Option<SchemaRef> {
    if consecutive == Some(0..file.rows()) {
        return None;
    }
    let find = || RangeIndex::of(schema.metadata()).filter(RangeIndex::has_labels);
    let index = file.range_index.get_or_init(|| Box::new(find())).as_ref()?;
    let part = consecutive.filter(|_| index.is_for(file.rows())).map(|rows| index.slice(rows));
    let mut schema = schema.clone();
    RangeIndex::store(part.as_ref(), &mut schema.metadata);
    Some(Arc::new(schema))
}
