//! OnPair's symbols with the commonest first, so that the entropy stage can shorten their codes.

use std::sync::Arc;

use super::onpair::{self, OnPair};
use super::symbols;
use crate::encoding::codec::{Codec, Model, Trained, Training};
use crate::encoding::ints::{IntWriter, Ints};
use crate::encoding::tokenizer::Vocabulary;
use crate::kernel::SymbolTable;
use crate::wire::{Input, put_varint};
use crate::{Error, Result};

pub const CODEC: Codec = Codec {
    name: "tokens",
    train,
    read_model,
    decode: |body, ranges, scratch, out| {
        symbols::decode(body, ranges, scratch, out, read_codes, symbols::unpack)
    },
    read_symbol_codes: Some(read_codes),
    ..onpair::CODEC
};

fn train(training: &Training) -> Option<Trained> {
    let Vocabulary { matcher, counts } = onpair::learn(training)?;
    let mut trained = OnPair::new(matcher);
    // Within a class of frequencies they are in order of length, which then takes few bytes to store.
    let symbols = trained.renumber(|code, len| (counts[code].leading_zeros() as usize) << 8 | len);
    let lengths = Vec::from_iter(symbols.iter().map(|symbol| symbol.len() as u32));
    let mut model = Vec::new();
    put_varint(&mut model, lengths.len() as u64);
    IntWriter::default().write(&lengths, &mut model);
    model.extend(symbols.data);
    trained.is_ranked = true;
    Some(Trained { method: Arc::new(trained), model })
}

fn read_model(mut input: Input) -> Result<Model> {
    let count = input.count(1 << 16)?;
    let mut lengths = Vec::new();
    Ints::read(&mut input, count)?.decode_narrow(0..count, &mut lengths)?;
    let runs = lengths.chunk_by(|a, b| a == b).map(|run| (run[0] as usize, run.len()));
    let table =
        SymbolTable::new(input.0, runs).ok_or_else(|| Error::corrupt("a bad table of tokens"))?;
    Ok(Model::new(table.memory_size(), table))
}

fn read_codes(mut input: Input, needed: usize, max_bytes: usize) -> Result<Ints> {
    let count = input.count(max_bytes)?;
    crate::error::ensure!(needed <= count, "fewer codes than the lengths say");
    Ints::read(&mut input, count)
}
