//! The metadata of a file that joins others.

use arrow_schema::{Fields, Schema};

use crate::Result;
use crate::format::proto;
use crate::schema::{RangeIndex, unite};

/// Makes the metadata of `table` true of the rows of `next` too. Both have `columns`.
pub fn unite_metadata(
    table: &mut proto::Table,
    next: &proto::Table,
    columns: Fields,
) -> Result<()> {
    let schema =
        |table: &proto::Table| Schema::new_with_metadata(columns.clone(), table.metadata.clone());
    let united = unite(&schema(table), &schema(next))?;
    // To `unite`, the same range again is the same rows again.
    let repeated = RangeIndex::of(united.metadata()).filter(|index| index.is_for(table.rows));
    if let Some(index) = repeated.filter(|index| index.is_named() && next.rows > 0) {
        return Err(index.would_be_lost());
    }
    table.metadata = united.metadata.into();
    Ok(())
}
