//! Dates and times in their usual spellings. Trying a list of formats on each cell would be too slow.

use std::time::Duration;

use chrono::{Month, NaiveDate};

use super::{DateOrder, Style, Value};

pub fn parse(text: &str, style: Style) -> Option<Value> {
    let mut rest = Scanner(text.as_bytes());
    // Without seconds it may be a score or a duration.
    if let [_, _, b':', _, _, b':', ..] | [_, b':', _, _, b':', ..] = rest.0 {
        let time = Value::Time(rest.clock()?.as_nanos() as i64);
        return rest.0.is_empty().then_some(time);
    }
    let days = rest.date(style)?.to_epoch_days();
    if rest.0.is_empty() {
        return Some(Value::Date(days));
    }
    rest.skip(b",");
    rest.one_of(b" T")?;
    let time = rest.clock()?;
    let is_utc = !rest.0.is_empty();
    let offset = if is_utc { rest.offset()? } else { 0 };
    let seconds = i64::from(days) * 86_400 + time.as_secs() as i64 - offset;
    rest.0.is_empty().then_some(Value::Timestamp { seconds, nanos: time.subsec_nanos(), is_utc })
}

/// The text that is left.
struct Scanner<'a>(&'a [u8]);

#[derive(Clone, Copy)]
struct Digits {
    value: u32,
    len: usize,
}

impl Digits {
    fn small(self) -> Option<u32> {
        (self.len <= 2).then_some(self.value)
    }

    fn year(self, style: Style) -> Option<i32> {
        match (self.len, self.value as i32) {
            (4, year) => Some(year),
            // As POSIX has it.
            (2, year) if style.short_years => Some(year + if year < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }
}

impl Scanner<'_> {
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(*first)
    }

    fn skip(&mut self, bytes: &[u8]) -> bool {
        self.one_of(bytes).is_some()
    }

    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len());
        let found = split.filter(|(start, _)| start.eq_ignore_ascii_case(word.as_bytes()));
        found.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn digits(&mut self, most: usize) -> Option<Digits> {
        let mut value = 0;
        let mut len = 0;
        while len < most
            && let [digit @ b'0'..=b'9', rest @ ..] = self.0
        {
            value = value * 10 + u32::from(digit - b'0');
            len += 1;
            self.0 = rest;
        }
        (len > 0).then_some(Digits { value, len })
    }

    fn two_digits_below(&mut self, limit: u32) -> Option<u32> {
        self.digits(2).filter(|two| two.len == 2 && two.value < limit).map(|two| two.value)
    }

    fn month_name(&mut self) -> Option<u32> {
        let len = self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (name, rest) = Some(self.0.split_at(len)).filter(|_| len > 0)?;
        let name = if name.eq_ignore_ascii_case(b"sept") { b"sep" } else { name };
        let month: Month = str::from_utf8(name).ok()?.parse().ok()?;
        self.0 = rest;
        self.skip(b".");
        Some(month.number_from_month())
    }

    fn date(&mut self, style: Style) -> Option<NaiveDate> {
        let Some(first) = self.digits(4) else {
            let month = self.month_name()?;
            self.one_of(b" ")?;
            let day = self.digits(2)?.value;
            self.skip(b",");
            self.one_of(b" ")?;
            return NaiveDate::from_ymd_opt(self.digits(4)?.year(style)?, month, day);
        };
        let separator = self.one_of(b"-/. ")?;
        let (second, is_named) = match self.digits(2) {
            Some(_) if separator == b' ' => return None,
            Some(digits) => (digits, false),
            None => (Digits { value: self.month_name()?, len: 2 }, true),
        };
        self.one_of(&[separator])?;
        let third = self.digits(4)?;
        let (year, month, day) = match style.order {
            // 2024.1.5 is a version.
            _ if first.len == 4 && separator == b'.' && second.len + third.len < 4 => return None,
            _ if first.len == 4 => (first, second, third),
            Some(DateOrder::Ymd) => (first, second, third),
            _ if is_named || first.value == second.value => (third, second, first),
            Some(DateOrder::Dmy) => (third, second, first),
            Some(DateOrder::Mdy) => (third, first, second),
            None => return None,
        };
        NaiveDate::from_ymd_opt(year.year(style)?, month.small()?, day.small()?)
    }

    /// The time since midnight.
    fn clock(&mut self) -> Option<Duration> {
        let mut hour = self.digits(2).map(|hour| hour.value).filter(|hour| *hour < 24)?;
        self.one_of(b":")?;
        let minute = self.two_digits_below(60)?;
        let mut second = 0;
        let mut nanos = 0;
        if self.skip(b":") {
            second = self.two_digits_below(60)?;
            if self.skip(b".,") {
                let fraction = self.digits(9)?;
                nanos = fraction.value * 10u32.pow(9 - fraction.len as u32);
            }
        }
        _ = self.skip(b" ") || self.word("\u{202F}");
        if let Some(half) = ["am", "pm"].iter().position(|half| self.word(half)) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + 12 * half as u32)?;
            self.skip(b" ");
        }
        Some(Duration::new((hour * 3600 + minute * 60 + second).into(), nanos))
    }

    /// In seconds east of Greenwich.
    fn offset(&mut self) -> Option<i64> {
        if ["Z", "UTC", "GMT"].iter().any(|name| self.word(name)) {
            return Some(0);
        }
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let hours = self.two_digits_below(24)?;
        let has_minutes = self.skip(b":") || !self.0.is_empty();
        let minutes = if has_minutes { self.two_digits_below(60)? } else { 0 };
        Some(sign * i64::from(hours * 3600 + minutes * 60))
    }
}
