//! When a materialized table is built, and which of its partitions.

use std::collections::HashSet;
use std::fmt;
use std::ops::Bound;
use std::time::SystemTime;

use chrono::{DateTime, Utc};
use croner::Cron;

use crate::partition::{Layout, Region, from_micros, to_micros};
use crate::record::proto::{self, Selector, term::Value};
use crate::{Error, PartitionValue, Partitions, Result};

/// Gives the value of a SQL expression, or the values of a query with one column.
pub type Evaluate<'a> =
    &'a dyn Fn(&str) -> Result<Vec<PartitionValue>, Box<dyn std::error::Error + Send + Sync>>;

/// Names partitions in a [`Config`]. What converts to a [`PartitionValue`] converts to a literal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Term {
    /// One value.
    Literal(PartitionValue),
    /// Evaluated at each run: an expression such as `current_date`, or a query with one column.
    Sql(String),
}

impl<T: Into<PartitionValue>> From<T> for Term {
    fn from(value: T) -> Self {
        Self::Literal(value.into())
    }
}

impl Term {
    fn stored(self) -> proto::Term {
        let value = match self {
            Self::Sql(sql) => Some(Value::Sql(sql)),
            Self::Literal(PartitionValue::Null) => None,
            Self::Literal(PartitionValue::Boolean(value)) => Some(Value::Boolean(value)),
            Self::Literal(PartitionValue::Integer(value)) => Some(Value::Integer(value)),
            Self::Literal(PartitionValue::Text(value)) => Some(Value::Text(value)),
            Self::Literal(PartitionValue::Date(value)) => Some(Value::Date(value)),
            Self::Literal(PartitionValue::Timestamp(value)) => Some(Value::Timestamp(value)),
        };
        proto::Term { value }
    }

    fn from_stored(stored: &proto::Term) -> Self {
        Self::Literal(match stored.value.clone() {
            Some(Value::Sql(sql)) => return Self::Sql(sql),
            None => PartitionValue::Null,
            Some(Value::Boolean(value)) => PartitionValue::Boolean(value),
            Some(Value::Integer(value)) => PartitionValue::Integer(value),
            Some(Value::Text(value)) => PartitionValue::Text(value),
            Some(Value::Date(value)) => PartitionValue::Date(value),
            Some(Value::Timestamp(value)) => PartitionValue::Timestamp(value),
        })
    }

    fn values(self, evaluate: Evaluate) -> Result<Vec<PartitionValue>> {
        match self {
            Self::Literal(value) => Ok(vec![value]),
            Self::Sql(sql) => evaluate(&sql).map_err(|it| Error::invalid(format!("{sql:?}: {it}"))),
        }
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Literal(value) => value.fmt(f),
            Self::Sql(sql) => write!(f, "({sql})"),
        }
    }
}

/// A schedule, and the partitions that it keeps up to date: all of them, unless some are selected.
///
/// ```
/// use bifolio_store::{Config, Term};
///
/// let today = Term::Sql("current_date".into());
/// let config = Config::new("@hourly")?.range("day", Some("2024-01-01".into()), Some(today));
/// assert_eq!(config.name(), "hourly");
/// # Ok::<(), bifolio_store::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Config(pub(crate) proto::Config);

impl Config {
    /// An incremental config with a schedule in UTC: `@hourly`, `@daily`, or a cron expression. Its name
    /// is that, without the `@`.
    pub fn new(schedule: &str) -> Result<Self> {
        let name = schedule.trim_start_matches('@').into();
        let config = Self(proto::Config { name, schedule: schedule.into(), ..Default::default() });
        config.next_after(SystemTime::now()).map(|_| config)
    }

