//! A column whose metadata has been read. That of a leaf is parsed when it is first used.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use bytes::Bytes;
use once_cell::race::OnceBox;

use crate::column::{LeafShape, Node, Shape};
use crate::error::ensure;
use crate::filter::Summaries;
use crate::format::{Block, ColumnMeta, LeafMeta, PageHeader, PageMeta, Version};
use crate::wire::Input;
use crate::{Encoding, Error, Result};

pub struct OpenColumn {
    pub position: usize,
    pub shape: Shape,
    /// The versions of each dictionary's tree, from tree 1 on.
    pub dictionaries: Vec<Vec<Version>>,
    file_len: u64,
    rows: u64,
    stored_leaves: Vec<Bytes>,
    leaves: Vec<OnceBox<Result<Arc<OpenLeaf>>>>,
}

pub struct OpenLeaf {
    /// Unique in the file.
    pub id: u64,
    /// The column's tree that it is a part of.
    pub tree: usize,
    pub shape: Arc<LeafShape>,
    pub meta: LeafMeta,
    /// For each segment of its key index, the bytes that lookups have cost since its filter was last read.
    pub lookup_costs: Box<[AtomicU64]>,
}

impl OpenColumn {
    pub fn parse(position: usize, bytes: Bytes, rows: u64, file_len: u64) -> Result<Self> {
        let ColumnMeta { field, leaves: stored_leaves, dictionaries } = ColumnMeta::decode(bytes)?;
        let shape = Shape::new(&field).map_err(Error::corrupt)?;
        ensure!(stored_leaves.len() == shape.leaves.len(), "its type has another number of leaves");
        ensure!(
            dictionaries.len() + 1 == shape.trees.len(),
            "its type has another number of dictionaries"
        );
        let leaves = stored_leaves.iter().map(|_| OnceBox::new()).collect();
        Ok(Self { position, shape, dictionaries, file_len, rows, stored_leaves, leaves })
    }

    pub fn name(&self) -> &str {
        self.shape.trees[0].field.name()
    }

    pub fn tree_rows(&self, tree: usize) -> u64 {
        let Some(dictionary) = tree.checked_sub(1) else { return self.rows };
        self.dictionaries[dictionary].iter().map(|version| version.entries.end).max().unwrap_or(0)
    }

    /// The leaves of all its trees.
    pub fn leaves(&self) -> impl Iterator<Item = Result<Arc<OpenLeaf>>> {
        self.leaves_under(&self.shape.trees[0])
    }

    /// The leaves of a part of its own tree, and then those of the dictionaries in that part.
    pub fn leaves_under(&self, part: &Node) -> impl Iterator<Item = Result<Arc<OpenLeaf>>> {
        let mut leaves = Vec::new();
        let mut trees = vec![0];
        let mut next = 0;
        while let Some(&tree) = trees.get(next) {
            let node = if tree == 0 { part } else { &self.shape.trees[tree] };
            let mut numbers = Vec::new();
            node.leaves(&mut numbers);
            leaves.extend(numbers.into_iter().map(|leaf| (tree, leaf)));
            node.dictionaries(&mut trees);
            next += 1;
        }
        leaves.into_iter().map(|(tree, leaf)| self.leaf(tree, leaf))
    }

    /// One of the leaves of `tree`.
    pub fn leaf(&self, tree: usize, leaf: usize) -> Result<Arc<OpenLeaf>> {
        let in_column =
            |error: Error| error.within(format!("column {:?}", self.shape.leaves[leaf].path));
        let parse = || Box::new(self.parse_leaf(tree, leaf).map(Arc::new).map_err(in_column));
        self.leaves[leaf].get_or_init(parse).clone()
    }

    fn parse_leaf(&self, tree: usize, leaf: usize) -> Result<OpenLeaf> {
        let bytes = self.stored_leaves[leaf].clone();
        let meta = LeafMeta::decode(bytes, self.tree_rows(tree), self.file_len)?;
        Encoding::check_known(meta.encodings)?;
        if let Some(relation) = &meta.relation {
            relation.check()?;
            ensure!(leaf == 0 && self.shape.leaves[0].can_relate(), "a relation of a nested field");
        }
        let id = (self.position as u64) << 32 | leaf as u64;
        let lookup_costs = meta.index.iter().map(|_| AtomicU64::new(0)).collect();
        Ok(OpenLeaf { id, tree, shape: self.shape.leaves[leaf].clone(), meta, lookup_costs })
    }
}

impl OpenLeaf {
    /// Says where in this leaf an error happened.
    #[cold]
    pub fn locate(&self, error: Error, rows: Range<u64>) -> Error {
        error.in_rows(rows).within(format!("column {:?}", self.shape.path))
    }

    /// The statistics of some of its pages, if they all have some.
    pub fn page_summaries(&self, pages: &[PageMeta]) -> Result<Option<Summaries>> {
        let mut summaries = Summaries::new(self.shape.value_type);
        for page in pages {
            let statistics = page.statistics.as_ref().filter(|_| self.shape.is_flat());
            let Some(statistics) = statistics else { return Ok(None) };
            summaries
                .push_page(statistics)
                .map_err(|error| self.locate(error, page.rows.clone()))?;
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
            .map_err(|error| self.locate(error, header.rows(0..header.len())))
    }
}
