//! Answers tests from decoded leaves.

use std::cell::OnceCell;
use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::bound::BoundFilter;
use crate::Result;
use crate::column::{Leaf, Level, deposit};
use crate::error::ensure;
use crate::filter::{BoundTest, Check, Comparer, Derived, Matcher};
use crate::read::decode::decode_leaf;
use crate::read::fetch::{Fetched, MemoryLimit};

/// The fetched rows of a filter's leaves, each decoded when it is first needed.
pub struct DecodedLeaves<'a> {
    filter: &'a BoundFilter,
    fetched: &'a Fetched,
    limit: &'a MemoryLimit,
    leaves: Vec<OnceCell<Result<Leaf>>>,
}

/// The lists that a test's items are in.
struct Lists {
    /// The items of each that isn't null.
    items: Vec<Range<usize>>,
    /// The rows that have one, unless all do.
    present: Option<BooleanBuffer>,
    /// The level that the items are the slots of.
    item_level: usize,
}

impl<'a> DecodedLeaves<'a> {
    pub fn new(filter: &'a BoundFilter, fetched: &'a Fetched, limit: &'a MemoryLimit) -> Self {
        Self {
            filter,
            fetched,
            limit,
            leaves: filter.leaves.iter().map(|_| OnceCell::new()).collect(),
        }
    }

    fn leaf_of(&self, test: usize) -> Result<&Leaf> {
        let place = self.filter.tests[test].target;
        let form = self.filter.forms[place];
        let leaf =
            self.leaves[place].get_or_init(|| decode_leaf(self.fetched, place, form, self.limit));
        leaf.as_ref().map_err(Clone::clone)
    }

    /// A test's answer for each slot of a level, below which it has only nullable ones.
    pub fn answers(&self, number: usize, level: usize) -> Result<BooleanBuffer> {
        let test = &self.filter.tests[number].test;
        let leaf = self.leaf_of(number)?;
        let passed = match self.filter.matcher(number) {
            Some(matcher) => test_values(&matcher, leaf),
            None => {
                let slots = leaf.counts().nth(test.depth).unwrap_or(0);
                let passes = matches!(test.check, Check::Always(true));
                if passes { BooleanBuffer::new_set(slots) } else { BooleanBuffer::new_unset(slots) }
            }
        };
        Ok(with_nulls(passed, leaf.presence(level..test.depth).as_ref(), test.if_null))
    }

    fn lists(&self, number: usize) -> Result<Lists> {
        let BoundTest { target, .. } = self.filter.tests[number];
        let leaf = self.leaf_of(number)?;
        let levels = &self.filter.leaves[target].shape.levels;
        let at = levels.iter().take_while(|&&level| level == Level::Nullable).count();
        let mut end = 0;
        let items = (0..leaf.levels[at].len()).map(|list| {
            let start = end;
            end += leaf.levels[at].slots_below(levels[at], list..list + 1);
            start..end
        });
        Ok(Lists { items: items.collect(), present: leaf.presence(0..at), item_level: at + 1 })
    }

    /// The answer for each row.
    pub fn derive(&self, derived: &Derived) -> Result<BooleanBuffer> {
        match *derived {
            Derived::Length { list, ref lengths } => {
                Ok(self.lists(list)?.answers(|items| lengths.has_count(items.len()), false))
            }
            Derived::AnyItem { items, negated } => {
                let lists = self.lists(items)?;
                let passed = self.answers(items, lists.item_level)?;
                Ok(lists
                    .answers(|mut items| items.any(|item| passed.value(item)) != negated, false))
            }
            Derived::MapValue { keys, values } => {
                let maps = self.lists(keys)?;
                let is_key = self.answers(keys, maps.item_level)?;
                let passed = self.answers(values, maps.item_level)?;
                let other = self.lists(values)?;
                ensure!(
                    other.items == maps.items && other.present == maps.present,
                    "a map's keys and values don't pair up"
                );
                let if_null = self.filter.tests[values].test.if_null;
                let answer = |mut items: Range<usize>| {
                    items
                        .find(|&item| is_key.value(item))
                        .map_or(if_null, |item| passed.value(item))
                };
                Ok(maps.answers(answer, if_null))
            }
            Derived::Pair { sides, ref comparer, negated } => {
                let leaves = [self.leaf_of(sides[0])?, self.leaf_of(sides[1])?];
                Ok(compare_rows(leaves, comparer, negated))
            }
        }
    }
}

impl Lists {
    fn answers(&self, answer: impl FnMut(Range<usize>) -> bool, if_null: bool) -> BooleanBuffer {
        with_nulls(self.items.iter().cloned().map(answer).collect(), self.present.as_ref(), if_null)
    }
}

fn test_values(matcher: &Matcher, leaf: &Leaf) -> BooleanBuffer {
    let mut passed = BooleanBufferBuilder::new(leaf.values.len());
    matcher.test_values(&leaf.values, &mut passed);
    let passed = passed.build();
    let Some(keys) = &leaf.keys else { return passed };
    BooleanBuffer::collect_bool(keys.len(), |at| passed.value(keys[at] as usize))
}

/// A row with a null on either side fails, negated or not.
fn compare_rows(leaves: [&Leaf; 2], comparer: &Comparer, negated: bool) -> BooleanBuffer {
    let values = leaves.map(|leaf| &leaf.values);
    let has_value_per_row = |leaf: &Leaf| leaf.keys.is_none() && leaf.values.len() == leaf.rows();
    if leaves.into_iter().all(has_value_per_row)
        && let Some(held) = comparer.holds_at_each(values)
    {
        return if negated { !&held } else { held };
    }
    let present = leaves.map(|leaf| leaf.presence(0..leaf.levels.len()));
    let mut next = [0, 0];
    BooleanBuffer::collect_bool(leaves[0].rows(), |row| {
        let has_value =
            present.each_ref().map(|bits| bits.as_ref().is_none_or(|bits| bits.value(row)));
        let slots = next;
        next = [0, 1].map(|side| slots[side] + usize::from(has_value[side]));
        let places = || [0, 1].map(|side| place_of_value(leaves[side], slots[side]));
        has_value == [true, true] && comparer.holds(values, places()) != negated
    })
}

fn place_of_value(leaf: &Leaf, slot: usize) -> usize {
    leaf.keys.as_ref().map_or(slot, |keys| keys[slot] as usize)
}

/// An answer for each slot, from those for the slots that are present.
pub fn with_nulls(
    passed: BooleanBuffer,
    present: Option<&BooleanBuffer>,
    if_null: bool,
) -> BooleanBuffer {
    let Some(present) = present else { return passed };
    let passed = deposit(Some(passed), Some(present)).unwrap_or_else(|| present.clone());
    if if_null { &passed | &!present } else { passed }
}
