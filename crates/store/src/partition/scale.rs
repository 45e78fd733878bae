//! Turns the values of one partition column into points, and back.

use std::ops::{Bound, Range, RangeInclusive};

use arrow_schema::DataType;

use super::calendar::{HOURS, Period};
use super::{Choice, PartitionKind, PartitionValue, Point, Set};
use crate::{Error, Result};

const MICROS_AN_HOUR: i64 = 3_600_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// The column has no type yet, so its one partition is null.
    Unknown,
    Text,
    Boolean,
    Integer,
    /// Integers that spell periods.
    Digits(Period),
    Dates(Period),
    Times(Period),
}

impl Scale {
    pub fn new(kind: PartitionKind, data_type: &DataType) -> Result<Self> {
        use DataType::*;
        let period = match kind {
            PartitionKind::ByType | PartitionKind::Categorical => None,
            PartitionKind::Hour => Some(Period::Hour),
            PartitionKind::Day => Some(Period::Day),
            PartitionKind::Month => Some(Period::Month),
            PartitionKind::Year => Some(Period::Year),
        };
        let problem = match (data_type, period) {
            (Null, _) => return Ok(Self::Unknown),
            (Utf8 | LargeUtf8 | Utf8View, None) => return Ok(Self::Text),
            (Boolean, None) => return Ok(Self::Boolean),
            _ if data_type.is_integer() => return Ok(period.map_or(Self::Integer, Self::Digits)),
            (Date32 | Date64, Some(Period::Hour)) => "a date has no hours",
            (Date32 | Date64, _) => return Ok(Self::Dates(period.unwrap_or(Period::Day))),
            (Timestamp(..), Some(period)) => return Ok(Self::Times(period)),
            (Timestamp(..), None) => "give it the kind hour, day, month or year",
            (_, Some(_)) => "a period takes dates, timestamps or integers",
            (_, None) => "only strings, integers, booleans, dates and timestamps make partitions",
        };
        Err(Error::invalid(format!("it is {data_type}: {problem}")))
    }

    pub fn period(self) -> Option<Period> {
        match self {
            Self::Digits(period) | Self::Dates(period) | Self::Times(period) => Some(period),
            _ => None,
        }
    }

    /// Whether all the rows of a partition have the value that names it.
    pub fn is_exact(self) -> bool {
        !matches!(self, Self::Times(_) | Self::Dates(Period::Month | Period::Year))
    }

    /// The points that have a value, but null.
    pub fn domain(self) -> Set {
        Set::of_ranges(match (self, self.period()) {
            (Self::Text, _) => Some(Point::text("")..Point::END),
            (Self::Integer, _) => Some(Point::FIRST..Point::text("")),
            (Self::Boolean, _) => Some(ordinals(0..2)),
            (_, period) => {
                period.and_then(|it| it.touched_by(&Period::Hour.nanos(HOURS))).map(ordinals)
            }
        })
    }

    pub fn value(self, point: &Point) -> PartitionValue {
        let Some(ordinal) = point.as_ordinal() else { return point.as_text().into() };
        match self {
            Self::Boolean => (ordinal != 0).into(),
            Self::Digits(period) => period.spell(ordinal).into(),
            Self::Times(Period::Hour) => {
                PartitionValue::Timestamp(Period::Hour.start(ordinal) * MICROS_AN_HOUR)
            }
            Self::Dates(period) | Self::Times(period) => {
                PartitionValue::Date((period.start(ordinal) / 24) as i32)
            }
            _ => ordinal.into(),
        }
    }

    /// The first and the last value of a point that another scale can take: a period as its hours.
    pub fn values(self, point: &Point) -> RangeInclusive<PartitionValue> {
        let time = |hour| PartitionValue::Timestamp(hour * MICROS_AN_HOUR);
        match self.period().zip(point.as_ordinal()) {
            Some((period, at)) => {
                time(period.start(at))..=time(period.start(at.saturating_add(1)) - 1)
            }
            None => self.value(point)..=self.value(point),
        }
    }

