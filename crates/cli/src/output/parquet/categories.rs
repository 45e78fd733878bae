//! A column chunk whose dictionary page has the entries of Arrow's dictionary, in order and with the unused ones.

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int32Array, RecordBatch};
use arrow_schema::{DataType, Field};
use arrow_select::take::take;
use bytes::Bytes;
use indexmap::IndexSet;
use parquet::basic::{Compression, Encoding};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::TrackedWrite;
use parquet::schema::types::ColumnDescPtr;

use super::pages;

/// The entries of one leaf's dictionaries in one row group.
pub struct Categories {
    is_ordered: bool,
    /// How many of them the leaf's keys can tell apart.
    capacity: usize,
    /// Each in Parquet's plain encoding.
    entries: IndexSet<Bytes>,
    added_bytes: usize,
    latest: Option<Dictionary>,
}

struct Dictionary {
    values: ArrayRef,
    /// Where each value is among the entries.
    positions: Int32Array,
}

pub struct Chunk {
    pub pages: Bytes,
    pub metadata: ColumnCloseResult,
}

impl Categories {
    /// `None` unless the leaf is a dictionary.
    pub fn of(leaf: &Field) -> Option<Self> {
        let DataType::Dictionary(keys, _) = leaf.data_type() else { return None };
        let key_bits = 8 * keys.primitive_width()? - usize::from(keys.is_signed_integer());
        Some(Self {
            is_ordered: leaf.dict_is_ordered() == Some(true),
            capacity: 1 << key_bits.min(31),
            entries: IndexSet::new(),
            added_bytes: 0,
            latest: None,
        })
    }

    /// What came after the first dictionary, which would be as large in a new row group.
    pub fn added_bytes(&self) -> usize {
        self.added_bytes
    }

    /// Whether the leaf's dictionary can share a page with the earlier ones. Two orders can't.
    pub fn admit(&self, leaf: &ArrayRef) -> bool {
        let values = leaf.as_any_dictionary().values();
        let can_add = !self.is_ordered && self.entries.len() + values.len() <= self.capacity;
        self.entries.is_empty() || can_add || self.latest.as_ref().is_some_and(|it| it.is(values))
    }

    /// The position of each row's value among the entries.
    pub fn keys(&mut self, leaf: &ArrayRef) -> Result<ArrayRef> {
        let leaf = leaf.as_any_dictionary();
        let dictionary = match self.latest.take() {
            Some(latest) if latest.is(leaf.values()) => latest,
            _ => self.add(leaf.values())?,
        };
        let keys = take(&dictionary.positions, leaf.keys(), None)?;
        self.latest = Some(dictionary);
        Ok(keys)
    }

    fn add(&mut self, values: &ArrayRef) -> Result<Dictionary> {
        let is_first = self.entries.is_empty();
        let batch = RecordBatch::try_from_iter([("entry", values.clone())])?;
        let mut encoded = pages::plain_values(&batch)?.into_iter();
        let mut positions = Int32Array::builder(values.len());
        for row in 0..values.len() {
            if values.is_null(row) {
                positions.append_null();
                continue;
            }
            let entry = encoded.next().context("a dictionary's entry wasn't encoded")?;
            // A copy, so that one new entry doesn't keep a page of old ones.
            let (position, is_new) = self.entries.insert_full(Bytes::copy_from_slice(&entry));
            if is_new && !is_first {
                self.added_bytes += size_of::<Bytes>() + entry.len();
            }
            positions.append_value(position.try_into()?);
        }
        Ok(Dictionary { values: values.clone(), positions: positions.finish() })
    }

    /// The chunk of the `column`, from the one in `drafted` that has its [`Self::keys`].
    pub fn chunk(
        &self,
        drafted: &Bytes,
        keys: ColumnCloseResult,
        column: &ColumnDescPtr,
    ) -> Result<Chunk> {
        let mut sink = TrackedWrite::new(Vec::new());
        let dictionary = pages::write_dictionary(&mut sink, self.entries.iter())?;
        let mut uncompressed_size = dictionary.uncompressed_size;
        let mut offset_index = keys.offset_index;
        let mut locations = offset_index.iter_mut().flat_map(|index| &mut index.page_locations);
        for page in pages::read(drafted, &keys.metadata)? {
            let written = pages::write_keys(&mut sink, &page?, self.entries.len())?;
            uncompressed_size += written.uncompressed_size;
            if let Some(location) = locations.next() {
                location.offset = written.offset.try_into()?;
                location.compressed_page_size = written.compressed_size.try_into()?;
            }
        }
        let pages = Bytes::from(sink.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(Compression::ZSTD(Default::default()))
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(keys.metadata.num_values())
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(dictionary.compressed_size.try_into()?)
            .set_total_compressed_size(pages.len().try_into()?)
            .set_total_uncompressed_size(uncompressed_size.try_into()?)
            .build()?;
        let metadata = ColumnCloseResult {
            bytes_written: pages.len() as u64,
            rows_written: keys.rows_written,
            metadata,
            bloom_filter: None,
            // Its bounds are those of the keys.
            column_index: None,
            offset_index,
        };
        Ok(Chunk { pages, metadata })
    }
}

impl Dictionary {
    fn is(&self, values: &ArrayRef) -> bool {
        self.values.to_data().ptr_eq(&values.to_data()) || *self.values == **values
    }
}
