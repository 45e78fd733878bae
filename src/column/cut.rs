//! Where to cut a leaf into chunks: between rows, or within a row that is too large for one.

use super::{Leaf, LeafShape, LevelData};
use crate::encoding::ints::BLOCK;

/// Extends something by ever larger steps and then ever smaller ones, up to `limit` in all.
///
/// `try_extend(done, more)` either takes the step and returns true, or changes nothing.
/// Returns the total, for which one more wouldn't fit.
pub fn gallop(limit: usize, mut try_extend: impl FnMut(usize, usize) -> bool) -> usize {
    let mut done = 0;
    let mut step = 16;
    let mut growing = true;
    while step > 0 && done < limit {
        let more = step.min(limit - done);
        if try_extend(done, more) {
            done += more;
            step = if growing { more * 4 } else { more };
        } else {
            growing = false;
            step = more / 2;
        }
    }
    done
}

/// A place in a leaf: an index into each level, and last into the values.
pub type Position = Vec<usize>;

/// The most that one cut may hold.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// Items in any one level, or values.
    pub items: usize,
    /// See [`Leaf::size_between`].
    pub size: usize,
    pub decoded_size: u64,
}

impl Leaf {
    fn string_bytes_between(&self, from: &[usize], to: &[usize]) -> usize {
        let last = self.levels.len();
        self.values.string_bytes(to[last]) - self.values.string_bytes(from[last])
    }

    /// The bytes of the values, and one for each slot above them.
    pub fn size_between(&self, shape: &LeafShape, from: &[usize], to: &[usize]) -> usize {
        let last = self.levels.len();
        let slots: usize = (0..last).map(|level| to[level] - from[level]).sum();
        let values = (to[last] - from[last]) * shape.value_type.width().max(1);
        slots + values + self.string_bytes_between(from, to)
    }

    pub fn decoded_size_between(&self, shape: &LeafShape, from: &[usize], to: &[usize]) -> u64 {
        let fixed =
            from.iter().zip(to).zip(&shape.slot_sizes).map(|((a, b), each)| (b - a) as u64 * each);
        fixed.sum::<u64>() + self.string_bytes_between(from, to) as u64
    }

    fn fits(&self, shape: &LeafShape, from: &[usize], to: &[usize], bounds: Bounds) -> bool {
        from.iter().zip(to).all(|(a, b)| b - a <= bounds.items)
            && self.size_between(shape, from, to) <= bounds.size
            && self.decoded_size_between(shape, from, to) <= bounds.decoded_size
    }

    /// Moves `position`, which is at the start of a row, on by `rows`.
    pub(super) fn skip_rows(&self, shape: &LeafShape, position: &mut [usize], rows: usize) {
        let mut slots = rows;
        for ((data, &level), at) in self.levels.iter().zip(&shape.levels).zip(&mut *position) {
            *at += slots;
            slots = data.slots_below(level, *at - slots..*at);
        }
        position[self.levels.len()] += slots;
    }

    /// How many of the whole `rows` from `from` on fit in `bounds`; maybe none.
    fn rows_within(
        &self,
        shape: &LeafShape,
        from: &Position,
        rows: usize,
        bounds: Bounds,
    ) -> usize {
        let mut reached = from.clone();
        let mut tried = from.clone();
        gallop(rows, |_, more| {
            tried.copy_from_slice(&reached);
            self.skip_rows(shape, &mut tried, more);
            let fits = self.fits(shape, from, &tried, bounds);
            if fits {
                std::mem::swap(&mut reached, &mut tried);
            }
            fits
        })
    }

    /// The end of the next fragment of a row that ends at `end`.
    ///
    /// A reader needs all the fragments of a row, so each simply takes what fits of every level.
    fn next_fragment(
        &self,
        shape: &LeafShape,
        from: &Position,
        end: &Position,
        bounds: Bounds,
    ) -> Position {
        let last = self.levels.len();
        let slots = bounds.items.min(bounds.size / 2).max(1);
        let mut to: Position =
            from.iter().zip(end).map(|(&at, &end)| end.min(at + slots)).collect();
        let first = from[last];
        let width = shape.value_type.width().max(1);
        let bytes =
            |count| self.values.string_bytes(first + count) - self.values.string_bytes(first);
        let fitting = gallop(bounds.items.min(end[last] - first), |done, more| {
            (done + more) * width + bytes(done + more) <= bounds.size
        });
        to[last] = end[last].min(first + fitting.max(1));
        to
    }

