//! Many searches at once, each in a *lane* of 32 bits.
//!
//! Arithmetic on lanes is plain loops, which the compiler turns into the CPU's vectors. Only loading
//! from a place of each lane's own needs instructions by name, so a kernel is written once.

pub const LANES: usize = 64;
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
    if let Some(vectors) = super::vectors::Avx512::detect() {
        return vectors.run(
            #[inline(always)]
            || kernel.run(Gather(Instructions::Avx512)),
        );
    } else if let Some(vectors) = super::vectors::Avx2::detect() {
        return vectors.run(
            #[inline(always)]
            || kernel.run(Gather(Instructions::Avx2)),
        );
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

    /// The same for four words in a row. A place within 16 bytes of the end is moved back.
    #[inline(always)]
    pub fn windows(self, bytes: &[u8], places: &Lanes) -> [Lanes; 4] {
        let last = bytes.len().checked_sub(16).and_then(|last| i32::try_from(last).ok());
        let Some(last) = last else { return [[0; LANES]; 4] };
        let places = each(|lane| places[lane].min(last as u32));
        let base = bytes.as_ptr();
        // SAFETY: there are 16 bytes at each place up to `last`, and both kinds of CPU have AVX2.
        unsafe {
            match self.0 {
                Instructions::Portable => [
                    self.load::<1>(base, places),
                    self.load::<1>(base.add(4), places),
                    self.load::<1>(base.add(8), places),
                    self.load::<1>(base.add(12), places),
                ],
                #[cfg(target_arch = "x86_64")]
                Instructions::Avx2 | Instructions::Avx512 => transposed_windows(base, &places),
            }
        }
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
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the caller's promise. The CPU has AVX-512, and a vector is plain integers.
            Instructions::Avx512 => unsafe {
                let mut vectors = transmute::<Lanes, [__m512i; LANES / 16]>(indices);
                for vector in &mut vectors {
                    *vector = _mm512_i32gather_epi32::<SCALE>(*vector, base.cast());
                }
                transmute::<[__m512i; LANES / 16], Lanes>(vectors)
            },
            // AVX2's own gathers are slower than this on most CPUs that have nothing better.
            _ => {
                // Indices come quicker from memory than out of a vector.
                let indices = std::hint::black_box(&indices);
                each(|lane| {
                    let offset = indices[lane] as usize * SCALE as usize;
                    // SAFETY: the caller's promise.
                    u32::from_le(unsafe { base.add(offset).cast::<u32>().read_unaligned() })
                })
            }
        }
    }
}

/// Loads each lane's 16 bytes at once and transposes them, which is quicker than four gathers.
///
/// # Safety
///
/// The CPU has AVX2, and 16 bytes can be read at `base` plus each place.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
unsafe fn transposed_windows(base: *const u8, places: &Lanes) -> [Lanes; 4] {
    use std::arch::x86_64::*;

    // SAFETY: the caller's promise, and a vector is plain integers.
    unsafe {
        let mut words = [[_mm256_setzero_si256(); LANES / 8]; 4];
        // Places come quicker from memory than out of a vector.
        for (group, places) in std::hint::black_box(places).as_chunks::<8>().0.iter().enumerate() {
            let mut rows = [_mm256_setzero_si256(); 4];
            for (lane, row) in rows.iter_mut().enumerate() {
                let low = base.add(places[lane] as usize);
                let high = base.add(places[lane + 4] as usize);
                *row = _mm256_loadu2_m128i(high.cast(), low.cast());
            }
            let fronts =
                [_mm256_unpacklo_epi32(rows[0], rows[1]), _mm256_unpacklo_epi32(rows[2], rows[3])];
            let backs =
                [_mm256_unpackhi_epi32(rows[0], rows[1]), _mm256_unpackhi_epi32(rows[2], rows[3])];
            words[0][group] = _mm256_unpacklo_epi64(fronts[0], fronts[1]);
            words[1][group] = _mm256_unpackhi_epi64(fronts[0], fronts[1]);
            words[2][group] = _mm256_unpacklo_epi64(backs[0], backs[1]);
            words[3][group] = _mm256_unpackhi_epi64(backs[0], backs[1]);
        }
        std::mem::transmute::<[[__m256i; LANES / 8]; 4], [Lanes; 4]>(words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::on_each_path;

    struct Check;

    impl LaneKernel for Check {
        fn run(self, gather: Gather) {
            let places = each(|lane| [70, 0x1_0008, u32::MAX][lane % 3] - lane as u32);
            let table = Vec::from_iter((0..1 << 16).map(|index: u32| !index));
            let entries = gather.entries(&table, &places);
            assert_eq!(entries, places.map(|place| !(place & 0xFFFF)));

            let bytes = Vec::from_iter((0..(1 << 16) + 3).map(|at: u32| (at % 251) as u8));
            let word = |at: u32| u32::from_le_bytes(*bytes[at as usize..].first_chunk().unwrap());
            let words = gather.words(&bytes, &places);
            assert_eq!(words, places.map(|place| word(place.min(0xFFFF))));
            assert_eq!(gather.words(&[1; 3], &places), [0; LANES]);

            let last = bytes.len() as u32 - 16;
            let windows = [0, 4, 8, 12].map(|at| places.map(|place| word(place.min(last) + at)));
            assert_eq!(gather.windows(&bytes, &places), windows);
        }
    }

    #[test]
    fn gathers_like_one_load_at_a_time() {
        on_each_path(|| run(Check));
    }
}
