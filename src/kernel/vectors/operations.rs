//! What each kind of CPU has to provide.

/// The most lanes that any vector has.
pub const MAX_LANES: usize = 16;

/// Vectors of `N` integers. A value of the type is proof that the CPU has them.
pub trait Vectors<const N: usize>: Copy {
    /// The lanes whose bit is set, in order, and then anything.
    fn compress(self, lanes: [u32; N], mask: u32) -> [u32; N];

    /// In each lane, the next of `unset` or of `set`, as its bit says.
    fn merge(self, unset: [u32; N], set: [u32; N], mask: u32) -> [u32; N];

    /// In each lane, the one of `runs` whose number is that of the set bits before the lane's.
    fn repeat(self, runs: [u32; N], mask: u32) -> [u32; N];

    /// In each lane, the sum of the lanes up to and including it, wrapping around.
    fn running_sum(self, lanes: [u32; N]) -> [u32; N];

    /// A function from some bytes to the `N` values of `width` bits that they hold from `first_bit` on.
    /// That is below 8, and each value has to lie within four bytes.
    fn unpacker(self, first_bit: u32, width: u32) -> impl Fn(&[[u8; 4]; N]) -> [u32; N] + Copy;
}

/// The shuffle for one lane that gives it the byte with this bit, and the next three.
#[inline(always)]
pub fn four_bytes_at(bit: u32) -> u32 {
    bit / 8 * 0x0101_0101 + 0x0302_0100
}
