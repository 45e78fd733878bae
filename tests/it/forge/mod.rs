//! Files that no writer would make, with checksums that pass.

mod map;
pub mod proto;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use bifolio::WriterOptions;
pub use map::{Chunk as ChunkPlace, Map, seal, seal_checkpoint};
use proto::{Fields, checksum, integer, nested};
use twox_hash::XxHash3_64;

use crate::support::write;

/// A chunk's bytes, and all that its page says of it.
#[derive(Clone, Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    pub rows: u32,
    pub weight: u32,
    pub model: Vec<u8>,
}

/// A column named "x".
#[derive(Clone, Default)]
pub struct Column {
    /// The parts of its message other than the leaves, as from [`fields`].
    pub head: Vec<u8>,
    /// Each as the chunks of one page.
    pub leaves: Vec<Vec<Chunk>>,
    /// Unless it is empty, a message for each leaf, as from [`relation`].
    pub relation: Vec<u8>,
}

pub const MAP: u64 = 0;
pub const SUM: u64 = 1;
pub const PRODUCT: u64 = 2;

/// With a factor of 1 for each column.
pub fn relation(form: u64, columns: &[u64]) -> Vec<u8> {
    let term = |&column: &u64| nested(2, &[integer(1, column), integer(3, 2)].concat());
    integer(1, form).into_iter().chain(columns.iter().flat_map(term)).collect()
}

/// The fields of a column's message, as a writer stores them.
pub fn fields(field: Field) -> Vec<u8> {
    let empty = RecordBatch::new_empty(Arc::new(Schema::new(vec![field.with_name("x")])));
    let file = write(&[empty], WriterOptions::default());
    let column = Fields::of(&file, Map::of(&file).columns.remove(0));
    column.all(1).flat_map(|field| nested(1, &file[field])).collect()
}

pub fn file(rows: u64, columns: &[Column]) -> Vec<u8> {
    let (mut file, mut entries) = (b"BFO\x89".to_vec(), Vec::new());
    let mut messages = Vec::new();
    for Column { head, leaves, relation } in columns {
        let relation = if relation.is_empty() { Vec::new() } else { nested(3, relation) };
        let leaves = leaves.iter().map(|chunks| [page(&mut file, chunks), relation.clone()]);
        let leaves = leaves.flat_map(|parts| nested(2, &parts.concat()));
        messages.push(head.iter().copied().chain(leaves).collect::<Vec<u8>>());
    }
    for message in messages {
        entries.extend([file.len() as u64, message.len() as u64, 0]);
        file.extend(message);
    }
    entries.extend((0..columns.len() as u64).map(|at| XxHash3_64::oneshot(b"x") << 32 | at));
    let directory = [entries.into_iter().flat_map(u64::to_le_bytes).collect(), integer(1, rows)];
    let directory = directory.concat();
    let (len, count) = (directory.len() as u64, columns.len() as u32);
    let footer: [&[u8]; 5] =
        [&len.to_le_bytes(), &[0; 8], &count.to_le_bytes(), &[0; 8], b"\x01\0\0\0BFO\x89"];
    file.extend([directory, footer.concat()].concat());
    seal(&mut file);
    file
}

/// Appends a page unless there are no chunks, and returns its leaf's message.
fn page(file: &mut Vec<u8>, chunks: &[Chunk]) -> Vec<u8> {
    let (offset, mut header) = (file.len() as u64, integer(1, chunks.len() as u64));
    let start: u64 = chunks.iter().map(|chunk| chunk.model.len() as u64).sum();
    for (at, Chunk { model, .. }) in (0..).zip(chunks).filter(|(_, chunk)| !chunk.model.is_empty())
    {
        let block = [
            integer(1, offset + start - file.len() as u64),
            integer(2, model.len() as u64),
            checksum(3),
        ];
        header.extend(nested(3, &[integer(1, at), nested(2, &block.concat())].concat()));
        file.extend(model);
    }
    let mut table = vec![0; 4 * chunks.len()];
    let getters: [fn(&Chunk) -> u32; 3] = [|c| c.bytes.len() as u32, |c| c.rows, |c| c.weight];
    let [len, rows, weight] = getters.map(|get| {
        table.extend([32].into_iter().chain(chunks.iter().flat_map(|c| get(c).to_le_bytes())));
        chunks.iter().map(|chunk| u64::from(get(chunk))).sum::<u64>()
    });
    header.extend(nested(2, &table));
    let numbers = [(1, offset), (2, start), (3, header.len() as u64), (5, len), (6, rows)];
    let page = numbers.into_iter().chain([(8, weight)]).flat_map(|(at, value)| integer(at, value));
    let page: Vec<u8> = page.chain(checksum(4)).collect();
    file.extend(header.iter().chain(chunks.iter().flat_map(|chunk| &chunk.bytes)));
    if chunks.is_empty() { Vec::new() } else { nested(2, &page) }
}
