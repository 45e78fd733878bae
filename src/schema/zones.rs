//! Tells whether two names mean one time zone.

use std::ops::Range;

use arrow_array::timezone::Tz;
use chrono::{DateTime, Offset, TimeZone};

/// Names that are known without the database of zones.
const UTC: [&str; 10] = [
    "UTC",
    "Etc/UTC",
    "UCT",
    "Etc/UCT",
    "GMT",
    "Etc/GMT",
    "Z",
    "Zulu",
    "Universal",
    "Etc/Universal",
];

/// From 1830, when each place still had its own mean time, to 2050, in days from 1970.
const DAYS: Range<i64> = -51_000..29_000;
const DAYS_BETWEEN_SAMPLES: usize = 30;

/// The database's links aren't exposed, so this goes by what the clocks show.
pub fn is_same_zone(a: Option<&str>, b: Option<&str>) -> bool {
    if a == b {
        return true;
    }
    let (Some(a), Some(b)) = (a.and_then(parse), b.and_then(parse)) else { return false };
    let days = DAYS.step_by(DAYS_BETWEEN_SAMPLES);
    days.filter_map(|day| DateTime::from_timestamp(day * 86_400, 0)).all(|instant| {
        let offset = |zone: &Tz| zone.offset_from_utc_datetime(&instant.naive_utc()).fix();
        offset(&a) == offset(&b)
    })
}

fn parse(name: &str) -> Option<Tz> {
    let is_utc = UTC.iter().any(|utc| utc.eq_ignore_ascii_case(name));
    if is_utc { "+00:00".parse().ok() } else { name.parse().ok() }
}
