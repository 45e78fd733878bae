//! A page's header: the place, rows, decoded size and checksum of each chunk, and their models.

use std::ops::Range;

use bytes::Bytes;
use prost::Message;

use super::limits::MAX_PAGE_CHUNKS;
use super::{Block, PageMeta, checksum, parse, proto};
use crate::encoding::MAX_STREAM_LEN;
use crate::error::ensure;
use crate::wire::{Flat, Input};
use crate::{Result, kernel};

/// What a header says of one chunk.
#[derive(Clone, Copy)]
pub struct ChunkEntry {
    pub len: u32,
    /// The rows that start in it. A chunk with none continues a row, and holds nothing else.
    pub rows: u32,
    pub decoded_size: u32,
    pub checksum: u32,
}

/// Half of the hash: there are many chunks, and a damaged one passes once in four billion times.
pub fn chunk_checksum(chunk: &[u8]) -> u32 {
    checksum(chunk) as u32
}

/// A header that agrees with its page's metadata.
pub struct PageHeader {
    first_byte: u64,
    first_row: u64,
    checksums: Bytes,
    /// Running totals from zero, with one more item than there are chunks.
    bytes: Vec<u32>,
    rows: Vec<u32>,
    decoded_sizes: Vec<u32>,
    /// Ascending, from the first chunk.
    models: Vec<proto::ModelRun>,
    pub statistics: Option<Block>,
    /// The bytes of all its chunks, if they were read with it. They are yet to be checked.
    held_chunks: Bytes,
}

impl PageHeader {
    /// For a header that will start at `offset`.
    pub fn encode(
        offset: u64,
        chunks: &[ChunkEntry],
        mut models: Vec<proto::ModelRun>,
        mut statistics: Option<Block>,
    ) -> Vec<u8> {
        for block in models.iter_mut().flat_map(|run| &mut run.model).chain(&mut statistics) {
            block.offset = offset - block.offset;
        }
        let mut table: Vec<u8> =
            chunks.iter().flat_map(|chunk| chunk.checksum.to_le_bytes()).collect();
        let mut put = |field: fn(&ChunkEntry) -> u32| {
            Flat::write(&Vec::from_iter(chunks.iter().map(field)), &mut table);
        };
        put(|chunk| chunk.len);
        put(|chunk| chunk.rows);
        put(|chunk| chunk.decoded_size);
        proto::PageHeader { chunks: chunks.len() as u32, table: table.into(), models, statistics }
            .encode_to_vec()
    }

    /// The bytes may go on to the end of the page, whose chunks it then holds.
    pub fn decode(mut bytes: Bytes, page: &PageMeta) -> Result<Self> {
        let held_chunks =
            Bytes::copy_from_slice(&bytes.split_off(bytes.len().min(page.header.len as usize)));
        page.header.verify(&bytes, "page header")?;
        let proto::PageHeader { chunks, table, mut models, mut statistics } = parse(bytes)?;
        ensure!((1..=MAX_PAGE_CHUNKS).contains(&(chunks as usize)), "a page of {chunks} chunks");
        let mut input = Input(&table);
        let count = chunks as usize;
        let checksums = Bytes::copy_from_slice(input.take(4 * count)?);
        let mut totals = |expected: u64, most_each: usize| {
            let mut totals = Vec::with_capacity(count + 1);
            totals.push(0);
            Flat::read(&mut input, count)?.unpack(0..count, &mut totals);
            let adds_up = kernel::sum(&totals) == expected && expected <= u64::from(u32::MAX);
            let all_fit = kernel::all_below(&totals, most_each);
            ensure!(adds_up && all_fit, "a page's chunks don't add up");
            kernel::running_sum(&mut totals, 0);
            Ok(totals)
        };
        let first_byte = page.header.range().end;
        let bytes = totals(page.extent.end - first_byte, usize::MAX)?;
        let rows = totals(page.rows.end - page.rows.start, MAX_STREAM_LEN + 1)?;
        let decoded_sizes = totals(page.decoded_size, usize::MAX)?;
        ensure!(page.continues == (rows[1] == 0), "a page disagrees on whether it continues a row");
        let in_order = models.is_sorted_by(|a, b| a.first_chunk < b.first_chunk);
        let in_page = models.last().is_none_or(|run| run.first_chunk < chunks);
        ensure!(in_order && in_page, "models out of order");
        let model_blocks = models.iter_mut().flat_map(|run| &mut run.model).map(|block| (block, 0));
        let statistics_block = statistics.as_mut().map(|block| (block, page.extent.start));
        for (block, least) in model_blocks.chain(statistics_block) {
            let fits = (block.len..=page.header.offset - least).contains(&block.offset);
            ensure!(fits, "a page's statistics or models are out of place");
            block.offset = page.header.offset - block.offset;
        }
        let first_row = page.rows.start;
        Ok(Self {
            first_byte,
            first_row,
            checksums,
            bytes,
            rows,
            decoded_sizes,
            models,
            statistics,
            held_chunks,
        })
    }

