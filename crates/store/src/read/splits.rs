//! Cuts a snapshot into smaller ones, for threads or for other processes to read.

use std::sync::Arc;

use bytes::Bytes;

use super::plan::Plan;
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
        let mut plan = Plan::new(self.0.clone(), query.clone())?;
        let parts =
            std::iter::from_fn(|| plan.next_part().transpose()).collect::<Result<Vec<_>>>()?;
        let all = parts.iter().map(Part::len).fold(0, u64::saturating_add);
        let rows_per_split = all.div_ceil(count.max(1) as u64);
        let mut splits = Vec::<Vec<Part>>::new();
        let mut remaining = 0;
        for mut part in parts {
            while part.len() > 0 {
                if remaining == 0 {
                    splits.push(Vec::new());
                    remaining = rows_per_split;
                }
                // A fragment is small, and would be sent whole to each split that has any of it.
                let len = part.file().map_or(part.len(), |_| part.len().min(remaining));
                let rows = part.rows.start..part.rows.start + len;
                part.rows.start = rows.end;
                remaining = remaining.saturating_sub(len);
                let last = splits.len() - 1;
                splits[last].push(Part { source: part.source.clone(), rows });
            }
        }
        let Snapshot { catalog, name, version, stored, io_stats, .. } = &*self.0;
        let split = |parts| {
            let mut split = Snapshot::new(catalog.clone(), name, *version, stored, parts)?;
            split.io_stats = io_stats.clone();
            Ok(Self(Arc::new(split)))
        };
        splits.into_iter().map(split).collect()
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
