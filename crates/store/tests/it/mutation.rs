//! Changes one field of a protobuf message. Changing bytes at random mostly makes it fail to parse.

use prost::encoding::{decode_varint, encode_varint};
use rand::RngExt;
use rand::rngs::StdRng;

const VARINT: u64 = 0;
const FIXED64: u64 = 1;
const LENGTH_DELIMITED: u64 = 2;

#[derive(Clone)]
struct Field {
    tag: u64,
    number: u64,
    bytes: Vec<u8>,
}

fn parse(mut message: &[u8]) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let tag = decode_varint(&mut message).ok().filter(|tag| (8..256).contains(tag))?;
        let number = if tag & 7 == FIXED64 { 8 } else { decode_varint(&mut message).ok()? };
        let len = match tag & 7 {
            VARINT => 0,
            FIXED64 | LENGTH_DELIMITED => number as usize,
            _ => return None,
        };
        fields.push(Field { tag, number, bytes: message.split_off(..len)?.to_vec() });
    }
    Some(fields)
}

fn encode(fields: Vec<Field>) -> Vec<u8> {
    let mut message = Vec::new();
    for Field { tag, number, bytes } in fields {
        encode_varint(tag, &mut message);
        match tag & 7 {
            VARINT => encode_varint(number, &mut message),
            LENGTH_DELIMITED => encode_varint(bytes.len() as u64, &mut message),
            _ => {}
        }
        message.extend(bytes);
    }
    message
}

fn odd_number(near: u64, rng: &mut StdRng) -> u64 {
    let nearby = near.wrapping_add_signed(rng.random_range(-2..=2));
    let choices =
        [0, nearby, nearby, 1 << 31, (1 << 32) - 1, 1 << 56, 1 << 63, u64::MAX - 1, u64::MAX];
    choices[rng.random_range(0..choices.len())]
}

/// A field at any depth is dropped, repeated, added or given another value.
pub fn with_a_field_changed(message: &[u8], rng: &mut StdRng) -> Vec<u8> {
    let Some(mut fields) = parse(message).filter(|fields| !fields.is_empty()) else {
        let mut bytes = message.to_vec();
        let at = rng.random_range(0..=bytes.len());
        bytes.splice(at..bytes.len().min(at + 1), rng.random::<bool>().then(|| rng.random()));
        return bytes;
    };
    let at = rng.random_range(0..fields.len());
    match (rng.random_range(0..10), &mut fields[at]) {
        (0, _) => _ = fields.remove(at),
        (1, _) => fields.push(fields[at].clone()),
        (2, _) => {
            let tag = rng.random_range(1..25) << 3 | VARINT;
            fields.push(Field { tag, number: odd_number(1, rng), bytes: Vec::new() });
        }
        (_, field) if field.tag & 7 == VARINT => field.number = odd_number(field.number, rng),
        (_, field) => field.bytes = with_a_field_changed(&field.bytes, rng),
    }
    encode(fields)
}
