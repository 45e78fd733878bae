//! Any bytes as a chunk and its model, of any type, so that each decoder gets the fuzzer's whole effort.
//!
//! An input is a byte for the type, two for the rows and two for the model's length, then both.

use std::sync::{Arc, LazyLock};

use arrow_schema::{DataType, Field, Schema};
use bifolio::{Encoding, WriterOptions};

use super::reader;
use crate::forge::{self, Chunk, Column, Map};
use crate::generate;
use crate::support::{rng, write};

/// A field for each type of values and each kind of level, and its stored form.
static FIELDS: LazyLock<Vec<(Field, Vec<u8>)>> = LazyLock::new(|| {
    use DataType::*;
    let types = [
        vec![Null, Boolean, Int8, UInt16, Int32, UInt64, Decimal128(38, 2), Decimal256(76, 0)],
        vec![Float16, Float32, Float64, Utf8, Binary, FixedSizeBinary(5)],
        vec![DataType::new_list(Utf8, true), DataType::new_fixed_size_list(Float32, 3, false)],
    ];
    let fields = types.concat().into_iter().map(|data_type| Field::new("x", data_type, true));
    fields.map(|field| (field.clone(), forge::fields(field))).collect()
});

pub fn check(input: &[u8]) {
    let Some((&[field, a, b, c, d], rest)) = input.split_first_chunk() else { return };
    let Some((model, bytes)) = rest.split_at_checked(u16::from_le_bytes([c, d]).into()) else {
        return;
    };
    let rows = u32::from(u16::from_le_bytes([a, b])) + 1;
    let chunk = Chunk { bytes: bytes.to_vec(), rows, weight: 128 << 10, model: model.to_vec() };
    let head = FIELDS[usize::from(field) % FIELDS.len()].1.clone();
    reader::check(&forge::file(rows.into(), &[Column { head, leaves: vec![vec![chunk]] }]));
}

pub fn seeds() -> Vec<Vec<u8>> {
    let (rng, mut seeds) = (&mut rng(0), Vec::new());
    for (number, (field, _)) in (0..).zip(&*FIELDS) {
        let schema = Arc::new(Schema::new(vec![field.clone()]));
        for (encoding, rows) in
            Encoding::ALL.iter().flat_map(|&e| [30, 30, 300, 600].map(|n| (e, n)))
        {
            let options = generate::forcing(WriterOptions::default(), &schema, encoding);
            let file = write(&[generate::batch(rng, &schema, rows)], options);
            let chunk = Map::of(&file).chunks.remove(0);
            let counts = [chunk.rows - 1, chunk.model.len()].map(|n| (n as u16).to_le_bytes());
            seeds.push(
                [&[number], counts.as_flattened(), &file[chunk.model], &file[chunk.bytes]].concat(),
            );
        }
    }
    seeds.retain(|seed| seed.len() <= 4096);
    seeds
}
