//! Picks a method for numbers.

use std::ops::Range;
use std::slice;

use super::settings::Settings;
use crate::encoding::encoder::{Choice, Encoder};
use crate::encoding::ints::BLOCK;
use crate::encoding::{Encoding, Values, sample};

/// A choice and its [`Settings::score`].
pub struct Scored {
    pub choice: Choice,
    pub score: f64,
}

pub fn choose(values: &Values, sample: &Values, settings: &Settings) -> Scored {
    let is_forced = settings.forced.is_some();
    let score = if is_forced { f64::MAX } else { settings.score(Encoding::Plain, 1.0) };
    let mut trials = Trials { settings, best: Scored { choice: Choice::PLAIN, score } };
    let mut ratio: f64 = 1.0;
    for encoding in settings.candidates().filter(|encoding| !encoding.codec().is_block_codec) {
        ratio = ratio.min(trials.run(encoding, sample, slice::from_ref(&(0..sample.len()))));
    }
    // Block codecs find repeated sequences, which the others can't, but only LZ4 is quick to ask.
    if settings.score(Encoding::Lz4, 0.0) < ratio {
        let block_len = sample::BLOCK_BYTES / settings.value_type.width();
        let run = block_len.min(values.len().div_ceil(16).max(BLOCK));
        let blocks = Vec::from_iter(sample::runs(values.len(), run, 2));
        let lz4_ratio = trials.run(Encoding::Lz4, values, &blocks);
        // zstd seldom gets to less than half of what LZ4 does.
        let is_promising =
            lz4_ratio < 0.9 && settings.score(Encoding::Zstd, lz4_ratio / 2.0) < ratio;
        let is_slower = |encoding: &Encoding| encoding.is_opaque() && *encoding != Encoding::Lz4;
        for encoding in
            settings.candidates().filter(is_slower).filter(|_| is_promising || is_forced)
        {
            trials.run(encoding, values, &blocks);
        }
    }
    trials.best
}

struct Trials<'a> {
    settings: &'a Settings,
    best: Scored,
}

impl Trials<'_> {
    /// Tries an encoding on some ranges, keeps it if it is the best so far, and returns its ratio.
    fn run(&mut self, encoding: Encoding, values: &Values, ranges: &[Range<usize>]) -> f64 {
        let settings = self.settings;
        let choice = Choice::prepare(encoding, values, settings.profile);
        let Some(choice) = choice.filter(|_| settings.allows(encoding)) else {
            return f64::INFINITY;
        };
        let mut encoder =
            Encoder::new(values, settings.value_type, choice.clone(), settings.entropy());
        let mut out = Vec::new();
        let mut raw_bytes = 0;
        for range in ranges {
            encoder.write(range.clone(), &mut out);
            raw_bytes += values.raw(range.clone()).len();
        }
        let ratio = out.len() as f64 / raw_bytes as f64;
        let score = settings.score(encoding, ratio);
        if score < self.best.score {
            self.best = Scored { choice, score };
        }
        ratio
    }
}
