//! The parts of a snapshot that may have rows for a query, and that query in the terms of each one's schema.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::SchemaRef;
use bifolio::{FileReader, FileStatistics, Pruner, ReaderOptions};
use bytes::Bytes;

use super::TableQuery;
use super::snapshot::{Part, Snapshot};
use crate::Result;
use crate::files::DataFile;
use crate::partition::Key;

pub struct Plan {
    pub snapshot: Arc<Snapshot>,
    /// That of the result.
    pub schema: SchemaRef,
    query: TableQuery,
    partitions: HashSet<Key>,
    next: usize,
    pruners: HashMap<Bytes, Pruner>,
    translations: HashMap<SchemaRef, TableQuery>,
}

impl Plan {
    pub fn new(snapshot: Arc<Snapshot>, query: TableQuery) -> Result<Self> {
        // The table's schema is a file without rows, so this checks the query and gives its schema.
        let named = ReaderOptions::default().name(format!("table {:?}", snapshot.name));
        let empty = FileReader::from_bytes(snapshot.stored.schema.clone(), named)?;
        let schema = empty.scan(query.for_file())?.schema();
        let chosen = snapshot.chosen(&query)?.into_iter();
        let partitions = chosen.map(|at| snapshot.partitions()[at].0.clone()).collect();
        let (pruners, translations) = (HashMap::new(), HashMap::new());
        Ok(Self { snapshot, schema, query, partitions, next: 0, pruners, translations })
    }

    pub fn next_part(&mut self) -> Result<Option<Part>> {
        let snapshot = self.snapshot.clone();
        while let Some(part) = snapshot.parts.get(self.next) {
            bifolio::check_interrupt()?;
            self.next += 1;
            if self.partitions.contains(part.partition())
                && part.file().map_or(Ok(true), |file| self.may_match(file))?
            {
                return Ok(Some(part.clone()));
            }
        }
        Ok(None)
    }

    pub fn translated(&mut self, file: SchemaRef) -> Result<&TableQuery> {
        if !self.translations.contains_key(&file) {
            let translated = self.query.translated(&self.snapshot.schema, &file)?;
            self.translations.insert(file.clone(), translated);
        }
        Ok(&self.translations[&file])
    }

    fn may_match(&mut self, file: &DataFile) -> Result<bool> {
        if self.query.filter.is_some() && !self.pruners.contains_key(&file.schema) {
            let schema = self.snapshot.core.catalog.schemas.decode(&file.schema)?;
            if let Some(filter) = &self.translated(schema.clone())?.filter {
                let pruner = Pruner::new(filter, &schema)?;
                self.pruners.insert(file.schema.clone(), pruner);
            }
        }
        let Some(pruner) = self.pruners.get(&file.schema) else { return Ok(true) };
        Ok(pruner.may_match(&FileStatistics::from_bytes(file.entry.statistics.clone())?))
    }
}
