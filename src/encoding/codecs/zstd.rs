//! One Zstandard frame for each chunk, which may start from a shared dictionary of raw content.

use std::sync::Arc;

use zstd::zstd_safe::{CDict, DDict};

use super::raw::{self, Compressor};
use crate::encoding::codec::{Codec, Method, Model, Trained, Training};
use crate::encoding::{Profile, ValueType, zstd_frame};
use crate::error::ensure;
use crate::wire::put_varint;
use crate::{Result, memory};

/// The least text that pays for a dictionary.
const MIN_TRAINING_BYTES: usize = 256 << 10;
const DICTIONARY_BYTES: usize = 80 << 10;
/// The bytes of a dictionary that are taken from one place: one string, within these bounds.
const SEGMENT_BYTES: [usize; 2] = [512, 16 << 10];

pub const CODEC: Codec = Codec {
    name: "zstd",
    is_block_codec: true,
    // With the price of a lookup, which decodes a whole chunk.
    decode_time: |ratio| 0.5 + 4.5 * ratio,
    prepare: |_, profile| Some(method(level(profile), None)),
    train: |training| {
        let is_worthwhile = training.profile == Profile::Compact && has_enough_text(training);
        is_worthwhile.then(|| train(training))?
    },
    read_model: |input| parse(input.0),
    decode: |body, ranges, scratch, out| {
        raw::decode_block(body, ranges, scratch, out, |frame, len, out| {
            zstd_frame::decompress(frame.0, len, body.model(), out)
        })
    },
    ..Codec::DEFAULT
};

/// The same chunks as those of [`CODEC`], with a smaller model.
pub const DICTIONARY: Codec = Codec {
    name: "zstd-dictionary",
    suits: |value_type| value_type == ValueType::Bytes,
    prepare: |_, _| None,
    train: |training| {
        if !training.is_forced && !has_enough_text(training) {
            return None;
        }
        let Trained { method, model: content } = train(training)?;
        let mut model = Vec::new();
        put_varint(&mut model, content.len() as u64);
        let level = level(training.profile);
        zstd_frame::compress(&content, level, None, &mut model).then_some(Trained { method, model })
    },
    read_model: |mut input| {
        let len = input.count(1 << 20)?;
        let mut content = Vec::new();
        zstd_frame::decompress(input.0, len, None, &mut content)?;
        parse(&content)
    },
    ..CODEC
};

fn level(profile: Profile) -> i32 {
    match profile {
        Profile::Balanced => 1,
        Profile::Compact => 7,
    }
}

/// The lowest levels look back only a short way.
pub fn for_long_chunks(profile: Profile) -> Arc<dyn Method> {
    method(level(profile).max(3), None)
}

fn method(level: i32, dictionary: Option<CDict<'static>>) -> Arc<dyn Method> {
    Arc::new(Compressor(move |raw: &[u8], out: &mut Vec<u8>| {
        zstd_frame::compress(raw, level, dictionary.as_ref(), out)
    }))
}

fn has_enough_text(training: &Training) -> bool {
    training.text.data.len() >= MIN_TRAINING_BYTES
}

/// Makes a dictionary of segments from all over the text.
fn train(&Training { text, profile, .. }: &Training) -> Option<Trained> {
    let size = (text.data.len() / 16).clamp(1, DICTIONARY_BYTES);
    let segment =
        (text.data.len() / text.len()).clamp(SEGMENT_BYTES[0], SEGMENT_BYTES[1]).min(size);
    // The leading zero keeps zstd from taking the content for a dictionary in its own format.
    let mut content = vec![0];
    for part in text.data.chunks(text.data.len() / (size / segment)) {
        content.extend(part.iter().take(segment));
    }
    // The lowest levels find little in a dictionary.
    let dictionary = CDict::try_create(&content, level(profile).max(3))?;
    Some(Trained { method: method(level(profile), Some(dictionary)), model: content })
}

fn parse(content: &[u8]) -> Result<Model> {
    ensure!(content.starts_with(&[0]), "a bad zstd dictionary");
    let dictionary = DDict::try_create(content);
    let dictionary = dictionary.ok_or_else(|| memory::out_of_memory("a zstd dictionary"))?;
    Ok(Model::new(dictionary.sizeof(), dictionary))
}
