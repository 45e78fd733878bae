//! Cuts a snapshot into smaller ones, for threads or for other processes to read.

use std::sync::Arc;

use bifolio::{Dataset, Shard};
use bytes::Bytes;

use super::snapshot::{Part, Snapshot, Source};
use super::{Table, TableQuery};
use crate::files::Catalog;
use crate::record::proto::Split;
use crate::record::{self, proto};
use crate::tail::Fragment;
use crate::{Error, Result};

const SPLIT: &str = "a snapshot";

impl Table {
    /// At most `count` snapshots of about equal size, which between them have each row once that the query
    /// may return, in order. Run the query on each.
    pub fn splits(&self, query: &TableQuery, count: usize) -> Result<Vec<Self>> {
        let Snapshot { catalog, name, version, stored, .. } = &*self.0;
        let datasets = self.0.dataset()?.splits(&query.query, count, &self.0.wanted_shards(query)?);
        let part = |shard: &Shard| {
            Some(Part { source: self.0.part_of(shard.id())?.source.clone(), rows: shard.rows()? })
        };
        let split = |dataset: Dataset| {
            let parts = dataset.shards().iter().filter_map(part).collect();
            let mut split = Snapshot::new(catalog.clone(), name, *version, stored, parts)?;
            split.dataset = dataset.into();
            Ok(Self(Arc::new(split)))
        };
        datasets.map_err(|error| self.0.explain(error))?.into_iter().map(split).collect()
    }

    /// A form to send to another process, for [`Store::table_from_bytes`](crate::Store::table_from_bytes).
    /// It holds the rows that are only in the log.
    pub fn to_bytes(&self) -> Bytes {
        let Snapshot { store_id, name, version, stored, parts, .. } = &*self.0;
        let mut split = Split { version: *version, name: name.clone(), ..Split::default() };
        let mut files = Vec::new();
        for part in parts {
            match &part.source {
                Source::File(file) => {
                    files.push(file.clone());
                    split.rows.extend([part.rows.start, part.rows.end]);
                }
                Source::Logged(fragment) => split.logged.push(proto::Part {
                    rows: fragment.rows,
                    file: fragment.file.clone(),
                    partition: fragment.partition.to_vec(),
                    ..Default::default()
                }),
            }
        }
        let table = Some(proto::Table { recent: Some(proto::List::of(files)), ..stored.clone() });
        record::encode(SPLIT, &Split { store_id: store_id.clone(), table, ..split })
    }

    pub(crate) fn from_bytes(catalog: &Arc<Catalog>, bytes: &[u8]) -> Result<Self> {
        let split: Split = record::decode(SPLIT, bytes)?;
        if split.store_id != catalog.versions.known().store_id {
            return Err(Error::invalid("the snapshot is of another store"));
        }
        let table = split.table.unwrap_or_default();
        let files = table.recent.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)?;
        let files = files.into_iter().zip(split.rows.as_chunks().0);
        let files = files
            .map(|(file, &[start, end])| Part { source: Source::File(file), rows: start..end });
        let logged =
            split.logged.into_iter().map(|proto::Part { rows, file, partition, .. }| {
                Part::from(Fragment { slot: 0, rows, partition: partition.into(), file })
            });
        let parts = files.chain(logged).collect();
        let snapshot = Snapshot::new(catalog.clone(), &split.name, split.version, &table, parts)?;
        Ok(Self(Arc::new(snapshot)))
    }
}
