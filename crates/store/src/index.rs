//! The columns of a table that its files have a key index for.

use std::sync::Arc;

use arrow_schema::{Field, Schema};
use bifolio::{ColumnPath, FileWriter, WriterOptions};

use crate::Result;

/// Names as paths, whatever dots they have.
pub fn paths_of(names: &[String]) -> impl Iterator<Item = ColumnPath> {
    names.iter().map(|name| ColumnPath::new([name.as_str()]))
}

/// Fails as a file's writer would, if a column is of a type that has no key index.
pub fn check_indexable(field: &Field) -> Result<()> {
    let schema = Arc::new(Schema::new(vec![field.clone()]));
    let options = WriterOptions::default().index([ColumnPath::new([field.name().as_str()])]);
    Ok(FileWriter::try_new(Vec::new(), schema, options).map(drop)?)
}

/// Those of `index` that a file with this schema can have a key index for.
pub fn indexable(schema: &Schema, index: &[String]) -> Vec<String> {
    let can_have_one = |name: &&String| {
        schema.field_with_name(name).is_ok_and(|field| check_indexable(field).is_ok())
    };
    index.iter().filter(can_have_one).cloned().collect()
}
