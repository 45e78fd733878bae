//! Picks a method for an encode task, by trying the candidates on a sample.
//!
//! It takes three steps, so that only the second has to wait for the leaf's task before it:
//! [`Analysis::new`], [`Analysis::decide`] and [`Decision::into_encoder`].

mod dictionary;
mod distinct;
mod numbers;
mod settings;
mod text;

use std::sync::Arc;

use dictionary::{Dictionary, Proposal};
use numbers::Scored;
pub use settings::Settings;
use text::TextChoice;

use super::codecs::dictionary::Coded;
use super::encoder::{Choice, Encoder};
use super::ints::{BLOCK, IntWriter};
use super::{Encoding, ValueType, Values, sample};

/// What a task hands on to the next one of its leaf.
#[derive(Default)]
pub struct ReusableModels {
    dictionary: Option<Dictionary>,
    text: Option<TextChoice>,
}

/// What can be learnt of a task's values without waiting for the task before it.
pub struct Analysis<'a> {
    values: &'a Values,
    settings: Settings,
    /// The best method so far, other than a dictionary.
    best: Scored,
    coded: Option<Coded>,
    /// The bytes of the dictionary's codes for each byte of the values.
    code_ratio: f64,
}

pub struct Decision<'a> {
    analysis: Analysis<'a>,
    /// The dictionary, if that won.
    proposal: Option<Proposal>,
}

impl<'a> Analysis<'a> {
    pub fn new(values: &'a Values, settings: Settings) -> Self {
        let best = Scored { choice: Choice::PLAIN, score: 1.0 };
        let mut analysis = Self { values, settings, best, coded: None, code_ratio: 0.0 };
        if values.size() == 0 {
            return analysis;
        }
        let ranges = sample::runs(values.len(), BLOCK, 12);
        let mut sample = Values::new(settings.value_type);
        // Long strings that repeat are rare, and a sample of them would be large.
        if values.size() / values.len() <= 1024 || settings.forced.is_some() {
            sample.gather(values, ranges.clone());
        }
        if settings.value_type != ValueType::Bytes {
            analysis.best = numbers::choose(values, &sample, &settings);
        }
        analysis.coded = dictionary::try_coding(values, &sample, &settings, analysis.best.score);
        if let Some(coded) = &analysis.coded {
            let codes: Vec<u32> = ranges.flat_map(|range| &coded.codes[range]).copied().collect();
            let mut out = Vec::new();
            IntWriter::new(settings.entropy()).write(&codes, &mut out);
            analysis.code_ratio = out.len() as f64 / sample.size().max(1) as f64;
        }
        analysis
    }

    /// Makes the choice, and updates what the next task can reuse.
    pub fn decide(mut self, models: &mut ReusableModels) -> Decision<'a> {
        let settings = self.settings;
        let size = self.values.size().max(1) as f64;
        let propose = |coded| Proposal::new(coded, models.dictionary.as_ref(), settings.value_type);
        let mut proposal = self.coded.as_ref().map(propose);
        let dictionary_score = proposal.as_ref().map_or(f64::INFINITY, |proposal| {
            settings.score(Encoding::Dictionary, self.code_ratio + proposal.cost as f64 / size)
        });
        // No other encoding of text gets near a dictionary this good, and training them takes time.
        if let Values::Bytes(text) = self.values
            && dictionary_score > 0.15
        {
            // Text is scored by its bytes alone. Its lengths take about half a byte each.
            let text_bytes = text.data.len() as f64;
            let length_bytes = 0.5 * text.len() as f64;
            let to_beat = (dictionary_score * size - length_bytes) / text_bytes;
            self.best = text::choose(text, &settings, to_beat, &mut models.text);
            self.best.score = (self.best.score * text_bytes + length_bytes) / size;
        }
        proposal.take_if(|_| dictionary_score >= self.best.score && settings.forced.is_none());
        if let Some(Proposal { dictionary, .. }) = &proposal {
            let fits = 2 * dictionary.entries.size() <= settings.model_memory;
            models.dictionary = fits.then(|| dictionary.clone());
        }
        Decision { analysis: self, proposal }
    }
}

impl<'a> Decision<'a> {
    pub fn into_encoder(self) -> Encoder<'a> {
        let Analysis { values, settings, best, coded, .. } = self.analysis;
        let encoder =
            |choice| Encoder::new(values, settings.value_type, choice, settings.entropy());
        let Some((proposal, coded)) = self.proposal.zip(coded) else { return encoder(best.choice) };
        let model = Some(proposal.dictionary.model.clone());
        let coded = Arc::new(proposal.recode(coded));
        let choice = Choice { encoding: Encoding::Dictionary, method: Some(coded.clone()), model };
        let mut encoder = encoder(choice);
        encoder.dictionary = Some(coded);
        encoder
    }
}
