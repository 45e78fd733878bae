//! Rules out whole files by statistics that are kept elsewhere, without opening them.

use arrow_schema::Schema;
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
}

/// A filter that is bound to one schema, to test the statistics of files of that schema.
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
        condition.join_tests(&mut by_leaf);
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
