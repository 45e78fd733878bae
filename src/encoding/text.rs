//! Picks and trains a method for strings that are mostly distinct.
//!
//! Training is too slow to repeat for each task, so a choice is inherited while it holds.

use std::sync::Arc;

use super::choose::{Settings, TRIAL_BYTES, sample_ranges};
use super::encoder::{Choice, Method};
use super::{ByteValues, Encoding, Profile, fsst, lz4, model, onpair, zstd};

/// The least text that pays for training FSST, OnPair and a zstd dictionary.
const FSST_MIN_BYTES: usize = 16 << 10;
const ONPAIR_MIN_BYTES: usize = 256 << 10;
const ZSTD_DICTIONARY_MIN_BYTES: usize = 2 << 20;
/// The text that OnPair's larger table is trained on.
const WIDE_TRAINING_BYTES: usize = 700 << 10;
/// About the memory that a trained method holds.
const TRAINED_BYTES: usize = 512 << 10;
/// The bytes of a sample for pieces that are taken from one place.
const STRETCH: usize = 256;
/// How much better a method does on what it was trained on than on more of the same, and the same
/// for OnPair's larger table.
const OVERFIT: f64 = 1.04;
const WIDE_OVERFIT: f64 = 1.15;
/// The bytes that training again must be expected to save, for each byte that it makes of its sample.
const TRAINING_PRICE: f64 = 0.25;

/// A choice, and how well it and LZ4 did on the values that it was made for.
pub struct TextChoice {
    choice: Choice,
    ratio: f64,
    lz4_ratio: f64,
    /// The text that there was to train on.
    bytes: usize,
    /// What it has cost since then to do worse.
    lost_bytes: f64,
}

/// Some of the text, in the two forms that codecs are tried on.
struct Sample<'a> {
    /// A few long stretches, as block codecs will see them.
    blocks: Vec<&'a [u8]>,
    /// Many short ones from all over, cut into values where the text is.
    values: ByteValues,
}

/// Short stretches from all over `values`, each starting `shift` bytes late.
fn spread(values: &ByteValues, shift: usize) -> ByteValues {
    let (mut sample, len) = (ByteValues::default(), values.data.len());
    for start in (shift.min(len / 2)..len).step_by((len / 128).max(2 * STRETCH)) {
        let (end, rank) = (len.min(start + STRETCH), |at| {
            values.offsets.partition_point(|&offset| offset as usize <= at)
        });
        let inner = &values.offsets[rank(start)..rank(end - 1)];
        sample.extend(&[&[start as u32], inner, &[end as u32]].concat(), &values.data);
    }
    sample
}

impl<'a> Sample<'a> {
    fn new(values: &'a ByteValues) -> Self {
        let blocks =
            sample_ranges(values.data.len(), TRIAL_BYTES, 4).map(|range| &values.data[range]);
        Self { blocks: blocks.collect(), values: spread(values, 0) }
    }

    /// The bytes that `method` makes of each byte.
    fn ratio(&self, method: &Method) -> f64 {
        let (sample, mut out) = (&self.values, Vec::new());
        let (mut blocks, mut raw) = (self.blocks.iter(), sample.data.len());
        let bytes = match method {
            Method::Fsst(trained) => Some(trained.encode(sample, 0..sample.len()).data.len()),
            Method::OnPair(trained) => trained
                .parse(sample)
                .map(|parsed| parsed.offsets[sample.len()] as usize * trained.width() as usize / 8),
            Method::Lz4 => blocks.all(|block| lz4::compress(block, &mut out)).then_some(out.len()),
            Method::Zstd(zstd) => {
                blocks.all(|block| zstd.compress(block, &mut out)).then_some(out.len())
            }
            _ => None,
        };
        if method.is_block_codec() {
            raw = self.blocks.iter().map(|block| block.len()).sum();
        }
        bytes.map_or(1.0, |bytes| bytes as f64 / raw as f64)
    }
}

