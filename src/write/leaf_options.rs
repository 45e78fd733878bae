//! Works out how each leaf is to be encoded, from the options and the schema.

use std::sync::Arc;

use arrow_schema::Schema;

use super::WriterOptions;
use super::column::ColumnState;
use crate::column::{Kind, LeafShape, PathStep, ResolvedPath, Shape, StringLayout};
use crate::encoding::{Encoding, Settings, ValueType};
use crate::{Error, Result};

/// All that is fixed about how one leaf is encoded.
#[derive(Clone)]
pub struct LeafOptions {
    pub shape: Arc<LeafShape>,
    pub settings: Settings,
    /// The caller's target for a chunk.
    pub chunk_bytes: Option<usize>,
    /// The position of its column, if it can have a relation with others.
    pub relatable_column: Option<usize>,
    pub is_indexed: bool,
}

pub fn leaf_options(
    schema: &Schema,
    columns: &[ColumnState],
    options: &WriterOptions,
) -> Result<Vec<LeafOptions>> {
    let count = columns.last().map_or(1, |column| column.leaves().end);
    let defaults = |shape: &Arc<LeafShape>| {
        let settings = Settings {
            value_type: shape.value_type,
            is_text: shape.is_text(),
            profile: options.profile,
            compatibility: options.compatibility,
            forced: options.encoding,
            model_memory: options.budget.models() / count,
        };
        LeafOptions {
            shape: shape.clone(),
            settings,
            chunk_bytes: options.chunk_bytes,
            relatable_column: None,
            is_indexed: false,
        }
    };
    let mut all: Vec<_> =
        columns.iter().flat_map(|column| &column.shape.leaves).map(defaults).collect();
    let may_relate = options.relations && Encoding::Mapped.is_within(options.compatibility);
    for (position, column) in columns.iter().enumerate().filter(|_| may_relate) {
        let first = &mut all[column.leaves().start];
        first.relatable_column = first.shape.can_relate().then_some(position);
    }

    for path in &options.index {
        let ResolvedPath { position, steps } = path.resolve_in(schema)?;
        let column = &columns[position];
        let leaf = key_leaf(&column.shape, &steps)
            .map_err(|error| error.within(format!("an index of column {path}")))?;
        let leaf = &mut all[column.leaves().start + leaf];
        leaf.is_indexed = leaf.shape.value_type != ValueType::Absent;
    }

    for (path, overrides) in &options.columns {
        if let Some(encoding) =
            overrides.encoding.filter(|asked| !asked.is_within(options.compatibility))
        {
            let release = options.compatibility;
            return Err(Error::invalid(format!(
                "release {release} can't read the {encoding} encoding"
            )));
        }
        let ResolvedPath { position, steps } = path.resolve_in(schema)?;
        let column = &columns[position];
        let node = column.shape.trees[0].project(&[&steps], StringLayout::AsWritten)?;
        let mut numbers = Vec::new();
        column.shape.leaves_with_dictionaries(&node, &mut numbers);
        let mut unused = overrides.encoding;
        for number in numbers {
            let leaf = &mut all[column.leaves().start + number];
            leaf.chunk_bytes = overrides.chunk_bytes.or(leaf.chunk_bytes);
            if overrides
                .encoding
                .is_some_and(|encoding| encoding.can_be_forced(leaf.shape.value_type))
            {
                leaf.settings.forced = overrides.encoding;
                unused = None;
            }
        }
        if let Some(encoding) = unused {
            let data_type = node.field.data_type();
            return Err(Error::invalid(format!(
                "the {encoding} encoding doesn't suit column {path}, a {data_type}"
            )));
        }
    }
    Ok(all)
}

/// The leaf with the values of a field, or with its keys if it is a dictionary.
fn key_leaf(shape: &Shape, mut steps: &[PathStep]) -> Result<usize> {
    let mut node = &shape.trees[0];
    loop {
        node = match (node.kind, steps) {
            (Kind::Runs, _) => &node.children[0],
            (Kind::Struct | Kind::Leaf(_), [step, rest @ ..]) => {
                steps = rest;
                &node.children[node.field_at(step)?]
            }
            (Kind::Leaf(leaf) | Kind::Dictionary { leaf, .. }, []) => return Ok(leaf),

            _ => return Err(Error::invalid(format!("a {} is no key", node.field.data_type()))),
        };
    }
}
