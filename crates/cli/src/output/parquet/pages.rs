//! Parquet's pages as bytes: plain ones from Arrow's writer, and dictionary-encoded ones made from those.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::RecordBatch;
use bytes::Bytes;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

/// As Parquet's writer has it for the other columns.
const ZSTD_LEVEL: i32 = 1;

/// A data page of version 1, unpacked.
pub struct PlainPage {
    /// Counts the nulls too.
    num_values: u32,
    /// The repetition and the definition levels, each after its length.
    levels: Bytes,
    values: Bytes,
}

/// The pages of a `chunk` in `file` that was written without a dictionary.
pub fn read(
    file: &Bytes,
    chunk: &ColumnChunkMetaData,
) -> Result<impl Iterator<Item = Result<PlainPage>> + use<>> {
    let column = chunk.column_descr_ptr();
    let pages = SerializedPageReader::new(Arc::new(file.clone()), chunk, 0, None)?;
    Ok(pages.map(move |page| {
        let page = page?;
        let mut values = page.buffer().clone();
        let mut levels_len = 0;
        for most in [column.max_rep_level(), column.max_def_level()] {
            if most > 0 {
                levels_len += prefixed_len(&values[levels_len..])?;
            }
        }
        let levels = values.split_to(levels_len);
        Ok(PlainPage { num_values: page.num_values(), levels, values })
    }))
}

/// The length of the first item, with the four bytes that give it.
fn prefixed_len(bytes: &[u8]) -> Result<usize> {
    let prefix = bytes.first_chunk().context("a page is cut short")?;
    Ok(4 + u32::from_le_bytes(*prefix) as usize)
}

/// The plain encoding of each value that isn't null, in a batch of one flat column.
pub fn plain_values(batch: &RecordBatch) -> Result<Vec<Bytes>> {
    let properties = WriterProperties::builder()
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let mut file = Vec::new();
    let mut writer = ArrowWriter::try_new(&mut file, batch.schema(), Some(properties.build()))?;
    writer.write(batch)?;
    let metadata = writer.close()?;
    let file = Bytes::from(file);

    let mut all = Vec::new();
    for chunk in metadata.row_groups().iter().flat_map(|group| group.columns()) {
        for page in read(&file, chunk)? {
            let mut values = page?.values;
            while !values.is_empty() {
                let len = match chunk.column_type() {
                    Type::BYTE_ARRAY => prefixed_len(&values)?,
                    Type::FIXED_LEN_BYTE_ARRAY => chunk.column_descr().type_length() as usize,
                    Type::INT64 | Type::DOUBLE => 8,
                    _ => 4,
                };
                all.push(values.split_to(len));
            }
        }
    }
    Ok(all)
}

pub fn write_dictionary<'a>(
    sink: &mut TrackedWrite<Vec<u8>>,
    entries: impl ExactSizeIterator<Item = &'a Bytes>,
) -> Result<PageWriteSpec> {
    let num_values = entries.len().try_into()?;
    let body: Vec<u8> = entries.flatten().copied().collect();
    write(sink, &body, |buf| Page::DictionaryPage {
        buf,
        num_values,
        encoding: Encoding::PLAIN,
        is_sorted: false,
    })
}

/// Writes a page of 32-bit integers as keys into a dictionary of that many `entries`.
pub fn write_keys(
    sink: &mut TrackedWrite<Vec<u8>>,
    page: &PlainPage,
    entries: usize,
) -> Result<PageWriteSpec> {
    let keys: Vec<_> = page.values.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let bit_width = entries.max(2).next_power_of_two().ilog2();
    let mut body = page.levels.to_vec();
    body.push(bit_width as u8);
    append_bit_packed_run(&keys, bit_width, &mut body);
    write(sink, &body, |buf| Page::DataPage {
        buf,
        num_values: page.num_values,
        encoding: Encoding::RLE_DICTIONARY,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    })
}

/// One run of Parquet's hybrid of run lengths and bit-packing, which leaves repeats to zstd.
fn append_bit_packed_run(keys: &[u32], bit_width: u32, out: &mut Vec<u8>) {
    let groups = keys.len().div_ceil(8);
    if groups == 0 {
        return;
    }
    let mut header = (groups << 1) | 1;
    while header >= 0x80 {
        out.push(header as u8 | 0x80);
        header >>= 7;
    }
    out.push(header as u8);

    let mut pending = 0u64;
    let mut pending_bits = 0;
    for &key in keys.iter().chain(std::iter::repeat(&0)).take(8 * groups) {
        pending |= u64::from(key) << pending_bits;
        pending_bits += bit_width;
        while pending_bits >= 8 {
            out.push(pending as u8);
            pending >>= 8;
            pending_bits -= 8;
        }
    }
}

fn write(
    sink: &mut TrackedWrite<Vec<u8>>,
    body: &[u8],
    page: impl FnOnce(Bytes) -> Page,
) -> Result<PageWriteSpec> {
    let compressed = zstd::bulk::compress(body, ZSTD_LEVEL)?;
    let page = CompressedPage::new(page(compressed.into()), body.len());
    Ok(SerializedPageWriter::new(sink).write_page(page)?)
}
