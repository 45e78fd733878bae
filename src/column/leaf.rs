//! Some rows of one leaf, in memory.

use std::ops::Range;

use arrow_buffer::bit_chunk_iterator::UnalignedBitChunk;
use arrow_buffer::{BooleanBuffer, NullBuffer, NullBufferBuilder};

use super::spread::deposit;
use super::{LeafShape, Level};
use crate::encoding::Values;
use crate::error::ensure;
use crate::format::limits::MAX_VALUE_BYTES;
use crate::{Error, Result, kernel};

/// What one [`Level`] holds for each of its slots.
#[derive(Debug)]
pub enum LevelData {
    Valid(NullBufferBuilder),
    /// Lengths of lists, or variant numbers.
    Numbers(Vec<u32>),
    /// Just how many slots there are.
    Count(usize),
}

impl LevelData {
    pub fn new(level: Level) -> Self {
        match level {
            Level::Nullable => Self::Valid(NullBufferBuilder::new(0)),
            Level::List | Level::Variant(_) | Level::DenseVariant(_) => Self::Numbers(Vec::new()),
            Level::FixedList(_) => Self::Count(0),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Valid(bits) => bits.len(),
            Self::Numbers(numbers) => numbers.len(),
            Self::Count(count) => *count,
        }
    }

    pub fn numbers(&self) -> &[u32] {
        if let Self::Numbers(numbers) = self { numbers } else { &[] }
    }

    /// The validity of a range; `None` if nothing at all is null.
    pub fn bits(&self, range: Range<usize>) -> Option<BooleanBuffer> {
        let Self::Valid(bits) = self else { return None };
        bits.as_slice().map(|bytes| BooleanBuffer::from_bits(bytes, range.start, range.len()))
    }

    /// Takes the validity out; `None` if nothing is null.
    pub fn take_bits(&mut self) -> Option<BooleanBuffer> {
        let Self::Valid(bits) = self else { return None };
        bits.finish().filter(|nulls| nulls.null_count() > 0).map(NullBuffer::into_inner)
    }

    /// Appends that range of `bits`, or as many valid slots if there are no bits.
    pub fn push_slots(&mut self, range: Range<usize>, bits: Option<&BooleanBuffer>) {
        match (self, bits) {
            (Self::Valid(valid), Some(bits)) if range.len() == 1 => {
                valid.append(bits.value(range.start))
            }
            (Self::Valid(valid), Some(bits)) => {
                valid.append_buffer(&NullBuffer::new(bits.slice(range.start, range.len())));
            }
            (Self::Valid(valid), None) => valid.append_n_non_nulls(range.len()),
            (Self::Count(count), _) => *count += range.len(),
            (Self::Numbers(_), _) => {}
        }
    }

    pub fn push_numbers(&mut self, more: &[u32]) {
        if let Self::Numbers(numbers) = self {
            numbers.extend_from_slice(more);
        }
    }

    /// How many slots of the next level the slots in `range` become.
    #[inline]
    pub fn slots_below(&self, level: Level, range: Range<usize>) -> usize {
        match self {
            Self::Valid(bits) => count_set(bits.as_slice().map(|bytes| (bytes, 0)), range),
            _ => level.slots_below(self.numbers(), range),
        }
    }
}

/// The set bits in a range of a bitmap, given as bytes and an offset. No bitmap means all set.
#[inline]
pub fn count_set(bitmap: Option<(&[u8], usize)>, range: Range<usize>) -> usize {
    let Some((bytes, offset)) = bitmap else { return range.len() };
    let start = offset + range.start;
    kernel::vectorized!(|| UnalignedBitChunk::new(bytes, start, range.len()).count_ones())
}

