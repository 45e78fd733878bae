//! Joins checkpoints into the metadata that the file would have had, had it ended with the last of them.
//!
//! Where one is lost, each leaf gets a page without bytes in its stead. So the rows that need
//! it are found like any other damaged ones, even those that need only its entries of a dictionary.

use bytes::Bytes;
use prost::Message;

use crate::column::Shape;
use crate::error::ensure;
use crate::format::{ColumnMeta, encode_end, parse, proto};
use crate::{Error, Result};

/// The end of a file, to follow its first `offset` bytes.
pub fn join(checkpoints: Vec<proto::Checkpoint>, offset: u64) -> Result<Bytes> {
    let mut table = proto::Table::default();
    let mut columns = Vec::new();
    for (number, checkpoint) in checkpoints.into_iter().enumerate() {
        if number == 0 {
            columns = checkpoint.columns.iter().map(Column::like).collect();
        }
        ensure!(columns.len() == checkpoint.columns.len(), "{SCHEMAS_DIFFER}");
        for (column, more) in columns.iter_mut().zip(checkpoint.columns) {
            column.append(more)?;
        }
        table = checkpoint.table.unwrap_or_default();
    }
    let columns = columns.into_iter().map(Column::finish).collect::<Result<Vec<_>>>()?;
    Ok(encode_end(offset, columns, &table).concat().into())
}

const SCHEMAS_DIFFER: &str = "its checkpoints have different schemas";

struct Column {
    fields: Vec<proto::Field>,
    leaves: Vec<Leaf>,
    dictionaries: Vec<proto::Dictionary>,
}

#[derive(Clone, Default)]
struct Leaf {
    message: proto::Leaf,
    rows: u64,
}

impl Column {
    /// One without rows.
    fn like(other: &proto::Column) -> Self {
        Self {
            fields: other.fields.clone(),
            leaves: vec![Leaf::default(); other.leaves.len()],
            dictionaries: vec![proto::Dictionary::default(); other.dictionaries.len()],
        }
    }

    fn append(&mut self, more: proto::Column) -> Result<()> {
        let is_alike = self.fields == more.fields
            && self.leaves.len() == more.leaves.len()
            && self.dictionaries.len() == more.dictionaries.len();
        ensure!(is_alike, "{SCHEMAS_DIFFER}");
        for (leaf, more) in self.leaves.iter_mut().zip(more.leaves) {
            leaf.append(parse(more)?)?;
        }
        for (versions, more) in self.dictionaries.iter_mut().zip(more.dictionaries) {
            versions.first_rows.extend(more.first_rows);
            versions.entries.extend(more.entries);
            versions.starts.extend(more.starts);
        }
        Ok(())
    }

    fn finish(self) -> Result<proto::Column> {
        let Self { fields, leaves, mut dictionaries } = self;
        let mut column = proto::Column { fields, ..Default::default() };
        let field = ColumnMeta::decode(column.encode_to_vec().into())?.field;
        let shape = Shape::new(&field).map_err(Error::corrupt)?;
        let mut first_leaf = shape.trees[0].leaf_count;
        for (tree, versions) in shape.trees[1..].iter().zip(&mut dictionaries) {
            // A reader wants a version at row 0, and one that ends where the tree does. Either may have
            // been in a lost checkpoint, so an empty version that no row uses meets both needs.
            let tree_rows = leaves.get(first_leaf).map_or(0, |leaf| leaf.rows);
            versions.first_rows.insert(0, 0);
            versions.entries.insert(0, 0);
            versions.starts.insert(0, tree_rows);
            first_leaf += tree.leaf_count;
        }
        column.leaves = leaves.iter().map(|leaf| leaf.message.encode_to_vec().into()).collect();
        column.dictionaries = dictionaries;
        Ok(column)
    }
}

impl Leaf {
    fn append(&mut self, more: proto::Leaf) -> Result<()> {
        ensure!(more.earlier_rows >= self.rows, "its checkpoints are out of order");
        let pages = &mut self.message.pages;
        if more.earlier_rows > self.rows {
            let offset = pages.last().map_or(0, proto::Page::end);
            let rows = more.earlier_rows - self.rows;
            pages.push(proto::Page { offset, rows, ..Default::default() });
        }
        let new_rows = more.pages.iter().map(|page| page.rows);
        self.rows = new_rows.fold(more.earlier_rows, u64::saturating_add);
        pages.extend(more.pages);
        // Both are of all the pages so far.
        self.message.encodings = more.encodings;
        self.message.relation = more.relation;
        Ok(())
    }
}
