//! One column as it is written: which leaves it has, and the versions of its dictionaries.

use std::ops::Range;

use arrow_data::ArrayData;
use arrow_schema::Schema;

use super::WriterOptions;
use super::versions::Versions;
use crate::column::{self, Leaf, Node, Shape};
use crate::format::limits::{MAX_LEAVES, MAX_VALUE_BYTES};
use crate::format::{self, proto};
use crate::{Encoding, Error, Result};

pub struct ColumnState {
    pub shape: Shape,
    trees: Vec<Tree>,
    /// For each dictionary's tree, the row where its current version starts.
    version_starts: Vec<u64>,
}

struct Tree {
    /// Numbered across all columns.
    leaves: Range<usize>,
    rows: u64,
    /// For a dictionary's tree.
    versions: Versions,
}

/// Rows for one tree of a column: the table's, or a dictionary's entries.
#[derive(Clone)]
pub struct TreeArray {
    pub column: usize,
    pub tree: usize,
    pub data: ArrayData,
    /// Those of them that are to be stored.
    pub rows: Range<usize>,
}

impl ColumnState {
    pub fn all_of(schema: &Schema, options: &WriterOptions) -> Result<Vec<Self>> {
        let mut columns = Vec::new();
        let mut leaf_count = 0;
        for field in schema.fields() {
            let in_column = |error: Error| error.within(format!("column {:?}", field.name()));
            let shape = Shape::new(field).map_err(in_column)?;
            format::check_field(field).map_err(in_column)?;
            let trees = Vec::from_iter(shape.trees.iter().map(|tree| {
                leaf_count += tree.leaf_count;
                let mut inner = Vec::new();
                tree.dictionaries(&mut inner);
                // Entries with dictionaries or short run ends of their own depend on what came before.
                let may_share = inner.is_empty()
                    && !tree.has_short_ends
                    && Encoding::SharedEntries.is_within(options.compatibility);
                let mut versions = Versions::default();
                versions.memory =
                    may_share.then_some((options.budget.models() / schema.fields().len()) as u64);
                Tree { leaves: leaf_count - tree.leaf_count..leaf_count, rows: 0, versions }
            }));
            if leaf_count > MAX_LEAVES {
                return Err(Error::limit(format!(
                    "there are more leaf columns than the limit of {MAX_LEAVES}"
                )));
            }
            columns.push(Self { shape, version_starts: vec![0; trees.len()], trees });
        }
        Ok(columns)
    }

    pub fn leaves(&self) -> Range<usize> {
        let first = self.trees[0].leaves.start;
        first..first + self.shape.leaves.len()
    }

    pub fn leaves_of(&self, array: &TreeArray) -> Range<usize> {
        self.trees[array.tree].leaves.clone()
    }

    pub fn node_of(&self, array: &TreeArray) -> &Node {
        &self.shape.trees[array.tree]
    }

    /// Notes that `array` is next for its tree, and adds each dictionary in it that changed to `changed`.
    pub fn announce(&mut self, array: &TreeArray, changed: &mut Vec<TreeArray>) -> Result<()> {
        let mut dictionaries = Vec::new();
        if self.trees.len() > 1 {
            column::dictionaries(self.node_of(array), &array.data, &mut dictionaries);
        }
        let first_row = self.trees[array.tree].rows;
        for (tree, entries) in dictionaries {
            if !self.trees[tree].versions.change_to(&self.shape, tree, entries) {
                continue;
            }
            let mut version =
                TreeArray { column: array.column, tree, data: entries.clone(), rows: 0..0 };
            let size = self.checked_size(&version, 0..entries.len(), "a dictionary")?;
            let versions = &mut self.trees[tree].versions;
            version.rows = versions.add(&self.shape, tree, entries, size, first_row);
            self.version_starts[tree] = versions.current_start();
            changed.push(version.clone());
            self.announce(&version, changed)?;
        }
        self.trees[array.tree].rows += array.rows.len() as u64;
        Ok(())
    }

    /// Refuses rows that a reader would have to hold in one array, and couldn't.
    pub fn checked_size(&self, array: &TreeArray, rows: Range<usize>, what: &str) -> Result<u64> {
        let size = column::decoded_size(self.node_of(array), &array.data, rows, MAX_VALUE_BYTES);
        if size > MAX_VALUE_BYTES {
            return Err(Error::limit(format!(
                "{what} of column {:?} is larger than the limit of {MAX_VALUE_BYTES} bytes",
                self.name()
            )));
        }
        Ok(size)
    }

    /// Copies rows into the queues of the array's leaves.
    pub fn shred(&self, array: &TreeArray, rows: Range<usize>, queues: &mut [Leaf]) -> Result<()> {
        column::shred(self.node_of(array), &array.data, rows, &self.version_starts, queues)
            .map_err(|error| error.within(format!("column {:?}", self.name())))
    }

    /// Whether versions of any of its dictionaries share entries.
    pub fn has_shared_entries(&self) -> bool {
        self.trees.iter().any(|tree| tree.versions.has_shared())
    }

    pub fn checkpoint_versions(&mut self) -> Vec<proto::Dictionary> {
        self.trees[1..].iter_mut().map(|tree| tree.versions.checkpoint_description()).collect()
    }

    pub fn take_versions(&mut self) -> Vec<proto::Dictionary> {
        self.trees[1..].iter_mut().map(|tree| tree.versions.take_description()).collect()
    }

    fn name(&self) -> &str {
        self.shape.trees[0].field.name()
    }
}
