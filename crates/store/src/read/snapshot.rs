//! What a snapshot is made of, and which of its partitions a query chooses.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, OnceLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bifolio::schema::without_range_index;
use bifolio::{Dataset, Query, ReaderOptions, Shard};
use bytes::Bytes;
use itertools::Itertools;
use twox_hash::XxHash3_64;

use super::TableQuery;
use super::part::Part;
use super::shards::ShardMaker;
use crate::files::Catalog;
use crate::partition::{Bounds, Key, Layout, Point, encode_key};
use crate::record::proto::{self, Overwrite};
use crate::rows::{Unrecorded, in_order_of_categories};
use crate::{Error, Result, Version};

/// What the scans of a snapshot have read of its files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableIoStats {
    /// How often a file was opened.
    pub files: u64,
    /// Reads of one range each.
    pub requests: u64,
    /// The bytes in those ranges.
    pub bytes: u64,
}

pub struct PartitionSize {
    pub key: Key,
    pub rows: u64,
}

pub struct Snapshot {
    pub catalog: Arc<Catalog>,
    /// A copy, so that the child of a fork can encode the snapshot without a lock.
    pub store_id: Bytes,
    pub name: String,
    /// A version of the store that needs all of it.
    pub version: u64,
    pub exact_version: Version,
    /// Without its files.
    pub stored: proto::Table,
    pub schema: SchemaRef,
    pub layout: Layout,
    /// First the files, and then the fragments.
    pub parts: Vec<Part>,
    /// With a shard for each part.
    pub dataset: OnceLock<Dataset>,
    partitions: OnceLock<Vec<PartitionSize>>,
    bounds: OnceLock<Bounds>,
    overwrites: OnceLock<Vec<Overwrite>>,
    replaced: OnceLock<Vec<u64>>,
}

fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

/// Whether a table's rows are read in the order in which they came, as a pandas `RangeIndex` needs.
fn is_in_order(catalog: &Catalog, table: &proto::Table, parts: &[Part]) -> Result<bool> {
    if !table.partition_by.is_empty() || table.revision.is_some() {
        return Ok(false);
    }
    let schema_of = |part: &Part| Ok(part.layers(&catalog.schemas)?.swap_remove(0).schema);
    let schemas = parts.iter().map(schema_of).collect::<Result<Vec<_>>>()?;
    Ok(schemas.windows(2).all(|pair| pair[0] == pair[1]))
}

impl Snapshot {
    pub fn new(
        catalog: Arc<Catalog>,
        name: &str,
        version: u64,
        table: &proto::Table,
        parts: Vec<Part>,
    ) -> Result<Self> {
        let mut schema = catalog.schemas.decode(&table.schema)?;
        let unlabelled = without_range_index(&schema);
        if unlabelled.metadata() != schema.metadata() && !is_in_order(&catalog, table, &parts)? {
            schema = Arc::new(unlabelled);
        }
        Ok(Self {
            store_id: catalog.versions.known().store_id.clone(),
            name: name.into(),
            stored: table.without_files(),
            exact_version: version.into(),
            layout: Layout::new(&table.partition_by, &schema)?,
            dataset: OnceLock::new(),
            partitions: OnceLock::new(),
            bounds: OnceLock::new(),
            overwrites: OnceLock::new(),
            replaced: OnceLock::new(),
            catalog,
            version,
            schema,
            parts,
        })
    }

    pub fn dataset(&self) -> Result<&Dataset> {
        cached(&self.dataset, || {
            let maker = ShardMaker::new(&self.catalog, &self.name, &self.stored);
            let shards = maker.shards(self.version, &self.parts)?;
            Ok(self.dataset_of(self.schema.clone(), shards, self.catalog.options.reading.clone()))
        })
    }

    fn dataset_of(&self, schema: SchemaRef, shards: Vec<Shard>, options: ReaderOptions) -> Dataset {
        let mut options = options.name(format!("table {:?}", self.name));
        if self.catalog.storage.is_simulated() {
            options = options.threads(1);
        }
        Dataset::from_shards(schema, shards, options)
    }

    /// That of some of its columns, for some of its rows.
    pub fn schema_of(&self, columns: &[String]) -> Result<SchemaRef> {
        let place = |name: &String| self.schema.index_of(name).map_err(|_| Error::no_column(name));
        let places = columns.iter().unique().map(place).collect::<Result<Vec<_>>>()?;
        Ok(Arc::new(without_range_index(&self.schema.project(&places)?)))
    }

    /// The rows of some of its shards, in a schema that is its own or a part of that, to be written again.
    pub fn reread(
        &self,
        schema: SchemaRef,
        shards: Vec<Shard>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<'_>> {
        let query = Query::new().columns(0..schema.fields().len());
        let dataset = self.dataset_of(schema, shards, self.catalog.options.rereading());
        let batches = dataset.scan(query).map_err(|error| self.explain(error))?;
        Ok(batches.map(|batch| self.deliver(batch)))
    }

