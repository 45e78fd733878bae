//! The few operations on vectors that a compiler doesn't find by itself, for each kind of CPU.
//!
//! A kernel is written once, over [`Vectors`], and [`with_vectors`] runs it with the widest that the CPU
//! has. A *mask* has a bit for each lane, least significant first.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod shuffles;

#[cfg(target_arch = "aarch64")]
pub use neon::Neon;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};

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
fn four_bytes_at(bit: u32) -> u32 {
    bit / 8 * 0x0101_0101 + 0x0302_0100
}

/// Evaluates `$work` with the widest vectors of this CPU, or gives `None` if it has none.
///
/// Only code that is inlined into it is compiled for their instructions.
macro_rules! with_vectors {
    (|$vectors:ident| $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = if let Some($vectors) = $crate::kernel::vectors::Avx512::detect() {
            Some($vectors.run(
                #[inline(always)]
                || $work,
            ))
        } else if let Some($vectors) = $crate::kernel::vectors::Avx2::detect() {
            Some($vectors.run(
                #[inline(always)]
                || $work,
            ))
        } else {
            None
        };
        #[cfg(target_arch = "aarch64")]
        let result = $crate::kernel::vectors::Neon::detect().map(|$vectors| $work);
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        let result = None;
        result
    }};
}
pub(super) use with_vectors;

/// Runs a closure compiled for the best instructions that this CPU has.
///
/// Only code that is inlined into the closure gains.
macro_rules! vectorized {
    ($($closure:tt)+) => {
        $crate::kernel::dispatch(#[inline(always)] $($closure)+)
    };
}
pub(crate) use vectorized;

#[inline(always)]
pub fn dispatch<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if let Some(vectors) = Avx512::detect() {
        return vectors.run(work);
    } else if let Some(vectors) = Avx2::detect() {
        return vectors.run(work);
    }
    work()
}

#[cfg(not(test))]
#[inline(always)]
fn is_allowed(_bits: u32) -> bool {
    true
}

#[cfg(test)]
thread_local!(static WIDEST: std::cell::Cell<u32> = const { std::cell::Cell::new(512) });

#[cfg(test)]
fn is_allowed(bits: u32) -> bool {
    bits <= WIDEST.get()
}

/// Runs a test as a CPU without vectors would, as one with 256 bits of them would, and as this one does.
#[cfg(test)]
pub fn on_each_path(mut test: impl FnMut()) {
    for bits in [0, 256, 512] {
        WIDEST.set(bits);
        test();
    }
}
