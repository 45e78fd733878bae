//! NEON: eight lanes in two registers, which are moved by tables of shuffles.

use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::transmute;

use super::operations::{Vectors, four_bytes_at};
use super::paths::is_allowed;
use super::shuffles::{RANKS, SET_LANES};

#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        (cfg!(target_feature = "neon") && is_allowed(256)).then_some(Self(()))
    }

    /// In each byte, the one of `bytes` that its byte of `shuffle` names.
    #[inline(always)]
    fn shuffle(self, bytes: [u32; 8], shuffle: [u32; 8]) -> [u32; 8] {
        // SAFETY: the CPU has NEON, and all these types are 32 plain bytes.
        unsafe {
            let table = transmute::<[u32; 8], uint8x16x2_t>(bytes);
            let [low, high] = transmute::<[u32; 8], [uint8x16_t; 2]>(shuffle);
            transmute([vqtbl2q_u8(table, low), vqtbl2q_u8(table, high)])
        }
    }

    /// In each lane, the one of `lanes` that the low bits of its number name.
    #[inline(always)]
    fn pick(self, lanes: [u32; 8], numbers: [u32; 8]) -> [u32; 8] {
        self.shuffle(lanes, numbers.map(|number| four_bytes_at(number % 8 * 32)))
    }
}

impl Vectors<8> for Neon {
    #[inline(always)]
    fn compress(self, lanes: [u32; 8], mask: u32) -> [u32; 8] {
        self.pick(lanes, SET_LANES.row(mask))
    }

    #[inline(always)]
    fn merge(self, unset: [u32; 8], set: [u32; 8], mask: u32) -> [u32; 8] {
        let ranks = RANKS.row(mask);
        let if_unset = self.pick(unset, from_fn(|lane| (lane as u32).wrapping_sub(ranks[lane])));
        let if_set = self.pick(set, ranks);
        from_fn(|lane| if ranks[lane].cast_signed() < 0 { if_set[lane] } else { if_unset[lane] })
    }

    #[inline(always)]
    fn repeat(self, runs: [u32; 8], mask: u32) -> [u32; 8] {
        self.pick(runs, RANKS.row(mask))
    }

    #[inline(always)]
    fn running_sum(self, lanes: [u32; 8]) -> [u32; 8] {
        // SAFETY: the CPU has NEON, and two registers are eight plain integers.
        unsafe {
            let zeros = vdupq_n_u32(0);
            let [low, high] = transmute::<[u32; 8], [uint32x4_t; 2]>(lanes).map(|half| {
                let pairs = vaddq_u32(half, vextq_u32::<3>(zeros, half));
                vaddq_u32(pairs, vextq_u32::<2>(zeros, pairs))
            });
            transmute([low, vaddq_u32(high, vdupq_laneq_u32::<3>(low))])
        }
    }

    #[inline(always)]
    fn unpacker(self, first_bit: u32, width: u32) -> impl Fn(&[[u8; 4]; 8]) -> [u32; 8] + Copy {
        let bits: [u32; 8] = from_fn(|lane| first_bit + lane as u32 * width);
        let shuffle = bits.map(four_bytes_at);
        let low_bits = u32::MAX >> (32 - width);
        #[inline(always)]
        move |bytes| {
            let lanes = self.shuffle(bytes.map(u32::from_le_bytes), shuffle);
            from_fn(|lane| lanes[lane] >> (bits[lane] % 8) & low_bits)
        }
    }
}