    /// What its dataset gives, as the table has it.
    pub fn deliver(&self, batch: bifolio::Result<RecordBatch>) -> Result<RecordBatch> {
        let batch = batch.map_err(|error| self.explain(error))?;
        in_order_of_categories(batch, self.stored.observed.as_ref(), Unrecorded::KeepOrder)
    }

    /// The part whose shard has that id.
    pub fn part_of(&self, shard: u64) -> Option<&Part> {
        let place = self.dataset.get()?.shards().binary_search_by_key(&shard, Shard::id);
        self.parts.get(place.ok()?)
    }

    /// Says why a file isn't there, if that is the error.
    pub fn explain(&self, error: bifolio::Error) -> Error {
        let Some(file) = error.shard().and_then(|shard| self.part_of(shard)?.file()) else {
            return error.into();
        };
        let message = error.to_string();
        let named = file.layers().find(|layer| message.contains(&layer.entry.name));
        self.catalog.explain(error.into(), self.version, &named.unwrap_or(file).key())
    }

    /// Whether a shard is in a partition that may have rows for a query.
    pub fn wanted_shards(&self, query: &TableQuery) -> Result<impl Fn(&Shard) -> bool + use<'_>> {
        let chosen = self.chosen(query)?;
        let partitions = self.partitions();
        let keys = || {
            HashSet::<&[Point]>::from_iter(chosen.iter().map(|&at| partitions[at].key.as_slice()))
        };
        let keys = (chosen.len() < partitions.len()).then(keys);
        let is_chosen =
            move |part: &Part| keys.as_ref().is_none_or(|keys| keys.contains(part.partition()));
        Ok(move |shard: &Shard| self.part_of(shard.id()).is_some_and(&is_chosen))
    }

    /// Those that have rows, in order, each with its number of them.
    pub fn partitions(&self) -> &[PartitionSize] {
        self.partitions.get_or_init(|| {
            let mut rows = BTreeMap::<&[Point], u64>::new();
            for part in &self.parts {
                let sum = rows.entry(part.partition()).or_default();
                *sum = sum.saturating_add(part.len());
            }
            rows.into_iter().map(|(key, rows)| PartitionSize { key: key.to_vec(), rows }).collect()
        })
    }

    pub fn overwrites(&self) -> Result<&Vec<Overwrite>> {
        cached(&self.overwrites, || self.catalog.overwrites(self.version, &self.stored))
    }

    /// For each partition, the version that last replaced or edited it, or 0.
    fn replaced(&self) -> Result<&Vec<u64>> {
        cached(&self.replaced, || {
            let overwrites = self.overwrites()?;
            let last = |key: &Key| overwrites.iter().rfind(|it| it.region().contains(key));
            let version = |it: &PartitionSize| last(&it.key).map_or(0, |last| last.version);
            Ok(self.partitions().iter().map(version).collect())
        })
    }

    /// A number that changes when the rows do in any of the partitions at some positions.
    pub fn fingerprint(&self, chosen: impl IntoIterator<Item = usize>) -> Result<u64> {
        // Between replaces and edits a partition only grows, so its number of rows tells its states apart.
        let replaced = self.replaced()?;
        let mut bytes = Vec::new();
        for at in chosen {
            let PartitionSize { key, rows } = &self.partitions()[at];
            bytes.extend(encode_key(key));
            bytes.extend([rows.to_le_bytes(), replaced[at].to_le_bytes()].as_flattened());
        }
        Ok(XxHash3_64::oneshot_with_seed(self.stored.reshaped, &bytes))
    }

    /// The positions of the partitions that may have rows for a query, ascending.
    pub fn chosen(&self, query: &TableQuery) -> Result<Vec<usize>> {
        let layout = &self.layout;
        let partitions = self.partitions();
        let condition = |wanted: &dyn Fn(&str) -> bool| {
            Bounds::condition(layout, &self.schema, query.query.get_filter()?, wanted)
        };
        // Rows that are named by their numbers are no read of the whole table by mistake.
        let is_filtered =
            |column: &str| query.query.has_rows() || condition(&|name| name == column).is_some();
        let region = layout.check_required(&query.partitions, is_filtered);
        let region = region.and_then(|()| layout.region(&query.partitions));
        let region = region.map_err(|error| error.in_table(&self.name))?;
        let mut chosen = match condition(&|_| true).filter(|_| !partitions.is_empty()) {
            Some(condition) => {
                let keys = || Vec::from_iter(partitions.iter().map(|it| &it.key));
                cached(&self.bounds, || Bounds::new(layout, &keys()))?.matching(condition)?
            }
            None => (0..partitions.len()).collect(),
        };
        chosen.retain(|&at| region.contains(&partitions[at].key));
        Ok(chosen)
    }
}
