//! Works out how each leaf is to be encoded, from the options and the schema.

use std::sync::Arc;

use arrow_schema::Schema;

use super::WriterOptions;
use super::queue::ColumnState;
use crate::column::{LeafShape, StringLayout};
use crate::encoding::Settings;
use crate::{Error, Profile, Result};

/// All that is fixed about how one leaf is encoded.
#[derive(Clone)]
pub struct Recipe {
    pub shape: Arc<LeafShape>,
    pub settings: Settings,
    pub chunk_bytes: usize,
    /// The same for a block codec, which needs more to find its repeats in.
    pub block_chunk_bytes: usize,
}

pub fn recipes(
    schema: &Schema,
    columns: &[ColumnState],
    options: &WriterOptions,
) -> Result<Vec<Recipe>> {
    let count = columns.last().map_or(1, |column| column.leaves().end);
    let recipe = |shape: &Arc<LeafShape>| {
        // A row of a list is many values, so a lookup wastes less of a larger chunk.
        let (chunk_bytes, block_chunk_bytes) = match (options.chunk_bytes, options.profile) {
            (Some(bytes), _) => (bytes, bytes),
            (None, Profile::Balanced) => {
                (if shape.is_flat() { 4 << 10 } else { 10 << 10 }, 8 << 10)
            }
            (None, Profile::Compact) => {
                (if shape.is_flat() { 8 << 10 } else { 16 << 10 }, 16 << 10)
            }
        };
        let allowance = options.memory_budget / 8 / count;
        let settings = Settings {
            value_type: shape.value_type,
            profile: options.profile,
            forced: None,
            allowance,
        };
        Recipe { shape: shape.clone(), settings, chunk_bytes, block_chunk_bytes }
    };
    let mut recipes: Vec<Recipe> =
        columns.iter().flat_map(|column| &column.shape.leaves).map(recipe).collect();

    for (path, overrides) in &options.columns {
        let (column, steps) = path.resolve_in(schema)?;
        let (column, mut leaves, mut is_used) = (&columns[column], Vec::new(), false);
        let node = column.shape.trees[0].project(&[&steps], StringLayout::AsWritten)?;
        column.shape.leaves_with_dictionaries(&node, &mut leaves);
        for leaf in leaves {
            let recipe = &mut recipes[column.leaves().start + leaf];
            if let Some(encoding) =
                overrides.encoding.filter(|encoding| encoding.suits(recipe.shape.value_type))
            {
                (recipe.settings.forced, is_used) = (Some(encoding), true);
            }
            if let Some(bytes) = overrides.chunk_bytes {
                (recipe.chunk_bytes, recipe.block_chunk_bytes) = (bytes, bytes);
            }
        }
        if let (Some(encoding), false) = (overrides.encoding, is_used) {
            let data_type = node.field.data_type();
            return Err(Error::invalid(format!(
                "the {encoding} encoding doesn't suit column {path}, a {data_type}"
            )));
        }
    }
    Ok(recipes)
}
