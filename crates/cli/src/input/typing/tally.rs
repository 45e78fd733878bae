//! What the cells of one column have shown about its type.

use std::fmt;

use arrow_schema::{DataType, TimeUnit};

use super::{Cells, Style, Value};

/// How many cells of a column of text are looked at, to see if it was meant to be something else.
const SECOND_LOOK: usize = 100;

/// The types that a column can get, best first.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    /// Only words such as NA: text, unless a later cell shows them to be missing values.
    Markers,
    Boolean,
    Integer,
    Float,
    Date,
    Timestamp(TimeUnit),
    Instant(TimeUnit),
    Time(TimeUnit),
    Text,
}

impl Kind {
    const ALL: [Self; 13] = [
        Self::Null,
        Self::Markers,
        Self::Boolean,
        Self::Integer,
        Self::Float,
        Self::Date,
        Self::Timestamp(TimeUnit::Microsecond),
        Self::Timestamp(TimeUnit::Nanosecond),
        Self::Instant(TimeUnit::Microsecond),
        Self::Instant(TimeUnit::Nanosecond),
        Self::Time(TimeUnit::Microsecond),
        Self::Time(TimeUnit::Nanosecond),
        Self::Text,
    ];

    fn holds(self, value: Value) -> bool {
        let tick = |unit| if unit == TimeUnit::Nanosecond { 1 } else { 1000 };
        match self {
            Self::Null => false,
            _ if value == Value::Missing => true,
            Self::Markers => false,
            Self::Boolean => value.boolean().is_some(),
            Self::Integer => value.integer().is_some(),
            Self::Float => value.float().is_some(),
            Self::Date => value.date().is_some(),
            Self::Timestamp(unit) => value.timestamp(tick(unit), false).is_some(),
            Self::Instant(unit) => value.timestamp(tick(unit), true).is_some(),
            Self::Time(unit) => value.time(tick(unit).into()).is_some(),
            Self::Text => true,
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Date => DataType::Date32,
            Self::Timestamp(unit) => DataType::Timestamp(unit, None),
            Self::Instant(unit) => DataType::Timestamp(unit, Some("UTC".into())),
            Self::Time(unit) => DataType::Time64(unit),
            Self::Markers | Self::Text => DataType::Utf8,
        }
    }
}

/// The kinds that hold every cell so far, as a bit for each of [`Kind::ALL`].
#[derive(Clone, Copy, PartialEq)]
pub struct Kinds(u16);

impl Kinds {
    const TEXT: Self = Self(1 << (Kind::ALL.len() - 1));

    fn narrow(&mut self, value: Option<Value>) {
        let Some(value) = value else { return *self = Self::TEXT };
        let mut untried = self.0 & !Self::TEXT.0;
        while untried != 0 {
            let at = untried.trailing_zeros();
            self.0 &= !(u16::from(!Kind::ALL[at as usize].holds(value)) << at);
            untried &= untried - 1;
        }
    }

    pub fn best(self) -> Kind {
        Kind::ALL[self.0.trailing_zeros() as usize]
    }
}

/// A cell to quote in a message.
#[derive(Clone)]
pub struct Example {
    pub line: u64,
    pub text: String,
}

impl Example {
    pub fn of(cells: &impl Cells, row: usize) -> Self {
        let mut chars = cells.get(row).map_or("", |cell| cell.text).chars();
        let start: String = chars.by_ref().take(40).collect();
        Self { line: cells.line(row), text: start + chars.next().map_or("", |_| "…") }
    }

    pub fn at(&self, column: &str) -> impl fmt::Display {
        format!("line {}, column {column:?}: {:?}", self.line, self.text)
    }
}

#[derive(Clone)]
pub struct Tally {
    /// In each of the [`Style::rivals`].
    pub(super) kinds: [Kinds; 2],
    /// The rival that the column is read in, once that matters and is known.
    pub(super) chosen: Option<usize>,
    /// The first cell that the rivals read differently.
    pub(super) disputed: Option<Example>,
    /// The cell that made text of a column that is mostly something else.
    pub(super) spoiler: Option<Example>,
    /// The cell that took the last kind away, or else the first with a value.
    pub(super) telling: Option<Example>,
}

impl Default for Tally {
    fn default() -> Self {
        let kinds = [Kinds(2 * Kinds::TEXT.0 - 1); 2];
        Self { kinds, chosen: None, disputed: None, spoiler: None, telling: None }
    }
}

impl Tally {
    pub fn of(cells: &impl Cells, style: Style) -> Self {
        let mut tally = Self::default();
        let rivals = style.rivals();
        let mut telling = None;
        for (row, cell) in (0..cells.len()).filter_map(|row| Some((row, cells.get(row)?))) {
            let is_plain = cell.text.bytes().all(|byte| byte.is_ascii_digit());
            let read = |at: usize| (tally.kinds[at] != Kinds::TEXT).then(|| cell.value(rivals[at]));
            let first = read(0);
            let second = first.filter(|_| is_plain).or_else(|| read(1));
            let values = [first.flatten(), second.flatten()];
            if let [Some(a), Some(b)] = values
                && tally.disputed.is_none()
                && a != b
                && !a.float().is_some_and(f64::is_nan)
            {
                tally.disputed = Some(Example::of(cells, row));
            }
            tally.kinds.iter_mut().zip(values).for_each(|(kinds, value)| kinds.narrow(value));
            if tally.is_text() {
                telling = Some(row);
                tally.spoiler = is_mostly_values(cells, style).then(|| Example::of(cells, row));
                break;
            }
            telling = telling.or((values[0] != Some(Value::Missing)).then_some(row));
        }
        Self { telling: telling.map(|row| Example::of(cells, row)), ..tally }
    }

    /// Adds what later cells have shown.
    pub fn merge(&mut self, later: Self) {
        let was_text = self.is_text();
        let had_values = self.telling.is_some();
        self.kinds = [0, 1].map(|at| Kinds(self.kinds[at].0 & later.kinds[at].0));
        if self.is_text() && !was_text {
            self.spoiler = if had_values { later.telling.clone() } else { later.spoiler };
        }
        self.disputed = self.disputed.take().or(later.disputed);
        self.telling = self.telling.take().or(later.telling);
    }

    fn is_text(&self) -> bool {
        self.kinds == [Kinds::TEXT; 2]
    }

    pub fn kind(&self) -> Kind {
        self.kinds[self.chosen.unwrap_or(0)].best()
    }

    pub(super) fn choose(&mut self, rival: usize) {
        self.chosen = Some(rival);
        self.kinds = [self.kinds[rival]; 2];
    }

    /// `given` is what the user has said.
    pub fn style(&self, given: Style) -> Style {
        self.chosen.map_or(given, |rival| given.rivals()[rival])
    }
}

fn is_mostly_values(cells: &impl Cells, style: Style) -> bool {
    let mut values = 0;
    let mut texts = 0;
    for cell in (0..cells.len()).filter_map(|row| cells.get(row)).take(SECOND_LOOK) {
        match style.forced().rivals().into_iter().find_map(|style| cell.value(style)) {
            Some(Value::Missing) => {}
            // By force, Y and N are Booleans too.
            Some(Value::Boolean(_)) if cell.word(style).is_none() => texts += 1,
            Some(_) => values += 1,
            None => texts += 1,
        }
    }
    values > texts
}
