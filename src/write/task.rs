//! An encode task: some rows of one leaf, to chunks.

use std::sync::Arc;

use bytes::Bytes;
use futures::channel::oneshot;

use super::chunk_size::ChunkSizer;
use super::leaf_options::LeafOptions;
use crate::column::{Cut, Leaf, chunk};
use crate::encoding::ints::IntWriter;
use crate::encoding::{Analysis, Encoder, Encoding, ReusableModels, StoredModel, Values};
use crate::filter::Summaries;
use crate::format::{ChunkEntry, chunk_checksum};
use crate::{Error, Result, check_interrupt, kernel, memory};

pub struct EncodeTask {
    pub options: LeafOptions,
    pub values: Arc<Leaf>,
    /// The part for this task, if the values are too many for one.
    pub part: Option<Cut>,
    /// The bytes of those values.
    pub size: usize,
    /// From the leaf's task before, and to the one after. Nothing else orders a leaf's tasks.
    pub models_in: Option<oneshot::Receiver<ReusableModels>>,
    pub models_out: oneshot::Sender<ReusableModels>,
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

impl EncodeTask {
    pub async fn run(self) -> Result<Encoded> {
        let Self { options, values: mut leaf, part, size, models_in, models_out } = self;
        // A huge value is copied to its part, and encoders make buffers of up to twice its size.
        memory::ensure_available(size, 4)?;
        let shape = &options.shape;
        if let Some(part) = &part {
            let mut own = Leaf::new(shape);
            own.extend(&leaf, &part.from, &part.to);
            leaf = Arc::new(own);
        }
        // Arrays from other languages arrive unchecked, and a reader would refuse these.
        if let (true, Values::Bytes(text)) = (shape.is_text(), &leaf.values)
            && !kernel::is_utf8(&text.offsets, &text.data)
        {
            let path = &shape.path;
            return Err(Error::invalid(format!("column {path:?} holds a string that isn't UTF-8")));
        }
        let analysis = Analysis::new(&leaf.values, options.settings);
        let mut models = match models_in {
            Some(receiver) => receiver.await.unwrap_or_default(),
            None => ReusableModels::default(),
        };
        let decision = analysis.decide(&mut models);
        _ = models_out.send(models);

        let is_fragment = part.is_some_and(|part| part.row_end.is_some());
        let start = if is_fragment { Cut::before_fragment(&leaf) } else { Cut::before_rows(&leaf) };
        write_chunks(&leaf, start, decision.into_encoder(), &options)
    }
}

/// Encodes all that comes after the cut `last`.
fn write_chunks(
    leaf: &Leaf,
    mut last: Cut,
    mut encoder: Encoder,
    options: &LeafOptions,
) -> Result<Encoded> {
    let shape = &options.shape;
    let mut level_ints = IntWriter::new(options.settings.entropy());
    let mut sizer = ChunkSizer::new(options, &encoder);
    // Reserving for the worst case saves growing, and what isn't used is never touched.
    let mut out = Vec::new();
    memory::reserve_exact(&mut out, leaf.size() / 32 * 33 + 512)?;
    let mut chunks = Vec::new();
    let mut summaries = Summaries::new(shape.value_type);
    let mut encodings = 0;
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
    encodings |= if level_ints.used_entropy { Encoding::Pco.bit() } else { 0 };
    out.shrink_to_fit();
    Ok(Encoded { bytes: out.into(), chunks, model: encoder.model().cloned(), summaries, encodings })
}
