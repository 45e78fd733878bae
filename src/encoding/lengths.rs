//! Where strings start. Lengths are stored, since they pack better than offsets.

use super::ints::{IntWriter, Ints};
use crate::error::ensure;
use crate::wire::Input;
use crate::{Result, kernel};

pub fn write(offsets: &[u32], ints: &mut IntWriter, out: &mut Vec<u8>) {
    let mut lengths = Vec::new();
    kernel::append_zip(&mut lengths, &offsets[1..], offsets, u32::wrapping_sub);
    // A lookup has to add up all the lengths before its own.
    ints.write_at_price(&lengths, 2.0, out);
}

/// Reads `len` lengths, and fills `offsets` with the bounds of the first `wanted` values.
pub fn read(input: &mut Input, len: usize, wanted: usize, offsets: &mut Vec<u32>) -> Result<()> {
    offsets.clear();
    offsets.reserve(wanted + 1);
    offsets.push(0);
    Ints::read(input, len)?.decode_narrow(0..wanted, offsets)?;
    ensure!(kernel::sum(offsets) <= u64::from(u32::MAX), "lengths that add up to over 4 GiB");
    kernel::running_sum(offsets, 0);
    Ok(())
}
