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
mod operations;
mod paths;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod shuffles;

#[cfg(target_arch = "aarch64")]
pub use neon::Neon;
pub use operations::{MAX_LANES, Vectors};
#[cfg(test)]
pub use paths::on_each_path;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};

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
