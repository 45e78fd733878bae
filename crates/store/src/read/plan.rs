//! The parts of a snapshot that may have rows for a query, and that query in the terms of each one's schema.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use bifolio::{FileReader, FileStatistics, Pruner, Query, ReaderOptions};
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
    /// The table's schema, which is stored as a file without rows.
    empty: FileReader,
    translations: HashMap<SchemaRef, Translation>,
}

/// The query for the parts of one schema.
#[derive(Clone)]
pub struct Translation {
    pub query: TableQuery,
    /// The table's schema for all that is read, if that may be a whole map in place of a part of it. Its
    /// key and value can be selected by the table's names only once it has those.
    pub by_way_of: Option<SchemaRef>,
}

impl Plan {
    pub fn new(snapshot: Arc<Snapshot>, query: TableQuery) -> Result<Self> {
        let named = ReaderOptions::default().name(format!("table {:?}", snapshot.name));
        let empty = FileReader::from_bytes(snapshot.stored.schema.clone(), named)?;
        // This checks the query, too.
        let fields = empty.scan(query.for_file())?.schema().fields().clone();
        let schema = Schema::new_with_metadata(fields, snapshot.schema.metadata().clone()).into();
        let chosen = snapshot.chosen(&query)?.into_iter();
        let partitions = chosen.map(|at| snapshot.partitions()[at].key.clone()).collect();
        let pruners = HashMap::new();
        let translations = HashMap::new();
        Ok(Self { snapshot, schema, query, partitions, next: 0, pruners, empty, translations })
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

    pub fn translated(&mut self, file: SchemaRef) -> Result<&Translation> {
        if !self.translations.contains_key(&file) {
            let query = self.query.translated(&self.snapshot.schema, &file)?;
            let is_map = |field: &&Field| matches!(field.data_type(), DataType::Map(..));
            let may_differ = file.fields() != self.snapshot.schema.fields()
                && file.flattened_fields().iter().any(is_map);
            let read = query.columns.clone().filter(|_| may_differ);
            let scan =
                read.map(|paths| self.empty.scan(Query::new().columns(paths))).transpose()?;
            let by_way_of = scan.map(|scan| scan.schema());
            self.translations.insert(file.clone(), Translation { query, by_way_of });
        }
        Ok(&self.translations[&file])
    }

    fn may_match(&mut self, file: &DataFile) -> Result<bool> {
        if self.query.filter.is_some() && !self.pruners.contains_key(&file.schema) {
            let schema = self.snapshot.catalog.schemas.decode(&file.schema)?;
            if let Some(filter) = &self.translated(schema.clone())?.query.filter {
                let pruner = Pruner::new(filter, &schema)?;
                self.pruners.insert(file.schema.clone(), pruner);
            }
        }
        let Some(pruner) = self.pruners.get(&file.schema) else { return Ok(true) };
        Ok(pruner.may_match(&FileStatistics::from_bytes(file.entry.statistics.clone())?))
    }
}