    /// Gives it another name. A config takes the place of the one with its name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self(proto::Config { name: name.into(), ..self.0 })
    }

    /// Whether each run rebuilds all of its partitions, and not only those that are missing or whose
    /// sources have changed.
    pub fn full(self, is_full: bool) -> Self {
        Self(proto::Config { is_full, ..self.0 })
    }

    /// Selects values of a partition column. Selections add up as in [`Partitions`].
    pub fn values(
        mut self,
        column: &str,
        terms: impl IntoIterator<Item = impl Into<Term>>,
    ) -> Self {
        let terms = terms.into_iter().map(|term| term.into().stored()).collect();
        self.0.selectors.push(Selector { column: column.into(), is_range: false, terms });
        self
    }

    /// Selects a range with both of its ends. It is empty while the SQL of an end gives null.
    pub fn range(mut self, column: &str, first: Option<Term>, last: Option<Term>) -> Self {
        let terms = [first, last].map(|end| end.map(Term::stored).unwrap_or_default()).to_vec();
        self.0.selectors.push(Selector { column: column.into(), is_range: true, terms });
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its schedule.
    pub fn schedule(&self) -> &str {
        &self.0.schedule
    }

    /// See [`full`](Self::full).
    pub fn is_full(&self) -> bool {
        self.0.is_full
    }

    /// All the terms of its selections. An open end of a range is null.
    pub fn terms(&self) -> impl Iterator<Item = Term> {
        self.0.selectors.iter().flat_map(|selector| &selector.terms).map(Term::from_stored)
    }

    pub(super) fn next_after(&self, time: SystemTime) -> Result<SystemTime> {
        let time = DateTime::<Utc>::from_timestamp_micros(to_micros(time)).unwrap_or_default();
        let next =
            self.0.schedule.parse().and_then(|cron: Cron| cron.find_next_occurrence(&time, false));
        let problem = format!("{:?} is not @hourly, @daily or a cron schedule", self.0.schedule);
        let next = next.map_err(|error| Error::invalid(error).within(problem))?;
        Ok(from_micros(next.timestamp() * 1_000_000))
    }

    pub(crate) fn stored(configs: &[Self]) -> Result<Vec<proto::Config>> {
        let mut seen = HashSet::new();
        match configs.iter().map(Self::name).find(|name| name.is_empty() || !seen.insert(*name)) {
            Some(name) => {
                Err(Error::invalid(format!("each config needs a name of its own, not {name:?}")))
            }
            None => Ok(configs.iter().map(|config| config.0.clone()).collect()),
        }
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.schedule(), if self.is_full() { "full" } else { "incremental" })?;
        self.0.selectors.iter().try_for_each(|Selector { column, is_range, terms }| {
            let is_open = |term: &proto::Term| *is_range && term.value.is_none();
            let show = |term| {
                if is_open(term) { String::new() } else { Term::from_stored(term).to_string() }
            };
            let terms = Vec::from_iter(terms.iter().map(show));
            write!(f, ", {column} [{}]", terms.join(if *is_range { ".." } else { ", " }))
        })
    }
}

fn select(partitions: Partitions, selector: &Selector, evaluate: Evaluate) -> Result<Partitions> {
    let values = selector.terms.iter().map(|term| Term::from_stored(term).values(evaluate));
    let values = values.collect::<Result<Vec<_>>>()?;
    if !selector.is_range {
        return Ok(partitions.values(&selector.column, values.into_iter().flatten()));
    }
    let end = |(term, values): (&proto::Term, Vec<PartitionValue>)| match values.as_slice() {
        _ if term.value.is_none() => Ok(Some(Bound::Unbounded)),
        [] | [PartitionValue::Null] => Ok(None),
        [value] => Ok(Some(Bound::Included(value.clone()))),
        _ => Err(Error::invalid(format!("the end {} has many values", Term::from_stored(term)))),
    };
    Ok(match selector.terms.iter().zip(values).map(end).collect::<Result<Vec<_>>>()?.as_slice() {
        [Some(first), Some(last)] => {
            partitions.range(&selector.column, (first.clone(), last.clone()))
        }
        _ => partitions.values(&selector.column, None::<PartitionValue>),
    })
}

/// What each config selects now. Fails if two of them overlap.
pub fn regions(
    configs: &[proto::Config],
    layout: &Layout,
    evaluate: Evaluate,
) -> Result<Vec<Region>> {
    let mut regions: Vec<Region> = Vec::new();
    for proto::Config { name, selectors, .. } in configs {
        let selected =
            selectors.iter().try_fold(Partitions::all(), |all, it| select(all, it, evaluate));
        let region = selected.and_then(|partitions| layout.chosen(&partitions));
        let region = region.map_err(|error| error.within(format!("config {name:?}")))?;
        if let Some(at) = regions.iter().position(|other| other.meets(&region)) {
            let sets =
                region.sets.iter().zip(&regions[at].sets).map(|(own, other)| own.within(other));
            let both = layout.partitions(&Region { sets: sets.collect() });
            let problem =
                format!("the configs {:?} and {name:?} overlap in {both}", configs[at].name);
            return Err(Error::invalid(problem));
        }
        regions.push(region);
    }
    Ok(regions)
}
