//! What FSST and OnPair share: each string is its number of codes, and each code stands for a symbol.

use std::ops::Range;

use crate::encoding::codec::{Body, ReadCodes, Scratch};
use crate::encoding::ints::Ints;
use crate::encoding::{Values, lengths};
use crate::error::ensure;
use crate::kernel::{self, SymbolTable};
use crate::{Error, Result, memory};

/// For codes that are the numbers of their symbols.
pub fn unpack(codes: &Ints, offsets: &[u32], out: &mut Vec<u32>) -> Result<()> {
    codes.decode_narrow(offsets[0] as usize..offsets[offsets.len() - 1] as usize, out)
}

/// Decodes a body. `unpack` appends the symbol of each code of the strings that some offsets mark out.
pub fn decode(
    mut body: Body,
    ranges: &[Range<usize>],
    Scratch { offsets, codes, .. }: &mut Scratch,
    out: &mut Values,
    read_codes: ReadCodes,
    unpack: impl Fn(&Ints, &[u32], &mut Vec<u32>) -> Result<()>,
) -> Result<()> {
    let Values::Bytes(out) = out else { return Err(Error::corrupt("symbols for numbers")) };
    let table: &SymbolTable = body.required_model()?;
    let end = ranges[ranges.len() - 1].end;
    lengths::read(&mut body.input, body.len, end, offsets)?;
    let stored = read_codes(body.input, offsets[end] as usize, body.max_bytes)?;
    let max_len = out.data.len() + body.max_bytes;
    // Where few strings are left out, their codes are unpacked with the others' and then skipped.
    let wanted: usize = ranges.iter().map(Range::len).sum();
    let is_dense = 4 * wanted >= 3 * (end - ranges[0].start);
    for group in ranges.chunks(if is_dense { ranges.len() } else { 1 }) {
        let spanned = &offsets[group[0].start..=group[group.len() - 1].end];
        codes.clear();
        memory::reserve(codes, 1 + (spanned[spanned.len() - 1] - spanned[0]) as usize)?;
        codes.push(out.data.len() as u32);
        unpack(&stored, spanned, codes)?;
        let first = spanned[0];
        let place = |string: usize| (offsets[string] - first) as usize;
        let gaps = group.windows(2).map(|pair| place(pair[0].end)..place(pair[1].start));
        ensure!(
            table.expand_except(&mut codes[1..], gaps, &mut out.data),
            "a code outside its table"
        );
        // Expanding has turned each code into the end of its symbol, and a string ends with its last.
        let ends = codes.as_slice();
        for range in group {
            kernel::append_map(
                &mut out.offsets,
                &offsets[range.start + 1..=range.end],
                move |end| ends[(end - first) as usize],
            );
        }
    }
    ensure!(out.data.len() <= max_len, "strings longer than their chunk says");
    Ok(())
}
