//! Lets one chunk's plan serve the next ones, since picking it takes longer than writing by it.

use super::plan::Plan;

/// The most chunks that one plan serves, in case another has come to do better.
const MAX_USES: u8 = 12;
/// How much the bits for each value may change before that says that the values have.
const TOLERANCE: f32 = 0.04;
/// The chunks that pick their own plans after one that had to be written twice.
const USES_TO_SKIP: u8 = 2;

#[derive(Default)]
pub struct ReusedPlan {
    plan: Plan,
    /// The values that it was picked for, and the bytes that it made of each.
    count: usize,
    ratio: f32,
    uses_left: u8,
    uses_to_skip: u8,
}

impl ReusedPlan {
    /// Has `write` append `count` values by the last plan, or by a new one if that does worse than it did.
    pub fn write(
        &mut self,
        count: usize,
        out: &mut Vec<u8>,
        mut write: impl FnMut(&mut Plan, &mut Vec<u8>),
    ) {
        let start = out.len();
        let ratio_of = |out: &Vec<u8>| (out.len() - start) as f32 / count as f32;
        // Many more values pay for the headers of a finer code.
        if self.uses_left > 0 && count <= 3 * self.count {
            self.uses_left -= 1;
            write(&mut self.plan, out);
            let change = ratio_of(out) / self.ratio - 1.0;
            if change < -2.0 * TOLERANCE {
                self.uses_left = 0;
            }
            if change <= TOLERANCE {
                return;
            }
            out.truncate(start);
            self.uses_to_skip = USES_TO_SKIP;
        }
        self.plan = Plan::Undecided;
        write(&mut self.plan, out);
        self.count = count;
        self.ratio = ratio_of(out);
        self.uses_left = if self.uses_to_skip == 0 { MAX_USES - 1 } else { 0 };
        self.uses_to_skip = self.uses_to_skip.saturating_sub(1);
    }
}
