//! The two widths of stored integers.

use std::hash::Hash;

use crate::kernel;

/// Values that share a base and a width.
pub const BLOCK: usize = 256;

/// `u32` or `u64`. Arithmetic wraps around.
pub trait Word: Copy + Default + Ord + Hash + Into<u64> + pco::data_types::Number {
    const BITS: u32;
    const MAX: Self;
    /// Truncates.
    fn of(value: u64) -> Self;
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn signed(self) -> i64;
    /// Rotates right.
    fn rotate(self, bits: u32) -> Self;
    /// See [`kernel::running_sum`].
    fn running_sum(values: &mut [Self], start: Self);
}

macro_rules! word {
    ($word:ty, $signed:ty, $running_sum:expr) => {
        impl Word for $word {
            const BITS: u32 = <$word>::BITS;
            const MAX: Self = <$word>::MAX;
            #[inline(always)]
            fn of(value: u64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
            #[inline(always)]
            fn signed(self) -> i64 {
                self as $signed as i64
            }
            #[inline(always)]
            fn rotate(self, bits: u32) -> Self {
                self.rotate_right(bits)
            }
            fn running_sum(values: &mut [Self], start: Self) {
                $running_sum(values, start);
            }
        }
    };
}
word!(u32, i32, kernel::running_sum);
word!(u64, i64, |values: &mut [u64], mut sum: u64| {
    for value in values {
        sum = sum.wrapping_add(*value);
        *value = sum;
    }
});
