//! Turns strings into codes, each time taking the longest symbol that fits.
//!
//! Each symbol starts where the last one ends, so one place in the text would leave the CPU waiting.
//! A batch of text is therefore cut into lanes, which advance together. A second pass puts their
//! matches in order.

use std::array::from_fn;

use super::matcher::Matcher;
use super::symbol::Symbol;
use crate::kernel::lanes::{self, Gather, LANES, LaneKernel, Lanes, each};

/// The bytes that are loaded at each place.
const WINDOW: usize = 16;
/// Ranks have 16 bits. Lanes that were a power of two apart would compete for the same lines of cache.
const BATCH_BYTES: usize = (1 << 16) - 64 * LANES;
/// The end of a lane also ends a symbol, so a short text uses fewer lanes.
const MIN_LANE_BYTES: usize = 128;

/// Strings as codes of symbols.
#[derive(Default)]
pub struct Tokens {
    pub codes: Vec<u16>,
    /// Where each string's codes start, and where the last one's end.
    pub offsets: Vec<u32>,
}

/// The buffers for one batch after another.
pub struct Parser {
    len: usize,
    /// With a window of padding after it.
    text: Vec<u8>,
    /// After a window of padding: how long a symbol may be at each place, so as to end with its string.
    limits: Vec<u8>,
    /// The matches of all lanes, one step after another.
    matches: Vec<Lanes>,
    codes: Vec<u16>,
    /// At each place where a symbol starts, how many came before it in the batch.
    ranks: Vec<u16>,
}

impl Parser {
    /// One that does best on texts of up to that many bytes.
    pub fn new(expected_bytes: usize) -> Self {
        let bytes = expected_bytes.clamp(1, BATCH_BYTES);
        Self {
            len: 0,
            text: vec![0; bytes + WINDOW],
            limits: vec![0; WINDOW + bytes + WINDOW],
            matches: Vec::new(),
            codes: vec![0; bytes],
            ranks: vec![0; bytes],
        }
    }

    /// The strings that `offsets` mark out in `data`.
    pub fn parse(&mut self, matcher: &Matcher, data: &[u8], offsets: &[u32]) -> Tokens {
        let mut start = offsets[0] as usize;
        let text = &data[start..offsets[offsets.len() - 1] as usize];
        let mut tokens = Tokens::default();
        tokens.codes.reserve(text.len() / 3);
        tokens.offsets.reserve(offsets.len());
        for text in text.chunks(self.codes.len()) {
            let rest = &offsets[tokens.offsets.len()..];
            let count = rest.partition_point(|&offset| (offset as usize) < start + text.len());
            let places = rest[..count].iter().map(|&offset| offset as usize - start);
            self.load(text, places.clone());
            lanes::run(Matching { parser: self, matcher });
            let code_count = self.join_lanes();
            let before = tokens.codes.len() as u32;
            tokens.offsets.extend(places.map(|place| before + u32::from(self.ranks[place])));
            tokens.codes.extend_from_slice(&self.codes[..code_count]);
            start += text.len();
        }
        tokens.offsets.resize(offsets.len(), tokens.codes.len() as u32);
        tokens
    }

    fn lane_start(&self, lane: usize) -> usize {
        self.len.min(lane * self.len.div_ceil(LANES).max(MIN_LANE_BYTES))
    }

    fn load(&mut self, text: &[u8], string_starts: impl DoubleEndedIterator<Item = usize>) {
        let countdown: [u8; WINDOW] = from_fn(|at| (WINDOW - at).min(Symbol::MAX_LEN) as u8);
        self.len = text.len();
        self.text[..text.len()].copy_from_slice(text);
        self.limits[..WINDOW + text.len()].fill(Symbol::MAX_LEN as u8);
        // From the back, so that a near end overwrites a far one.
        for start in string_starts.rev() {
            self.limits[start..][..WINDOW].copy_from_slice(&countdown);
        }
    }

    /// Fills `codes` and `ranks`, and returns the number of codes.
    #[inline(never)]
    fn join_lanes(&mut self) -> usize {
        let codes = self.codes.as_mut_slice();
        let ranks = self.ranks.as_mut_slice();
        let mut count = 0;
        let mut place = 0;
        for lane in 0..LANES {
            let matches = self.matches.iter().map(|step| step[lane] as usize);
            for found in matches.take_while(|&found| found >> 16 != 0) {
                ranks[place] = count as u16;
                codes[count] = found as u16;
                place += found >> 16;
                count += 1;
            }
        }
        count
    }
}

/// Fills a parser's matches. Their lengths are zero once a lane has ended.
struct Matching<'a> {
    parser: &'a mut Parser,
    matcher: &'a Matcher,
}

impl LaneKernel for Matching<'_> {
    #[inline(always)]
    fn run(self, gather: Gather) {
        let mut places = each(|lane| self.parser.lane_start(lane) as u32);
        let ends = each(|lane| self.parser.lane_start(lane + 1) as u32);
        let Parser { text, limits, matches, .. } = self.parser;
        let text = text.as_slice();
        let limits = &limits[WINDOW..];
        matches.clear();
        while (0..LANES).fold(0, |left, lane| left | (ends[lane] - places[lane])) != 0 {
            let in_string = gather.words(limits, &places);
            let limits = each(|lane| (in_string[lane] & 0xFF).min(ends[lane] - places[lane]));
            let words = gather.windows(text, &places);
            let found = self.matcher.find(gather, &words, &limits);
            let lens = each(|lane| (found[lane] >> 16).min(limits[lane]));
            matches.push(each(|lane| lens[lane] << 16 | found[lane] & 0xFFFF));
            places = each(|lane| places[lane] + lens[lane]);
        }
    }
}
