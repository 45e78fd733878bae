//! Codes into a list of distinct values. `choose/` finds those, and when they pay.

use std::ops::Range;
use std::sync::Arc;

use crate::Result;
use crate::encoding::codec::{Body, Codec, Method, Model, Scratch, Source};
use crate::encoding::ints::Ints;
use crate::encoding::{ByteValues, MAX_STREAM_LEN, Values};
use crate::error::ensure;
use crate::kernel::{self, SymbolTable};

/// A lookup reads a whole dictionary, so more distinct values than these go to other encodings.
pub const MAX_BYTES: usize = 1 << 20;
pub const MAX_LARGE_BYTES: usize = 4 << 20;
pub const MAX_LARGE_ENTRIES: usize = 1 << 19;

/// Whether these entries need a model of several streams.
pub fn is_large(entries: &Values) -> bool {
    entries.size() > MAX_BYTES || entries.len() > MAX_STREAM_LEN
}

pub const CODEC: Codec = Codec {
    name: "dictionary",
    decode_time: |_| 0.05,
    decode: |body, ranges, scratch, out| {
        let entries: &Entries = body.required_model()?;
        entries.look_up(read_codes(body, ranges, scratch)?, body.max_bytes, out)
    },
    ..Codec::DEFAULT
};

/// A task's values as entries of a dictionary.
pub struct Coded {
    /// The distinct values in ascending order, and the code of each.
    pub sorted: Arc<Values>,
    pub codes: Vec<u32>,
    /// Each value's place among those.
    pub places: Vec<u32>,
    /// The code that a map gives for each value, if they are stored against that.
    pub predicted: Option<Vec<u32>>,
}

impl Method for Coded {
    fn write(&self, source: &mut Source, range: Range<usize>, out: &mut Vec<u8>) -> bool {
        let mut codes = Vec::new();
        let are_known = kernel::look_up(&self.codes, &self.places[range.clone()], &mut codes);
        if let Some(predicted) = &self.predicted {
            for (code, &predicted) in codes.iter_mut().zip(&predicted[range]) {
                *code = against_prediction(*code, predicted);
            }
        }
        source.ints.write(&codes, out);
        are_known
    }
}

#[inline]
pub fn against_prediction(code: u32, predicted: u32) -> u32 {
    if code == predicted { 0 } else { code + 1 }
}

/// The unchecked codes in `ranges`.
pub fn read_codes<'s>(
    mut body: Body,
    ranges: &[Range<usize>],
    scratch: &'s mut Scratch,
) -> Result<&'s mut [u32]> {
    let Scratch { codes, offsets: spanned, .. } = scratch;
    let ints = Ints::read(&mut body.input, body.len)?;
    codes.clear();
    match ranges {
        // One pass over all that lies between many ranges beats a pass for each.
        [first, .., last] if ranges.len() > 16 || ints.is_quicker_whole(ranges) => {
            spanned.clear();
            ints.decode_narrow(first.start..last.end, spanned)?;
            for range in ranges {
                codes.extend(&spanned[range.start - first.start..range.end - first.start]);
            }
        }
        _ => ranges.iter().try_for_each(|range| ints.decode_narrow(range.clone(), codes))?,
    }
    if !body.predictions.is_empty() {
        let table = &body.required_model::<Entries>()?.table;
        for (code, &key) in codes.iter_mut().zip(body.predictions) {
            let predicted = table.get(key as usize).copied().unwrap_or(u32::MAX);
            *code = code.checked_sub(1).unwrap_or(predicted);
        }
    }
    Ok(codes)
}

/// A dictionary as the reader holds it.
pub struct Entries {
    pub values: Values,
    /// The same again, if they are short strings.
    symbols: Option<SymbolTable>,
    /// For a mapped leaf, the usual code for each key.
    table: Vec<u32>,
}

impl Entries {
    pub fn model(values: Values, table: Vec<u32>) -> Model {
        let symbols = match &values {
            Values::Bytes(strings) => {
                SymbolTable::new(&strings.data, strings.iter().map(|string| (string.len(), 1)))
            }
            _ => None,
        };
        let memory_size =
            values.size() + 4 * table.len() + symbols.as_ref().map_or(0, SymbolTable::memory_size);
        Model::new(memory_size, Self { values, symbols, table })
    }

    /// Appends the entry of each code. Long strings may take up to `max_bytes`.
    fn look_up(&self, codes: &mut [u32], max_bytes: usize, out: &mut Values) -> Result<()> {
        let (Values::Bytes(entries), Some(symbols), Values::Bytes(strings)) =
            (&self.values, &self.symbols, &mut *out)
        else {
            return out.append_picked(&self.values, codes, max_bytes);
        };
        let are_known = look_up_short(entries, symbols, codes, strings);
        ensure!(are_known, "a code outside its dictionary");
        Ok(())
    }
}

fn look_up_short(
    entries: &ByteValues,
    symbols: &SymbolTable,
    codes: &mut [u32],
    out: &mut ByteValues,
) -> bool {
    // Flags of one letter are common, and need no copying symbol by symbol.
    if symbols.longest() == 1 && entries.data.len() == entries.len() {
        let mut end = out.data.len() as u32;
        kernel::append_map(&mut out.offsets, codes, move |_| {
            end = end.wrapping_add(1);
            end
        });
        return kernel::look_up(&entries.data, codes, &mut out.data);
    }
    let are_known = symbols.expand(codes, &mut out.data);
    kernel::append_map(&mut out.offsets, codes, |end| end);
    are_known
}