    /// The bytes of some chunks, if it holds them.
    #[inline]
    pub fn held(&self, chunks: Range<usize>) -> Option<&[u8]> {
        self.held_chunks.get(self.bytes[chunks.start] as usize..self.bytes[chunks.end] as usize)
    }

    pub fn len(&self) -> usize {
        self.rows.len() - 1
    }

    pub fn memory_size(&self) -> usize {
        self.held_chunks.len()
            + size_of::<Self>()
            + 16 * self.rows.len()
            + size_of_val(self.models.as_slice())
    }

    /// Where these chunks are in the file.
    #[inline]
    pub fn extent(&self, chunks: Range<usize>) -> Range<u64> {
        let at = |chunk: usize| self.first_byte + u64::from(self.bytes[chunk]);
        at(chunks.start)..at(chunks.end)
    }

    /// The rows that start in these chunks.
    #[inline]
    pub fn rows(&self, chunks: Range<usize>) -> Range<u64> {
        let at = |chunk: usize| self.first_row + u64::from(self.rows[chunk]);
        at(chunks.start)..at(chunks.end)
    }

    /// The rows that these chunks, of which there are some, hold any part of.
    pub fn touched_rows(&self, chunks: Range<usize>) -> Range<u64> {
        let continues = self.rows[chunks.start] == self.rows[chunks.start + 1];
        let rows = self.rows(chunks);
        rows.start - u64::from(continues)..rows.end
    }

    #[inline]
    pub fn decoded_size(&self, chunks: Range<usize>) -> u64 {
        u64::from(self.decoded_sizes[chunks.end] - self.decoded_sizes[chunks.start])
    }

    /// The chunks that hold any part of `rows`, which isn't empty.
    #[inline]
    pub fn chunks_of(&self, rows: &Range<u64>) -> Range<usize> {
        let ends = &self.rows[1..];
        let before = |row: u64| move |&end: &u32| self.first_row + u64::from(end) <= row;
        let first = ends.partition_point(before(rows.start));
        // A lookup mostly ends in the chunk that it starts in.
        if ends.get(first).is_some_and(|end| !before(rows.end)(end)) {
            return first..first + 1;
        }
        // The chunks that end within the rows, and the next one if it starts within them.
        let ended = first + ends[first..].partition_point(before(rows.end));
        first..ended + usize::from(ended < self.len() && self.rows(ended..ended).start < rows.end)
    }

    /// Checks that these are the bytes of that chunk.
    #[inline]
    pub fn verify(&self, chunk: usize, bytes: &[u8]) -> Result<()> {
        let stored = self.checksums.as_chunks().0[chunk];
        ensure!(chunk_checksum(bytes) == u32::from_le_bytes(stored), "it fails its checksum");
        Ok(())
    }

    /// All chunks, in runs that have one model or none.
    pub fn runs(&self) -> impl Iterator<Item = (Option<Block>, Range<usize>)> {
        let starts = || self.models.iter().map(|run| run.first_chunk as usize);
        let models = [None].into_iter().chain(self.models.iter().map(|run| run.model));
        let ranges = [0].into_iter().chain(starts()).zip(starts().chain([self.len()]));
        models.zip(ranges.map(|(start, end)| start..end)).filter(|run| !run.1.is_empty())
    }

    #[inline]
    pub fn model_of(&self, chunk: usize) -> Option<Block> {
        let after = self.models.partition_point(|run| run.first_chunk as usize <= chunk);
        self.models[..after].last()?.model
    }

    /// Each model that some chunks use, and those chunks.
    pub fn models(&self) -> impl Iterator<Item = (Block, Range<usize>)> {
        self.runs().filter_map(|(model, chunks)| Some((model?, chunks)))
    }
}
