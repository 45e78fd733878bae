//! Joins files without decoding them. A page holds no absolute offset, so only the metadata changes.

use arrow_schema::FieldRef;
use bytes::Bytes;
use prost::Message;

use super::concat_metadata::unite_metadata;
use super::output::Output;
use crate::column::Shape;
use crate::error::ensure;
use crate::format::{
    self, Block, ColumnMeta, Directory, LeafMeta, MAGIC, known_fields, limits, parse, proto,
};
use crate::{Encoding, Error, Result};

pub enum Joined {
    /// The parts of the file, end to end.
    Parts(Vec<Bytes>),
    /// A column has a dictionary type, so its keys would have to change.
    HasDictionaries,
    /// The files' columns lean on each other in ways that one file can't describe.
    RelationsDiffer,
}

pub fn join_pages(files: &[Bytes]) -> Result<Joined> {
    let mut out = Output::default();
    out.push(Bytes::from_static(&MAGIC));
    let mut relations_agree = true;
    let mut joined: Option<Metadata> = None;
    for (position, file) in files.iter().enumerate() {
        let in_file = |error: Error| error.within(format!("file #{position}"));
        let (mut metadata, pages) = split(file).map_err(in_file)?;
        if metadata.columns.iter().any(Column::has_dictionaries) {
            return Ok(Joined::HasDictionaries);
        }
        metadata.move_pages(out.offset - MAGIC.len() as u64);
        out.push(pages);
        match &mut joined {
            Some(joined) => relations_agree &= joined.append(metadata).map_err(in_file)?,
            None => joined = Some(metadata),
        }
    }
    let joined = joined.ok_or_else(|| Error::invalid("there are no files to join"))?;
    if !relations_agree || joined.has_chain_of_relations() {
        return Ok(Joined::RelationsDiffer);
    }
    joined.write(&mut out);
    Ok(Joined::Parts(out.parts))
}

/// A file's checked metadata, and the bytes of its pages.
fn split(file: &Bytes) -> Result<(Metadata, Bytes)> {
    let verified = |block: Block, what: &str| {
        let bytes = file.slice(block.offset as usize..block.range().end as usize);
        block.verify(&bytes, what).map(|()| bytes)
    };
    let format::Footer { directory: block, columns: count } =
        format::decode_footer(file, file.len() as u64)?;
    let directory = Directory::decode(verified(block, "column directory")?, count, block.offset)?;
    known_fields::TABLE.check(&directory.stored_table)?;
    let pages_end = if count == 0 { block.offset } else { directory.block(0).offset };
    ensure!(pages_end >= MAGIC.len() as u64, "the metadata lies in the magic");

    let mut columns = Vec::new();
    for position in 0..count {
        let column = verified(directory.block(position), "metadata")
            .and_then(|stored| Column::decode(stored, directory.table.rows, pages_end))
            .map_err(|error| error.within(format!("column #{position}")))?;
        columns.push(column);
    }
    let pages = file.slice(MAGIC.len()..pages_end as usize);
    Ok((Metadata { table: directory.table, columns }, pages))
}

struct Metadata {
    table: proto::Table,
    columns: Vec<Column>,
}

impl Metadata {
    fn leaves_mut(&mut self) -> impl Iterator<Item = &mut proto::Leaf> {
        self.columns.iter_mut().flat_map(|column| &mut column.leaves)
    }

    fn move_pages(&mut self, distance: u64) {
        for checkpoint in &mut self.table.checkpoints {
            checkpoint.offset = checkpoint.offset.saturating_add(distance);
        }
        for page in self.leaves_mut().flat_map(|leaf| &mut leaf.pages) {
            page.offset += distance;
        }
        for segment in self.leaves_mut().flat_map(|leaf| &mut leaf.index) {
            segment.offset = segment.offset.saturating_add(distance);
            if let Some(filter) = &mut segment.filter {
                filter.offset = filter.offset.saturating_add(distance);
            }
        }
    }

    fn has_chain_of_relations(&self) -> bool {
        let relation = |position: usize| self.columns.get(position)?.leaves[0].relation.as_ref();
        let mut references =
            (0..self.columns.len()).filter_map(relation).flat_map(proto::Relation::columns);
        references.any(|position| relation(position).is_some())
    }

    /// Returns false if a leaf has another relation in each.
    fn append(&mut self, mut other: Self) -> Result<bool> {
        if !self
            .columns
            .iter()
            .map(Column::stored_fields)
            .eq(other.columns.iter().map(Column::stored_fields))
        {
            return Err(Error::invalid("files with different schemas can't be joined"));
        }
        let fields = self.columns.iter().map(|column| column.field.clone()).collect();
        unite_metadata(&mut self.table, &other.table, fields)?;
        self.table.checkpoints.append(&mut other.table.checkpoints);
        let first_row = self.table.rows;
        self.table.rows += other.table.rows;
        if self.table.rows > limits::MAX_ROWS {
            return Err(Error::limit("the files have more rows than one can"));
        }
        let mut relations_agree = true;
        for (leaf, more) in self.leaves_mut().zip(other.leaves_mut()) {
            leaf.encodings |= more.encodings;
            leaf.pages.append(&mut more.pages);
            more.index.iter_mut().for_each(|segment| segment.first_row += first_row);
            leaf.index.append(&mut more.index);
            if let Some(relation) = &more.relation {
                relations_agree &=
                    leaf.relation.get_or_insert_with(|| relation.clone()) == relation;
            }
        }
        Ok(relations_agree)
    }

    fn write(self, out: &mut Output) {
        let columns = self.columns.into_iter().map(|Column { message, leaves, .. }| {
            let leaves = leaves.iter().map(|leaf| leaf.encode_to_vec().into()).collect();
            proto::Column { leaves, ..message }
        });
        out.parts.extend(format::encode_end(out.offset, columns, &self.table));
    }
}

struct Column {
    field: FieldRef,
    message: proto::Column,
    /// Those of `message`, parsed.
    leaves: Vec<proto::Leaf>,
}

impl Column {
    fn decode(stored: Bytes, rows: u64, pages_end: u64) -> Result<Self> {
        known_fields::COLUMN.check(&stored)?;
        let field = ColumnMeta::decode(stored.clone())?.field;
        let shape = Shape::new(&field).map_err(Error::corrupt)?;
        let message: proto::Column = parse(stored)?;
        ensure!(
            message.leaves.len() == shape.leaves.len(),
            "its type has another number of leaves"
        );
        ensure!(
            message.dictionaries.len() + 1 == shape.trees.len(),
            "its type has another number of dictionaries"
        );
        let mut leaves = Vec::new();
        for stored in &message.leaves {
            let leaf: proto::Leaf = parse(stored.clone())?;
            Encoding::check_known(leaf.encodings)?;
            // A dictionary's leaves have rows of their own, and are never joined.
            if message.dictionaries.is_empty() {
                LeafMeta::decode(stored.clone(), rows, pages_end)?;
            }
            leaves.push(leaf);
        }
        Ok(Self { field, message, leaves })
    }

    fn stored_fields(&self) -> &[proto::Field] {
        &self.message.fields
    }

    fn has_dictionaries(&self) -> bool {
        !self.message.dictionaries.is_empty()
    }
}
