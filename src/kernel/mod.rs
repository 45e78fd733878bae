//! The hot loops and two system calls, each behind a safe function. Apart from the memory map, all `unsafe` is here.
#![allow(unsafe_code)]
#![allow(missing_docs, missing_debug_implementations, reason = "public only to the benchmarks")]

mod bitpack;
pub mod lanes;
mod map;
mod masked;
mod packer;
mod process_id;
mod read_at;
mod strings;
mod sums;
mod symbols;
mod vectors;

pub use bitpack::{packed_len, unpack, unpack_one, unpack_zip};
pub use map::{
    all_below, append_bytes, append_map, append_zip, for_each_where, look_up, mask_where, min_max,
    test_bits,
};
pub use masked::{count_ones, merge, merge_wide, partition, partition_wide, repeat, select};
pub use packer::pack;
pub use process_id::process_id;
pub use read_at::read_at;
pub use strings::{append_strings, byte_array, is_utf8};
pub use sums::{running_sum, sum};
pub use symbols::{SymbolTable, fsst_compress};
#[cfg(test)]
pub use vectors::on_each_path;
pub(crate) use vectors::vectorized;
pub use vectors::{MAX_LANES, dispatch};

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
