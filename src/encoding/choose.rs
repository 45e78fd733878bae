//! Picks a method for an encode task, by trying the candidates on a sample.
//!
//! A candidate's score is its bytes plus its decoding time at a price that the profile sets. The
//! times are fixed figures, never measured, so that the same values always give the same choice.

use std::ops::Range;
use std::sync::Arc;

use super::dictionary::{self, Coded};
use super::encoder::{Choice, Encoder, Method};
use super::ints::{BLOCK, IntWriter};
use super::model::{self, StoredModel};
use super::text::{self, TextChoice};
use super::{Encoding, Profile, ValueType, Values, alp, zstd};

/// What a block codec is tried on at a time.
pub const TRIAL_BYTES: usize = 32 << 10;

/// How to encode one leaf.
#[derive(Clone, Copy)]
pub struct Settings {
    pub value_type: ValueType,
    pub profile: Profile,
    /// The caller's override.
    pub forced: Option<Encoding>,
    /// The memory that this leaf may keep from one task to the next.
    pub allowance: usize,
}

impl Settings {
    /// Whether integers may be entropy-coded.
    pub fn entropy(&self) -> bool {
        self.profile == Profile::Compact || self.forced == Some(Encoding::Pco)
    }

    pub(super) fn zstd_level(&self) -> i32 {
        match self.profile {
            Profile::Balanced => 1,
            Profile::Compact => 5,
        }
    }

    pub(super) fn allows(&self, encoding: Encoding) -> bool {
        let opaque = matches!(encoding, Encoding::Lz4 | Encoding::Zstd | Encoding::Dictionary);
        match self.forced {
            Some(Encoding::Pco) => !opaque && encoding.suits(self.value_type),
            Some(forced) => forced == encoding,
            None => encoding.suits(self.value_type),
        }
    }

    /// The score for each byte of raw values, of an encoding that shrinks them to `ratio`.
    pub(super) fn score(&self, encoding: Encoding, ratio: f64) -> f64 {
        let nanoseconds = match encoding {
            Encoding::Plain | Encoding::Packed | Encoding::Pco => 0.02,
            Encoding::Dictionary | Encoding::Alp | Encoding::Split => 0.04,
            Encoding::Fsst => 1.2 * ratio,
            Encoding::OnPair => 0.8 * ratio,
            Encoding::Lz4 => 0.3 + 0.8 * ratio.min(1.0 - ratio).max(0.0),
            Encoding::Zstd => 0.5 + 2.0 * ratio,
        };
        let bytes_a_nanosecond = match self.profile {
            Profile::Balanced => 0.2,
            Profile::Compact => 0.02,
        };
        ratio + bytes_a_nanosecond * nanoseconds
    }
}

/// What a task hands on to the next one of its leaf.
#[derive(Default)]
pub struct Heritage {
    dictionary: Option<(Arc<Values>, StoredModel)>,
    text: Option<TextChoice>,
}

/// What can be learnt of a task's values without waiting for the task before it.
pub struct Survey<'a> {
    values: &'a Values,
    settings: Settings,
    /// The best method that needs no training, and its score.
    untrained: (Method, f64),
    coded: Option<Coded>,
    /// The bytes of the codes for each byte of the values.
    code_ratio: f64,
}

/// A choice that is made, with the work that can wait until the next task has been let go.
pub struct Decision<'a> {
    survey: Survey<'a>,
    choice: Choice,
    new_codes: Vec<u32>,
}

/// Evenly spaced runs of about `run` items that together are a small share of `len`.
pub fn sample_ranges(len: usize, run: usize, most: usize) -> impl Iterator<Item = Range<usize>> {
    let count = (len / (16 * run)).clamp(1, most);
    let (stride, run) = (len / count, run.min(len));
    (0..count).map(move |index| index * stride + (stride - run) / 2).map(move |at| at..at + run)
}