/// The best method for `values` and its score, without training any that can't score below `to_beat`.
/// `inherited` is the last task's, and then this one's.
pub fn choose(
    values: &ByteValues,
    settings: &Settings,
    to_beat: f64,
    inherited: &mut Option<TextChoice>,
) -> (Choice, f64) {
    let bytes = values.data.len();
    if bytes == 0 || settings.forced == Some(Encoding::Plain) {
        return (Method::Plain.into(), 1.0);
    }
    let sample = Sample::new(values);
    let lz4_ratio = sample.ratio(&Method::Lz4);
    if let Some(old) = inherited.as_mut().filter(|old| bytes < 4 * old.bytes) {
        // LZ4 tells how much of a change is in the text itself, where no training would help.
        let (ratio, expected) =
            (sample.ratio(&old.choice.method), old.ratio * lz4_ratio / old.lz4_ratio);
        let is_wide = matches!(&old.choice.method, Method::OnPair(trained) if trained.width() > 12);
        let overfit = if is_wide { WIDE_OVERFIT } else { OVERFIT };
        old.lost_bytes += (ratio - overfit * expected).max(0.0) * bytes as f64;
        let price = TRAINING_PRICE * old.bytes.min(WIDE_TRAINING_BYTES) as f64 * old.ratio;
        if old.lost_bytes < price && lz4_ratio > old.lz4_ratio / 2.0 {
            return (old.choice.clone(), settings.score(old.choice.method.encoding(), ratio));
        }
    }
    let mut trials = Trials { values, sample, settings, best: None };
    trials.run(lz4_ratio, to_beat);
    let Some((choice, ratio, score)) = trials.best else { return (Method::Plain.into(), 1.0) };
    let keep = choice.model.is_none() || settings.allowance >= TRAINED_BYTES;
    *inherited = keep.then(|| TextChoice {
        choice: choice.clone(),
        ratio,
        lz4_ratio,
        bytes,
        lost_bytes: 0.0,
    });
    (choice, score)
}

struct Trials<'a> {
    values: &'a ByteValues,
    sample: Sample<'a>,
    settings: &'a Settings,
    /// With its ratio and its score.
    best: Option<(Choice, f64, f64)>,
}

impl Trials<'_> {
    fn run(&mut self, lz4_ratio: f64, to_beat: f64) {
        let (values, settings, bytes) = (self.values, self.settings, self.values.data.len());
        let forced = settings.forced.is_some();
        let worth = |encoding, least| settings.allows(encoding) && (forced || bytes >= least);
        // There is no trial of plain: a chunk that a block codec can't shrink is stored plain, and
        // among blobs that mostly don't compress, a few often do.
        if worth(Encoding::Lz4, 64) && (forced || settings.profile == Profile::Balanced) {
            self.consider(Method::Lz4, None);
        }
        let mut zstd_ratio = lz4_ratio;
        if worth(Encoding::Zstd, 64) {
            let compressor = zstd::Compressor::new(settings.zstd_level());
            zstd_ratio = self.consider(Method::Zstd(Arc::new(compressor)), None);
        }
        // Pieces seldom do much better than zstd, so it shows when to skip their training.
        let to_beat = self.best.as_ref().map_or(to_beat, |best| best.2.min(to_beat));
        if !forced
            && (zstd_ratio > 0.85 || to_beat < settings.score(Encoding::OnPair, 0.65 * zstd_ratio))
        {
            return;
        }
        if worth(Encoding::Fsst, FSST_MIN_BYTES) {
            // Not on what it is then tried on, which would flatter it.
            let (trained, table) = fsst::Trained::new(&spread(values, STRETCH));
            self.consider(Method::Fsst(Arc::new(trained)), Some(table));
        }
        // Text with few patterns needs few pieces, and narrow codes then win.
        let bits = if bytes < 2 << 20 || zstd_ratio < 0.33 { 12 } else { 14 };
        // Training takes time by the piece, and the better text compresses, the fewer it has.
        let training = if bits == 12 {
            ((160 << 10) as f64 / zstd_ratio.max(0.3)) as usize
        } else {
            WIDE_TRAINING_BYTES
        };
        if worth(Encoding::OnPair, ONPAIR_MIN_BYTES)
            && let Some((trained, table)) = onpair::Trained::new(values, bits, training)
        {
            self.consider(Method::OnPair(Arc::new(trained)), Some(table));
        }
        if settings.profile == Profile::Compact
            && settings.allows(Encoding::Zstd)
            && bytes >= ZSTD_DICTIONARY_MIN_BYTES
            && let Some((compressor, content)) =
                zstd::Compressor::train(values, settings.zstd_level())
        {
            self.consider(Method::Zstd(Arc::new(compressor)), Some(content));
        }
    }

    /// Keeps the method if it is the best so far, and returns its ratio.
    fn consider(&mut self, method: Method, model: Option<Vec<u8>>) -> f64 {
        let (ratio, encoding) = (self.sample.ratio(&method), method.encoding());
        // A model mostly serves later tasks too.
        let model_ratio = model.as_ref().map_or(0, Vec::len) as f64 / self.values.data.len() as f64;
        let score = self.settings.score(encoding, ratio) + model_ratio / 2.0;
        if self.best.as_ref().is_none_or(|best| score < best.2) {
            let model = model.map(|body| model::store(encoding, &body));
            self.best = Some((Choice { method, model }, ratio, score));
        }
        ratio
    }
}
