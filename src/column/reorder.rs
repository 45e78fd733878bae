//! Copies the rows of a leaf in the order that a caller listed them.

use std::borrow::Cow;

use arrow_buffer::BooleanBuffer;

use super::{Leaf, LeafShape, LevelData, spread_over_rows};
use crate::error::ensure;
use crate::{Result, kernel};

/// The most bytes of flat rows that are copied before their memory is counted, unless one row has more.
const STEP_BYTES: usize = 1 << 20;

impl Leaf {
    /// Copies rows in `order`, which may repeat them, and lets `grown` fail as they add up.
    /// The levels must agree.
    pub fn reordered(
        mut self,
        shape: &LeafShape,
        order: &[u32],
        grown: impl FnMut(&Self) -> Result<()>,
    ) -> Result<Self> {
        ensure!(kernel::all_below(order, self.rows()), "too few rows");
        let mut out = Self::new(shape);
        if self.keys.is_some() {
            out.keys = Some(Vec::new());
            std::mem::swap(&mut out.values, &mut self.values);
        } else {
            let wanted = |all: usize| all * order.len().min(self.rows()) / self.rows().max(1);
            let string_bytes = wanted(self.values.all_string_bytes());
            out.values.reserve(wanted(self.values.len()), string_bytes + string_bytes / 32)?;
        }
        if shape.is_flat() {
            out.append_flat_rows(&self, order, grown)?;
        } else {
            out.append_nested_rows(&self, shape, order, grown)?;
        }
        Ok(out)
    }

    /// Goes a level at a time, for all rows at once.
    fn append_flat_rows(
        &mut self,
        source: &Self,
        order: &[u32],
        mut grown: impl FnMut(&Self) -> Result<()>,
    ) -> Result<()> {
        let mut slots = Cow::Borrowed(order);
        for (out, level) in self.levels.iter_mut().zip(&source.levels) {
            match level.bits(0..level.len()) {
                Some(validity) => slots = append_validity(out, &validity, &slots).into(),
                None => out.push_slots(0..slots.len(), None),
            }
        }
        if let (Some(out), Some(keys)) = (&mut self.keys, &source.keys) {
            out.extend(slots.iter().map(|&slot| keys[slot as usize]));
            return grown(self);
        }
        for slots in slots.chunks(STEP_BYTES.div_ceil(source.values.longest().max(1))) {
            self.values.append_picked(&source.values, slots, usize::MAX)?;
            grown(self)?;
        }
        Ok(())
    }

    fn append_nested_rows(
        &mut self,
        source: &Self,
        shape: &LeafShape,
        order: &[u32],
        mut grown: impl FnMut(&Self) -> Result<()>,
    ) -> Result<()> {
        let mut position = vec![0; source.levels.len() + 1];
        let stride = position.len();
        let mut starts = position.clone();
        for _ in 0..source.rows() {
            source.skip_rows(shape, &mut position, 1);
            starts.extend(&position);
        }
        for &row in order {
            let (from, to) = starts[row as usize * stride..][..2 * stride].split_at(stride);
            self.extend(source, from, to);
            grown(self)?;
        }
        Ok(())
    }
}

/// Appends the validity of some slots, and returns the slot below each that is valid.
fn append_validity(out: &mut LevelData, validity: &BooleanBuffer, slots: &[u32]) -> Vec<u32> {
    let picked = BooleanBuffer::collect_bool(slots.len(), |at| validity.value(slots[at] as usize));
    out.push_slots(0..slots.len(), Some(&picked));
    let below = Vec::from_iter(0..validity.count_set_bits() as u32);
    let below = spread_over_rows(below, Some(validity));
    picked.set_indices().map(|at| below[slots[at] as usize]).collect()
}