    /// The points that a value stands for.
    pub fn span(self, value: &PartitionValue) -> Result<Range<Point>> {
        use PartitionValue::*;
        let one = |point: Point| point.clone()..point.next();
        let span = match (self, value) {
            (_, Null) => Some(one(Point::NULL)),
            (Self::Unknown, _) => Some(Point::FIRST..Point::FIRST),
            (Self::Text, Text(text)) => Some(one(Point::text(text))),
            (Self::Boolean, Boolean(value)) => Some(one(Point::ordinal((*value).into()))),
            (Self::Boolean, Text(text)) => {
                text.parse::<bool>().ok().map(|it| one(Point::ordinal(it.into())))
            }
            (Self::Integer, Integer(value)) => Some(one(Point::ordinal(*value))),
            (Self::Integer, Text(text)) => text.parse().ok().map(Point::ordinal).map(one),
            _ => self.period().and_then(|it| it.touched_by(&it.time_of(value)?)).map(ordinals),
        };
        span.ok_or_else(|| self.mismatch(value))
    }

    pub fn mismatch(self, value: impl std::fmt::Display) -> Error {
        let wanted = match self {
            Self::Unknown | Self::Text => "a string".into(),
            Self::Boolean => "true or false".into(),
            Self::Integer => "an integer of 64 bits".into(),
            Self::Digits(period) => format!("a time spelled like {}", period.example()),
            Self::Dates(_) | Self::Times(_) => "a date or a time in the years 1 to 9999".into(),
        };
        Error::invalid(format!("{value} is not {wanted}"))
    }

    pub fn set(self, choices: &[Choice]) -> Result<Set> {
        let span = |bound: &Bound<PartitionValue>| match bound {
            Bound::Included(PartitionValue::Null) | Bound::Excluded(PartitionValue::Null) => {
                Err(Error::invalid("null can't be an end of a range"))
            }
            Bound::Included(value) => self.span(value).map(Some),
            Bound::Excluded(value) => self.span(value).map(|span| Some(span.end..span.start)),
            Bound::Unbounded => Ok(None),
        };
        let range = |choice: &Choice| match choice {
            Choice::Value(value) => self.span(value),
            Choice::Range(start, end) => {
                let start = span(start)?.map_or(Point::FIRST, |span| span.start);
                Ok(start..span(end)?.map_or(Point::END, |span| span.end))
            }
        };
        choices.iter().map(range).collect::<Result<Vec<_>>>().map(Set::of_ranges)
    }

    /// The inverse of `set`. They hold for the column's own values too, so they can serve as a filter.
    ///
    /// With `no_gaps`, a spelled period reaches up to the next, and so has numbers such as 20240230 too.
    pub fn choices(self, set: &Set, no_gaps: bool) -> Vec<Choice> {
        let is_exact = self.is_exact() && !(no_gaps && matches!(self, Self::Digits(_)));
        let domain = self.domain();
        let value = |point: &Point| self.value(point);
        let choice = |[start, end]: &[Point; 2]| {
            if is_exact && start.next() == *end {
                return Choice::Value(value(start));
            }
            let bound = |point: &Point, bound| match domain.bounds.contains(point) {
                true => Bound::Unbounded,
                false => bound,
            };
            let last = end.previous().filter(|_| is_exact);
            let upper =
                last.map_or(Bound::Excluded(value(end)), |last| Bound::Included(value(&last)));
            Choice::Range(bound(start, Bound::Included(value(start))), bound(end, upper))
        };
        let null = set.contains(&Point::NULL).then_some(Choice::Value(PartitionValue::Null));
        null.into_iter().chain(set.within(&domain).ranges().map(choice)).collect()
    }
}

fn ordinals(numbers: Range<i64>) -> Range<Point> {
    Point::ordinal(numbers.start)..Point::ordinal(numbers.end)
}
