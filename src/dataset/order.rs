//! The order in which training reads rows: a shuffle that is computed row by row, and so takes no memory.

use std::ops::Range;

/// The rows that one of several ranks reads in an epoch, in order.
///
/// It depends only on its arguments, so any process can compute any part of it. Between them, the ranks
/// have each row once.
///
/// ```
/// use bifolio::EpochOrder;
///
/// let [first, second] = [0, 1].map(|rank| EpochOrder::new(5).shuffled(42, 0).for_rank(rank, 2));
/// let mut rows = [first.rows(0..first.len()), second.rows(0..second.len())].concat();
/// assert_ne!(rows, [0, 1, 2, 3, 4]);
/// rows.sort();
/// assert_eq!(rows, [0, 1, 2, 3, 4]);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct EpochOrder {
    rows: u64,
    /// The rank's places in the order of all rows.
    places: Range<u64>,
    /// `None` unless it is shuffled.
    key: Option<u64>,
    block_rows: u64,
    window_rows: u64,
}

impl EpochOrder {
    /// That many rows, as they are stored.
    pub fn new(rows: u64) -> Self {
        Self { rows, places: 0..rows, key: None, block_rows: 1, window_rows: 1 }
    }

    /// In an order that looks random, and is another for each seed and each epoch.
    pub fn shuffled(self, seed: u64, epoch: u64) -> Self {
        Self { key: Some(mix(mix(seed) ^ epoch)), ..self }
    }

    /// Shuffles blocks of consecutive rows, and then the rows within each window of that order. A window can
    /// then be read in a request for each block.
    pub fn in_blocks(self, block_rows: u64, window_rows: u64) -> Self {
        Self { block_rows: block_rows.max(1), window_rows: window_rows.max(1), ..self }
    }

    /// Only the rows of one of `world_size` ranks. Their numbers differ by one at most.
    pub fn for_rank(self, rank: u64, world_size: u64) -> Self {
        let start = |rank: u64| {
            (u128::from(self.rows) * u128::from(rank.min(world_size))
                / u128::from(world_size.max(1))) as u64
        };
        Self { places: start(rank)..start(rank.saturating_add(1)), ..self }
    }

    /// The number of the rank's rows.
    pub fn len(&self) -> u64 {
        self.places.end - self.places.start
    }

    /// Whether the rank has none.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The rank's rows at some places, which count from 0.
    pub fn rows(&self, places: Range<u64>) -> Vec<u64> {
        (places.start..places.end.min(self.len())).map(|place| self.row(place)).collect()
    }

    fn row(&self, place: u64) -> u64 {
        let Some(key) = self.key else { return self.places.start + place };
        let window = place - place % self.window_rows;
        let window_len = self.window_rows.min(self.len() - window);
        let start = self.places.start + window;
        let place = start + permuted(place - window, window_len, mix(key ^ start));
        let blocks = self.rows / self.block_rows;
        let block = place / self.block_rows;
        let block = if block < blocks { permuted(block, blocks, key) } else { block };
        let row = block * self.block_rows + place % self.block_rows;
        // Rows that make no whole block come last, so each epoch starts its blocks somewhere else.
        ((u128::from(row) + u128::from(key)) % u128::from(self.rows)) as u64
    }
}

/// The image of `index` under one permutation of `0..len`: a Feistel network over the next power of four,
/// applied again until it lands below `len`.
fn permuted(mut index: u64, len: u64, key: u64) -> u64 {
    const ROUNDS: u64 = 8;
    if len <= 1 {
        return index;
    }
    // With very few bits, the rounds could give only some of the permutations.
    let half_bits = (len - 1).ilog2().max(5) / 2 + 1;
    let mask = (1 << half_bits) - 1;
    loop {
        let mut halves = [index >> half_bits, index & mask];
        for round in 0..ROUNDS {
            halves = [halves[1], halves[0] ^ mix(key ^ round << 56 ^ halves[1]) & mask];
        }
        index = halves[0] << half_bits | halves[1];
        if index < len {
            return index;
        }
    }
}

/// Makes each bit of the result depend on every bit of `value`, with the constants of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let value = (value ^ value >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ value >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ value >> 31
}
