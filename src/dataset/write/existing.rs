//! Whether the shards that a folder already has allow a write.

use std::io;

use arrow_schema::SchemaRef;

use super::options::WriteMode;
use crate::dataset::reader::Dataset;
use crate::io::Entry;
use crate::schema::{CategoryOrders, Conformer};
use crate::{Error, Location, Query, ReaderOptions, Result};

/// Returns the order of categories that the new rows have to go on from, if there is one.
pub fn check(
    folder: &Location,
    existing: &[Entry],
    schema: &SchemaRef,
    mode: WriteMode,
) -> Result<Option<CategoryOrders>> {
    match mode {
        _ if existing.is_empty() => Ok(None),
        WriteMode::Error => {
            let message = format!("{folder} already has shards: append to them, or overwrite them");
            Err(io::Error::new(io::ErrorKind::AlreadyExists, message).into())
        }
        WriteMode::Overwrite => refuse_links(folder, existing).map(|()| None),
        WriteMode::Append => {
            let dataset = Dataset::open(folder.clone(), ReaderOptions::default())?;
            dataset.check_with(schema)?;
            let is_ordered =
                schema.flattened_fields().iter().any(|it| it.dict_is_ordered() == Some(true));
            is_ordered.then(|| category_orders(&dataset)).transpose()
        }
    }
}

/// Deleting the shards under a link would delete the files of some other folder.
fn refuse_links(folder: &Location, existing: &[Entry]) -> Result<()> {
    let Some(root) = folder.as_path() else { return Ok(()) };
    for Entry { name, .. } in existing {
        let mut parents = name.match_indices('/').map(|(end, _)| root.join(&name[..end]));
        if let Some(link) = parents.find(|parent| parent.is_symlink()) {
            return Err(Error::invalid(format!(
                "{} is a link to another folder, whose shards would be deleted: remove the link first",
                link.display()
            )));
        }
    }
    Ok(())
}

/// The first and the last row of each shard come with its dictionaries.
fn category_orders(dataset: &Dataset) -> Result<CategoryOrders> {
    let mut rows = Vec::new();
    let mut start = 0;
    for shard in dataset.shards().iter().filter(|shard| shard.num_rows() > 0) {
        rows.extend([start, start + shard.num_rows() - 1]);
        start += shard.num_rows();
    }
    let mut conformer = Conformer::new(dataset.schema()?).check_category_order(true);
    for batch in dataset.read(Query::new().take(rows))? {
        conformer.conform(&batch)?;
    }
    Ok(conformer.category_orders())
}
