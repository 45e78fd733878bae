//! Any bytes as a chunk and its model, of any type, so that each decoder gets the fuzzer's whole effort.
//!
//! An input is a byte for the type and the relation, two for the rows and two for the model's length,
//! then both.

use std::sync::{Arc, LazyLock};

use arrow_schema::{DataType, Field, Schema};
use bifolio::{Encoding, WriterOptions};
use rand::RngExt;

use super::{reader, relations};
use crate::forge::proto::varint;
use crate::forge::{self, Chunk, ChunkPlace, Column, MAP, Map, PRODUCT, SUM};
use crate::generate;
use crate::support::{batch, rng, write};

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
    let relation = match usize::from(field) / FIELDS.len() % 4 {
        0 => Vec::new(),
        1 => forge::relation(MAP, &[1]),
        2 => forge::relation(SUM, &[1]),
        _ => forge::relation(PRODUCT, &[1, 1]),
    };
    let mut columns = vec![Column { head, leaves: vec![vec![chunk]], relation }];
    if !columns[0].relation.is_empty() {
        columns.push(reference(rows));
    }
    reader::check(&forge::file(rows.into(), &columns));
}

/// Sevens with a dictionary, which any form of relation can lean on.
fn reference(rows: u32) -> Column {
    let count = varint(rows.into());
    let bytes = [&count[..], &[0], &count, &[Encoding::Dictionary as u8, 0, 0]].concat();
    let model = vec![Encoding::Dictionary as u8, 1, Encoding::Plain as u8, 7];
    let (_, head) = FIELDS.iter().find(|(it, _)| *it.data_type() == DataType::Int8).unwrap();
    let leaves = vec![vec![Chunk { bytes, rows, weight: rows, model }]];
    Column { head: head.clone(), leaves, relation: Vec::new() }
}

fn seed(first_byte: usize, file: &[u8], chunk: ChunkPlace) -> Vec<u8> {
    let counts = [chunk.rows - 1, chunk.model.len()].map(|n| (n as u16).to_le_bytes());
    [&[first_byte as u8], counts.as_flattened(), &file[chunk.model], &file[chunk.bytes]].concat()
}

/// Chunks that can't be forced: mapped ones, residual ones, and those with sequences that come back.
fn unforced_seeds(number: usize, data_type: &DataType) -> Vec<Vec<u8>> {
    let random =
        |bound| Vec::from_iter(rng(0).random_iter().take(600).map(|n: u16| i64::from(n % bound)));
    let halved = Vec::from_iter(random(24).iter().map(|key| (key / 2).pow(3) * 7));
    let tripled = Vec::from_iter(random(30_000).iter().map(|number| 3 * number));
    let tables = [
        (0, [random(200).repeat(10), vec![0; 6000]]),
        (1, [halved, random(24)]),
        (2, [tripled, random(30_000)]),
    ];
    let seeds = tables.map(|(relation, columns)| {
        let [x, y] = columns.map(|numbers| relations::typed(&numbers, data_type, None));
        let file = write(&[batch([("x", x), ("y", y)])], WriterOptions::default());
        seed(number + relation * FIELDS.len(), &file, Map::of(&file).chunks.remove(0))
    });
    seeds.into()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let (rng, mut seeds) = (&mut rng(0), Vec::new());
    for (number, (field, _)) in (0..).zip(&*FIELDS) {
        let schema = Arc::new(Schema::new(vec![field.clone()]));
        let encodings = generate::forcible_encodings().into_iter();
        for (encoding, rows) in encodings.flat_map(|e| [30, 30, 300, 600].map(|n| (e, n))) {
            let options = generate::forcing(WriterOptions::default(), &schema, encoding);
            let file = write(&[generate::batch(rng, &schema, rows)], options);
            seeds.push(seed(number, &file, Map::of(&file).chunks.remove(0)));
        }
        if field.data_type().is_numeric() || field.data_type().is_string() {
            seeds.extend(unforced_seeds(number, field.data_type()));
        }
    }
    seeds.retain(|seed| seed.len() <= 4096);
    seeds
}