impl Level {
    /// How many slots of the next level some slots become, given this level's `numbers`.
    #[inline]
    pub fn slots_below(self, numbers: &[u32], range: Range<usize>) -> usize {
        match self {
            Self::Nullable => range.len(),
            Self::List => kernel::sum(&numbers[range]) as usize,
            Self::FixedList(size) => range.len() * size,
            Self::Variant(variant) | Self::DenseVariant(variant) => {
                numbers[range].iter().filter(|&&tag| tag == variant).count()
            }
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct Leaf {
    pub levels: Vec<LevelData>,
    pub values: Values,
    /// If set, the values are these entries of `values`, which lets strings share their bytes.
    pub keys: Option<Vec<u32>>,
}

impl Leaf {
    pub fn new(shape: &LeafShape) -> Self {
        let levels = shape.levels.iter().map(|&level| LevelData::new(level)).collect();
        Self { levels, values: Values::new(shape.value_type), keys: None }
    }

    pub fn value_count(&self) -> usize {
        self.keys.as_ref().map_or(self.values.len(), Vec::len)
    }

    /// The slots at each level, and last the values.
    #[inline]
    pub fn counts(&self) -> impl Iterator<Item = usize> {
        self.levels.iter().map(LevelData::len).chain([self.value_count()])
    }

    pub fn rows(&self) -> usize {
        self.levels.first().map_or(self.value_count(), LevelData::len)
    }

    /// For a leaf that [can have a relation](LeafShape::can_relate): which of these rows have a value.
    pub fn validity(&self, rows: Range<usize>) -> Option<BooleanBuffer> {
        self.levels.first()?.bits(rows)
    }

    /// Which slots of the first of some nullable levels get through them all; `None` if all do.
    pub fn presence(&self, levels: Range<usize>) -> Option<BooleanBuffer> {
        let below = |above: Option<BooleanBuffer>, level: &LevelData| {
            deposit(level.bits(0..level.len()), above.as_ref())
        };
        self.levels[levels].iter().fold(None, below)
    }

    /// For a leaf that can have a relation, the values of these rows.
    pub fn values_of_rows(&self, rows: Range<usize>) -> Range<usize> {
        let before = |row| {
            self.levels.first().map_or(row, |level| level.slots_below(Level::Nullable, 0..row))
        };
        before(rows.start)..before(rows.end)
    }

    /// See [`LeafShape::slot_sizes`].
    pub fn decoded_size(&self, shape: &LeafShape) -> u64 {
        let fixed =
            self.counts().zip(&shape.slot_sizes).map(|(n, each)| each.saturating_mul(n as u64));
        fixed.fold(self.values.all_string_bytes() as u64, u64::saturating_add)
    }

    /// The memory that it takes, or that its arrays will.
    #[inline]
    pub fn footprint(&self, shape: &LeafShape) -> Result<u64> {
        // In a sound file no level is larger than the whole, but the levels may not agree.
        let value_bytes = self.value_count() * shape.value_type.width();
        let largest_level = self.counts().fold(value_bytes, usize::max);
        let decoded_size = self.decoded_size(shape).max(largest_level as u64);
        if decoded_size > MAX_VALUE_BYTES {
            return Err(Error::limit(format!("it is over the limit of {MAX_VALUE_BYTES} bytes")));
        }
        let numbers: usize = self.levels.iter().map(|data| size_of_val(data.numbers())).sum();
        Ok(decoded_size.max(numbers as u64))
    }

    /// Checks that each level has as many slots from `from` on as the one above says, and moves
    /// `from` to the end.
    #[inline]
    pub fn check_levels(&self, shape: &LeafShape, from: &mut [usize]) -> Result<()> {
        let mut expected = None;
        for (at, (count, from)) in self.counts().zip(from).enumerate() {
            let added = std::mem::replace(from, count)..count;
            let found = added.len();
            let wanted = expected.unwrap_or(added.len());
            ensure!(found == wanted, "{found} items where {wanted} belong");
            expected = self.levels.get(at).map(|data| data.slots_below(shape.levels[at], added));
        }
        Ok(())
    }

    /// The bytes that it takes, whatever its capacity and whether or not it has a bitmap.
    pub fn size(&self) -> usize {
        let size = |data: &LevelData| 4 * data.numbers().len() + data.len() / 8;
        self.levels.iter().map(size).sum::<usize>() + self.values.size()
    }
}

impl PartialEq for LevelData {
    fn eq(&self, other: &Self) -> bool {
        let bits = |data: &Self| data.bits(0..data.len()).filter(BooleanBuffer::has_false);
        self.len() == other.len() && self.numbers() == other.numbers() && bits(self) == bits(other)
    }
}
