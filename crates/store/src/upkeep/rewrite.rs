//! Writes some parts of one partition again as one plain file: with their rows in order and without those that
//! are deleted, under the table's names, and with its key indexes.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{FieldRef, Fields, Schema, SchemaRef};
use bifolio::schema::rename;
use itertools::Itertools;

use crate::Result;
use crate::commit::stage_readable;
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::read::{Part, Snapshot};
use crate::record::proto;
use crate::storage::NewFile;

/// For a table of that version.
pub struct Rewriter<'a> {
    pub catalog: &'a Arc<Catalog>,
    pub name: &'a str,
    pub version: u64,
    pub table: &'a proto::Table,
}

impl Rewriter<'_> {
    /// The file has the order of the first part.
    pub fn rewrite(&self, parts: Vec<Part>) -> Result<DataFile> {
        let Self { catalog, name, version, table } = *self;
        let schema = self.schema_for(&parts)?;
        let order = parts[0].file().map_or(0, |file| file.entry.order);
        let partition = parts[0].partition().to_vec();
        let has_siblings = parts.iter().filter_map(Part::file).any(|it| !it.siblings.is_empty());
        let snapshot = Snapshot::new(catalog.clone(), name, version, table, parts)?;
        let batches =
            &mut snapshot.reread(schema.clone(), snapshot.dataset()?.shards().to_vec())?;
        // A row may be within a reader's limit in each of its siblings, and not in the whole.
        let mut file = if has_siblings {
            stage_readable(catalog, schema, &table.index, batches)?
        } else {
            let options = catalog.options.bulk_writing();
            catalog.stage(NewFile { schema, options, batches }, &table.index)?
        };
        file.entry.order = order;
        Ok(file.in_partition(partition).with_naming(table.naming()))
    }

    /// The schema that they all have, or else the table's for the columns that any has.
    fn schema_for(&self, parts: &[Part]) -> Result<SchemaRef> {
        let mut own = Vec::<Fields>::new();
        for part in parts {
            let layers = part.layers(&self.catalog.schemas)?.into_iter();
            let schemas = layers.map(|it| rename(&it.schema, &self.table.names_since(it.naming)));
            own.push(schemas.flat_map(|schema| schema.fields().to_vec()).collect());
        }
        // Arrow's equality leaves out whether a dictionary is ordered, which the stored form has.
        let mut stored = parts.iter().filter_map(Part::file).map(|file| &file.schema);
        let are_alike = own.iter().all_equal() && stored.all_equal();
        if are_alike && !own[0].is_empty() {
            return Ok(Arc::new(Schema::new(own.swap_remove(0))));
        }
        let names = HashSet::<&String>::from_iter(own.iter().flatten().map(|field| field.name()));
        // If all their columns have been dropped, the rows are still there.
        let is_wanted = |field: &&FieldRef| names.is_empty() || names.contains(field.name());
        let table = self.catalog.schemas.decode(&self.table.schema)?;
        Ok(Arc::new(Schema::new(Fields::from_iter(
            table.fields().iter().filter(is_wanted).cloned(),
        ))))
    }
}
