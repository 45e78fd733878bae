//! An open file. A column's metadata is read when it is first used.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::cache::Caches;
use super::column::{OpenColumn, OpenLeaf};
use super::projection::{Output, Projection};
use crate::column::{ColumnPath, PathStep, ResolvedPath, StringLayout};
use crate::encoding::MAX_STREAM_LEN;
use crate::error::ensure;
use crate::format::{Directory, FOOTER_LEN, Footer, decode_footer};
use crate::io::{Requests, Source};
use crate::pool::JobQueue;
use crate::read::ReaderOptions;
use crate::schema::RangeIndex;
use crate::{Error, Result};

/// A second request to open a remote file gets up to this much column metadata with the directory.
const EAGER_METADATA_BYTES: u64 = 1 << 20;

pub struct OpenFile {
    pub source: Arc<Source>,
    pub options: ReaderOptions,
    pub directory: Directory,
    /// That of the directory, which is the root of all others.
    pub checksum: u64,
    pub caches: Caches,
    /// All columns as they were written, which is what most queries want.
    whole: OnceBox<Arc<Projection>>,
    /// The pandas index that is only metadata, if it says more than the places of the rows.
    pub range_index: OnceBox<Option<RangeIndex>>,
    columns: Box<[OnceBox<Arc<OpenColumn>>]>,
}

impl OpenFile {
    pub async fn open(mut source: Source, options: ReaderOptions, caches: Caches) -> Result<Self> {
        let Footer { directory: block, columns } = decode_footer(&source.tail, source.len)?;
        if source.in_tail(&block.range()).is_none() {
            let eager = EAGER_METADATA_BYTES.min(256 * columns as u64);
            let extra = if source.is_remote() { eager } else { 0 };
            source = source.with_tail_from(block.offset.saturating_sub(extra)).await?;
        }
        let bytes =
            source.in_tail(&(block.offset..source.len - FOOTER_LEN as u64)).unwrap_or_default();
        block.verify(&bytes, "column directory")?;
        let directory = Directory::decode(bytes, columns, block.offset)?;
        // Counting rows reads no column, so nothing else would stop an absurd claim there.
        let rows = directory.table.rows;
        let is_possible = columns == 0 || rows <= source.len.saturating_mul(MAX_STREAM_LEN as u64);
        ensure!(
            is_possible,
            "it claims {rows} rows, which are more than its {} bytes can hold",
            source.len
        );
        Ok(Self {
            directory,
            checksum: block.checksum,
            columns: (0..columns).map(|_| OnceBox::new()).collect(),
            caches,
            source: Arc::new(source),
            whole: OnceBox::new(),
            range_index: OnceBox::new(),
            options,
        })
    }

    /// About what it takes once all its columns are open, without its caches.
    pub fn memory_size(&self) -> usize {
        let column_size = |position| 2048 + 4 * self.directory.block(position).len as usize;
        1024 + self.source.tail.len() + (0..self.columns.len()).map(column_size).sum::<usize>()
    }

    pub fn rows(&self) -> u64 {
        self.directory.table.rows
    }

    /// Reads the metadata of those of these columns that aren't open yet, in one round trip.
    pub async fn open_columns(&self, mut positions: Vec<usize>, jobs: &JobQueue) -> Result<()> {
        positions.retain(|&at| at < self.columns.len() && self.column(at).is_none());
        positions.sort_unstable();
        positions.dedup();
        let ranges = Vec::from_iter(positions.iter().map(|&at| self.directory.block(at).range()));
        let fetched = Requests::default().fetch(&ranges, &self.source, jobs).await?;
        for (position, bytes) in positions.into_iter().zip(fetched) {
            let verified = self.directory.block(position).verify(&bytes, "metadata");
            let column = verified
                .and_then(|()| OpenColumn::parse(position, bytes, self.rows(), self.source.len))
                .map_err(|error| error.within(format!("column #{position}")))?;
            _ = self.columns[position].set(Box::new(Arc::new(column)));
        }
        Ok(())
    }

