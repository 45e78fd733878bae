//! The hot loops, each behind a safe function. Apart from the memory map, all `unsafe` is here.
#![allow(unsafe_code)]
#![allow(missing_docs, missing_debug_implementations, reason = "public only to the benchmarks")]

mod bitpack;
pub mod lanes;
mod map;
mod masked;
mod read_at;
mod strings;
mod sums;
mod symbols;

pub use bitpack::{pack, packed_len, unpack, unpack_one, unpack_zip};
pub use map::{all_below, append_map, append_zip, for_each_where, look_up, min_max, test_bits};
pub use masked::{count_ones, merge, merge_wide, partition, partition_wide, repeat};
pub use read_at::read_at;
pub use strings::{append_strings, byte_array, is_utf8};
pub use sums::{running_sum, sum};
pub use symbols::{SymbolTable, fsst_compress};

/// Runs a closure compiled for the best instructions that this CPU has.
///
/// Only code that is inlined into the closure gains.
macro_rules! vectorized {
    ($($closure:tt)+) => { $crate::kernel::dispatch(#[inline(always)] $($closure)+) };
}
pub(crate) use vectorized;

#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if has_avx2() {
        #[target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: `has_avx2` found each of these features.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// Asks for `bytes` to be brought into cache, where the CPU has a way to.
#[inline]
pub fn prefetch(bytes: &[u8]) {
    #[cfg(target_arch = "x86_64")]
    for line in bytes.chunks(64) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 CPU has the instruction, which can't fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
    }
    let _ = bytes;
}

/// Asks for the memory that a loop will reach soon after `part`. Output is mostly cold, and a store
/// that misses holds up all those behind it; the CPU's own prefetching stops at each page.
#[inline(always)]
fn prefetch_after<T>(part: *const [T]) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(part.len() * size_of::<T>()).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        const AHEAD: usize = 2048;
        // SAFETY: every x86-64 CPU has the instruction, which can't fault at any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(part.cast::<i8>().wrapping_add(AHEAD + 64 * line)) };
    }
    let _ = part;
}

#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx2() -> bool {
    use std::arch::is_x86_feature_detected as has;
    static FOUND: once_cell::race::OnceBool = once_cell::race::OnceBool::new();
    #[cfg(test)]
    if WIDEST_VECTOR.get() < 256 {
        return false;
    }
    FOUND.get_or_init(|| {
        has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt")
    })
}

/// With the instructions on bytes, which also rules out the first CPUs, whose clock dropped for AVX-512.
#[cfg(target_arch = "x86_64")]
#[inline]
fn has_avx512() -> bool {
    use std::arch::is_x86_feature_detected as has;
    static FOUND: once_cell::race::OnceBool = once_cell::race::OnceBool::new();
    #[cfg(test)]
    if WIDEST_VECTOR.get() < 512 {
        return false;
    }
    FOUND.get_or_init(|| has_avx2() && has!("avx512f") && has!("avx512bw") && has!("avx512vbmi"))
}

#[cfg(test)]
thread_local!(static WIDEST_VECTOR: std::cell::Cell<u32> = const { std::cell::Cell::new(512) });

/// Runs a test as a CPU without AVX2 would, as one without AVX-512 would, and as this one does.
#[cfg(test)]
pub fn on_each_path(mut test: impl FnMut()) {
    for bits in [128, 256, 512] {
        WIDEST_VECTOR.set(bits);
        test();
    }
}
