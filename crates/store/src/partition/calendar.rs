//! Numbers hours, days, months and years, so that each follows the one before by one. Times here are
//! hours or nanoseconds since 1970 in UTC.

use std::ops::Range;

use chrono::{DateTime, Datelike, NaiveDate, Timelike, Utc};

use super::value::PartitionValue;

/// The years 1 to 9999.
pub const HOURS: Range<i64> = -719_162 * 24..2_932_897 * 24;

pub const NANOS_AN_HOUR: i128 = 3_600_000_000_000;
pub const NANOS_A_DAY: i128 = 24 * NANOS_AN_HOUR;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Hour,
    Day,
    Month,
    Year,
}

fn midnight(year: i64, month: i64, day: i64) -> Option<i64> {
    let date = NaiveDate::from_ymd_opt(year.try_into().ok()?, month as u32, day as u32)?;
    Some(i64::from(date.to_epoch_days()) * 24)
}

fn date_time(hour: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(hour.saturating_mul(3600), 0).unwrap_or_default()
}

impl Period {
    /// The number of the period that an hour is in.
    pub fn of(self, hour: i64) -> Option<i64> {
        HOURS.contains(&hour).then(|| match self {
            Self::Hour => hour,
            Self::Day => hour.div_euclid(24),
            Self::Month => {
                i64::from(date_time(hour).year()) * 12 + i64::from(date_time(hour).month0())
            }
            Self::Year => date_time(hour).year().into(),
        })
    }

    /// The first hour of the period with that number.
    pub fn start(self, number: i64) -> i64 {
        let start = match self {
            Self::Hour => Some(number),
            Self::Day => number.checked_mul(24),
            Self::Month => midnight(number.div_euclid(12), number.rem_euclid(12) + 1, 1),
            Self::Year => midnight(number, 1, 1),
        };
        let out_of_range = if number < 0 { HOURS.start } else { HOURS.end };
        start.unwrap_or(out_of_range).clamp(HOURS.start, HOURS.end)
    }

    /// The time that the periods with these numbers take.
    pub fn nanos(self, numbers: Range<i64>) -> Range<i128> {
        let start = |number| i128::from(self.start(number)) * NANOS_AN_HOUR;
        start(numbers.start)..start(numbers.end)
    }

    /// The numbers of the periods that a time touches.
    pub fn touched_by(self, nanos: &Range<i128>) -> Option<Range<i64>> {
        let number = |nano: i128| self.of(nano.div_euclid(NANOS_AN_HOUR).try_into().ok()?);
        Some(number(nanos.start)?..number(nanos.end - 1)? + 1)
    }

    /// The time that a value stands for, in a column of these periods.
    pub fn time_of(self, value: &PartitionValue) -> Option<Range<i128>> {
        let from = |start: i128, len: i128| Some(start * len..(start + 1) * len);
        match value {
            PartitionValue::Date(days) => from((*days).into(), NANOS_A_DAY),
            PartitionValue::Timestamp(micros) => from((*micros).into(), 1000),
            PartitionValue::Integer(digits) => self.read(*digits).map(|at| self.nanos(at..at + 1)),
            PartitionValue::Text(text) => {
                parse(text).or_else(|| self.time_of(&text.parse::<i64>().ok()?.into()))
            }
            _ => None,
        }
    }

    /// How many pairs of digits follow the year.
    fn pairs(self) -> u32 {
        3 - self as u32
    }

    /// Spells the period with that number as 2024013123, 20240131, 202401 or 2024.
    pub fn spell(self, number: i64) -> i64 {
        let time = date_time(self.start(number));
        let pairs = [time.month(), time.day(), time.hour()].into_iter().take(self.pairs() as usize);
        pairs.fold(time.year().into(), |digits, pair| digits * 100 + i64::from(pair))
    }

    /// The inverse of `spell`.
    pub fn read(self, digits: i64) -> Option<i64> {
        // Filled up to a whole hour with January, the 1st and 00.
        let filled = digits
            .checked_mul(100i64.pow(3 - self.pairs()))?
            .checked_add([0, 0, 100, 10_100][self as usize])?;
        let [year, month, day, hour] =
            [filled / 1_000_000, filled / 10_000 % 100, filled / 100 % 100, filled % 100];
        self.of(midnight(year, month, day).filter(|_| (0..24).contains(&hour))? + hour)
    }

    pub fn example(self) -> i64 {
        2_024_013_123 / 100i64.pow(3 - self.pairs())
    }
}

/// The nanoseconds of `2024`, `2024-01`, `2024-01-31` or `2024-01-31T23`, or the one of a whole timestamp.
fn parse(text: &str) -> Option<Range<i128>> {
    let parts: Vec<&str> = text.split(['-', 'T', ' ']).collect();
    let is_plain = |(at, part): (usize, &&str)| {
        part.len() == if at == 0 { 4 } else { 2 } && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let periods = [Period::Year, Period::Month, Period::Day, Period::Hour];
    if let Some(period) = periods.get(parts.len() - 1)
        && parts.iter().enumerate().all(is_plain)
    {
        let number = period.read(parts.concat().parse().ok()?)?;
        return Some(period.nanos(number..number + 1));
    }
    let read = |text: &str| arrow_cast::parse::string_to_datetime(&Utc, text).ok();
    let time = read(text).or_else(|| read(&format!("{text}:00")))?;
    // A leap second counts on past the end of its minute.
    let fraction = time.nanosecond().min(999_999_999);
    let nano = i128::from(time.timestamp()) * 1_000_000_000 + i128::from(fraction);
    Some(nano..nano + 1)
}
