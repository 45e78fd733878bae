//! What a snapshot is made of, and which of its partitions a query chooses.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow_schema::SchemaRef;
use bifolio::schema::without_range_index;
use bifolio::{Dataset, FileReader, FileStatistics, Location, ReaderOptions, Shard, ShardSummary};
use bytes::Bytes;

use super::TableQuery;
use crate::files::{Catalog, DataFile};
use crate::partition::{Bounds, Key, Layout, Point};
use crate::record::proto::{self, Overwrite};
use crate::tail::Fragment;
use crate::{Error, Result};

#[derive(Clone)]
pub enum Source {
    File(DataFile),
    Logged(Fragment),
}

/// Rows of one file or fragment: all of them, unless the snapshot is a split.
#[derive(Clone)]
pub struct Part {
    pub source: Source,
    pub rows: Range<u64>,
}

impl From<DataFile> for Part {
    fn from(file: DataFile) -> Self {
        Self { rows: 0..file.entry.rows, source: Source::File(file) }
    }
}

impl From<Fragment> for Part {
    fn from(fragment: Fragment) -> Self {
        Self { rows: 0..fragment.rows, source: Source::Logged(fragment) }
    }
}

impl Part {
    pub fn len(&self) -> u64 {
        self.rows.end.saturating_sub(self.rows.start)
    }

    pub fn file(&self) -> Option<&DataFile> {
        if let Source::File(file) = &self.source { Some(file) } else { None }
    }

    pub fn partition(&self) -> &[Point] {
        match &self.source {
            Source::File(file) => &file.entry.partition,
            Source::Logged(fragment) => &fragment.partition,
        }
    }
}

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
    pub version: u64,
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
    let schema_of = |part: &Part| match &part.source {
        Source::File(file) => catalog.schemas.decode(&file.schema),
        Source::Logged(fragment) => {
            Ok(FileReader::from_bytes(fragment.file.clone(), ReaderOptions::default())?.schema()?)
        }
    };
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
            stored: proto::Table { lists: Vec::new(), recent: None, ..table.clone() },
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
            let shards =
                self.parts.iter().map(|part| self.shard_of(part)).collect::<Result<_>>()?;
            let mut options =
                self.catalog.options.reading.clone().name(format!("table {:?}", self.name));
            if self.catalog.storage.is_simulated() {
                options = options.threads(1);
            }
            Ok(Dataset::from_shards(self.schema.clone(), shards, options))
        })
    }

    fn shard_of(&self, part: &Part) -> Result<Shard> {
        let shard = match &part.source {
            Source::File(file) => {
                let proto::File { rows, bytes, statistics, checksum, .. } = &file.entry;
                let schema = self.catalog.schemas.decode(&file.schema)?;
                let statistics = FileStatistics::from_bytes(statistics.clone())?;
                let summary = ShardSummary::new(schema, *rows, *bytes, statistics, *checksum);
                Shard::new(self.catalog.storage.locate(&file.key()), Some(summary))
            }
            Source::Logged(fragment) => {
                let name = format!("the log of table {:?}", self.name);
                Shard::new(Location::of_bytes(name, fragment.file.clone()), None)
            }
        };
        Ok(shard.with_rows(part.rows.clone()))
    }

    /// The part whose shard has that id.
    pub fn part_of(&self, shard: u64) -> Option<&Part> {
        let place = self.dataset.get()?.shards().binary_search_by_key(&shard, Shard::id);
        self.parts.get(place.ok()?)
    }

    /// Says why a file isn't there, if that is the error.
    pub fn explain(&self, error: bifolio::Error) -> Error {
        match error.shard().and_then(|shard| self.part_of(shard)?.file()) {
            Some(file) => self.catalog.explain(error.into(), self.version, &file.key()),
            None => error.into(),
        }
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

    /// For each partition, the version that last replaced it, or 0.
    pub fn replaced(&self) -> Result<&Vec<u64>> {
        cached(&self.replaced, || {
            let overwrites = self.overwrites()?;
            let last = |key: &Key| overwrites.iter().rfind(|it| it.region().contains(key));
            let version = |it: &PartitionSize| last(&it.key).map_or(0, |last| last.version);
            Ok(self.partitions().iter().map(version).collect())
        })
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
