//! A read widens a time to the periods that it touches. A replace can't, as it would delete rows that its
//! caller didn't name.

use std::ops::Bound;

use super::calendar::{NANOS_A_DAY, NANOS_AN_HOUR};
use super::layout::Column;
use super::{Choice, Layout, PartitionValue, Partitions, Scale};
use crate::{Error, Result};

impl Layout {
    /// Fails if a choice starts or ends in the middle of a period.
    pub fn check_whole_periods(&self, partitions: &Partitions) -> Result<()> {
        for (name, choices) in partitions.choices() {
            let column = &self.columns[self.position(name)?];
            for choice in choices {
                let ends = match choice {
                    Choice::Value(value) => [Bound::Included(value); 2],
                    Choice::Range(start, end) => [start.as_ref(), end.as_ref()],
                };
                for (end, is_first) in ends.into_iter().zip([true, false]) {
                    match end {
                        Bound::Included(value) => check_boundary(column, value, is_first)?,
                        Bound::Excluded(value) => check_boundary(column, value, !is_first)?,
                        Bound::Unbounded => {}
                    }
                }
            }
        }
        Ok(())
    }
}

/// Fails unless a period starts just before the value, or else ends just after it.
fn check_boundary(column: &Column, value: &PartitionValue, is_before: bool) -> Result<()> {
    let Some(period) = column.scale.period() else { return Ok(()) };
    let Some(named) = period.time_of(value) else { return Ok(()) };
    let Some(numbers) = period.touched_by(&named) else { return Ok(()) };
    let whole = period.nanos(numbers);

    let is_at_start = named.start == whole.start;
    // The store itself names a period by its first day or instant, but never by its first month or hour.
    let len = named.end - named.start;
    let is_its_name = is_at_start && (len == NANOS_A_DAY || len < NANOS_AN_HOUR);
    // No row lies between the column's last value in a period and the end of that.
    let resolution = match column.scale {
        Scale::Times(_) => NANOS_A_DAY / i128::from(column.units_a_day()),
        Scale::Dates(_) => NANOS_A_DAY,
        _ => 1,
    };
    let is_at_end = named.end > whole.end - resolution;
    let is_boundary = if is_before { is_at_start } else { is_at_end || is_its_name };
    if is_boundary {
        return Ok(());
    }
    let period = format!("{period:?}").to_lowercase();
    Err(column.annotate(Error::invalid(format!(
        "{value} is only a part of its {period}, and a replace swaps whole partitions: to replace \
         all of that {period}, name it by its start"
    ))))
}
