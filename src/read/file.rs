//! An open file. A column's metadata is read when it is first used, and a leaf's is parsed then.

use std::sync::Arc;

use bytes::Bytes;
use once_cell::race::OnceBox;

use super::ReaderOptions;
use super::cache::Cache;
use super::projection::Projection;
use super::scheduler::Scheduler;
use crate::column::{ColumnPath, LeafShape, PathStep, Shape};
use crate::error::ensure;
use crate::filter::Summaries;
use crate::format::{
    Block, ColumnMeta, Directory, FOOTER_LEN, LeafMeta, PageHeader, PageMeta, Version,
    decode_footer,
};
use crate::io::Source;
use crate::schema::RangeIndex;
use crate::wire::Input;
use crate::{Encoding, Error, Result};

/// A second request to open a remote file gets up to this much column metadata with the directory.
const EAGER_METADATA_BYTES: u64 = 1 << 20;

pub struct OpenFile {
    pub source: Arc<Source>,
    pub options: ReaderOptions,
    pub directory: Directory,
    /// That of the directory, which is the root of all others.
    pub checksum: u64,
    pub cache: Cache,
    /// All columns as they were written, which is what most queries want.
    pub whole: OnceBox<Arc<Projection>>,
    /// The pandas index that is only metadata, if it says more than the places of the rows.
    pub range_index: OnceBox<Option<RangeIndex>>,
    columns: Box<[OnceBox<Arc<OpenColumn>>]>,
}

pub struct OpenColumn {
    pub shape: Shape,
    /// The versions of each dictionary's tree, from tree 1 on.
    pub dictionaries: Vec<Vec<Version>>,
    position: usize,
    file_len: u64,
    rows: u64,
    leaves: Vec<(Bytes, OnceBox<Result<Arc<OpenLeaf>>>)>,
}

pub struct OpenLeaf {
    /// Unique in the file.
    pub id: u64,
    pub shape: Arc<LeafShape>,
    pub meta: LeafMeta,
}

impl OpenFile {
    pub async fn open(mut source: Source, options: ReaderOptions) -> Result<Self> {
        let (block, columns) = decode_footer(&source.tail, source.len)?;
        if source.in_tail(&block.range()).is_none() {
            let extra = if source.remote_tuning().is_some() {
                EAGER_METADATA_BYTES.min(256 * columns as u64)
            } else {
                0
            };
            source = source.with_tail_from(block.offset.saturating_sub(extra)).await?;
        }
        let bytes =
            source.in_tail(&(block.offset..source.len - FOOTER_LEN as u64)).unwrap_or_default();
        block.verify(&bytes, "column directory")?;
        Ok(Self {
            directory: Directory::decode(bytes, columns, block.offset)?,
            checksum: block.checksum,
            columns: (0..columns).map(|_| OnceBox::new()).collect(),
            cache: Cache::new((options.memory_budget / 4) as usize),
            source: Arc::new(source),
            whole: OnceBox::new(),
            range_index: OnceBox::new(),
            options,
        })
    }

    pub fn rows(&self) -> u64 {
        self.directory.table.rows
    }

    /// Reads the metadata of those of these columns that aren't open yet, in one round trip.
    pub async fn open_columns(
        &self,
        mut positions: Vec<usize>,
        scheduler: &Scheduler,
    ) -> Result<()> {
        positions.retain(|&position| {
            self.columns.get(position).is_some_and(|column| column.get().is_none())
        });
        positions.sort_unstable();
        positions.dedup();
        let ranges: Vec<_> =
            positions.iter().map(|&position| self.directory.block(position).range()).collect();
        for (position, bytes) in positions.into_iter().zip(scheduler.fetch(&ranges).await?) {
            let column = self
                .parse_column(position, bytes)
                .map_err(|error| error.within(format!("column #{position}")))?;
            _ = self.columns[position].set(Box::new(Arc::new(column)));
        }
        Ok(())
    }

