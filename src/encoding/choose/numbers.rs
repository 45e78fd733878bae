//! Picks a method for numbers.

use std::cell::LazyCell;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use super::coded::sampled_ranges;
use super::settings::Settings;
use crate::encoding::codecs::alp::Scale;
use crate::encoding::codecs::residual::Residuals;
use crate::encoding::encoder::{Choice, Encoder};
use crate::encoding::ints::{BLOCK, IntOptions};
use crate::encoding::{Encoding, MAX_STREAM_LEN, ValueType, Values, sample};

/// A choice and its [`Settings::score`].
pub struct Scored {
    pub choice: Choice,
    pub score: f64,
}

/// What other columns say of a task's numbers.
pub struct Predictions {
    /// One for each value.
    pub integers: Vec<i64>,
    /// For floats, the power of ten that makes them such integers.
    pub exponent: u8,
    /// The columns that it takes to make them.
    pub references: usize,
}

/// The best method for some numbers.
pub struct Chosen {
    pub best: Scored,
    /// The best score without long chunks. Those would serve a dictionary's codes as well.
    pub short_chunk_score: f64,
}

pub fn choose(
    values: &Values,
    sample: &Values,
    predictions: Option<Predictions>,
    settings: &Settings,
) -> Chosen {
    let is_forced = settings.forced.is_some();
    let score = if is_forced { f64::MAX } else { settings.score(Encoding::Plain, 1.0) };
    let mut trials = Trials { settings, best: Scored { choice: Choice::PLAIN, score } };
    let all = 0..sample.len();
    let mut ratio: f64 = 1.0;
    for encoding in settings.candidates().filter(|encoding| !encoding.codec().is_block_codec) {
        let Some(choice) = Choice::prepare(encoding, sample, settings.profile) else { continue };
        let own_ratio = trials.ratio(&choice, sample, slice::from_ref(&all));
        trials.consider(choice, own_ratio);
        ratio = ratio.min(own_ratio);
    }
    let sliceable = trials.best.choice.clone();
    if let Some(predictions) = predictions {
        trials.run_residuals(sample, predictions);
    }

    // Block codecs find repeated sequences, which the others can't, but only LZ4 is quick to ask.
    let prepare = |encoding| {
        Choice::prepare(encoding, values, settings.profile).filter(|_| settings.allows(encoding))
    };
    let mut choices = Vec::new();
    let block_len = sample::BLOCK_BYTES / 2 / settings.value_type.width();
    let mut ranges = Vec::from_iter(sample::runs(
        values.len(),
        block_len.min(values.len().div_ceil(16).max(BLOCK)),
        1,
    ));
    let may_gain = |encoding, ratio| settings.score(encoding, ratio) < trials.best.score;
    let lz4 = prepare(Encoding::Lz4).filter(|_| may_gain(Encoding::Lz4, ratio / 4.0));
    let lz4_ratio = lz4.as_ref().map_or(1.0, |lz4| trials.ratio(lz4, values, &ranges));
    choices.extend(lz4.filter(|_| may_gain(Encoding::Lz4, lz4_ratio)));
    // zstd seldom gets to less than half of what LZ4 does.
    if is_forced || (lz4_ratio < 0.9 && may_gain(Encoding::Zstd, lz4_ratio / 2.0)) {
        let is_slower = |encoding: &Encoding| encoding.is_opaque() && *encoding != Encoding::Lz4;
        choices.extend(settings.candidates().filter(is_slower).filter_map(prepare));
    }
    trials.run_elsewhere(choices, &sliceable, ratio, values, &ranges);

    let short_chunk_score = trials.best.score;
    ranges = Vec::from_iter(sample::runs(values.len(), MAX_STREAM_LEN, 1));
    let may_gain = settings.score(Encoding::Zstd, 0.0) < trials.best.score;
    if !is_forced && may_gain && sample::has_repeats(values.raw(ranges[0].clone()), values.width())
    {
        // zstd finds the same repeats in offsets as in the values' own bytes, and much sooner.
        let long = Choice { has_long_chunks: true, ..sliceable.clone() };
        let is_most = 2 * ranges[0].len() >= values.len();
        let ease = if is_most { 1.0 } else { ratio / trials.ratio(&sliceable, values, &ranges) };
        let trial = trials.trial(&long, values, &ranges);
        trials.consider(long, trial.ratio * ease);
        // Split floats have only their exponents in integers.
        let is_covered = trial.uses_zstd && sliceable.encoding != Encoding::Split;
        if let Some(zstd) = prepare(Encoding::Zstd).filter(|_| !is_covered) {
            let long = Choice { has_long_chunks: true, ..zstd };
            let ratio = trials.trial(&long, values, &ranges).ratio;
            trials.consider(long, ratio * ease);
        }
    }
    Chosen { best: trials.best, short_chunk_score }
}

