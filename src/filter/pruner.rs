//! Rules out whole files by statistics that are kept elsewhere, without opening them.

use arrow_array::{ArrayRef, make_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Schema};
use bytes::Bytes;
use prost::Message;

use super::{Check, Condition, Filter, Summaries, Test};
use crate::column::Shape;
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
        let (mut leaves, mut columns) = (self.0.leaves.iter(), Vec::new());
        for field in schema.fields() {
            let (shapes, data_type) = (Shape::new(field)?.leaves, field.data_type());
            // The null type is stored as a count of values.
            let (count, is_null) = (shapes.len(), shapes[0].data_type.is_null());
            let own =
                leaves.by_ref().take(count).last().filter(|_| count == 1 && !data_type.is_nested());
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
    condition: Condition,
    /// Each with its column's position.
    tests: Vec<(usize, Test)>,
    /// For each column: its shape, and the number of its first leaf in the file.
    columns: Vec<(Shape, usize)>,
}

impl Pruner {
    /// Fails as a scan with this filter would.
    pub fn new(filter: &Filter, schema: &Schema) -> Result<Self> {
        let (mut columns, mut leaves) = (Vec::new(), 0);
        for field in schema.fields() {
            let shape = Shape::new(field)?;
            let next = leaves + shape.leaves.len();
            columns.push((shape, std::mem::replace(&mut leaves, next)));
        }
        let (mut condition, tests) = filter.bind(|path| {
            let (position, steps) = path.resolve_in(schema)?;
            Ok((position, &columns[position].0, steps))
        })?;
        let mut by_leaf: Vec<_> =
            tests.iter().map(|(at, test)| (columns[*at].1 + test.leaf, test.clone())).collect();
        condition.join_tests(&mut by_leaf)?;
        let tests = tests.iter().zip(by_leaf).map(|(old, new)| (old.0, new.1)).collect();
        Ok(Self { condition, tests, columns })
    }

    /// False only if the filter is true for no row of the file.
    pub fn may_match(&self, statistics: &FileStatistics) -> bool {
        let possible = self.tests.iter().map(|(column, test)| {
            (0..u64::from(self.may_pass(*column, test, &statistics.0))).into()
        });
        !self.condition.possible_rows(&possible.collect::<Vec<_>>(), &(0..1).into()).is_empty()
    }

    fn may_pass(&self, column: usize, test: &Test, file: &proto::FileStatistics) -> bool {
        let (shape, first_leaf) = &self.columns[column];
        let mut summaries = Summaries::new(shape.leaves[test.leaf].value_type);
        let Some(proto::LeafStatistics { rows, statistics: Some(statistics) }) =
            file.leaves.get(first_leaf + test.leaf)
        else {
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