    fn parse_column(&self, position: usize, bytes: Bytes) -> Result<OpenColumn> {
        self.directory.block(position).verify(&bytes, "metadata")?;
        let ColumnMeta { field, leaves, dictionaries } = ColumnMeta::decode(bytes)?;
        let shape = Shape::new(&field).map_err(Error::corrupt)?;
        ensure!(leaves.len() == shape.leaves.len(), "its type has another number of leaves");
        ensure!(
            dictionaries.len() + 1 == shape.trees.len(),
            "its type has another number of dictionaries"
        );
        let leaves = leaves.into_iter().map(|bytes| (bytes, OnceBox::new())).collect();
        Ok(OpenColumn {
            shape,
            dictionaries,
            position,
            file_len: self.source.len,
            rows: self.rows(),
            leaves,
        })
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

    pub fn column(&self, position: usize) -> Option<&Arc<OpenColumn>> {
        self.columns.get(position)?.get()
    }

    /// The column that `path` starts at, and the steps within it.
    pub fn resolve(&self, path: &ColumnPath) -> Result<(&Arc<OpenColumn>, Vec<PathStep>)> {
        let has_name =
            |at: usize, name: &str| self.column(at).is_some_and(|column| column.name() == name);
        let named =
            |name: &str| self.directory.candidates(name).filter(|&at| has_name(at, name)).collect();
        let (position, steps) = path.resolve(self.columns.len(), named)?;
        Ok((
            self.column(position)
                .ok_or_else(|| Error::invalid(format!("column {path} isn't open")))?,
            steps,
        ))
    }
}

impl OpenColumn {
    pub fn name(&self) -> &str {
        self.shape.trees[0].field.name()
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn tree_rows(&self, tree: usize) -> u64 {
        let Some(dictionary) = tree.checked_sub(1) else { return self.rows };
        self.dictionaries[dictionary].last().map_or(0, |version| version.entries.end)
    }

    /// The tree and the number of each leaf.
    pub fn leaf_numbers(&self) -> Vec<(usize, usize)> {
        let trees = (0..)
            .zip(&self.shape.trees)
            .flat_map(|(tree, node)| std::iter::repeat_n(tree, node.leaf_count));
        trees.zip(0..).collect()
    }

    /// One of the leaves of `tree`.
    pub fn leaf(&self, tree: usize, leaf: usize) -> Result<Arc<OpenLeaf>> {
        let ((bytes, parsed), shape) = (&self.leaves[leaf], &self.shape.leaves[leaf]);
        let parse = || -> Result<_> {
            let meta = LeafMeta::decode(bytes.clone(), self.tree_rows(tree), self.file_len)?;
            Encoding::check_known(meta.encodings)?;
            Ok(Arc::new(OpenLeaf {
                id: (self.position as u64) << 32 | leaf as u64,
                shape: shape.clone(),
                meta,
            }))
        };
        parsed
            .get_or_init(|| {
                Box::new(parse().map_err(|error| error.within(format!("column {:?}", shape.path))))
            })
            .clone()
    }
}

impl OpenLeaf {
    /// Says where in this leaf an error happened.
    #[cold]
    pub fn blame(&self, error: Error, rows: std::ops::Range<u64>) -> Error {
        error.in_rows(rows).within(format!("column {:?}", self.shape.path))
    }

    /// The statistics of some of its pages, if they all have some.
    pub fn page_summaries(&self, pages: &[PageMeta]) -> Result<Option<Summaries>> {
        let mut summaries = Summaries::new(self.shape.value_type);
        for page in pages {
            let (Some(statistics), true) = (&page.statistics, self.shape.is_flat()) else {
                return Ok(None);
            };
            summaries
                .push_page(statistics)
                .map_err(|error| self.blame(error, page.rows.clone()))?;
        }
        Ok(Some(summaries))
    }

    /// The statistics of a page's chunks, from the bytes of their block.
    pub fn chunk_summaries(
        &self,
        header: &PageHeader,
        block: Block,
        bytes: &[u8],
    ) -> Result<Summaries> {
        block
            .verify(bytes, "block of statistics")
            .and_then(|()| Summaries::decode(Input(bytes), header.len(), self.shape.value_type))
            .map_err(|error| self.blame(error, header.rows(0..header.len())))
    }
}
