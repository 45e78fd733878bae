//! AVX-512: sixteen lanes, which are moved by masks.

use std::arch::is_x86_feature_detected as has;
use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute;

use once_cell::race::OnceBool;

use super::avx2::Avx2;
use super::operations::{Vectors, four_bytes_at};
use super::paths::is_allowed;

/// With the instructions on bytes, which also rules out the first CPUs, whose clock dropped for AVX-512.
#[derive(Clone, Copy)]
pub struct Avx512(());

impl Avx512 {
    #[inline(always)]
    pub fn detect() -> Option<Self> {
        static FOUND: OnceBool = OnceBool::new();
        let find = || {
            let has_basics =
                has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
            let has_bits = has!("avx512vbmi") && has!("avx512vbmi2") && has!("avx512vpopcntdq");
            Avx2::detect().is_some() && has_basics && has_bits && has!("avx512cd")
        };
        (is_allowed(512) && FOUND.get_or_init(find)).then_some(Self(()))
    }

    /// Runs a closure that is compiled for these instructions, if it is inlined.
    #[inline(always)]
    pub fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512dq,avx512vl")]
        #[target_feature(enable = "avx512cd,avx512vbmi,avx512vbmi2,avx512vpopcntdq")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `detect` found each of these features.
        unsafe { with_avx512(work) }
    }

    /// Joins four strings, each of which has its length in its last byte. Returns their bytes, end to
    /// end, and how many those are.
    #[inline(always)]
    pub fn join_strings(self, strings: [&u128; 4]) -> ([u32; 16], usize) {
        let places = vector(from_fn(|lane| four_bytes_at(32 * (lane as u32 % 4))));
        // SAFETY: the CPU has AVX-512.
        unsafe {
            let all = joined(strings);
            let lens = _mm512_shuffle_epi8(all, _mm512_set1_epi8(15));
            let is_used = _mm512_cmplt_epu8_mask(places, lens);
            // Filling the rest with zeros would make some CPUs wait for the register's last value.
            (array(_mm512_mask_compress_epi8(all, is_used, all)), is_used.count_ones() as usize)
        }
    }

    /// The lengths of four times four such strings.
    #[inline(always)]
    pub fn string_lengths(self, strings: [[&u128; 4]; 4]) -> [u32; 16] {
        let last_words = vector(from_fn(|lane| 4 * (lane as u32 % 8) + 3));
        // SAFETY: the CPU has AVX-512.
        array(unsafe {
            let low = _mm512_permutex2var_epi32(joined(strings[0]), last_words, joined(strings[1]));
            let high =
                _mm512_permutex2var_epi32(joined(strings[2]), last_words, joined(strings[3]));
            _mm512_srli_epi32::<24>(_mm512_mask_blend_epi32(0xFF00, low, high))
        })
    }
}

/// # Safety
///
/// The CPU has AVX-512.
#[inline(always)]
unsafe fn joined([first, second, third, fourth]: [&u128; 4]) -> __m512i {
    // SAFETY: the caller's promise, and each load is of a whole number.
    unsafe {
        let all = _mm512_castsi128_si512(_mm_loadu_si128((&raw const *first).cast()));
        let all = _mm512_inserti32x4::<1>(all, _mm_loadu_si128((&raw const *second).cast()));
        let all = _mm512_inserti32x4::<2>(all, _mm_loadu_si128((&raw const *third).cast()));
        _mm512_inserti32x4::<3>(all, _mm_loadu_si128((&raw const *fourth).cast()))
    }
}

#[inline(always)]
fn vector(lanes: [u32; 16]) -> __m512i {
    // SAFETY: a vector is sixteen plain integers.
    unsafe { transmute(lanes) }
}

#[inline(always)]
fn array(vector: __m512i) -> [u32; 16] {
    // SAFETY: a vector is sixteen plain integers.
    unsafe { transmute(vector) }
}

impl Vectors<16> for Avx512 {
    #[inline(always)]
    fn compress(self, lanes: [u32; 16], mask: u32) -> [u32; 16] {
        // SAFETY: the CPU has AVX-512.
        array(unsafe { _mm512_mask_compress_epi32(vector(lanes), mask as u16, vector(lanes)) })
    }

    #[inline(always)]
    fn merge(self, unset: [u32; 16], set: [u32; 16], mask: u32) -> [u32; 16] {
        // SAFETY: the CPU has AVX-512.
        array(unsafe {
            let half_done = _mm512_mask_expand_epi32(vector(unset), !mask as u16, vector(unset));
            _mm512_mask_expand_epi32(half_done, mask as u16, vector(set))
        })
    }

    #[inline(always)]
    fn repeat(self, runs: [u32; 16], mask: u32) -> [u32; 16] {
        let earlier_lanes = vector(from_fn(|lane| (1 << lane) - 1));
        // SAFETY: the CPU has AVX-512.
        array(unsafe {
            let ranks = _mm512_popcnt_epi32(_mm512_and_si512(vector([mask; 16]), earlier_lanes));
            _mm512_permutexvar_epi32(ranks, vector(runs))
        })
    }

    #[inline(always)]
    fn running_sum(self, lanes: [u32; 16]) -> [u32; 16] {
        let zeros = vector([0; 16]);
        let mut sums = vector(lanes);
        // SAFETY: the CPU has AVX-512.
        array(unsafe {
            sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<15>(sums, zeros));
            sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<14>(sums, zeros));
            sums = _mm512_add_epi32(sums, _mm512_alignr_epi32::<12>(sums, zeros));
            _mm512_add_epi32(sums, _mm512_alignr_epi32::<8>(sums, zeros))
        })
    }

    #[inline(always)]
    fn unpacker(self, first_bit: u32, width: u32) -> impl Fn(&[[u8; 4]; 16]) -> [u32; 16] + Copy {
        let bits: [u32; 16] = from_fn(|lane| first_bit + lane as u32 * width);
        let shuffle = vector(bits.map(four_bytes_at));
        let shifts = vector(bits.map(|bit| bit % 8));
        let low_bits = vector([u32::MAX >> (32 - width); 16]);
        #[inline(always)]
        move |bytes| {
            // SAFETY: the CPU has AVX-512, and there are 64 bytes.
            array(unsafe {
                let lanes =
                    _mm512_permutexvar_epi8(shuffle, _mm512_loadu_si512(bytes.as_ptr().cast()));
                _mm512_and_si512(_mm512_srlv_epi32(lanes, shifts), low_bits)
            })
        }
    }
}
