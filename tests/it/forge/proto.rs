//! Just enough protobuf to find a field's bytes in a file, and to write what no writer would.

use std::ops::Range;

pub fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

fn read_varint(bytes: &[u8], at: &mut usize) -> Option<u64> {
    let len = bytes.get(*at..)?.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    *at += len;
    Some(bytes[*at - len..*at].iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7F)))
}

/// The fields of a stored message, as far as they make sense: number, place, and value if a varint.
pub struct Fields(Vec<(u64, Range<usize>, usize)>);

impl Fields {
    pub fn of(file: &[u8], message: Range<usize>) -> Self {
        let (bytes, mut at) = (file.get(..message.end).unwrap_or_default(), message.start);
        let next = || {
            let key = read_varint(bytes, &mut at)?;
            let (len, value) = match key & 7 {
                0 => (0, read_varint(bytes, &mut at)? as usize),
                1 => (8, 0),
                2 => (read_varint(bytes, &mut at)? as usize, 0),
                _ => return None,
            };
            at = at.checked_add(len).filter(|&end| end <= bytes.len())?;
            Some((key >> 3, at - len..at, value))
        };
        Self(std::iter::from_fn(next).collect())
    }

    pub fn all(&self, number: u64) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().filter(move |field| field.0 == number).map(|field| field.1.clone())
    }

    pub fn place(&self, number: u64) -> Option<Range<usize>> {
        self.all(number).last()
    }

    pub fn value(&self, number: u64) -> usize {
        self.0.iter().rfind(|field| field.0 == number).map_or(0, |field| field.2)
    }
}

pub fn integer(number: u64, value: u64) -> Vec<u8> {
    [varint(number << 3), varint(value)].concat()
}

pub fn nested(number: u64, bytes: &[u8]) -> Vec<u8> {
    [&varint(number << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

/// Room for a checksum, which [`super::seal`] fills.
pub fn checksum(number: u64) -> Vec<u8> {
    [varint(number << 3 | 1), vec![0; 8]].concat()
}
