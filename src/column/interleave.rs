//! Copies rows out of several batches, in any order.

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, make_array};
use arrow_schema::{DataType, FieldRef, SchemaRef};

use super::assemble::{Dictionary, assemble};
use super::leaf::Leaf;
use super::shape::Shape;
use super::shred::{dictionaries, same_rows, shred};
use crate::{Error, Result};

/// Batches of one schema.
pub struct Interleaver<'a> {
    schema: &'a SchemaRef,
    batches: &'a [RecordBatch],
    /// For each column that Arrow's own kernel isn't used for.
    shapes: Vec<Option<Shape>>,
}

/// Arrow's kernel merges dictionaries, keeps the buffers of views alive, and panics on some nested types.
fn is_simple(data_type: &DataType) -> bool {
    use DataType::*;
    data_type.is_primitive()
        || matches!(data_type, Boolean | Utf8 | LargeUtf8 | Binary | LargeBinary)
}

impl<'a> Interleaver<'a> {
    pub fn new(schema: &'a SchemaRef, batches: &'a [RecordBatch]) -> Result<Self> {
        let shape = |field: &FieldRef| {
            (!is_simple(field.data_type())).then(|| Shape::new(field)).transpose()
        };
        Ok(Self {
            schema,
            batches,
            shapes: schema.fields().iter().map(shape).collect::<Result<_>>()?,
        })
    }

    /// Whether the rows of two of the batches can share one, since they have the same dictionaries.
    pub fn are_alike(&self, first: usize, second: usize) -> bool {
        self.shapes.iter().enumerate().all(|(column, shape)| {
            let Some(shape) = shape.as_ref().filter(|shape| shape.trees.len() > 1) else {
                return true;
            };
            let arrays = [first, second].map(|at| self.batches[at].column(column).to_data());
            let [own, other] = arrays.each_ref().map(|data| {
                let mut found = Vec::new();
                dictionaries(&shape.trees[0], data, &mut found);
                found
            });
            own.into_iter()
                .zip(other)
                .all(|((tree, own), (_, other))| same_rows(shape, tree, own, other))
        })
    }

    /// The rows at some places, each the number of a batch and of a row in it. There has to be a place,
    /// and the batches have to be alike. [`crate::ErrorKind::LimitExceeded`] means that fewer would do.
    pub fn rows(&self, places: &[(usize, usize)]) -> Result<RecordBatch> {
        let mut columns = Vec::with_capacity(self.shapes.len());
        for (column, shape) in self.shapes.iter().enumerate() {
            let arrays =
                Vec::from_iter(self.batches.iter().map(|batch| batch.column(column).as_ref()));
            columns.push(match shape {
                Some(shape) => through_leaves(shape, &arrays, places)?,
                None => {
                    arrow_select::interleave::interleave(&arrays, places).map_err(Error::limit)?
                }
            });
        }
        let options = RecordBatchOptions::new().with_row_count(Some(places.len()));
        RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)
            .map_err(Error::invalid)
    }
}

fn through_leaves(
    shape: &Shape,
    arrays: &[&dyn Array],
    places: &[(usize, usize)],
) -> Result<ArrayRef> {
    let node = &shape.trees[0];
    let mut data = foldhash::HashMap::default();
    let mut leaves =
        Vec::from_iter(shape.leaves[..node.leaf_count].iter().map(|leaf| Leaf::new(leaf)));
    let starts = vec![0; shape.trees.len()];
    for run in places.chunk_by(|last, next| *next == (last.0, last.1 + 1)) {
        let (batch, first) = run[0];
        let data = data.entry(batch).or_insert_with(|| arrays[batch].to_data());
        shred(node, data, first..first + run.len(), &starts, &mut leaves)?;
        leaves
            .iter()
            .zip(&shape.leaves)
            .try_for_each(|(leaf, shape)| leaf.footprint(shape).map(drop))?;
    }
    let mut found = Vec::new();
    dictionaries(node, &data[&places[0].0], &mut found);
    let version = |(tree, entries): (usize, &_)| Dictionary {
        tree,
        start: 0,
        entries: Clone::clone(entries),
    };
    let versions = Vec::from_iter(found.into_iter().map(version));
    assemble(node, &mut leaves, places.len(), &versions, &|_| Ok(())).map(make_array)
}
