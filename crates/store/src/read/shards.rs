//! The parts of a table as the shards of a dataset.

use std::collections::HashMap;
use std::sync::Arc;

use bifolio::schema::NewNames;
use bifolio::{FileStatistics, Location, Shard, ShardSummary};

use super::part::{Part, Source};
use crate::Result;
use crate::data_file::DataFile;
use crate::deletions::runs;
use crate::files::Catalog;
use crate::record::proto;

pub struct ShardMaker<'a> {
    catalog: &'a Catalog,
    name: &'a str,
    table: &'a proto::Table,
    /// By naming. Shards that share them share the work of planning a query.
    new_names: HashMap<u32, Arc<NewNames>>,
}

impl<'a> ShardMaker<'a> {
    pub fn new(catalog: &'a Catalog, name: &'a str, table: &'a proto::Table) -> Self {
        Self { catalog, name, table, new_names: HashMap::new() }
    }

    /// One for each of some parts of that version.
    pub fn shards(mut self, version: u64, parts: &[Part]) -> Result<Vec<Shard>> {
        let files = Vec::from_iter(parts.iter().filter_map(Part::file));
        let mut deleted = self.catalog.deleted_rows(version, &files)?.into_iter();
        let mut shards = Vec::with_capacity(parts.len());
        for part in parts {
            let shard = match &part.source {
                Source::File(file) => match deleted.next().filter(|rows| !rows.is_empty()) {
                    Some(rows) => self.of_file(file)?.without_rows(runs(&rows)),
                    None => self.of_file(file)?,
                },
                Source::Logged(fragment) => {
                    let name = format!("the log of table {:?}", self.name);
                    let shard = Shard::new(Location::from_bytes(name, fragment.file.clone()), None);
                    self.renamed(shard, fragment.naming)
                }
            };
            shards.push(shard.with_rows(part.rows.clone()));
        }
        Ok(shards)
    }

    fn of_file(&mut self, file: &DataFile) -> Result<Shard> {
        let proto::File { rows, bytes, statistics, checksum, naming, .. } = &file.entry;
        let schema = self.catalog.schemas.decode(&file.schema)?;
        let statistics = FileStatistics::from_bytes(statistics.clone())?;
        let summary = ShardSummary::new(schema, *rows, *bytes, statistics, *checksum);
        let mut shard = Shard::new(self.catalog.storage.locate(&file.key()), Some(summary));
        for sibling in &file.siblings {
            shard = shard.with_sibling(self.of_file(sibling)?);
        }
        Ok(self.renamed(shard, *naming))
    }

    fn renamed(&mut self, shard: Shard, naming: u32) -> Shard {
        if naming >= self.table.naming() {
            return shard;
        }
        let names = self.new_names.entry(naming);
        shard.with_new_names(names.or_insert_with(|| self.table.names_since(naming).into()).clone())
    }
}