    /// Opens and returns up to `count` columns, from the first on.
    pub async fn first_columns(
        &self,
        count: usize,
        jobs: &JobQueue,
    ) -> Result<Vec<&Arc<OpenColumn>>> {
        let positions = 0..self.columns.len().min(count);
        self.open_columns(positions.clone().collect(), jobs).await?;
        Ok(positions.filter_map(|position| self.column(position)).collect())
    }

    pub fn column(&self, position: usize) -> Option<&Arc<OpenColumn>> {
        self.columns.get(position)?.get()
    }

    /// The leaf of each of these columns, which others lean on.
    pub async fn references(
        &self,
        positions: &[usize],
        jobs: &JobQueue,
    ) -> Result<Vec<Arc<OpenLeaf>>> {
        self.open_columns(positions.to_vec(), jobs).await?;
        let reference = |&position: &usize| {
            let leaf = self.column(position).map(|column| column.leaf(0, 0)).transpose()?;
            let leaf = leaf.filter(|leaf| leaf.shape.can_relate() && leaf.meta.relation.is_none());
            leaf.ok_or_else(|| Error::corrupt(format!("no column can lean on column #{position}")))
        };
        positions.iter().map(reference).collect()
    }

    /// The columns that have to be open for [`Self::resolve`] to find `path`.
    pub fn candidates(&self, path: &ColumnPath, out: &mut Vec<usize>) {
        for step in path.first_steps() {
            match step {
                PathStep::Name(name) => out.extend(self.directory.candidates(&name)),
                PathStep::Position(position) => out.push(position),
            }
        }
    }

    /// The column that `path` starts at, and the steps within it.
    pub fn resolve(&self, path: &ColumnPath) -> Result<(&Arc<OpenColumn>, Vec<PathStep>)> {
        let has_name =
            |at: usize, name: &str| self.column(at).is_some_and(|column| column.name() == name);
        let named =
            |name: &str| self.directory.candidates(name).filter(|&at| has_name(at, name)).collect();
        let ResolvedPath { position, steps } = path.resolve(self.columns.len(), named)?;
        let not_open = || Error::invalid(format!("column {path} isn't open"));
        Ok((self.column(position).ok_or_else(not_open)?, steps))
    }

    /// The fields that `paths` name, or all. It opens the columns `also` in the same round trip.
    pub async fn project(
        &self,
        paths: Option<&[ColumnPath]>,
        strings: StringLayout,
        mut also: Vec<usize>,
        jobs: &JobQueue,
    ) -> Result<Arc<Projection>> {
        let is_whole = paths.is_none() && strings == StringLayout::AsWritten;
        if let Some(whole) = self.whole.get().filter(|_| is_whole) {
            return Ok(whole.clone());
        }
        let mut wanted = Vec::new();
        if let Some(paths) = paths {
            paths.iter().for_each(|path| self.candidates(path, &mut also));
            self.open_columns(also, jobs).await?;
            let mut places = foldhash::HashMap::default();
            for path in paths {
                let (column, steps) = self.resolve(path)?;
                let place = *places.entry(column.position).or_insert(wanted.len());
                wanted.resize(wanted.len().max(place + 1), (column, Vec::new()));
                wanted[place].1.push(steps);
            }
        } else {
            let all = self.first_columns(usize::MAX, jobs).await?;
            wanted.extend(all.into_iter().map(|column| (column, vec![Vec::new()])));
        }
        let outputs = wanted.into_iter().map(|(column, paths)| Output::of(column, &paths, strings));
        let metadata = self.directory.table.metadata.clone();
        let projection = Arc::new(Projection::new(outputs.collect::<Result<_>>()?, 0, metadata)?);
        if is_whole {
            _ = self.whole.set(Box::new(projection.clone()));
        }
        Ok(projection)
    }
}
