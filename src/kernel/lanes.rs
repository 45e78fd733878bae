//! Many searches at once, each in a *lane* of 32 bits.
//!
//! Arithmetic on lanes is plain loops, which the compiler turns into the CPU's vectors. Only loading
//! from a place of each lane's own needs an instruction by name, so a kernel is written once.

pub const LANES: usize = 32;
pub type Lanes = [u32; LANES];

/// A number for each lane.
#[inline(always)]
pub fn each(mut number: impl FnMut(usize) -> u32) -> Lanes {
    let mut lanes = [0; LANES];
    for (lane, slot) in lanes.iter_mut().enumerate() {
        *slot = number(lane);
    }
    lanes
}

/// Work on lanes. Its `run` has to be `#[inline(always)]`, to be compiled for each kind of CPU.
pub trait LaneKernel {
    fn run(self, gather: Gather);
}

/// Loads for all lanes. Only [`run`] makes one, for instructions that this CPU has.
#[derive(Clone, Copy)]
pub struct Gather(Instructions);

#[derive(Clone, Copy)]
enum Instructions {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

pub fn run(kernel: impl LaneKernel) {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f")]
        fn with_avx512(kernel: impl LaneKernel) {
            kernel.run(Gather(Instructions::Avx512));
        }
        #[target_feature(enable = "avx2")]
        fn with_avx2(kernel: impl LaneKernel) {
            kernel.run(Gather(Instructions::Avx2));
        }
        if super::has_avx512() {
            // SAFETY: the CPU has AVX-512.
            return unsafe { with_avx512(kernel) };
        } else if super::has_avx2() {
            // SAFETY: the CPU has AVX2.
            return unsafe { with_avx2(kernel) };
        }
    }
    kernel.run(Gather(Instructions::Portable));
}

impl Gather {
    /// The little-endian number of four bytes at each lane's place. None is read past the end.
    #[inline(always)]
    pub fn words(self, bytes: &[u8], places: &Lanes) -> Lanes {
        let last = bytes.len().checked_sub(4).and_then(|last| i32::try_from(last).ok());
        let Some(last) = last else { return [0; LANES] };
        // SAFETY: there are four bytes at each place up to `last`.
        unsafe { self.load::<1>(bytes.as_ptr(), each(|lane| places[lane].min(last as u32))) }
    }

    /// The entry that the low bits of each lane's hash pick, in a table whose length is a power of two.
    #[inline(always)]
    pub fn entries(self, table: &[u32], hashes: &Lanes) -> Lanes {
        let last = table.len().checked_sub(1).and_then(|last| i32::try_from(last).ok());
        let Some(last) = last else { return [0; LANES] };
        // SAFETY: no index is over `last`.
        unsafe { self.load::<4>(table.as_ptr().cast(), each(|lane| hashes[lane] & last as u32)) }
    }

    /// # Safety
    ///
    /// Four bytes can be read at `base` plus `SCALE` times each index, and no index has its sign bit set.
    #[inline(always)]
    unsafe fn load<const SCALE: i32>(self, base: *const u8, indices: Lanes) -> Lanes {
        #[cfg(target_arch = "x86_64")]
        use std::{arch::x86_64::*, mem::transmute};

        match self.0 {
            Instructions::Portable => each(|lane| {
                let offset = indices[lane] as usize * SCALE as usize;
                // SAFETY: the caller's promise.
                u32::from_le(unsafe { base.add(offset).cast::<u32>().read_unaligned() })
            }),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the caller's promise. The CPU has AVX2, and a vector is plain integers.
            Instructions::Avx2 => unsafe {
                let mut vectors = transmute::<Lanes, [__m256i; 4]>(indices);
                for vector in &mut vectors {
                    *vector = _mm256_i32gather_epi32::<SCALE>(base.cast(), *vector);
                }
                transmute::<[__m256i; 4], Lanes>(vectors)
            },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the caller's promise. The CPU has AVX-512, and a vector is plain integers.
            Instructions::Avx512 => unsafe {
                let mut vectors = transmute::<Lanes, [__m512i; 2]>(indices);
                for vector in &mut vectors {
                    *vector = _mm512_i32gather_epi32::<SCALE>(*vector, base.cast());
                }
                transmute::<[__m512i; 2], Lanes>(vectors)
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    struct Check;

    impl LaneKernel for Check {
        fn run(self, gather: Gather) {
            let places = each(|lane| [40, 0x1_0008, u32::MAX][lane % 3] - lane as u32);
            let table = Vec::from_iter((0..1 << 16).map(|index: u32| !index));
            let entries = gather.entries(&table, &places);
            assert_eq!(entries, places.map(|place| !(place & 0xFFFF)));

            let bytes = Vec::from_iter((0..(1 << 16) + 3).map(|at: u32| (at % 251) as u8));
            let word = |at: u32| u32::from_le_bytes(*bytes[at as usize..].first_chunk().unwrap());
            let words = gather.words(&bytes, &places);
            assert_eq!(words, places.map(|place| word(place.min(0xFFFF))));
            assert_eq!(gather.words(&[1; 3], &places), [0; LANES]);
        }
    }

    #[test]
    fn gathers_like_one_load_at_a_time() {
        on_each_path(|| run(Check));
    }
}
