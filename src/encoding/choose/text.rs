//! Picks and trains a method for strings that are mostly distinct.
//!
//! Training is too slow to repeat for each task, so a choice is reused while it holds.

use std::cell::OnceCell;

use super::numbers::Scored;
use super::settings::Settings;
use crate::encoding::codec::{Trained, Training};
use crate::encoding::codecs::zstd;
use crate::encoding::encoder::Choice;
use crate::encoding::model::StoredModel;
use crate::encoding::{ByteValues, Encoding, Profile, Values, sample};

/// About the memory that a trained method holds.
const TRAINED_BYTES: usize = 800 << 10;
/// The most text that any method is trained on.
const MAX_TRAINING_BYTES: usize = 700 << 10;
/// The bytes that training again must be expected to save, for each byte that it makes of its sample.
const TRAINING_PRICE: f64 = 0.4;
/// About what the length of a string takes.
const LENGTH_BYTES: f64 = 0.4;
/// Symbols are short, so even text that is all repeats takes a code for every dozen bytes.
const LEAST_SYMBOL_RATIO: f64 = 0.1;
/// Only long repeats get text below this score, so without those no trial is worth its time.
const BEST_USUAL_SCORE: f64 = 0.15;

/// While a choice does as well as it did, LZ4 is asked about only one task in this many.
const TASKS_A_CHECK: usize = 3;
/// Binary values of this mean size are files of some format, which hold few words.
const BLOB_BYTES: usize = 4 << 10;

/// A choice, and how well it and LZ4 did on the text that it was made for.
#[derive(Clone)]
pub struct TextChoice {
    choice: Choice,
    score: f64,
    ratio: f64,
    lz4_ratio: f64,
    /// That of the best codec that needs no training.
    block_ratio: f64,
    /// The text that there was to train on.
    bytes: usize,
    /// What it has cost since then to do worse.
    lost_bytes: f64,
    reuses: usize,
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
    let is_short = text.data.len() < 64 * text.len();
    let is_beaten = to_beat < BEST_USUAL_SCORE && (is_short || to_beat < BEST_USUAL_SCORE / 16.0);
    if text.data.is_empty() || settings.forced == Some(Encoding::Plain) || is_beaten {
        return plain;
    }
    let mut trials = Trials::new(text, settings);
    if let Some(reused) = previous.as_mut().and_then(|previous| trials.reuse(previous)) {
        return reused;
    }
    if let Some(previous) = previous {
        trials.retrain(previous);
    }
    if trials.best.is_none() {
        trials.run(to_beat);
    }
    let Some(best) = trials.best else { return plain };
    let fits = best.choice.model.is_none() || settings.model_memory >= TRAINED_BYTES;
    *previous = fits.then(|| best.clone());
    Scored { choice: best.choice, score: best.score }
}

struct Trials<'a> {
    text: &'a ByteValues,
    settings: &'a Settings,
    /// A few long parts of the text, as block codecs will see it.
    blocks: OnceCell<ByteValues>,
    /// Many short ones, for other codecs.
    stretches: OnceCell<ByteValues>,
    lz4_ratio: OnceCell<f64>,
    block_ratio: f64,
    best: Option<TextChoice>,
}

impl<'a> Trials<'a> {
    fn new(text: &'a ByteValues, settings: &'a Settings) -> Self {
        let (blocks, stretches, lz4_ratio) = Default::default();
        Self { text, settings, blocks, stretches, lz4_ratio, block_ratio: 1.0, best: None }
    }

    fn blocks(&self) -> &ByteValues {
        let bytes = &self.text.data;
        let ranges = sample::runs(bytes.len(), sample::BLOCK_BYTES, 4);
        self.blocks.get_or_init(|| ranges.map(|range| &bytes[range]).collect())
    }

    fn lz4_ratio(&self) -> f64 {
        *self.lz4_ratio.get_or_init(|| self.measure(&self.untrained(Encoding::Lz4)))
    }

    fn untrained(&self, encoding: Encoding) -> Choice {
        let no_sample = Values::new(self.settings.value_type);
        Choice::prepare(encoding, &no_sample, self.settings.profile).unwrap_or(Choice::PLAIN)
    }

