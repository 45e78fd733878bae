//! Picks a layout for integers, by estimating what each would take.

use super::bins::{self, Design, Tree};
use super::delta::{self, Differences};
use super::word::{BLOCK, Word};
use super::{blocks, mask, runs};
use crate::kernel;
use crate::wire::bit_width;

/// The time to decode a run, as the bits that would be worth.
const RUN_PENALTY: f32 = 4.0;
/// Wide values are merged one at a time and not eight, so a split of them is priced as this many.
const WIDE_STEPS: f32 = 8.0;
/// What a block's header takes for each value, and what deltas add by their anchors and their sums.
const BLOCK_BITS: f32 = 0.08;
const DELTA_BITS: f32 = 0.25;

/// How to write integers. Any plan can write any integers, so one serves chunk after chunk.
///
/// The integers of each chunk are offsets from an *origin* of its own. A plan's numbers include that.
#[derive(Default)]
pub enum Plan {
    /// To be picked when the integers are at hand.
    #[default]
    Undecided,
    Packed {
        as_deltas: bool,
    },
    Runs,
    /// With the plan for the value of each run.
    MaskedRuns(Box<Plan>),
    /// With the plan for the differences.
    Deltas(Box<Plan>),
    Flat,
    /// Flat if they fit the width, and else by a plan of their own.
    Bin {
        width: u32,
        is_outer: bool,
        otherwise: Box<Plan>,
    },
    /// Those below a threshold, and the others.
    Below(i64, Box<[Plan; 2]>),
    /// One value, and all others.
    Equal(i64, Box<[Plan; 2]>),
}

/// Keeps the plan with the fewest bits for each value.
struct Best {
    plan: Plan,
    bits: f32,
}

impl Best {
    fn consider(&mut self, bits: f32, plan: Plan) {
        if bits < self.bits {
            *self = Self { plan, bits };
        }
    }
}

impl Plan {
    /// Without `step_bits` it keeps clear of the entropy stage.
    pub fn choose<W: Word>(values: &[W], origin: i64, step_bits: Option<f32>) -> Self {
        let estimate = Estimate::of(values);
        let packed = Self::Packed { as_deltas: estimate.prefers_delta() };
        let mut best = Best { plan: packed, bits: estimate.packed() };
        let run_bits = bit_width(values.len() as u64) as f32 + estimate.blocks + RUN_PENALTY;
        let run_fraction = (runs::count_changes(values) + 1) as f32 / values.len() as f32;
        best.consider(run_fraction * run_bits, Self::Runs);
        let Some(step_bits) = step_bits else { return best.plan };
        if W::BITS == 32
            && let Some(values) = W::narrow(values)
        {
            consider_masked_runs(&values, run_fraction, step_bits, &mut best);
            if estimate.blocks < estimate.delta + 2.0 {
                consider_code(&values, origin, step_bits, &mut best);
            }
        }
        if W::BITS == 64 {
            consider_sentinel(values, origin, step_bits, &mut best);
        }
        if estimate.delta < estimate.blocks + 0.25 {
            consider_coded_deltas(values, step_bits, &mut best);
        }
        best.plan
    }

    /// For values whose order has no pattern.
    pub fn choose_unordered(values: &[u32], step_bits: f32) -> Self {
        match bins::design(values, step_bits).tree {
            Tree::Bin { .. } => Self::Flat,
            tree => Self::of_tree(tree, 0),
        }
    }

    fn of_tree(tree: Tree, origin: i64) -> Self {
        let absolute = |value: u32| origin.wrapping_add(value.into());
        match tree {
            Tree::Bin { width, is_outer } => {
                Self::Bin { width, is_outer, otherwise: Box::default() }
            }
            Tree::Below(threshold, trees) => {
                let plans = trees.map(|tree| Self::of_tree(tree, origin));
                Self::Below(absolute(threshold), Box::new(plans))
            }
            Tree::Equal(common) => Self::Equal(absolute(common), Box::default()),
        }
    }
}

fn consider_masked_runs(values: &[u32], run_fraction: f32, step_bits: f32, best: &mut Best) {
    let mask_bits = mask::estimate_bits(run_fraction, 1.0) + step_bits;
    if run_fraction > 0.8 || mask_bits >= best.bits {
        return;
    }
    let runs = mask::RunEnds::of(values).values;
    let run_bits = Estimate::of(&runs).packed().min(bins::design(&runs, step_bits).bits);
    best.consider(mask_bits + run_fraction * run_bits, Plan::MaskedRuns(Box::default()));
}

fn consider_code(values: &[u32], origin: i64, step_bits: f32, best: &mut Best) {
    match bins::design(values, step_bits) {
        Design { tree: Tree::Bin { .. }, .. } => {
            let [min, max] = kernel::min_max(values);
            best.consider(bit_width((max - min).into()) as f32, Plan::Flat);
        }
        Design { tree, bits } => best.consider(bits, Plan::of_tree(tree, origin)),
    }
}

/// Wide values have no bins, but one of them may be common, such as a NaN or a zero that stands for a null.
fn consider_sentinel<W: Word>(values: &[W], origin: i64, step_bits: f32, best: &mut Best) {
    let sample = bins::sorted_sample(values);
    let commonest = bins::longest_run(&sample);
    if commonest.len() < sample.len().div_ceil(16) {
        return;
    }
    let rest = Vec::from_iter(values.iter().copied().filter(|&value| value != commonest[0]));
    let rest_fraction = rest.len() as f32 / values.len() as f32;
    let mask_bits = mask::estimate_bits(rest_fraction.min(1.0 - rest_fraction), 1.0);
    let rest_bits = rest_fraction * Estimate::of(&rest).packed();
    let plan = Plan::Equal(origin.wrapping_add(commonest[0].signed()), Box::default());
    best.consider(mask_bits + WIDE_STEPS * step_bits + rest_bits, plan);
}

fn consider_coded_deltas<W: Word>(values: &[W], step_bits: f32, best: &mut Best) {
    let differences = Differences::of(values);
    let Some(offsets) = W::narrow(&differences.offsets) else { return };
    let Design { tree, bits } = bins::design(&offsets, step_bits);
    if !matches!(tree, Tree::Bin { .. }) {
        let plan = Plan::of_tree(tree, differences.least);
        best.consider(bits + DELTA_BITS, Plan::Deltas(Box::new(plan)));
    }
}

/// Bits a value in the two bit-packed layouts, from a few whole blocks.
#[derive(Clone, Copy)]
pub struct Estimate {
    blocks: f32,
    delta: f32,
}

impl Estimate {
    pub fn of<W: Word>(values: &[W]) -> Self {
        let mut count = 0;
        let mut blocks = 0;
        let mut delta = 0;
        let total = values.len().div_ceil(BLOCK);
        let stride = (total / 2).clamp(4, 16);
        let mut deltas = Vec::with_capacity(BLOCK);
        for block in values.chunks(BLOCK).skip((total - 1).min(stride) / 2).step_by(stride) {
            deltas.clear();
            delta::differences(block, &mut deltas);
            count += block.len();
            blocks += blocks::estimate_bits(block);
            delta += blocks::estimate_bits(&deltas);
        }
        Self { blocks: blocks as f32 / count as f32, delta: delta as f32 / count as f32 }
    }

    pub fn prefers_delta(self) -> bool {
        self.delta + DELTA_BITS < self.blocks
    }

    fn packed(self) -> f32 {
        self.blocks.min(self.delta + DELTA_BITS) + BLOCK_BITS
    }
}
