//! A filter that is bound to the leaves of an open file.

use std::sync::Arc;

use crate::Result;
use crate::filter::{BoundTest, Condition};
use crate::read::open::OpenLeaf;

pub struct BoundFilter {
    pub condition: Condition,
    /// Each with its leaf's place in `leaves`, which has each leaf once.
    pub tests: Vec<BoundTest<usize>>,
    pub leaves: Arc<[Arc<OpenLeaf>]>,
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
        Ok(Self { condition, tests, leaves: leaves.into() })
    }
}
