//! Joins files without decoding them. A page holds no absolute offset, so only the metadata changes.

use bytes::Bytes;
use prost::Message;

use super::concat_metadata::unite_metadata;
use super::page::Output;
use crate::error::ensure;
use crate::format::{self, Block, ColumnMeta, Directory, LeafMeta, MAGIC, limits, parse, proto};
use crate::{Error, Result};

/// The parts, end to end, of one file with the rows of each of `files`, which must have one schema. Their
/// pages are kept as they are and not even copied, so it suits files that are large already.
///
/// Returns `None` if a column has a dictionary type, since the keys would have to change.
pub fn concat_files(files: &[Bytes]) -> Result<Option<Vec<Bytes>>> {
    let mut out = Output::default();
    out.push(Bytes::from_static(&MAGIC));
    let mut joined: Option<(proto::Table, Vec<Column>)> = None;
    for file in files {
        let (table, columns, pages) = parts(file, out.offset - MAGIC.len() as u64)?;
        if columns.iter().any(|column| !column.message.dictionaries.is_empty()) {
            return Ok(None);
        }
        out.push(pages);
        let Some((total, all)) = &mut joined else {
            joined = Some((table, columns));
            continue;
        };
        let types = |columns: &[Column]| {
            Vec::from_iter(columns.iter().map(|c| (c.message.fields.clone(), c.leaves.len())))
        };
        if types(all) != types(&columns) {
            return Err(Error::invalid("files with different schemas can't be joined"));
        }
        let field = |it: &Column| Ok(ColumnMeta::decode(it.message.encode_to_vec().into())?.field);
        unite_metadata(total, &table, all.iter().map(field).collect::<Result<_>>()?)?;
        total.rows += table.rows;
        if total.rows > limits::MAX_ROWS {
            return Err(Error::limit("the files have more rows than one can"));
        }
        let more = columns.into_iter().flat_map(|column| column.leaves);
        for (leaf, more) in all.iter_mut().flat_map(|column| &mut column.leaves).zip(more) {
            leaf.encodings |= more.encodings;
            leaf.pages.extend(more.pages);
        }
    }
    let (table, mut columns) =
        joined.ok_or_else(|| Error::invalid("there are no files to join"))?;
    let blocks = columns.iter_mut().map(|Column { message, leaves }| {
        message.leaves = leaves.iter().map(|leaf| leaf.encode_to_vec().into()).collect();
        (
            message.fields.first().map_or("", |field| &field.name),
            out.push_block(message.encode_to_vec()),
        )
    });
    let directory = Directory::encode(&blocks.collect::<Vec<_>>(), &table);
    let directory = out.push_block(directory);
    out.push(format::encode_footer(directory, columns.len()).into());
    Ok(Some(out.parts))
}

struct Column {
    message: proto::Column,
    leaves: Vec<proto::Leaf>,
}

/// A file's checked metadata, with its pages moved on by `shift`, and the bytes of those pages.
fn parts(file: &Bytes, shift: u64) -> Result<(proto::Table, Vec<Column>, Bytes)> {
    let verified = |block: Block, what: &str| {
        let bytes = file.slice(block.offset as usize..block.range().end as usize);
        block.verify(&bytes, what).map(|()| bytes)
    };
    let (block, count) = format::decode_footer(file, file.len() as u64)?;
    let directory = Directory::decode(verified(block, "column directory")?, count, block.offset)?;
    let pages_end = if count == 0 { block.offset } else { directory.block(0).offset };
    ensure!(pages_end >= MAGIC.len() as u64, "the metadata lies in the magic");
    let column = |position| {
        let message: proto::Column = parse(verified(directory.block(position), "metadata")?)?;
        let leaf = |bytes: &Bytes| {
            if message.dictionaries.is_empty() {
                LeafMeta::decode(bytes.clone(), directory.table.rows, pages_end)?;
            }
            let mut leaf: proto::Leaf = parse(bytes.clone())?;
            leaf.pages.iter_mut().for_each(|page| page.offset = page.offset.saturating_add(shift));
            Ok(leaf)
        };
        let leaves = message.leaves.iter().map(leaf).collect::<Result<_>>()?;
        Ok(Column { message, leaves })
    };
    let columns = (0..count).map(column).collect::<Result<_>>()?;
    Ok((directory.table, columns, file.slice(MAGIC.len()..pages_end as usize)))
}
