//! Lets one chunk's plan serve the next ones, since picking it takes longer than writing by it.

use super::plan::Plan;

/// The most chunks that one plan serves, in case another has come to do better.
const MAX_USES: u8 = 12;
/// How much the bits for each value may change before that says that the values have.
const TOLERANCE: f32 = 0.1;
/// How much they may grow before the chunk is written again, by a plan of its own.
const MOST_GROWTH: f32 = 0.2;

#[derive(Default)]
pub struct ReusedPlan {
    plan: Plan,
    /// The values that it was picked for, and the bytes that it made of each.
    count: usize,
    ratio: f32,
    uses_left: u8,
}

impl ReusedPlan {
    /// Has `write` append `count` values by the last plan, or by a new one if that does much worse than it did.
    pub fn write(
        &mut self,
        count: usize,
        out: &mut Vec<u8>,
        mut write: impl FnMut(&mut Plan, &mut Vec<u8>),
    ) {
        let start = out.len();
        let ratio_of = |out: &Vec<u8>| (out.len() - start) as f32 / count as f32;
        let mut uses = MAX_USES;
        // Many more values pay for the headers of a finer code.
        if self.uses_left > 0 && count <= 3 * self.count {
            self.uses_left -= 1;
            write(&mut self.plan, out);
            let change = ratio_of(out) / self.ratio - 1.0;
            if !(-2.0 * TOLERANCE..=TOLERANCE).contains(&change) {
                self.uses_left = 0;
            }
            if change <= MOST_GROWTH {
                return;
            }
            out.truncate(start);
            // Values that change so much may well change again.
            uses = 1;
        }
        self.plan = Plan::Undecided;
        write(&mut self.plan, out);
        self.count = count;
        self.ratio = ratio_of(out);
        self.uses_left = uses - 1;
    }
}
