//! One column as it is written: which leaves it has, and the versions of its dictionaries.

use std::ops::Range;

use arrow_data::ArrayData;
use arrow_schema::Schema;

use crate::column::{self, Leaf, Node, Shape};
use crate::format::limits::{MAX_LEAVES, MAX_VALUE_BYTES};
use crate::format::{self, proto};
use crate::{Error, Result};

pub struct ColumnState {
    pub shape: Shape,
    trees: Vec<Tree>,
    /// For each dictionary's tree, the row where its current version starts.
    version_starts: Vec<u64>,
}

#[derive(Default)]
struct Tree {
    /// Numbered across all columns.
    leaves: Range<usize>,
    rows: u64,
    /// For a dictionary's tree: the entries of its current version, and all its versions.
    entries: Option<ArrayData>,
    versions: proto::Dictionary,
}

/// Rows for one tree of a column: the table's, or a dictionary's entries.
pub struct TreeArray {
    pub column: usize,
    pub tree: usize,
    pub data: ArrayData,
}

impl ColumnState {
    pub fn all_of(schema: &Schema) -> Result<Vec<Self>> {
        let mut columns = Vec::new();
        let mut leaf_count = 0;
        for field in schema.fields() {
            let in_column = |error: Error| error.within(format!("column {:?}", field.name()));
            let shape = Shape::new(field).map_err(in_column)?;
            format::check_field(field).map_err(in_column)?;
            let trees = Vec::from_iter(shape.trees.iter().map(|tree| {
                leaf_count += tree.leaf_count;
                Tree { leaves: leaf_count - tree.leaf_count..leaf_count, ..Tree::default() }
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
            let last = self.trees[tree].entries.replace(entries.clone());
            if last.is_some_and(|last| column::same_rows(&self.shape, tree, &last, entries)) {
                continue;
            }
            let version = || TreeArray { column: array.column, tree, data: entries.clone() };
            self.check_size(&version(), 0..entries.len(), "a dictionary")?;
            self.trees[tree].versions.first_rows.push(first_row);
            self.trees[tree].versions.entries.push(entries.len() as u64);
            self.version_starts[tree] = self.trees[tree].rows;
            changed.push(version());
            self.announce(&version(), changed)?;
        }
        self.trees[array.tree].rows += array.data.len() as u64;
        Ok(())
    }

    /// Refuses rows that a reader would have to hold in one array, and couldn't.
    pub fn check_size(&self, array: &TreeArray, rows: Range<usize>, what: &str) -> Result<()> {
        let size = column::decoded_size(self.node_of(array), &array.data, rows, MAX_VALUE_BYTES);
        if size > MAX_VALUE_BYTES {
            return Err(Error::limit(format!(
                "{what} of column {:?} is larger than the limit of {MAX_VALUE_BYTES} bytes",
                self.name()
            )));
        }
        Ok(())
    }

    /// Copies rows into the queues of their leaves, given the queues of all.
    pub fn shred(&self, array: &TreeArray, rows: Range<usize>, queues: &mut [Leaf]) -> Result<()> {
        let queues = &mut queues[self.leaves_of(array)];
        column::shred(self.node_of(array), &array.data, rows, &self.version_starts, queues)
            .map_err(|error| error.within(format!("column {:?}", self.name())))
    }

    pub fn take_versions(&mut self) -> Vec<proto::Dictionary> {
        self.trees[1..].iter_mut().map(|tree| std::mem::take(&mut tree.versions)).collect()
    }

    fn name(&self) -> &str {
        self.shape.trees[0].field.name()
    }
}
