//! An encode task: some rows of one leaf, to chunks.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use bytes::Bytes;

use super::recipe::Recipe;
use crate::column::{Bounds, Cut, Leaf, chunk};
use crate::encoding::ints::IntWriter;
use crate::encoding::{Encoder, Encoding, Heritage, MAX_STREAM_LEN, StoredModel, Survey, Values};
use crate::filter::Summaries;
use crate::format::{ChunkEntry, chunk_checksum};
use crate::{Error, Result, check_interrupt, kernel, memory};

/// A chunk that a block codec compresses holds at most this much, unless it is one value.
const MAX_OPAQUE_BYTES: usize = 64 << 10;
/// Entropy-coded chunks hold at most this many values, which a lookup may all decode.
const MAX_ENTROPY_VALUES: usize = 16 << 10;
/// A reader sizes its batches by the weights of chunks, so they mustn't be coarse.
const MAX_CHUNK_WEIGHT: u64 = 1 << 20;

/// A task's turn with the [`Heritage`] of its leaf.
pub struct Turn {
    from: Option<mpsc::Receiver<Heritage>>,
    to: mpsc::SyncSender<Heritage>,
    has_decided: Arc<AtomicBool>,
}

/// The turns of one leaf's tasks.
#[derive(Default)]
pub struct Turns {
    last: Option<mpsc::Receiver<Heritage>>,
    has_decided: Arc<AtomicBool>,
}

impl Turns {
    pub fn next(&mut self) -> Turn {
        let (to, next) = mpsc::sync_channel(1);
        Turn { from: self.last.replace(next), to, has_decided: self.has_decided.clone() }
    }

    /// Whether the first task is yet to make its choice, which may take long if it trains a model.
    pub fn is_undecided(&self) -> bool {
        self.last.is_some() && !self.has_decided.load(Ordering::Relaxed)
    }
}

impl Turn {
    /// A leaf's jobs start in order, so the task before this one is running and the wait ends.
    fn take<T>(self, work: impl FnOnce(&mut Heritage) -> T) -> T {
        let mut heritage = self.from.and_then(|from| from.recv().ok()).unwrap_or_default();
        let result = work(&mut heritage);
        _ = self.to.send(heritage);
        self.has_decided.store(true, Ordering::Relaxed);
        result
    }
}

/// What a task returns.
pub struct Encoded {
    /// The chunks, end to end.
    pub bytes: Bytes,
    pub chunks: Vec<ChunkEntry>,
    pub model: Option<StoredModel>,
    /// One for each chunk, if the leaf is flat.
    pub summaries: Summaries,
    pub encodings: u64,
}

/// Encodes whole rows, or with `is_piece` a part of one.
pub fn encode(recipe: &Recipe, leaf: &Leaf, is_piece: bool, turn: Turn) -> Result<Encoded> {
    let Recipe { shape, settings, .. } = recipe;
    // Arrays from other languages arrive unchecked, and a reader would refuse these.
    if let (true, Values::Bytes(text)) = (shape.is_text(), &leaf.values)
        && !kernel::is_utf8(&text.offsets, &text.data)
    {
        return Err(Error::invalid(format!(
            "column {:?} holds a string that isn't UTF-8",
            shape.path
        )));
    }
    let survey = Survey::new(&leaf.values, *settings);
    let mut encoder = turn.take(|heritage| survey.decide(heritage)).into_encoder();
    let (mut ints, mut sizer) = (IntWriter::new(settings.entropy()), Sizer::new(recipe, &encoder));
    // Room for the worst case saves growing, and what isn't used is never touched.
    let mut out = Vec::new();
    memory::reserve_exact(&mut out, leaf.size() / 32 * 33 + 512)?;
    let (mut chunks, mut encodings) = (Vec::new(), 0);
    let mut summaries = Summaries::new(shape.value_type);

    let mut last = if is_piece { Cut::before_piece(leaf) } else { Cut::before_rows(leaf) };
    while let Some(cut) = last.next(leaf, shape, sizer.bounds, sizer.row_bounds) {
        check_interrupt()?;
        let (start, values) = (out.len(), cut.from[leaf.tracks.len()]..cut.to[leaf.tracks.len()]);
        chunk::write_tracks(&leaf.tracks, &cut.from, &cut.to, &mut ints, &mut out);
        let used = encoder.write(values.clone(), &mut out);
        let (size, len) = (leaf.size_between(shape, &cut.from, &cut.to), out.len() - start);
        if !sizer.accepts(size, len, cut.rows) {
            out.truncate(start);
            continue;
        }
        let weight = leaf.weight_between(shape, &cut.from, &cut.to) as u32;
        let checksum = chunk_checksum(&out[start..]);
        chunks.push(ChunkEntry { len: len as u32, rows: cut.rows as u32, weight, checksum });
        if shape.is_flat() {
            summaries.summarize(&leaf.values, values, &encoder);
        }
        encodings |= used;
        last = cut;
    }
    encodings |= if ints.used_entropy { Encoding::Pco.bit() } else { 0 };
    out.shrink_to_fit();
    Ok(Encoded { bytes: out.into(), chunks, model: encoder.model().cloned(), summaries, encodings })
}

/// Steers chunks toward an encoded size, by how well the last one compressed.
struct Sizer {
    target: usize,
    most: usize,
    bounds: Bounds,
    row_bounds: Bounds,
    is_first: bool,
    is_retry: bool,
}

impl Sizer {
    fn new(recipe: &Recipe, encoder: &Encoder) -> Self {
        // A scan keeps an opaque chunk of each leaf decoded, so in a wide table they are smaller.
        let opaque = recipe.settings.allowance.clamp(4 << 10, 4 * MAX_OPAQUE_BYTES);
        let (target, most, items) = match (encoder.is_block_codec(), recipe.settings.entropy()) {
            (true, _) => (recipe.block_chunk_bytes, opaque.min(MAX_OPAQUE_BYTES), MAX_STREAM_LEN),
            (false, true) => (recipe.chunk_bytes, opaque, MAX_ENTROPY_VALUES),
            (false, false) => (recipe.chunk_bytes, usize::MAX, MAX_STREAM_LEN),
        };
        let bounds = Bounds { items, size: most.min(2 * target), weight: MAX_CHUNK_WEIGHT };
        let row_bounds = Bounds { items, size: (4 * target).min(most), weight: u64::MAX };
        Self { target, most, bounds, row_bounds, is_first: true, is_retry: false }
    }

    /// Learns from a chunk. If that is far off the target, asks for it to be cut once more.
    fn accepts(&mut self, size: usize, len: usize, rows: usize) -> bool {
        let (tried, fitting) = (self.bounds.size, size as u64 * self.target as u64 / len as u64);
        self.bounds.size = (fitting as usize).clamp(self.target.min(self.most), self.most);
        let too_large = len > 3 * self.target;
        let too_small =
            std::mem::take(&mut self.is_first) && self.bounds.size > 2 * tried && 2 * size > tried;
        self.is_retry = !self.is_retry && rows > 1 && (too_large || too_small);
        !self.is_retry
    }
}
