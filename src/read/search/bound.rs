//! A filter that is bound to the leaves of an open file.

use std::sync::Arc;

use once_cell::race::OnceBox;

use crate::Result;
use crate::filter::{BoundTest, Condition, HashedPoints, Matcher, Question};
use crate::read::open::OpenLeaf;

pub struct BoundFilter {
    pub condition: Condition,
    /// Each with its leaf's place in `leaves`, which has each leaf once.
    pub tests: Vec<BoundTest<usize>>,
    pub leaves: Arc<[Arc<OpenLeaf>]>,
    /// The numbers of the tests that the condition asks of whole rows.
    pub row_tests: Vec<usize>,
    /// For each leaf, whether one of those is all that reads it.
    pub has_lone_test: Vec<bool>,
    hashed: Vec<OnceBox<Option<HashedPoints>>>,
}

impl BoundFilter {
    pub fn new(
        mut condition: Condition,
        leaf_tests: Vec<BoundTest<Arc<OpenLeaf>>>,
    ) -> Result<Self> {
        let mut leaves: Vec<Arc<OpenLeaf>> = Vec::new();
        let mut tests = Vec::new();
        for BoundTest { target: leaf, test } in leaf_tests {
            let place = leaves.iter().position(|known| known.id == leaf.id).unwrap_or(leaves.len());
            leaves.resize(leaves.len().max(place + 1), leaf);
            tests.push(BoundTest { target: place, test });
        }
        condition.join_tests(&mut tests)?;
        let mut row_tests = Vec::new();
        let mut readers = vec![0; leaves.len()];
        condition.questions(&mut |question| {
            question.tests().into_iter().for_each(|number| readers[tests[number].target] += 1);
            if let Question::Test(number) = question {
                row_tests.push(number);
            }
        });
        Ok(Self {
            has_lone_test: readers.into_iter().map(|count: usize| count == 1).collect(),
            hashed: tests.iter().map(|_| OnceBox::new()).collect(),
            leaves: leaves.into(),
            condition,
            tests,
            row_tests,
        })
    }

    /// `None` for a test that doesn't look at values.
    pub fn matcher(&self, number: usize) -> Option<Matcher<'_>> {
        let BoundTest { target, test } = &self.tests[number];
        let value_type = self.leaves[*target].shape.value_type;
        let hashed =
            self.hashed[number].get_or_init(|| Box::new(HashedPoints::of(&test.check, value_type)));
        Matcher::new(&test.check, hashed.as_ref(), value_type)
    }
}
