//! Grows a table of symbols from a sample, a batch at a time.
//!
//! Each batch is parsed with the symbols so far. The pairs of neighbours that have been seen most often
//! then become symbols, at a pace that fills the table as the sample ends.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use super::matcher::{Matcher, MatcherBuilder};
use super::parse::{Parser, Tokens};
use crate::encoding::{ByteValues, sample};

/// The bytes of the sample that come from one place.
const STRETCH_BYTES: usize = 512;
/// Batches start small, since a symbol can at most double in length with each.
const MIN_BATCH_BYTES: usize = 2 << 10;
const BATCHES: usize = 16;
/// What the rest of the training and the entropy stage may still shrink the codes to, after a quarter.
const MOST_GAIN: f64 = 0.5;

pub struct Vocabulary {
    pub matcher: Matcher,
    /// How often each symbol was used once the table had settled.
    pub counts: Vec<u32>,
}

/// Finds up to `capacity` symbols, the 256 single bytes included, in about `sample_bytes` of the text.
/// It gives up once the ratio that their codes are heading for is none that `would_win`.
pub fn train(
    text: &ByteValues,
    capacity: usize,
    sample_bytes: usize,
    would_win: &dyn Fn(f64) -> bool,
) -> Option<Vocabulary> {
    let mut builder = MatcherBuilder::new(capacity);
    let mut parser = Parser::new(sample_bytes / BATCHES + MIN_BATCH_BYTES);
    let mut pairs = PairCounts::new(sample_bytes / 4);
    let mut counts = vec![0; capacity];
    let mut starts = spread_starts(text.data.len()).take(sample_bytes.div_ceil(STRETCH_BYTES));
    let mut batch_bytes = MIN_BATCH_BYTES;
    let mut seen_bytes = 0;
    loop {
        let mut batch = ByteValues::default();
        for start in starts.by_ref().take(batch_bytes / STRETCH_BYTES) {
            sample::append_stretch(text, start, STRETCH_BYTES, &mut batch);
        }
        if batch.data.is_empty() {
            return Some(Vocabulary { matcher: builder.finish(), counts });
        }
        let tokens = parser.parse(builder.matcher(), &batch.data, &batch.offsets);
        seen_bytes += batch.data.len();
        if 3 * seen_bytes > sample_bytes {
            tokens.codes.iter().for_each(|&code| counts[usize::from(code)] += 1);
        }
        let progress = (seen_bytes as f64 / sample_bytes as f64).min(1.0);
        let code_bytes = f64::from(builder.matcher().symbol_count().ilog2()) / 8.0;
        let ratio = code_bytes * tokens.codes.len() as f64 / batch.data.len() as f64;
        if progress > 0.25 && !would_win(MOST_GAIN * ratio) {
            return None;
        }
        let goal = 256 + ((capacity - 256) as f64 * progress) as usize;
        for Candidate { pair, count } in pairs.take_repeated(&tokens) {
            let matcher = builder.matcher();
            let code = matcher.symbol_count();
            if code >= goal {
                pairs.restore(pair, count);
                continue;
            }
            let first = matcher.symbol(pair as usize >> 16);
            let second = matcher.symbol(pair as usize & 0xFFFF);
            if builder.insert(first.followed_by(second)) {
                counts[code] = 1;
            }
        }
        batch_bytes = (batch_bytes / 3 * 4).min(sample_bytes / BATCHES).max(MIN_BATCH_BYTES);
    }
}

/// The start of each stretch of a text, in an order in which any first few lie all over it.
fn spread_starts(len: usize) -> impl Iterator<Item = usize> {
    let bits = len.div_ceil(STRETCH_BYTES).next_power_of_two().ilog2();
    let reversed = move |index: usize| index.reverse_bits().unbounded_shr(usize::BITS - bits);
    let starts = (0..1 << bits).map(move |index| reversed(index) * STRETCH_BYTES);
    starts.filter(move |&start| start < len)
}

/// Two codes, the first in the high half, and how often they have been neighbours.
struct Candidate {
    pair: u32,
    count: u32,
}

/// Counts pairs of codes. One that was seen once gives way to another that wants its slot.
struct PairCounts {
    /// Some bits of a pair's hash, and below those its count.
    slots: Vec<u32>,
    shift: u32,
}

impl PairCounts {
    const COUNT_BITS: u32 = 12;
    const MAX_COUNT: u32 = (1 << Self::COUNT_BITS) - 1;
    /// Stands for the neighbours on either side of a string's end.
    const NO_PAIR: u32 = u32::MAX;

    fn new(expected: usize) -> Self {
        let len = expected.next_power_of_two().clamp(1 << 10, 1 << 17);
        Self { slots: vec![0; len], shift: u32::BITS - len.ilog2() }
    }

    fn hash(pair: u32) -> u32 {
        pair.wrapping_mul(0x9E37_79B1)
    }

    fn slot(&mut self, pair: u32) -> &mut u32 {
        &mut self.slots[(Self::hash(pair) >> self.shift) as usize]
    }

    /// Counts a pair, and returns whether it has been seen before.
    #[inline]
    fn add(&mut self, pair: u32) -> bool {
        let tag = Self::hash(pair) << Self::COUNT_BITS;
        let slot = self.slot(pair);
        let count = *slot & Self::MAX_COUNT;
        let is_same = *slot - count == tag;
        let if_same = *slot + u32::from(count < Self::MAX_COUNT);
        let if_other = select_unpredictable(count <= 1, tag | 1, *slot);
        *slot = select_unpredictable(is_same, if_same, if_other);
        is_same & (count > 0)
    }

    /// Counts the pairs of a batch, and takes out those that aren't new, the commonest first.
    fn take_repeated(&mut self, Tokens { codes, offsets }: &Tokens) -> Vec<Candidate> {
        let join = |codes: &[u16]| u32::from(codes[0]) << 16 | u32::from(codes[1]);
        let mut pairs = Vec::from_iter(codes.windows(2).map(join));
        for &end in offsets {
            if let Some(pair) = pairs.get_mut((end as usize).wrapping_sub(1)) {
                *pair = Self::NO_PAIR;
            }
        }
        let mut repeated = 0;
        for at in 0..pairs.len() {
            let pair = pairs[at];
            pairs[repeated] = pair;
            repeated += usize::from(self.add(pair) & (pair != Self::NO_PAIR));
        }
        let mut candidates = Vec::new();
        for &pair in &pairs[..repeated] {
            let slot = self.slot(pair);
            let count = *slot & Self::MAX_COUNT;
            *slot -= count;
            candidates.extend((count > 0).then_some(Candidate { pair, count }));
        }
        candidates.sort_by_key(|candidate| Reverse(candidate.count));
        candidates
    }

    fn restore(&mut self, pair: u32, count: u32) {
        *self.slot(pair) |= count;
    }
}
