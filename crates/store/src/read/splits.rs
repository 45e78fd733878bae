//! Cuts a snapshot into smaller ones, for threads or for other processes to read.

use std::sync::Arc;

use bifolio::{Dataset, Shard};
use bytes::Bytes;

use super::part::{Part, Source};
use super::snapshot::Snapshot;
use super::{Table, TableQuery};
use crate::files::Catalog;
use crate::record::proto::Split;
use crate::record::{self, FORMAT_1, FORMAT_2, proto};
use crate::tail::Fragment;
use crate::{Error, Result};

const SPLIT: &str = "a snapshot";

impl Table {
    /// At most `count` snapshots of about equal size, which between them have each row once that the query
    /// may return, in order. Run the query on each.
    pub fn splits(&self, query: &TableQuery, count: usize) -> Result<Vec<Self>> {
        let Snapshot { catalog, name, version, stored, .. } = &*self.0;
        let datasets =
            self.0.dataset()?.splits_of_shards(&query.query, count, &self.0.wanted_shards(query)?);
        let part = |shard: &Shard| {
            let rows = shard.rows()?;
            let deleted = rows.end - rows.start - shard.num_rows();
            Some(Part { source: self.0.part_of(shard.id())?.source.clone(), rows, deleted })
        };
        let split = |dataset: Dataset| {
            let parts = dataset.shards().iter().filter_map(part).collect();
            let mut split = Snapshot::new(catalog.clone(), name, *version, stored, parts)?;
            split.dataset = dataset.into();
            split.exact_version = self.exact_version();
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
                    split.deleted.push(part.deleted);
                }
                Source::Logged(fragment) => split.logged.push(fragment.to_part()),
            }
        }
        let is_edited = stored.edited > 0 || stored.reshaped > 0;
        split.table = Some(proto::Table { recent: Some(proto::List::of(files)), ..stored.clone() });
        split.store_id = store_id.clone();
        split.exact_version = self.exact_version().to_string();
        record::encode_in(if is_edited { FORMAT_2 } else { FORMAT_1 }, SPLIT, &split)
    }

    pub(crate) fn from_bytes(catalog: &Arc<Catalog>, bytes: &[u8]) -> Result<Self> {
        let split: Split = record::decode(SPLIT, bytes)?;
        if split.store_id != catalog.versions.known().store_id {
            return Err(Error::invalid("the snapshot is of another store"));
        }
        let table = split.table.unwrap_or_default();
        let files = table.recent.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)?;
        let mut parts = Vec::new();
        for (file, &[start, end]) in files.into_iter().zip(split.rows.as_chunks().0) {
            let deleted = split.deleted.get(parts.len()).copied().unwrap_or(0);
            parts.push(Part { source: Source::File(file), rows: start..end, deleted });
        }
        parts.extend(split.logged.into_iter().map(|part| Fragment::of(part).into()));
        let mut snapshot =
            Snapshot::new(catalog.clone(), &split.name, split.version, &table, parts)?;
        if !split.exact_version.is_empty() {
            snapshot.exact_version = split.exact_version.as_str().into();
        }
        Ok(Self(Arc::new(snapshot)))
    }
}