impl<'a> Survey<'a> {
    pub fn new(values: &'a Values, settings: Settings) -> Self {
        let mut survey = Self {
            values,
            settings,
            untrained: (Method::Plain, 1.0),
            coded: None,
            code_ratio: 0.0,
        };
        if values.size() == 0 {
            return survey;
        }
        let mut sample = Values::new(settings.value_type);
        let ranges = || sample_ranges(values.len(), BLOCK, 12);
        // Long strings that repeat are rare, and a sample of them would be large.
        if values.size() / values.len() <= 1024 || settings.forced.is_some() {
            sample.gather(values, ranges());
        }
        if settings.value_type != ValueType::Bytes {
            survey.untrained = survey.best_for_numbers(&sample);
        }
        survey.coded = survey.try_dictionary(&sample);
        if let Some(coded) = &survey.coded {
            let (mut out, mut ints) = (Vec::new(), IntWriter::new(settings.entropy()));
            ints.write(
                &ranges().flat_map(|range| &coded.codes[range]).copied().collect::<Vec<_>>(),
                &mut out,
            );
            survey.code_ratio = out.len() as f64 / sample.size().max(1) as f64;
        }
        survey
    }

    fn best_for_numbers(&self, sample: &Values) -> (Method, f64) {
        let (settings, values) = (self.settings, self.values);
        let scale = match sample {
            _ if !settings.allows(Encoding::Alp) => None,
            Values::I32(floats) => alp::Scale::choose(floats),
            Values::I64(floats) => alp::Scale::choose(floats),
            _ => None,
        };
        let plain =
            if settings.forced.is_some() { f64::MAX } else { settings.score(Encoding::Plain, 1.0) };
        let mut best = (Method::Plain, plain);
        // Returns the ratio.
        let mut consider = |method: Method, of: &Values, ranges: &[Range<usize>]| {
            if !settings.allows(method.encoding()) {
                return f64::INFINITY;
            }
            let mut encoder =
                Encoder::new(of, settings.value_type, method.clone().into(), settings.entropy());
            let mut out = Vec::new();
            ranges.iter().for_each(|range| _ = encoder.write(range.clone(), &mut out));
            let raw: usize = ranges.iter().map(|range| of.raw(range.clone()).len()).sum();
            let ratio = out.len() as f64 / raw as f64;
            let score = settings.score(method.encoding(), ratio);
            if score < best.1 {
                best = (method, score);
            }
            ratio
        };
        let all = std::slice::from_ref(&(0..sample.len())).to_vec();
        let methods = [Some(Method::Packed), scale.map(Method::Alp), Some(Method::Split)];
        let ratios = methods.into_iter().flatten().map(|method| consider(method, sample, &all));
        let packed = ratios.fold(1.0, f64::min);

        // Block codecs find repeated sequences, which the others can't, but only LZ4 is quick to ask.
        if settings.score(Encoding::Lz4, 0.0) < packed {
            let run = (TRIAL_BYTES / settings.value_type.width())
                .min(values.len().div_ceil(16).max(BLOCK));
            let ranges: Vec<_> = sample_ranges(values.len(), run, 2).collect();
            let lz4 = consider(Method::Lz4, values, &ranges);
            // zstd seldom gets to less than half of what LZ4 does.
            if (lz4 < 0.9 && settings.score(Encoding::Zstd, lz4 / 2.0) < packed)
                || settings.forced.is_some()
            {
                let compressor = zstd::Compressor::new(settings.zstd_level());
                consider(Method::Zstd(Arc::new(compressor)), values, &ranges);
            }
        }
        best
    }

    /// Finds the distinct values, unless the sample shows that there are too many to pay.
    fn try_dictionary(&self, sample: &Values) -> Option<Coded> {
        let (values, settings) = (self.values, self.settings);
        if settings.forced.is_some() {
            let forced = settings.allows(Encoding::Dictionary);
            return forced.then(|| Coded::new(values, settings.value_type, usize::MAX))?;
        }
        let (firsts, codes) = dictionary::number_distinct(sample, usize::MAX)?;
        let mut counts = vec![0u32; firsts.len()];
        codes.iter().for_each(|&code| counts[code as usize] += 1);
        let seen = |times| counts.iter().filter(|&&count| count == times).count() as f64;
        // Chao's estimate: the more values were seen just once, the more were never seen.
        let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
        let unseen = unseen.min(seen(1) * (values.len() as f64 / codes.len() as f64 - 1.0));
        let distinct = firsts.len() as f64 + unseen;

        let value_bits = 8.0 * values.size() as f64 / values.len() as f64;
        // Codes have a whole number of bits, and the estimate tends to be low.
        let ratio = (distinct.log2() + 0.4) / value_bits + 0.25 * distinct / values.len() as f64;
        let promising = distinct < 0.75 * values.len() as f64
            && distinct < f64::from(1 << 17)
            && settings.score(Encoding::Dictionary, ratio) < self.untrained.1;
        (promising && !codes.is_empty())
            .then(|| Coded::new(values, settings.value_type, values.len() * 3 / 4))?
    }

