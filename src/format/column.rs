//! A column's metadata: its field, and where the pages of each of its leaves are.

use std::ops::Range;

use arrow_schema::{Field, FieldRef};
use bytes::Bytes;

use super::limits::{MAX_LEAVES, MAX_ROWS};
use super::{Block, field, parse, proto};
use crate::Result;
use crate::error::ensure;

pub fn describe_column(
    field: &Field,
    leaves: Vec<Bytes>,
    dictionaries: Vec<proto::Dictionary>,
) -> proto::Column {
    let mut fields = Vec::new();
    field::encode(field, &mut fields);
    proto::Column { fields, leaves, dictionaries }
}

pub struct ColumnMeta {
    pub field: FieldRef,
    /// Each for [`LeafMeta::decode`].
    pub leaves: Vec<Bytes>,
    pub dictionaries: Vec<Vec<Version>>,
}

/// One version of a caller's dictionary.
pub struct Version {
    /// The first row that uses it.
    pub first_row: u64,
    /// Its rows in the dictionary's own leaves.
    pub entries: Range<u64>,
}

impl ColumnMeta {
    pub fn decode(bytes: Bytes) -> Result<Self> {
        let column: proto::Column = parse(bytes)?;
        ensure!(column.leaves.len() <= MAX_LEAVES, "more leaves than a file can have");
        Ok(Self {
            field: field::decode(&mut column.fields.into_iter(), 1)?,
            leaves: column.leaves,
            dictionaries: column.dictionaries.iter().map(versions).collect::<Result<_>>()?,
        })
    }
}

fn versions(dictionary: &proto::Dictionary) -> Result<Vec<Version>> {
    let proto::Dictionary { first_rows, entries, starts } = dictionary;
    let in_order = first_rows.is_sorted() && first_rows.first().is_none_or(|&first| first == 0);
    ensure!(
        in_order && first_rows.len() == entries.len(),
        "a dictionary's versions are out of order"
    );
    ensure!(
        starts.is_empty() || starts.len() == entries.len(),
        "a dictionary's starts don't add up"
    );
    let mut versions = Vec::new();
    let mut end = 0;
    for (at, (&first_row, &count)) in first_rows.iter().zip(entries).enumerate() {
        let start = starts.get(at).copied().unwrap_or(end);
        end = start.saturating_add(count);
        ensure!(end <= MAX_ROWS, "a dictionary with more entries than a file can have");
        versions.push(Version { first_row, entries: start..end });
    }
    Ok(versions)
}

/// A leaf's pages, which between them start each of its rows once.
pub struct LeafMeta {
    pub encodings: u64,
    pub pages: Vec<PageMeta>,
    pub mean_row_size: u64,
    pub relation: Option<Box<proto::Relation>>,
    pub index: Vec<proto::IndexSegment>,
}

pub struct PageMeta {
    /// All its bytes: models, statistics, the header and last the chunks.
    pub extent: Range<u64>,
    pub header: Block,
    /// The rows that start in it.
    pub rows: Range<u64>,
    /// Whether it starts with more of the row before those.
    pub continues: bool,
    pub decoded_size: u64,
    pub statistics: Option<Box<proto::Statistics>>,
}

impl proto::Page {
    /// The byte after its last chunk.
    pub fn end(&self) -> u64 {
        let lengths = [self.header_start, self.header_len, self.chunks_len];
        lengths.into_iter().fold(self.offset, u64::saturating_add)
    }
}

impl PageMeta {
    /// Whether a recovery has put it in the place of pages that it couldn't find.
    pub fn is_stand_in(&self) -> bool {
        self.extent.is_empty()
    }

    /// The rows that it holds any part of.
    pub fn touched_rows(&self) -> Range<u64> {
        self.rows.start - u64::from(self.continues)..self.rows.end
    }
}

impl LeafMeta {
    pub fn decode(bytes: Bytes, rows: u64, file_len: u64) -> Result<Self> {
        let leaf: proto::Leaf = parse(bytes)?;
        let mut pages = Vec::with_capacity(leaf.pages.len());
        let mut row = 0;
        let mut last_end = 0;
        for page in leaf.pages {
            let offset = page.offset.saturating_add(page.header_start);
            let header = Block { offset, len: page.header_len, checksum: page.header_checksum };
            let extent = page.offset..page.end();
            ensure!(last_end <= extent.start && extent.end <= file_len, "a page out of place");
            let follows = if page.continues { row > 0 } else { page.rows > 0 };
            ensure!(follows && page.rows <= rows - row, "the rows of its pages don't add up");
            row += page.rows;
            last_end = extent.end;
            pages.push(PageMeta {
                extent,
                header,
                rows: row - page.rows..row,
                continues: page.continues,
                decoded_size: page.decoded_size,
                statistics: page.statistics.map(Box::new),
            });
        }
        ensure!(row == rows, "its pages hold {row} rows of {rows}");
        let decoded_size = pages.iter().map(|page| page.decoded_size).fold(0, u64::saturating_add);
        proto::IndexSegment::check_all(&leaf.index, rows)?;
        Ok(Self {
            index: leaf.index,
            relation: leaf.relation.map(Box::new),
            encodings: leaf.encodings,
            pages,
            mean_row_size: decoded_size / rows.max(1),
        })
    }

    /// The pages that hold any part of `rows`, which isn't empty.
    pub fn pages_of(&self, rows: &Range<u64>) -> Range<usize> {
        let first = self.pages.partition_point(|page| page.rows.end <= rows.start);
        let rest = &self.pages[first..];
        let count = rest.partition_point(|page| page.touched_rows().start < rows.end);
        first..first + count
    }
}
