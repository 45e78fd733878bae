//! Cuts a snapshot into smaller ones, for threads or for other processes to read.

use std::sync::Arc;

use bytes::Bytes;

use super::plan::Plan;
use super::snapshot::{Part, Snapshot, Source};
use super::{Table, TableQuery};
use crate::record::{self, proto};
use crate::tail::Piece;
use crate::{Error, Result, Store};

const SPLIT: &str = "a snapshot";

impl Table {
    /// At most `count` snapshots of about equal size, which between them have each row once that the query
    /// may return, in order. Run the query on each.
    pub fn splits(&self, query: &TableQuery, count: usize) -> Result<Vec<Self>> {
        let mut plan = Plan::new(self.0.clone(), query.clone())?;
        let parts =
            std::iter::from_fn(|| plan.next_part().transpose()).collect::<Result<Vec<_>>>()?;
        let all = parts.iter().map(Part::len).fold(0, u64::saturating_add);
        let (share, mut room, mut splits) = (all.div_ceil(count.max(1) as u64), 0, Vec::new());
        for mut part in parts {
            while part.len() > 0 {
                if room == 0 {
                    splits.push(Vec::new());
                    room = share;
                }
                // A piece is small, and would be sent whole to each split that has any of it.
                let len = if part.file().is_some() { part.len().min(room) } else { part.len() };
                let rows = part.rows.start..part.rows.start + len;
                (part.rows.start, room) = (rows.end, room.saturating_sub(len));
                splits.last_mut().into_iter().for_each(|split: &mut Vec<Part>| {
                    split.push(Part { source: part.source.clone(), rows: rows.clone() });
                });
            }
        }
        let Snapshot { core, name, version, stored, io_stats, .. } = &*self.0;
        let split = |parts| {
            let mut split = Snapshot::new(core.clone(), name, *version, stored, parts)?;
            split.io_stats = io_stats.clone();
            Ok(Self(Arc::new(split)))
        };
        splits.into_iter().map(split).collect()
    }

    /// A form to send to another process, for [`Store::table_from_bytes`]. It holds the rows that are only
    /// in the log.
    pub fn to_bytes(&self) -> Bytes {
        let Snapshot { store_id, name, version, stored, parts, .. } = &*self.0;
        let (mut files, mut rows, mut logged) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            match &part.source {
                Source::File(file) => {
                    files.push(file.clone());
                    rows.extend([part.rows.start, part.rows.end]);
                }
                Source::Logged(Piece { rows, partition, file, .. }) => logged.push(proto::Part {
                    rows: *rows,
                    file: file.clone(),
                    partition: partition.to_vec(),
                    ..Default::default()
                }),
            }
        }
        let table = Some(proto::Table { recent: Some(proto::List::of(files)), ..stored.clone() });
        let (store_id, name) = (store_id.clone(), name.clone());
        record::encode(
            SPLIT,
            &proto::Split { store_id, version: *version, name, table, rows, logged },
        )
    }
}

impl Store {
    /// The snapshot that [`Table::to_bytes`] was called on, in any process that has this store open.
    pub fn table_from_bytes(&self, bytes: &[u8]) -> Result<Table> {
        let (core, split) = (self.core()?, record::decode::<proto::Split>(SPLIT, bytes)?);
        if split.store_id != core.catalog.versions.known().store_id {
            return Err(Error::invalid("the snapshot is of another store"));
        }
        let table = split.table.unwrap_or_default();
        let files = table.recent.as_ref().map_or(Ok(Vec::new()), proto::List::data_files)?;
        let files = files.into_iter().zip(split.rows.as_chunks().0);
        let files = files
            .map(|(file, &[start, end])| Part { source: Source::File(file), rows: start..end });
        let logged =
            split.logged.into_iter().map(|proto::Part { rows, file, partition, .. }| {
                Part::from(Piece { slot: 0, rows, partition: partition.into(), file })
            });
        let parts = files.chain(logged).collect();
        Ok(Table(Arc::new(Snapshot::new(core.clone(), &split.name, split.version, &table, parts)?)))
    }
}
