//! The two widths of stored integers.

use std::borrow::Cow;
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
    /// See [`kernel::partition`].
    fn partition(values: &[Self], mask: &[u8]) -> [Vec<Self>; 2];
    /// The same values in 32 bits, if they fit.
    fn narrow(values: &[Self]) -> Option<Cow<'_, [u32]>>;
}

macro_rules! word {
    ($word:ty, $signed:ty, $running_sum:expr, $partition:expr, $narrow:expr) => {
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
            fn partition(values: &[Self], mask: &[u8]) -> [Vec<Self>; 2] {
                $partition(values, mask)
            }
            fn narrow(values: &[Self]) -> Option<Cow<'_, [u32]>> {
                $narrow(values)
            }
        }
    };
}
word!(u32, i32, kernel::running_sum, kernel::partition, |values| Some(Cow::Borrowed(values)));
word!(u64, i64, running_sum_wide, kernel::partition_wide, narrow_wide);

fn running_sum_wide(values: &mut [u64], mut sum: u64) {
    for value in values {
        sum = sum.wrapping_add(*value);
        *value = sum;
    }
}

fn narrow_wide(values: &[u64]) -> Option<Cow<'_, [u32]>> {
    let all = values.iter().fold(0, |all, value| all | value);
    u32::try_from(all).ok()?;
    Some(values.iter().map(|&value| value as u32).collect())
}
