//! AVX2: eight lanes, which are moved by tables of shuffles.

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute;

use once_cell::race::OnceBool;

use super::operations::{Vectors, four_bytes_at};
use super::paths::is_allowed;
use super::shuffles::{RANKS, SET_LANES};

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        static FOUND: OnceBool = OnceBool::new();
        let find =
            || has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt");
        (is_allowed(256) && FOUND.get_or_init(find)).then_some(Self(()))
    }

    /// Runs a closure that is compiled for these instructions, if it is inlined.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found each of these features.
        unsafe { with_avx2(work) }
    }
}

#[inline(always)]
fn vector(lanes: [u32; 8]) -> __m256i {
    // SAFETY: a vector is eight plain integers.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn array(vector: __m256i) -> [u32; 8] {
    // SAFETY: a vector is eight plain integers.
    unsafe { transmute(vector) }
}

impl Vectors<8> for Avx2 {
    #[inline(always)]
    fn compress(self, lanes: [u32; 8], mask: u32) -> [u32; 8] {
        // SAFETY: the CPU has AVX2.
        array(unsafe { _mm256_permutevar8x32_epi32(vector(lanes), vector(SET_LANES.row(mask))) })
    }

    #[inline(always)]
    fn merge(self, unset: [u32; 8], set: [u32; 8], mask: u32) -> [u32; 8] {
        let ranks = vector(RANKS.row(mask));
        // SAFETY: the CPU has AVX2.
        array(unsafe {
            let unset_ranks = _mm256_sub_epi32(vector(from_fn(|lane| lane as u32)), ranks);
            let if_unset =
                _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(vector(unset), unset_ranks));
            let if_set = _mm256_castsi256_ps(_mm256_permutevar8x32_epi32(vector(set), ranks));
            _mm256_castps_si256(_mm256_blendv_ps(if_unset, if_set, _mm256_castsi256_ps(ranks)))
        })
    }

    #[inline(always)]
    fn repeat(self, runs: [u32; 8], mask: u32) -> [u32; 8] {
        // SAFETY: the CPU has AVX2.
        array(unsafe { _mm256_permutevar8x32_epi32(vector(runs), vector(RANKS.row(mask))) })
    }

    #[inline(always)]
    fn running_sum(self, lanes: [u32; 8]) -> [u32; 8] {
        let mut sums = vector(lanes);
        // SAFETY: the CPU has AVX2.
        array(unsafe {
            sums = _mm256_add_epi32(sums, _mm256_slli_si256::<4>(sums));
            sums = _mm256_add_epi32(sums, _mm256_slli_si256::<8>(sums));
            let halves = _mm256_shuffle_epi32::<0xFF>(sums);
            _mm256_add_epi32(sums, _mm256_permute2x128_si256::<0x08>(halves, halves))
        })
    }

    /// A shuffle can't cross the middle of a vector, so each half is loaded with the bytes of its own values.
    #[inline(always)]
    fn unpacker(self, first_bit: u32, width: u32) -> impl Fn(&[[u8; 4]; 8]) -> [u32; 8] + Copy {
        let middle_bit = first_bit + 4 * width;
        let middle_byte = (middle_bit as usize / 8).min(16);
        let starts = [first_bit, middle_bit % 8];
        let bits: [u32; 8] = from_fn(|lane| starts[lane / 4] + lane as u32 % 4 * width);
        let shuffle = vector(bits.map(four_bytes_at));
        let shifts = vector(bits.map(|bit| bit % 8));
        let low_bits = vector([u32::MAX >> (32 - width); 8]);
        #[inline(always)]
        move |bytes| {
            let bytes = bytes.as_flattened();
            // SAFETY: the CPU has AVX2, and there are 16 bytes from each of the two places on.
            array(unsafe {
                let halves = _mm256_loadu2_m128i(
                    bytes[middle_byte..].as_ptr().cast(),
                    bytes.as_ptr().cast(),
                );
                _mm256_and_si256(
                    _mm256_srlv_epi32(_mm256_shuffle_epi8(halves, shuffle), shifts),
                    low_bits,
                )
            })
        }
    }
}
