//! Cuts some rows of a leaf into chunks, and encodes each by the method that its task chose.

use std::sync::Arc;

use bytes::Bytes;

use super::chunk_size::ChunkSizer;
use super::leaf_options::LeafOptions;
use crate::column::{Cut, Leaf, chunk};
use crate::encoding::ints::IntWriter;
use crate::encoding::{Choice, Encoder, Encoding, StoredModel, encodings_of};
use crate::filter::Summaries;
use crate::format::{ChunkEntry, chunk_checksum};
use crate::{Result, check_interrupt, memory};

pub struct Encoded {
    /// The chunks, end to end.
    pub bytes: Bytes,
    pub chunks: Vec<ChunkEntry>,
    pub model: Option<Arc<StoredModel>>,
    /// One for each chunk, if the leaf is flat.
    pub summaries: Summaries,
    pub encodings: u64,
}

/// Encodes all that lies within `part`.
pub fn write_chunks(
    leaf: &Leaf,
    part: &Cut,
    choice: Choice,
    options: &LeafOptions,
) -> Result<Encoded> {
    let shape = &options.shape;
    let ints = options.settings.ints(choice.has_long_chunks);
    let mut sizer = ChunkSizer::new(options, &choice);
    let mut encoder = Encoder::new(&leaf.values, shape.value_type, choice, ints);
    encoder.confine_to(part.values());
    let mut level_ints = IntWriter::new(ints);
    // Reserving for the worst case saves growing, and what isn't used is never touched.
    let mut out = Vec::new();
    let size = leaf.size_between(shape, &part.from, &part.to);
    memory::reserve_exact(&mut out, size / 32 * 33 + 512)?;
    let mut chunks = Vec::new();
    let mut summaries = Summaries::new(shape.value_type);
    let mut encodings = 0;
    let mut last = part.start();
    while let Some(cut) = last.next(leaf, shape, sizer.bounds, sizer.row_bounds) {
        check_interrupt()?;
        let start = out.len();
        chunk::write_levels(&leaf.levels, &cut.from, &cut.to, &mut level_ints, &mut out);
        let used = encoder.write(cut.values(), &mut out);
        let len = out.len() - start;
        if !sizer.accepts(leaf.size_between(shape, &cut.from, &cut.to), len, cut.rows) {
            out.truncate(start);
            continue;
        }
        chunks.push(ChunkEntry {
            len: len as u32,
            rows: cut.rows as u32,
            decoded_size: leaf.decoded_size_between(shape, &cut.from, &cut.to) as u32,
            checksum: chunk_checksum(&out[start..]),
        });
        if shape.is_flat() {
            summaries.summarize(&leaf.values, cut.values(), &encoder);
        }
        encodings |= used;
        last = cut;
    }
    encodings |= encodings_of(level_ints.used);
    let model = encoder.choice.model;
    if model.as_ref().is_some_and(|model| model.encoding == Encoding::LargeDictionary) {
        encodings |= Encoding::LargeDictionary.bit();
    }
    out.shrink_to_fit();
    Ok(Encoded { bytes: out.into(), chunks, model, summaries, encodings })
}
