//! What one cell can mean, and the styles in which that can be spelled.

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    Dmy,
    Mdy,
    Ymd,
}

/// How numbers and dates are spelled. While a part is unknown, no cell that depends on it parses.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub mark: Option<Mark>,
    pub order: Option<DateOrder>,
    /// Whether 24 can be a year. Unasked, 1.2.24 is as likely to be a version.
    pub short_years: bool,
    /// The user has named the type, so 007 is 7, ($5) is -5, and a float may be rounded.
    pub is_forced: bool,
}

impl Style {
    pub const POINT_OR_MONTH_FIRST: usize = 0;
    pub const COMMA_OR_DAY_FIRST: usize = 1;

    /// The two ways to fill in what is unknown. No column has both numbers and dates, so two are enough.
    pub fn rivals(self) -> [Self; 2] {
        [(Mark::Point, DateOrder::Mdy), (Mark::Comma, DateOrder::Dmy)].map(|(mark, order)| Self {
            mark: self.mark.or(Some(mark)),
            order: self.order.or(Some(order)),
            ..self
        })
    }

    pub fn forced(self) -> Self {
        Self { short_years: true, is_forced: true, ..self }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Value {
    Missing,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Days since 1970.
    Date(i32),
    /// Since 1970, and in UTC if it had an offset.
    Timestamp {
        seconds: i64,
        nanos: u32,
        is_utc: bool,
    },
    /// Nanoseconds since midnight.
    Time(i64),
}

/// Each gives the value in one type, if that holds it exactly.
impl Value {
    const EXACT_IN_FLOAT: u64 = 1 << f64::MANTISSA_DIGITS;

    pub fn boolean(self) -> Option<bool> {
        if let Self::Boolean(value) = self { Some(value) } else { None }
    }

    pub fn integer(self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(value),
            _ => None,
        }
    }

    pub fn whole_float(self) -> Option<i64> {
        let is_whole = |x: &f64| x.fract() == 0.0 && x.abs() < Self::EXACT_IN_FLOAT as f64;
        self.float().filter(is_whole).map(|value| value as i64)
    }

    pub fn float(self) -> Option<f64> {
        match self {
            Self::Float(value) => Some(value),
            Self::Integer(value) if value.unsigned_abs() <= Self::EXACT_IN_FLOAT => {
                Some(value as f64)
            }
            _ => None,
        }
    }

    pub fn date(self) -> Option<i32> {
        if let Self::Date(days) = self { Some(days) } else { None }
    }

    /// In units of `tick` nanoseconds.
    pub fn timestamp(self, tick: u32, in_utc: bool) -> Option<i64> {
        let (seconds, nanos) = match self {
            Self::Date(days) if !in_utc => (i64::from(days) * 86_400, 0),
            Self::Timestamp { seconds, nanos, is_utc } if is_utc == in_utc => (seconds, nanos),
            _ => return None,
        };
        let whole = seconds.checked_mul((1_000_000_000 / tick).into())?;
        whole.checked_add((nanos / tick).into()).filter(|_| nanos % tick == 0)
    }

    /// In units of `tick` nanoseconds.
    pub fn time(self, tick: i64) -> Option<i64> {
        match self {
            Self::Time(nanos) if nanos % tick == 0 => Some(nanos / tick),
            _ => None,
        }
    }
}