    /// The tasks that a model is likely to serve: a full one is seldom the last.
    fn tasks(&self) -> usize {
        // Nearly a task's default size. Where tasks are smaller, each pays for its model in full.
        const FULL_BYTES: usize = 15 << 17;
        if self.text.data.len() + 4 * self.text.len() > FULL_BYTES { 3 } else { 1 }
    }

    /// As much of the text as one long chunk holds.
    fn window(&self) -> &'a [u8] {
        &self.text.data[..self.text.data.len().min(self.settings.long_chunk_bytes())]
    }

    /// The bytes that a choice makes of each byte.
    fn ratio(&self, choice: &Choice) -> f64 {
        if choice.encoding == Encoding::Lz4 { self.lz4_ratio() } else { self.measure(choice) }
    }

    fn measure(&self, choice: &Choice) -> f64 {
        let sample = match choice.encoding.codec().is_block_codec {
            true if choice.has_long_chunks => &ByteValues::from_iter([self.window()]),
            true => self.blocks(),
            false => self.stretches.get_or_init(|| sample::stretches(self.text, 0)),
        };
        let bytes = choice
            .method
            .as_ref()
            .and_then(|method| method.measure(sample, self.settings.ints(false)));
        bytes.map_or(1.0, |bytes| bytes as f64 / sample.data.len() as f64)
    }

    /// The score of the strings, lengths and all, if their bytes shrink to `ratio`.
    fn score(&self, choice: &Choice, ratio: f64, model_bytes: f64) -> f64 {
        let text_bytes = self.text.data.len() as f64;
        let count = self.text.len() as f64;
        let bytes = ratio * text_bytes + LENGTH_BYTES * count + model_bytes;
        let penalty = if choice.has_long_chunks { self.settings.long_chunk_penalty() } else { 1.0 };
        penalty * self.settings.score(choice.encoding, bytes / (text_bytes + 4.0 * count))
    }

    /// An earlier choice, unless it has by now lost more than training again would cost.
    fn reuse(&self, old: &mut TextChoice) -> Option<Scored> {
        let bytes = self.text.data.len();
        if bytes >= 4 * old.bytes {
            return None;
        }
        let is_slow_to_try = old.choice.has_long_chunks;
        if is_slow_to_try && !sample::has_repeats(self.window(), 1) {
            return None;
        }
        let overfit = old.choice.method.as_ref()?.overfit();
        let tried = (!is_slow_to_try).then(|| self.ratio(&old.choice));
        // LZ4 tells how much of a change is in the text itself, where no training would help.
        let is_unchanged =
            tried.is_some_and(|ratio| (0.9..=overfit).contains(&(ratio / old.ratio)));
        old.reuses += 1;
        let is_trusted = is_unchanged && !old.reuses.is_multiple_of(TASKS_A_CHECK);
        let lz4_ratio = if is_trusted { old.lz4_ratio } else { self.lz4_ratio() };
        let expected = old.ratio * lz4_ratio / old.lz4_ratio;
        let ratio = tried.unwrap_or(expected);
        old.lost_bytes += (ratio - overfit * expected).max(0.0) * bytes as f64;
        let price = TRAINING_PRICE * old.bytes.min(MAX_TRAINING_BYTES) as f64 * old.ratio;
        let holds = old.lost_bytes < price && lz4_ratio > old.lz4_ratio / 2.0;
        holds.then(|| Scored {
            choice: old.choice.clone(),
            score: self.score(&old.choice, ratio, 0.0),
        })
    }

    /// Trains the same encoding again, and tries no other, if the text is of the kind that it won on.
    fn retrain(&mut self, old: &TextChoice) {
        let is_alike = self.text.data.len() < 4 * old.bytes
            && (0.8..1.25).contains(&(self.lz4_ratio() / old.lz4_ratio));
        if is_alike && old.choice.model.is_some() {
            self.block_ratio = old.block_ratio;
            self.train(old.choice.encoding, f64::INFINITY);
            self.best.take_if(|best| best.score > 1.25 * old.score);
        }
    }

    fn run(&mut self, to_beat: f64) {
        let Settings { profile, forced, .. } = *self.settings;
        let is_forced = forced.is_some();
        // There is no trial of plain: a chunk that a block codec can't shrink is stored plain, and
        // among blobs that mostly don't compress, a few often do.
        self.block_ratio = self.lz4_ratio();
        for encoding in self.settings.candidates() {
            let is_outclassed = encoding == Encoding::Lz4 && profile == Profile::Compact;
            let choice = self.untrained(encoding);
            if choice.method.is_some()
                && (is_forced || self.text.data.len() >= 64 && !is_outclassed)
            {
                self.block_ratio = self.consider(choice);
            }
        }
        let is_long = self.text.data.len() > 2 * sample::BLOCK_BYTES;
        if !is_forced
            && is_long
            && (profile == Profile::Compact || sample::has_repeats(self.window(), 1))
        {
            let method = zstd::for_long_chunks(profile);
            self.consider(Choice { has_long_chunks: true, ..Choice::of(Encoding::Zstd, method) });
        }
        // The most promising goes first, since its score may save training the others.
        let mut encodings = Vec::from_iter(self.settings.candidates());
        encodings.sort_by(|a, b| self.hoped_for(*a).total_cmp(&self.hoped_for(*b)));
        for encoding in encodings {
            let to_beat = self.best.as_ref().map_or(to_beat, |best| best.score.min(to_beat));
            let is_outdone =
                encoding == Encoding::Zstd && self.settings.allows(Encoding::ZstdDictionary);
            if !is_outdone
                && (is_forced || self.may_gain(encoding) && self.hoped_for(encoding) < to_beat)
            {
                self.train(encoding, to_beat);
            }
        }
    }

    /// Whether the text has patterns of the kind that a model of this encoding learns.
    fn may_gain(&self, encoding: Encoding) -> bool {
        let are_blobs =
            !self.settings.is_text && self.text.data.len() >= BLOB_BYTES * self.text.len();
        self.block_ratio < 0.85 && (encoding.codec().is_block_codec || !are_blobs)
    }

    /// Considers a trained method, unless training shows that it can't score below `to_beat`.
    fn train(&mut self, encoding: Encoding, to_beat: f64) {
        let is_forced = self.settings.forced.is_some();
        let untrained = Choice { encoding, ..Choice::PLAIN };
        let training = Training {
            text: self.text,
            profile: self.settings.profile,
            is_forced,
            block_ratio: self.block_ratio,
            tasks: self.tasks(),
            would_win: &|ratio| is_forced || self.score(&untrained, ratio, 0.0) < to_beat,
        };
        if let Some(Trained { method, model }) = (encoding.codec().train)(&training) {
            let model = Some(StoredModel::new(encoding, model));
            self.consider(Choice { model, ..Choice::of(encoding, method) });
        }
    }

    /// The best score that training is likely to give. No model does much better than zstd alone.
    fn hoped_for(&self, encoding: Encoding) -> f64 {
        let best_ratio = self.best.as_ref().map_or(1.0, |best| best.ratio).min(self.block_ratio);
        let ratio = match encoding.codec().is_block_codec {
            true => 0.7 * best_ratio,
            // Here a trial is worth its time even if it seldom wins.
            false if self.settings.profile == Profile::Compact => 0.65 * best_ratio,
            false => 0.65 * best_ratio + LEAST_SYMBOL_RATIO,
        };
        self.score(&Choice { encoding, ..Choice::PLAIN }, ratio, 0.0)
    }

    /// Keeps the choice if it is the best so far, and returns its ratio.
    fn consider(&mut self, choice: Choice) -> f64 {
        let bytes = self.text.data.len();
        let ratio = self.ratio(&choice);
        let model_bytes = choice.model.as_ref().map_or(0, |model| model.bytes().len());
        let score = self.score(&choice, ratio, model_bytes as f64 / self.tasks() as f64);
        if self.best.as_ref().is_none_or(|best| score < best.score) {
            self.best = Some(TextChoice {
                choice,
                score,
                ratio,
                lz4_ratio: self.lz4_ratio(),
                block_ratio: self.block_ratio,
                bytes,
                lost_bytes: 0.0,
                reuses: 0,
            });
        }
        ratio
    }
}
