//! Picks and trains a method for strings that are mostly distinct.
//!
//! Training is too slow to repeat for each task, so a choice is reused while it holds.

use super::numbers::Scored;
use super::settings::Settings;
use crate::encoding::codec::{Trained, Training};
use crate::encoding::encoder::{Choice, store_model};
use crate::encoding::{ByteValues, Encoding, Profile, Values, sample};

/// About the memory that a trained method holds.
const TRAINED_BYTES: usize = 512 << 10;
/// The most text that any method is trained on.
const MAX_TRAINING_BYTES: usize = 700 << 10;
/// The bytes that training again must be expected to save, for each byte that it makes of its sample.
const TRAINING_PRICE: f64 = 0.25;

/// A choice, and how well it and LZ4 did on the text that it was made for.
#[derive(Clone)]
pub struct TextChoice {
    choice: Choice,
    score: f64,
    ratio: f64,
    lz4_ratio: f64,
    /// The text that there was to train on.
    bytes: usize,
    /// What it has cost since then to do worse.
    lost_bytes: f64,
}

/// The best method for `text`, without training any that can't score below `to_beat`.
/// `previous` is the last task's choice, and then this one's.
pub fn choose(
    text: &ByteValues,
    settings: &Settings,
    to_beat: f64,
    previous: &mut Option<TextChoice>,
) -> Scored {
    let plain = Scored { choice: Choice::PLAIN, score: 1.0 };
    if text.data.is_empty() || settings.forced == Some(Encoding::Plain) {
        return plain;
    }
    let mut trials = Trials::new(text, settings);
    if let Some(reused) = previous.as_mut().and_then(|previous| trials.reuse(previous)) {
        return reused;
    }
    trials.run(to_beat);
    let Some(best) = trials.best else { return plain };
    let fits = best.choice.model.is_none() || settings.model_memory >= TRAINED_BYTES;
    *previous = fits.then(|| best.clone());
    Scored { choice: best.choice, score: best.score }
}

struct Trials<'a> {
    text: &'a ByteValues,
    settings: &'a Settings,
    /// A few long parts of the text, as block codecs will see it.
    blocks: ByteValues,
    /// Many short ones, for other codecs.
    stretches: ByteValues,
    lz4_ratio: f64,
    best: Option<TextChoice>,
}

impl<'a> Trials<'a> {
    fn new(text: &'a ByteValues, settings: &'a Settings) -> Self {
        let blocks = sample::runs(text.data.len(), sample::BLOCK_BYTES, 4);
        let blocks = blocks.map(|range| &text.data[range]).collect();
        let stretches = sample::stretches(text, 0);
        let mut trials = Self { text, settings, blocks, stretches, lz4_ratio: 1.0, best: None };
        trials.lz4_ratio = trials.ratio(&trials.untrained(Encoding::Lz4));
        trials
    }

    fn untrained(&self, encoding: Encoding) -> Choice {
        let no_sample = Values::new(self.settings.value_type);
        Choice::prepare(encoding, &no_sample, self.settings.profile).unwrap_or(Choice::PLAIN)
    }

    /// The bytes that a choice makes of each byte.
    fn ratio(&self, choice: &Choice) -> f64 {
        let is_block_codec = choice.encoding.codec().is_block_codec;
        let sample = if is_block_codec { &self.blocks } else { &self.stretches };
        let bytes = choice.method.as_ref().and_then(|method| method.measure(sample));
        bytes.map_or(1.0, |bytes| bytes as f64 / sample.data.len() as f64)
    }

    /// An earlier choice, unless it has by now lost more than training again would cost.
    fn reuse(&self, old: &mut TextChoice) -> Option<Scored> {
        let bytes = self.text.data.len();
        if bytes >= 4 * old.bytes {
            return None;
        }
        let ratio = self.ratio(&old.choice);
        // LZ4 tells how much of a change is in the text itself, where no training would help.
        let expected = old.ratio * self.lz4_ratio / old.lz4_ratio;
        let overfit = old.choice.method.as_ref()?.overfit();
        old.lost_bytes += (ratio - overfit * expected).max(0.0) * bytes as f64;
        let price = TRAINING_PRICE * old.bytes.min(MAX_TRAINING_BYTES) as f64 * old.ratio;
        let holds = old.lost_bytes < price && self.lz4_ratio > old.lz4_ratio / 2.0;
        let score = self.settings.score(old.choice.encoding, ratio);
        holds.then(|| Scored { choice: old.choice.clone(), score })
    }

    fn run(&mut self, to_beat: f64) {
        let Settings { profile, forced, .. } = *self.settings;
        let is_forced = forced.is_some();
        // There is no trial of plain: a chunk that a block codec can't shrink is stored plain, and
        // among blobs that mostly don't compress, a few often do.
        let mut block_ratio = self.lz4_ratio;
        for encoding in self.settings.candidates() {
            let is_outclassed = encoding == Encoding::Lz4 && profile == Profile::Compact;
            let choice = self.untrained(encoding);
            if choice.method.is_some()
                && (is_forced || self.text.data.len() >= 64 && !is_outclassed)
            {
                block_ratio = self.consider(choice, 0);
            }
        }
        // Symbols seldom do much better than zstd, so it shows when to skip their training.
        let to_beat = self.best.as_ref().map_or(to_beat, |best| best.score.min(to_beat));
        let hoped_for = self.settings.score(Encoding::OnPair, 0.65 * block_ratio);
        if !is_forced && (block_ratio > 0.85 || to_beat < hoped_for) {
            return;
        }
        let training = Training { text: self.text, profile, is_forced, block_ratio };
        for encoding in self.settings.candidates() {
            if let Some(Trained { method, model }) = (encoding.codec().train)(&training) {
                let stored = Some(store_model(encoding, &model));
                self.consider(
                    Choice { encoding, method: Some(method), model: stored },
                    model.len(),
                );
            }
        }
    }

    /// Keeps the choice if it is the best so far, and returns its ratio.
    fn consider(&mut self, choice: Choice, model_bytes: usize) -> f64 {
        let bytes = self.text.data.len();
        let ratio = self.ratio(&choice);
        // A model mostly serves later tasks too.
        let model_ratio = model_bytes as f64 / bytes as f64 / 2.0;
        let score = self.settings.score(choice.encoding, ratio) + model_ratio;
        if self.best.as_ref().is_none_or(|best| score < best.score) {
            let lz4_ratio = self.lz4_ratio;
            self.best =
                Some(TextChoice { choice, score, ratio, lz4_ratio, bytes, lost_bytes: 0.0 });
        }
        ratio
    }
}
