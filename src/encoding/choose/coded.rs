//! A task's values as places in a list of their distinct ones, and what codes for those would take.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::ToByteSlice;

use super::distinct;
use super::numbering::Distinct;
use super::settings::Settings;
use crate::encoding::codecs::dictionary::{Coded, against_prediction};
use crate::encoding::ints::{BLOCK, IntOptions, IntWriter};
use crate::encoding::model::Lineage;
use crate::encoding::{Encoding, MAX_STREAM_LEN, Values, sample};
use crate::wire::bit_width;

/// About what a stored code takes beyond its entropy.
const CODE_OVERHEAD_BITS: f64 = 0.7;

pub struct Coding {
    /// The distinct values in ascending order, and each value's place among them.
    pub sorted: Arc<Values>,
    pub places: Vec<u32>,
    pub raw_bytes: usize,
    /// The codes for those that are the cheapest to write, and the bytes that they would take.
    pub best_order: Vec<u32>,
    pub best_bytes: f64,
    /// The same for any codes, if long sequences of them come back.
    repeating_bytes: f64,
}

impl Coding {
    /// Codes the values, unless a look at them shows that a dictionary can't score below `to_beat`.
    pub fn new(
        values: &Values,
        sample: &Values,
        settings: &Settings,
        to_beat: f64,
    ) -> Option<Self> {
        let most = match settings.forced {
            Some(Encoding::Dictionary) => usize::MAX,
            None => promising_count(values, sample, settings, to_beat)?,
            _ => return None,
        };
        let mut distinct = Distinct::find(values, most.min(settings.max_entries()))?;
        let by_first_use = distinct.sort(values, settings.value_type);
        let mut sorted = Values::new(settings.value_type);
        let firsts = by_first_use.iter().map(|&code| distinct.firsts[code as usize]);
        sorted.gather(values, firsts.map(|first| first..first + 1));
        if !settings.allows_dictionary(&sorted) {
            return None;
        }
        let mut coding = Self {
            best_order: (0..sorted.len() as u32).collect(),
            best_bytes: 0.0,
            repeating_bytes: f64::INFINITY,
            sorted: Arc::new(sorted),
            places: distinct.codes,
            raw_bytes: values.size(),
        };
        coding.best_bytes = coding.code_bytes(&coding.best_order, settings);
        if settings.forced.is_none() {
            // Entries that are out of order take more bits to store: a few in classes, many in no order.
            coding.try_order(coding.by_frequency(), 2.0, settings);
            let any_order_bits = f64::from(bit_width(by_first_use.len() as u64)) - 1.5;
            coding.try_order(by_first_use, any_order_bits, settings);
            coding.try_repeats(settings);
        }
        Some(coding)
    }

    /// Codes that put common entries first. Those of about one frequency stay in order.
    fn by_frequency(&self) -> Vec<u32> {
        let mut counts = vec![0u32; self.sorted.len()];
        let step = self.places.len() / (256 * counts.len()).max(4096) + 1;
        self.places.iter().step_by(step).for_each(|&place| counts[place as usize] += 1);
        let mut order = Vec::from_iter(0..counts.len());
        order.sort_by_key(|&place| Reverse(bit_width(u64::from(counts[place]).pow(2))));
        let mut codes = vec![0; order.len()];
        (0..).zip(order).for_each(|(code, place)| codes[place] = code);
        codes
    }

    fn try_order(&mut self, codes: Vec<u32>, entry_bits: f64, settings: &Settings) {
        let bytes = self.code_bytes(&codes, settings);
        if 1.01 * bytes + entry_bits * codes.len() as f64 / 8.0 < self.best_bytes {
            self.best_order = codes;
            self.best_bytes = bytes;
        }
    }

    fn try_repeats(&mut self, settings: &Settings) {
        let window = &self.places[..self.places.len().min(MAX_STREAM_LEN)];
        let options = settings.ints(true);
        if options.repeats.is_some() && sample::has_repeats(window.to_byte_slice(), 4) {
            let bytes =
                written_bytes(window, options) * self.places.len() as f64 / window.len() as f64;
            self.repeating_bytes = settings.price_long_integers(bytes, self.places.len());
            self.best_bytes = self.best_bytes.min(self.repeating_bytes);
        }
    }

    /// Whether the codes are best written in long chunks, if the bytes that were reckoned with are these.
    pub fn wants_long_chunks(&self, code_bytes: f64) -> bool {
        code_bytes >= self.repeating_bytes
    }

