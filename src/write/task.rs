//! An encode task: some rows of one leaf, to chunks.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use futures::channel::oneshot;
use futures::future::Shared;

use super::chunk_size::ChunkSizer;
use super::leaf_options::LeafOptions;
use super::relations::Dependent;
use crate::column::{Cut, Leaf, chunk, realign};
use crate::encoding::ints::IntWriter;
use crate::encoding::{
    Analysis, Encoder, Encoding, Keys, Predictions, Relations, ReusableModels, StoredModel,
    ValueType, Values, encodings_of, to_integers,
};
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
    pub leaning: Option<Leaning>,
    /// To the tasks of the columns that are mapped from this one.
    pub keys_out: Option<oneshot::Sender<Keys>>,
}

/// The same rows of the columns that a task leans on.
pub struct Leaning {
    pub dependent: Arc<Dependent>,
    pub references: Vec<Reference>,
}

#[derive(Clone)]
pub struct Reference {
    pub values: Arc<Leaf>,
    pub value_type: ValueType,
    /// Its codes, which come only if its own task picks a dictionary.
    pub keys: Option<Shared<oneshot::Receiver<Keys>>>,
}

impl Leaning {
    /// Puts what the references say of each value of `leaf` in `relations`.
    async fn predict(self, leaf: &Leaf, relations: &mut Relations) -> Result<()> {
        let Dependent { relation, exponent, .. } = &*self.dependent;
        let mut keys = None;
        if relation.is_map() {
            let Some(receiver) = self.references[0].keys.clone() else { return Ok(()) };
            let Ok(received) = receiver.await else { return Ok(()) };
            keys = Some(received);
        }
        let validity = leaf.validity(0..leaf.rows());
        let mut references = self.references.iter();
        let integers = relation.predict(|term| {
            let Some(Reference { values: source, value_type, .. }) = references.next() else {
                return Ok(Vec::new());
            };
            let integers = match &keys {
                Some(keys) => keys.of_values(),
                None => {
                    to_integers(Cow::Borrowed(&source.values), *value_type, term.exponent as u8)
                }
            };
            Ok(realign(integers, source.validity(0..source.rows()).as_ref(), validity.as_ref()))
        })?;
        match keys {
            Some(keys) => relations.keys = Some((keys, integers)),
            None => {
                let references = self.references.len();
                relations.predictions =
                    Some(Predictions { integers, exponent: *exponent, references });
            }
        }
        Ok(())
    }
}

/// What a task returns.
pub struct Encoded {
    /// The chunks, end to end.
    pub bytes: Bytes,
    pub chunks: Vec<ChunkEntry>,
    pub model: Option<Arc<StoredModel>>,
    /// One for each chunk, if the leaf is flat.
    pub summaries: Summaries,
    pub encodings: u64,
}

impl EncodeTask {
    pub async fn run(self) -> Result<Encoded> {
        let Self {
            options,
            values: mut leaf,
            part,
            size,
            models_in,
            models_out,
            leaning,
            keys_out,
        } = self;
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
        let mut relations = Relations { is_key: keys_out.is_some(), ..Relations::default() };
        if let Some(leaning) = leaning {
            leaning.predict(&leaf, &mut relations).await?;
        }
        let analysis = Analysis::new(&leaf.values, options.settings, relations);
        let mut models = match models_in {
            Some(receiver) => receiver.await.unwrap_or_default(),
            None => ReusableModels::default(),
        };
        let decision = analysis.decide(&mut models);
        _ = models_out.send(models);
        let (encoder, keys) = decision.into_encoder();
        if let Some((sender, keys)) = keys_out.zip(keys) {
            _ = sender.send(keys);
        }

        let is_fragment = part.is_some_and(|part| part.row_end.is_some());
        let start = if is_fragment { Cut::before_fragment(&leaf) } else { Cut::before_rows(&leaf) };
        write_chunks(&leaf, start, encoder, &options)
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
    let mut level_ints = IntWriter::new(options.settings.ints(encoder.choice.has_long_chunks));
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
    encodings |= encodings_of(level_ints.used);
    let model = encoder.choice.model;
    if model.as_ref().is_some_and(|model| model.encoding == Encoding::LargeDictionary) {
        encodings |= Encoding::LargeDictionary.bit();
    }
    out.shrink_to_fit();
    Ok(Encoded { bytes: out.into(), chunks, model, summaries, encodings })
}
