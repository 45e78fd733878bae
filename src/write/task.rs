//! An encode task: some rows of one leaf, to chunks.

use std::borrow::Cow;
use std::sync::Arc;

use futures::channel::oneshot;
use futures::future::Shared;

use super::chunks::{Encoded, write_chunks};
use super::leaf_options::LeafOptions;
use super::relations::Dependent;
use crate::column::{Cut, Leaf, realign};
use crate::encoding::{
    Analysis, Keys, Predictions, Relations, ReusableModels, ValueType, Values, to_integers,
};
use crate::pool::Spawner;
use crate::{Error, Result, kernel, memory};

/// Text is slow to compress, so a task leaves that to a job for each *segment* of about this size.
const SEGMENT_BYTES: usize = 384 << 10;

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
                unreachable!("each term has its reference");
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

impl EncodeTask {
    pub async fn run(self, jobs: Spawner) -> Result<Vec<Encoded>> {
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
        let (choice, keys) = decision.into_choice();
        if let Some((sender, keys)) = keys_out.zip(keys) {
            _ = sender.send(keys);
        }

        let is_fragment = part.is_some_and(|part| part.row_end.is_some());
        let whole = Cut::whole(&leaf, is_fragment);
        let is_slow = leaf.values.all_string_bytes() > 2 * SEGMENT_BYTES
            && choice.method.is_some()
            && choice.dictionary.is_none();
        if is_fragment || !is_slow || choice.has_long_chunks {
            return Ok(vec![write_chunks(&leaf, &whole, choice, &options)?]);
        }
        let start = |segment: Cut| {
            let leaf = leaf.clone();
            let choice = choice.clone();
            let options = options.clone();
            jobs.spawn_next(async move { write_chunks(&leaf, &segment, choice, &options) })
        };
        let segments =
            Vec::from_iter(whole.split(&leaf, shape, SEGMENT_BYTES).into_iter().map(start));
        let mut encoded = Vec::new();
        for segment in segments {
            encoded.push(segment.await?);
        }
        Ok(encoded)
    }
}