/// What these integers take as one stream.
pub fn packed_bytes(integers: Vec<i64>, settings: &Settings) -> f64 {
    let values = Values::I64(integers);
    let choice =
        Choice::prepare(Encoding::Packed, &values, settings.profile).unwrap_or(Choice::PLAIN);
    let ints = IntOptions { pco: false, ..settings.ints(false) };
    let mut out = Vec::new();
    Encoder::new(&values, ValueType::Signed(8), choice, ints).write(0..values.len(), &mut out);
    out.len() as f64
}

/// How a choice did on some values.
struct Trial {
    /// The bytes that it made of each byte.
    ratio: f64,
    uses_zstd: bool,
}

struct Trials<'a> {
    settings: &'a Settings,
    best: Scored,
}

impl Trials<'_> {
    /// Tries choices on other ranges than the sample's. Those may be easier or harder, which shows in
    /// how `known` does on them, whose ratio on the sample was `known_ratio`.
    fn run_elsewhere(
        &mut self,
        choices: Vec<Choice>,
        known: &Choice,
        known_ratio: f64,
        values: &Values,
        ranges: &[Range<usize>],
    ) {
        let ease = LazyCell::new(|| known_ratio / self.ratio(known, values, ranges));
        let ratios =
            Vec::from_iter(choices.iter().map(|choice| self.ratio(choice, values, ranges) * *ease));
        choices.into_iter().zip(ratios).for_each(|(choice, ratio)| self.consider(choice, ratio));
    }

    fn run_residuals(
        &mut self,
        sample: &Values,
        Predictions { integers, exponent, references }: Predictions,
    ) {
        let is_float = matches!(self.settings.value_type, ValueType::Float(_));
        let scale = is_float.then(|| Scale::dividing(exponent));
        let choice = |predictions| {
            Choice::of(Encoding::Residual, Arc::new(Residuals { predictions, scale }))
        };
        let sampled = sampled_ranges(integers.len()).flat_map(|range| &integers[range]);
        let ratio = self.ratio(
            &choice(sampled.copied().collect()),
            sample,
            slice::from_ref(&(0..sample.len())),
        );
        let price = self.settings.reference_bytes(references * sample.len()) / sample.size() as f64;
        self.consider(choice(integers), ratio + price);
    }

    fn ratio(&self, choice: &Choice, values: &Values, ranges: &[Range<usize>]) -> f64 {
        self.trial(choice, values, ranges).ratio
    }

    fn trial(&self, choice: &Choice, values: &Values, ranges: &[Range<usize>]) -> Trial {
        let ints = self.settings.ints(choice.has_long_chunks);
        let mut encoder = Encoder::new(values, self.settings.value_type, choice.clone(), ints);
        let mut out = Vec::new();
        let mut raw_bytes = 0;
        let mut used = 0;
        for range in ranges {
            used |= encoder.write(range.clone(), &mut out);
            raw_bytes += values.raw(range.clone()).len();
        }
        let uses_zstd = used & Encoding::Zstd.bit() != 0;
        Trial { ratio: out.len() as f64 / raw_bytes as f64, uses_zstd }
    }

    /// Keeps the choice if it is the best so far.
    fn consider(&mut self, choice: Choice, ratio: f64) {
        let width = self.settings.value_type.width() as f64;
        let long_ratio = || self.settings.price_long_integers(ratio * width, 1) / width;
        let score = self
            .settings
            .score(choice.encoding, if choice.has_long_chunks { long_ratio() } else { ratio });
        if score < self.best.score {
            self.best = Scored { choice, score };
        }
    }
}