    /// Makes the choice, and updates what the next task inherits.
    pub fn decide(self, heritage: &mut Heritage) -> Decision<'a> {
        let mut best = (Choice::from(self.untrained.0.clone()), self.untrained.1);
        let shared = self.coded.as_ref().map(|coded| self.share(&coded.entries, heritage));
        let dictionary_score = shared.as_ref().map_or(f64::INFINITY, |shared| {
            let model_ratio = shared.cost as f64 / self.values.size() as f64;
            self.settings.score(Encoding::Dictionary, self.code_ratio + model_ratio)
        });
        // No other encoding of text gets near a dictionary this good, and training them takes time.
        if let (Values::Bytes(bytes), true) = (self.values, dictionary_score > 0.15) {
            // Text is scored by its bytes alone. Its lengths take about half a byte each.
            let (size, text, lengths) = (
                self.values.size().max(1) as f64,
                bytes.data.len() as f64,
                0.5 * bytes.len() as f64,
            );
            let to_beat = (dictionary_score * size - lengths) / text;
            let (choice, score) = text::choose(bytes, &self.settings, to_beat, &mut heritage.text);
            best = (choice, (score * text + lengths) / size);
        }
        match shared {
            Some(shared) if dictionary_score < best.1 || self.settings.forced.is_some() => {
                let fits = 2 * shared.entries.size() <= self.settings.allowance;
                heritage.dictionary = fits.then(|| (shared.entries.clone(), shared.model.clone()));
                let method = Method::Dictionary(shared.entries, Arc::default());
                let choice = Choice { method, model: Some(shared.model) };
                Decision { survey: self, choice, new_codes: shared.places }
            }
            _ => Decision { survey: self, choice: best.0, new_codes: Vec::new() },
        }
    }

    /// The inherited dictionary if it has all of `entries`, else it with them added, else just them.
    fn share(&self, entries: &Values, heritage: &Heritage) -> Shared {
        let value_type = self.settings.value_type;
        let (mut entries, mut places, mut fresh) = (entries.clone(), Vec::new(), 1.0);
        if let Some((old, model)) = &heritage.dictionary {
            let (union, union_places) = dictionary::merge(old, &entries, value_type);
            let added = union.len() - old.len();
            let is_tight = union.len() <= 2 * entries.len() || model.len() > self.values.len() / 16;
            if added == 0 && is_tight {
                return Shared {
                    entries: old.clone(),
                    model: model.clone(),
                    places: union_places,
                    cost: 0,
                };
            }
            // A list that is nearly complete will soon need no more writing.
            let fits =
                union.size() <= dictionary::MAX_BYTES && union.len() <= super::MAX_STREAM_LEN;
            if fits && added <= entries.len() / 4 && union.len() <= entries.len() * 3 / 2 {
                (entries, places, fresh) = (union, union_places, 0.5);
            }
        }
        let model = model::store(Encoding::Dictionary, &Encoder::standalone(&entries, value_type));
        let cost = (fresh * model.len() as f64) as usize;
        Shared { entries: Arc::new(entries), model, places, cost }
    }
}

/// A dictionary that a task could use.
struct Shared {
    entries: Arc<Values>,
    model: StoredModel,
    /// The code of each of the task's own entries; empty if they are the same.
    places: Vec<u32>,
    /// The bytes that using it adds to the file.
    cost: usize,
}

impl<'a> Decision<'a> {
    pub fn into_encoder(mut self) -> Encoder<'a> {
        let Survey { values, settings, coded, .. } = self.survey;
        if let (Method::Dictionary(_, codes), Some(mut coded)) = (&mut self.choice.method, coded) {
            dictionary::recode(&mut coded.codes, &self.new_codes);
            *codes = Arc::new(coded.codes);
        }
        Encoder::new(values, settings.value_type, self.choice, settings.entropy())
    }
}
