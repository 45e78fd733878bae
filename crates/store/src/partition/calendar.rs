//! Numbers hours, days, months and years, so that each follows the one before by one. All times here are
//! hours since 1970 in UTC.

use std::ops::Range;

use chrono::{DateTime, Datelike, NaiveDate, Timelike, Utc};

/// The years 1 to 9999.
pub const HOURS: Range<i64> = -719_162 * 24..2_932_897 * 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Hour,
    Day,
    Month,
    Year,
}

fn midnight(year: i64, month: i64, day: i64) -> Option<i64> {
    let (year, month, day) = (year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
    Some(i64::from(NaiveDate::from_ymd_opt(year, month, day)?.to_epoch_days()) * 24)
}

fn time_of(hour: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(hour.saturating_mul(3600), 0).unwrap_or_default()
}

impl Period {
    /// The number of the period that an hour is in.
    pub fn of(self, hour: i64) -> Option<i64> {
        HOURS.contains(&hour).then(|| match self {
            Self::Hour => hour,
            Self::Day => hour.div_euclid(24),
            Self::Month => i64::from(time_of(hour).year()) * 12 + i64::from(time_of(hour).month0()),
            Self::Year => time_of(hour).year().into(),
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
        start
            .unwrap_or(if number < 0 { HOURS.start } else { HOURS.end })
            .clamp(HOURS.start, HOURS.end)
    }

    /// How many pairs of digits follow the year.
    fn pairs(self) -> u32 {
        3 - self as u32
    }

    /// Spells the period with that number as 2024013123, 20240131, 202401 or 2024.
    pub fn spell(self, number: i64) -> i64 {
        let time = time_of(self.start(number));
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

/// The hours of `2024`, `2024-01`, `2024-01-31` or `2024-01-31T23`, or the hour of a whole timestamp.
pub fn parse(text: &str) -> Option<Range<i64>> {
    let parts: Vec<&str> = text.split(['-', 'T', ' ']).collect();
    let is_plain = |(at, part): (usize, &&str)| {
        part.len() == if at == 0 { 4 } else { 2 } && part.bytes().all(|byte| byte.is_ascii_digit())
    };
    let periods = [Period::Year, Period::Month, Period::Day, Period::Hour];
    if let Some(period) = periods.get(parts.len() - 1)
        && parts.iter().enumerate().all(is_plain)
    {
        let number = period.read(parts.concat().parse().ok()?)?;
        return Some(period.start(number)..period.start(number + 1));
    }
    let read = |text: &str| arrow_cast::parse::string_to_datetime(&Utc, text).ok();
    let hour = read(text).or_else(|| read(&format!("{text}:00")))?.timestamp().div_euclid(3600);
    Some(hour..hour + 1)
}
