//! A filter that is bound to the leaves of an open file.

use std::sync::Arc;

use crate::Result;
use crate::encoding::ValueType;
use crate::filter::{BoundTest, Check, Condition, Derived, Matcher, Question};
use crate::read::decode::ValueForm;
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
    /// For each leaf, what its tests need of its values, if it is decoded.
    pub forms: Vec<ValueForm>,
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
        for BoundTest { target, test } in &mut tests {
            test.check.list_points(leaves[*target].shape.value_type);
        }
        let mut row_tests = Vec::new();
        let mut readers = vec![0; leaves.len()];
        let mut forms = vec![ValueForm::Absent; leaves.len()];
        condition.questions(&mut |question| {
            let is_pair = matches!(question, Question::Derived(Derived::Pair { .. }));
            for number in question.tests() {
                let BoundTest { target, ref test } = tests[number];
                readers[target] += 1;
                if is_pair || !matches!(test.check, Check::Always(_)) {
                    // Numbers are tested in less time than it takes to look their answers up.
                    let is_keyed = leaves[target].shape.value_type == ValueType::Bytes;
                    forms[target] = if is_keyed { ValueForm::Keyed } else { ValueForm::Plain };
                }
            }
            if let Question::Test(number) = question {
                row_tests.push(number);
            }
        });
        Ok(Self {
            has_lone_test: readers.into_iter().map(|count: usize| count == 1).collect(),
            leaves: leaves.into(),
            condition,
            tests,
            row_tests,
            forms,
        })
    }

    /// `None` for a test that doesn't look at values.
    pub fn matcher(&self, number: usize) -> Option<Matcher<'_>> {
        let BoundTest { target, test } = &self.tests[number];
        let value_type = self.leaves[*target].shape.value_type;
        Matcher::new(&test.check, value_type)
    }
}