    /// Appends what lies between two positions of `source`.
    pub fn extend(&mut self, source: &Self, from: &[usize], to: &[usize]) {
        for (depth, (out, data)) in self.levels.iter_mut().zip(&source.levels).enumerate() {
            let range = from[depth]..to[depth];
            match data {
                LevelData::Numbers(numbers) => out.push_numbers(&numbers[range]),
                _ => out.push_slots(0..range.len(), data.bits(range).as_ref()),
            }
        }
        let values = from[self.levels.len()]..to[self.levels.len()];
        match (&mut self.keys, &source.keys) {
            (Some(out), Some(keys)) => out.extend(&keys[values]),
            _ => self.values.gather(&source.values, std::iter::once(values)),
        }
    }
}

/// A part of a leaf: whole rows, or a fragment of one row.
#[derive(Clone)]
pub struct Cut {
    pub from: Position,
    pub to: Position,
    /// The rows that start in it.
    pub rows: usize,
    /// For a fragment of a row, where that row ends.
    pub row_end: Option<Position>,
    /// The row at which the cuts after this one stop.
    last_row: usize,
}

impl Cut {
    /// All of a leaf, which holds whole rows or is itself a fragment of one.
    pub fn whole(leaf: &Leaf, is_fragment: bool) -> Self {
        let to = Position::from_iter(leaf.counts());
        let row_end = is_fragment.then(|| to.clone());
        Self { from: vec![0; to.len()], to, rows: leaf.rows(), row_end, last_row: leaf.rows() }
    }

    /// The empty cut at its start. Those that follow that one stay within this one.
    pub fn start(&self) -> Self {
        Self { to: self.from.clone(), rows: 0, last_row: self.to[0], ..self.clone() }
    }

    /// Its whole rows as cuts of one size, which is at least `least_size`. A larger row is one by itself.
    pub fn split(&self, leaf: &Leaf, shape: &LeafShape, least_size: usize) -> Vec<Self> {
        let total = leaf.size_between(shape, &self.from, &self.to);
        let size = total / (total / least_size).max(1);
        // A little over, or the rows that didn't fit would make a tiny cut at the end.
        let bounds = Bounds { items: usize::MAX, size: size + size / 32, decoded_size: u64::MAX };
        let any_row = Bounds { size: usize::MAX, ..bounds };
        let next = |cut: &Self| cut.next(leaf, shape, bounds, any_row);
        std::iter::successors(next(&self.start()), next).collect()
    }

    pub fn values(&self) -> std::ops::Range<usize> {
        self.from[self.from.len() - 1]..self.to[self.to.len() - 1]
    }

    /// The cut after this one: the rows that fit `bounds`, or else one row if it fits `row_bounds`,
    /// or else a fragment of it that does.
    pub fn next(
        &self,
        leaf: &Leaf,
        shape: &LeafShape,
        bounds: Bounds,
        row_bounds: Bounds,
    ) -> Option<Self> {
        let from = self.to.clone();
        let fragment = |from: Position, end: Position| {
            let to = leaf.next_fragment(shape, &from, &end, row_bounds);
            // The first level has one slot a row, which is in the row's first fragment.
            Some(Self { rows: to[0] - from[0], from, to, row_end: Some(end), ..*self })
        };
        match &self.row_end {
            Some(end) if *end != from => return fragment(from, end.clone()),
            _ if from[0] == self.last_row => return None,
            _ => {}
        }
        let mut to = from.clone();
        let mut rows = leaf.rows_within(shape, &from, self.last_row - from[0], bounds).max(1);
        // Whole blocks pack and unpack best.
        if rows > 4 * BLOCK && from[0] + rows < self.last_row {
            rows -= rows % BLOCK;
        }
        leaf.skip_rows(shape, &mut to, rows);
        if rows == 1 && !leaf.fits(shape, &from, &to, row_bounds) {
            return fragment(from, to);
        }
        Some(Self { from, to, rows, row_end: None, ..*self })
    }
}
