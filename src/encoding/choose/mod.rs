//! Picks a method for an encode task, by trying the candidates on a sample.
//!
//! It takes three steps, so that only the second has to wait for the leaf's task before it:
//! [`Analysis::new`], [`Analysis::decide`] and [`Decision::into_choice`].

mod coded;
mod dictionary;
mod distinct;
mod numbering;
mod numbers;
mod settings;
mod text;

pub use coded::Keys;
use coded::{Coding, Votes, sampled_ranges};
use dictionary::{Dictionary, Proposal};
pub use numbering::Distinct;
use numbers::Scored;
pub use numbers::{Predictions, packed_bytes};
pub use settings::Settings;
use text::TextChoice;

use super::encoder::Choice;
use super::{Encoding, ValueType, Values};

/// How much worse a dictionary may be and still win, for a column that others are mapped from.
const KEY_ADVANTAGE: f64 = 1.3;

/// What a task hands on to the next one of its leaf.
#[derive(Default)]
pub struct ReusableModels {
    dictionary: Option<Dictionary>,
    text: Option<TextChoice>,
}

/// What a leaf has to do with others.
#[derive(Default)]
pub struct Relations {
    pub predictions: Option<Predictions>,
    /// Another column's codes, and its key beside each value.
    pub keys: Option<(Keys, Vec<i64>)>,
    /// Whether others are mapped from this one, which takes a dictionary.
    pub is_key: bool,
}

/// What can be learnt of a task's values without waiting for the task before it.
pub struct Analysis<'a> {
    values: &'a Values,
    settings: Settings,
    /// The best method so far, other than a dictionary.
    best: Scored,
    coding: Option<Coding>,
    votes: Option<Votes>,
    /// What a dictionary's score is divided by.
    dictionary_advantage: f64,
}

pub struct Decision<'a> {
    analysis: Analysis<'a>,
    /// If a dictionary won.
    dictionary: Option<(Proposal, Dictionary)>,
}

impl<'a> Analysis<'a> {
    pub fn new(values: &'a Values, settings: Settings, relations: Relations) -> Self {
        let best = Scored { choice: Choice::PLAIN, score: 1.0 };
        let dictionary_advantage = if relations.is_key { KEY_ADVANTAGE } else { 1.0 };
        let mut analysis =
            Self { values, settings, best, coding: None, votes: None, dictionary_advantage };
        if values.size() == 0 {
            return analysis;
        }
        let mut sample = Values::new(settings.value_type);
        // A sample of long strings would be large.
        if values.size() / values.len() <= 1024 {
            sample.gather(values, sampled_ranges(values.len()));
        }
        let mut to_beat = analysis.best.score;
        if settings.value_type != ValueType::Bytes {
            let chosen = numbers::choose(values, &sample, relations.predictions, &settings);
            analysis.best = chosen.best;
            to_beat = chosen.short_chunk_score;
        }
        if relations.is_key || relations.keys.is_some() {
            to_beat = f64::INFINITY;
        }
        analysis.coding = Coding::new(values, &sample, &settings, to_beat);
        if let Some((coding, (source, keys))) = analysis.coding.as_ref().zip(relations.keys) {
            analysis.votes = Some(Votes::count(coding, &source, &keys));
        }
        analysis
    }

    /// Makes the choice, and updates what the next task can reuse.
    pub fn decide(mut self, models: &mut ReusableModels) -> Decision<'a> {
        let settings = self.settings;
        let size = self.values.size().max(1);
        let propose = |coding| {
            Proposal::best(coding, models.dictionary.as_ref(), self.votes.as_ref(), &settings)
        };
        let mut proposal = self.coding.as_ref().map(propose);
        let score =
            |proposal: &Proposal| proposal.score(size, &settings) / self.dictionary_advantage;
        let dictionary_score = proposal.as_ref().map_or(f64::INFINITY, score);
        if let Values::Bytes(text) = self.values {
            self.best = text::choose(text, &settings, dictionary_score, &mut models.text);
        }
        proposal.take_if(|_| dictionary_score >= self.best.score && settings.forced.is_none());
        let dictionary = proposal.map(|proposal| {
            let dictionary = proposal.dictionary(&settings);
            let fits = 2 * dictionary.memory() <= settings.model_memory;
            models.dictionary = fits.then(|| dictionary.clone());
            (proposal, dictionary)
        });
        Decision { analysis: self, dictionary }
    }
}

impl Decision<'_> {
    /// The choice, and the keys for other columns if it is a dictionary.
    pub fn into_choice(self) -> (Choice, Option<Keys>) {
        let Analysis { best, coding, votes, .. } = self.analysis;
        let Some(((proposal, Dictionary { model, .. }), coding)) = self.dictionary.zip(coding)
        else {
            return (best.choice, None);
        };
        let encoding = proposal.encoding;
        let has_long_chunks =
            encoding == Encoding::Dictionary && coding.wants_long_chunks(proposal.code_bytes);
        let (coded, keys) = proposal.into_method(coding, votes, &model);
        let dictionary = Some(coded.clone());
        let choice = Choice {
            model: Some(model),
            has_long_chunks,
            dictionary,
            ..Choice::of(encoding, coded)
        };
        (choice, Some(keys))
    }
}
