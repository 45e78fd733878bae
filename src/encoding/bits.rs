//! Which slots are valid: all, none, a bitmap, the few exceptions, or where runs change.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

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
    let mut bits = BooleanBufferBuilder::new(wanted);
    match layout {
        NONE => bits.append_n(wanted, false),
        BITMAP => bits.append_packed_range(0..wanted, input.take(len.div_ceil(8))?),
        FEW_UNSET | FEW_SET | RUNS => {
            let mut usual = layout != FEW_SET;
            for place in
                read_places(input, len)?.into_iter().take_while(|&place| (place as usize) < wanted)
            {
                bits.append_n(place as usize - bits.len(), usual);
                bits.append(!usual);
                usual ^= layout == RUNS;
            }
            bits.append_n(wanted - bits.len(), usual);
        }
        other => return Err(Error::corrupt(format!("no layout {other} for nulls"))),
    }
    Ok(bits.build())
}
