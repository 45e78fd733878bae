//! Rules out whole files by statistics that are kept elsewhere, without opening them.

use arrow_array::{ArrayRef, make_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Schema};
use bytes::Bytes;
use prost::Message;

use super::{Binding, BoundTest, Check, Filter, Summaries, Target, Test};
use crate::column::{ResolvedPath, Shape};
use crate::format::proto;
use crate::{Error, Result};

/// The bounds and the counts of nulls of a file's first 64 leaves, for a [`Pruner`].
#[derive(Clone, Debug, PartialEq)]
pub struct FileStatistics(pub(crate) proto::FileStatistics);

impl FileStatistics {
    pub(crate) const MAX_LEAVES: usize = 64;

    /// The stored form, which later releases can read.
    pub fn to_bytes(&self) -> Bytes {
        self.0.encode_to_vec().into()
    }

    /// Reads the stored form.
    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        Message::decode(bytes).map(Self).map_err(Error::corrupt)
    }

    /// What they tell of each column of the file, which has this schema, for a query planner.
    pub fn columns(&self, schema: &Schema) -> Result<Vec<ColumnStatistics>> {
        let mut leaves = self.0.leaves.iter();
        let mut columns = Vec::new();
        for field in schema.fields() {
            let shapes = Shape::new(field)?.leaves;
            let data_type = field.data_type();
            let is_flat = shapes.len() == 1 && !data_type.is_nested();
            let own = leaves.by_ref().take(shapes.len()).last().filter(|_| is_flat);
            // The null type is stored as a count of values.
            let is_null = shapes[0].data_type.is_null();
            let known = own.and_then(|leaf| Some((leaf.rows, leaf.statistics.as_ref()?)));
            columns.push(ColumnStatistics {
                nulls: known.map(|(rows, statistics)| {
                    if is_null { rows } else { rows.saturating_sub(statistics.values) }
                }),
                bounds: known.and_then(|(_, statistics)| bounds(data_type, statistics)),
            });
        }
        Ok(columns)
    }
}

/// What is known of one column of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// How many of its rows are null, if it isn't nested or a dictionary.
    pub nulls: Option<u64>,
    /// Two values that all of its values lie between, if it has numbers or times and no NaN.
    pub bounds: Option<ArrayRef>,
}

fn bounds(data_type: &DataType, statistics: &proto::Statistics) -> Option<ArrayRef> {
    let proto::Statistics { values, nans, min, max } = statistics;
    let width =
        data_type.primitive_width().filter(|_| !matches!(data_type, DataType::Interval(_)))?;
    if *values == 0 || *nans > 0 || min.len() != width || max.len() != width {
        return None;
    }
    let both = ArrayData::builder(data_type.clone()).len(2).align_buffers(true);
    both.add_buffer([&min[..], max].concat().into()).build().ok().map(make_array)
}

/// A filter that is bound to one schema, to test the statistics of files of that schema.
#[derive(Debug)]
pub struct Pruner {
    /// Its tests apply to columns by position.
    binding: Binding<usize>,
    shapes: Vec<Shape>,
    /// For each column, the number of its first leaf in the file.
    first_leaves: Vec<usize>,
}

impl Pruner {
    /// Fails as a scan with this filter would.
    pub fn new(filter: &Filter, schema: &Schema) -> Result<Self> {
        let shapes: Vec<Shape> = schema.fields().iter().map(Shape::new).collect::<Result<_>>()?;
        let mut first_leaves = vec![0];
        for (column, shape) in shapes.iter().enumerate() {
            first_leaves.push(first_leaves[column] + shape.leaves.len());
        }
        let mut binding = filter.bind(|path| {
            let ResolvedPath { position, steps } = path.resolve_in(schema)?;
            Ok(Target { column: position, shape: &shapes[position], steps })
        })?;
        binding.condition.join_tests(&mut binding.tests)?;
        Ok(Self { binding, shapes, first_leaves })
    }

    /// False only if the filter is true for no row of the file.
    pub fn may_match(&self, statistics: &FileStatistics) -> bool {
        // The whole file counts as one row.
        let possible = self.binding.tests.iter().map(|BoundTest { target, test }| {
            (0..u64::from(self.may_pass(*target, test, &statistics.0))).into()
        });
        !self.binding.condition.possible_rows(&Vec::from_iter(possible), &(0..1).into()).is_empty()
    }

    fn may_pass(&self, column: usize, test: &Test, file: &proto::FileStatistics) -> bool {
        let mut summaries = Summaries::new(self.shapes[column].leaves[test.leaf].value_type);
        let leaf = file.leaves.get(self.first_leaves[column] + test.leaf);
        let Some(proto::LeafStatistics { rows, statistics: Some(statistics) }) = leaf else {
            return true;
        };
        match &test.check {
            Check::Entries(_, inner) => {
                (test.if_null && statistics.values < *rows) || self.may_pass(column, inner, file)
            }
            _ => {
                summaries.push_page(statistics).is_err() || summaries.may_match(test, |_| *rows)[0]
            }
        }
    }
}