    /// What the values would take with these codes for their entries.
    pub fn code_bytes(&self, codes: &[u32], settings: &Settings) -> f64 {
        self.extrapolate(|at| codes[self.places[at] as usize], settings).min(self.repeating_bytes)
    }

    /// The same if `table` predicts each value's code from its key.
    pub fn mapped_bytes(
        &self,
        codes: &[u32],
        keys: &[u32],
        table: &[u32],
        settings: &Settings,
    ) -> f64 {
        let stored = |at: usize| {
            against_prediction(codes[self.places[at] as usize], table[keys[at] as usize])
        };
        self.extrapolate(stored, settings) + settings.reference_bytes(self.places.len())
    }

    fn extrapolate(&self, integer_at: impl Fn(usize) -> u32, settings: &Settings) -> f64 {
        let sampled = Vec::from_iter(sampled_ranges(self.places.len()).flatten().map(integer_at));
        written_bytes(&sampled, settings.ints(false)) * self.places.len() as f64
            / sampled.len() as f64
    }
}

/// The values that candidates are tried on.
pub fn sampled_ranges(len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    sample::runs(len, BLOCK, 12)
}

fn written_bytes(integers: &[u32], options: IntOptions) -> f64 {
    let mut out = Vec::new();
    IntWriter::new(options).write(integers, &mut out);
    out.len() as f64
}

/// How many distinct values to give up at, if a dictionary may score below `to_beat`.
fn promising_count(
    values: &Values,
    sample: &Values,
    settings: &Settings,
    to_beat: f64,
) -> Option<usize> {
    let count = values.len() as f64;
    let sampled = Distinct::find(sample, usize::MAX);
    let mut distinct =
        sampled.as_ref().map_or(count, |sampled| sampled.estimate_among(values.len()));
    if distinct > count / 4.0 {
        // A sample misses values that come back only after a long time.
        distinct = count_in_whole(values).unwrap_or(distinct);
    }
    let value_bits = 8.0 * values.size() as f64 / count;
    let code_bits = sampled.map_or(f64::INFINITY, |sampled| sampled.entropy_among(distinct));
    let code_bits = code_bits.min(distinct::log2(distinct)) + CODE_OVERHEAD_BITS;
    let ratio = code_bits / value_bits + 0.25 * distinct / count;
    let is_promising =
        distinct < 0.6 * count && settings.score(Encoding::Dictionary, ratio) < to_beat;
    is_promising.then_some((0.75 * count).min(MAX_STREAM_LEN as f64 + 2.0 * distinct) as usize)
}

/// About the distinct values of a whole task. Numbers are counted only if they show signs of a period.
fn count_in_whole(values: &Values) -> Option<f64> {
    if let Values::Bytes(strings) = values {
        return Some(distinct::estimate_strings(strings));
    }
    if !sample::comes_back(values.raw(0..values.len()), values.width(), 4) {
        return None;
    }
    Some(Distinct::find(values, values.len() / 2)?.firsts.len() as f64)
}

/// A task's dictionary codes, for the columns that are mapped from them.
#[derive(Clone)]
pub struct Keys {
    pub(super) coded: Arc<Coded>,
    pub(super) lineage: Lineage,
    pub(super) entries: usize,
}

impl Keys {
    /// One more than each value's code. Zero is the key of a null.
    pub fn of_values(&self) -> Vec<i64> {
        let Coded { places, codes, .. } = &*self.coded;
        places.iter().map(|&place| i64::from(codes[place as usize]) + 1).collect()
    }
}

/// For each key of another column, the commonest of a task's values beside it.
pub struct Votes {
    /// The key beside each value.
    pub keys: Vec<u32>,
    /// Places among the task's entries.
    pub winners: Vec<u32>,
    pub lineage: Lineage,
}

impl Votes {
    /// Boyer and Moore's vote, which finds any value that has a majority.
    pub fn count(coding: &Coding, source: &Keys, keys: &[i64]) -> Self {
        let keys = Vec::from_iter(keys.iter().map(|&key| key as u32));
        let mut winners = vec![0; source.entries + 1];
        let mut leads = vec![0u32; source.entries + 1];
        for (&key, &place) in keys.iter().zip(&coding.places) {
            let winner = &mut winners[key as usize];
            let lead = &mut leads[key as usize];
            *winner = if *lead == 0 { place } else { *winner };
            *lead = if *winner == place { *lead + 1 } else { *lead - 1 };
        }
        Self { keys, winners, lineage: source.lineage.clone() }
    }
}
