//! Tests the values of fetched rows.
//!
//! A leaf that only one test reads is tested as it is stored. Any other is decoded, once.

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};

use super::bound::BoundFilter;
use super::decoded::{DecodedLeaves, with_nulls};
use crate::Result;
use crate::column::chunk::Wanted;
use crate::column::{LevelData, deposit};
use crate::encoding::Scratch;
use crate::error::ensure;
use crate::filter::{BoundTest, Check, Question, Selection};
use crate::read::decode::read_leaf;
use crate::read::fetch::{Fetched, MemoryLimit};

/// Those of the fetched rows that pass.
pub fn matches(filter: &BoundFilter, fetched: &Fetched, limit: &MemoryLimit) -> Result<Selection> {
    let rows = &fetched.plan.rows.selection;
    let decoded = DecodedLeaves::new(filter, fetched, limit);
    let mask =
        filter.condition.evaluate(rows.count() as usize, &mut |question| match question {
            Question::Test(number) if filter.has_lone_test[filter.tests[number].target] => {
                test_as_stored(filter, number, fetched, limit)
            }
            Question::Test(number) => decoded.answers(number, 0),
            Question::Derived(derived) => decoded.derive(derived),
        })?;
    Ok(rows.filtered(&mask))
}

/// Whether a test is true, for each of the fetched rows.
fn test_as_stored(
    filter: &BoundFilter,
    number: usize,
    fetched: &Fetched,
    limit: &MemoryLimit,
) -> Result<BooleanBuffer> {
    let BoundTest { target: leaf, ref test } = filter.tests[number];
    let shape = &fetched.plan.leaves[leaf].shape;
    let rows = &fetched.plan.rows.selection;
    let count = rows.count() as usize;
    let mut levels = Vec::from_iter(shape.levels[..test.depth].iter().copied().map(LevelData::new));
    let mut passed = BooleanBufferBuilder::new(count);
    let mut scratch = Scratch::default();
    let mut matcher = filter.matcher(number);
    read_leaf(fetched, leaf, rows, limit, &mut Wanted::default(), |mut chunk| {
        chunk.read_levels(&mut levels)?;
        if let Some(matcher) = &mut matcher {
            matcher.test(&chunk.values()?, chunk.ranges(), &mut scratch, &mut passed)?;
        }
        let most = levels.iter().map(LevelData::len).fold(passed.len(), usize::max);
        ensure!(most <= count, "more items than rows");
        Ok(())
    })?;

    let check = |found: usize, slots: usize| {
        let place = format_args!("column {:?}, rows {:?}", shape.path, rows.span());
        ensure!(found == slots, "{place}: {found} items where {slots} belong");
        Ok(())
    };
    let mut present = None;
    let mut slots = count;
    for level in &mut levels {
        check(level.len(), slots)?;
        present = deposit(level.take_bits(), present.as_ref());
        slots = present.as_ref().map_or(count, BooleanBuffer::count_set_bits);
    }
    if matcher.is_none() {
        passed.append_n(slots, matches!(test.check, Check::Always(true)));
    }
    check(passed.len(), slots)?;
    Ok(with_nulls(passed.build(), present.as_ref(), test.if_null))
}
