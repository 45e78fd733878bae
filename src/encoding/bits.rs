//! Which slots are valid: all, none, a bitmap, the few exceptions, or where runs change.

use arrow_buffer::BooleanBuffer;

use crate::wire::{Input, bit_width, put_places, read_places};
use crate::{Error, Result};

const ALL: u8 = 0;
const NONE: u8 = 1;
const BITMAP: u8 = 2;
const FEW_UNSET: u8 = 3;
const FEW_SET: u8 = 4;
const RUNS: u8 = 5;

/// `None` stands for all set.
pub fn write(bits: Option<&BooleanBuffer>, out: &mut Vec<u8>) {
    let Some(bits) = bits else { return out.push(ALL) };
    let (len, set) = (bits.len(), bits.count_set_bits());
    if set == len || set == 0 {
        return out.push(if set == len { ALL } else { NONE });
    }
    let changes = &bits.slice(1, len - 1) ^ &bits.slice(0, len - 1);
    let change_count = changes.count_set_bits() + usize::from(!bits.value(0));
    let fewest = change_count.min(set).min(len - set);
    let (layout, places): (u8, Vec<u32>) = if fewest * bit_width(len as u64) as usize + 32 >= len {
        out.push(BITMAP);
        let words = bits.bit_chunks().iter_padded();
        return out.extend(words.flat_map(u64::to_le_bytes).take(len.div_ceil(8)));
    } else if fewest == change_count {
        let starts_unset = (!bits.value(0)).then_some(0);
        (RUNS, starts_unset.into_iter().chain(changes.set_indices_u32().map(|at| at + 1)).collect())
    } else if fewest == set {
        (FEW_SET, bits.set_indices_u32().collect())
    } else {
        (FEW_UNSET, (!bits).set_indices_u32().collect())
    };
    out.push(layout);
    put_places(out, &places);
}

/// The first `wanted` of `len` bits. `None` stands for all set.
#[inline]
pub fn read(input: &mut Input, len: usize, wanted: usize) -> Result<Option<BooleanBuffer>> {
    match input.byte()? {
        ALL => Ok(None),
        layout => read_some(layout, input, len, wanted).map(Some),
    }
}

fn read_some(layout: u8, input: &mut Input, len: usize, wanted: usize) -> Result<BooleanBuffer> {
    let mut words = vec![0u64; wanted.div_ceil(64)];
    match layout {
        NONE => {}
        BITMAP => return Ok(BooleanBuffer::from_bits(input.take(len.div_ceil(8))?, 0, wanted)),
        FEW_UNSET | FEW_SET | RUNS => {
            let places = read_places(input, len)?;
            for place in places.into_iter().take_while(|&place| (place as usize) < wanted) {
                words[place as usize / 64] |= 1 << (place % 64);
            }
        }
        other => return Err(Error::corrupt(format!("no layout {other} for nulls"))),
    }
    match layout {
        FEW_UNSET => words.iter_mut().for_each(|word| *word = !*word),
        RUNS => fill_runs(&mut words),
        _ => {}
    }
    Ok(BooleanBuffer::new(words.into(), 0, wanted))
}

/// Turns bits that mark where a run changes into the runs, of which the first is set.
fn fill_runs(words: &mut [u64]) {
    let mut before = u64::MAX;
    for word in words {
        let parities = [1, 2, 4, 8, 16, 32].iter().fold(*word, |bits, shift| bits ^ bits << shift);
        *word = parities ^ before;
        before = (*word as i64 >> 63) as u64;
    }
}
