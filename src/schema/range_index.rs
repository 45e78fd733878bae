//! A pandas `RangeIndex`, which is no column but three numbers in the metadata. So it is true only as
//! long as the rows stay the same, and in their order.

use std::ops::Range;

use arrow_schema::{Metadata, Schema, SchemaRef};
use serde_json::{Value, json};

use super::json::{Object, member};
use super::pandas::{INDEX, KEY};
use crate::{Error, Result};

/// The schema for some of the rows of `schema`, or for all in another order: without a pandas
/// `RangeIndex` that would give them the labels of others.
pub fn without_range_index(schema: &Schema) -> Schema {
    let mut schema = schema.clone();
    if RangeIndex::with_labels(schema.metadata()).is_some() {
        RangeIndex::store(None, &mut schema.metadata);
    }
    schema
}

/// The numbers are wide enough for any sum or product of two that pandas can have.
#[derive(Clone, Debug, PartialEq)]
pub struct RangeIndex {
    name: Value,
    start: i128,
    step: i128,
    len: i128,
}

impl RangeIndex {
    pub fn of(metadata: &Metadata) -> Option<Self> {
        let levels = member(metadata.get(KEY)?, INDEX)?;
        let [level] = levels.as_array()?.as_slice() else { return None };
        let number = |key| level.get(key)?.as_i64().map(i128::from);
        let start = number("start")?;
        let step = number("step").filter(|&step| step != 0)?;
        let len = (number("stop")? - start + step - step.signum()) / step;
        Some(Self { name: level["name"].clone(), start, step, len: len.max(0) })
    }

    /// The one in this metadata, if it [has labels](Self::has_labels).
    pub fn with_labels(metadata: &Metadata) -> Option<Self> {
        Self::of(metadata).filter(Self::has_labels)
    }

    /// `schema` with the index of some `consecutive` rows among `count`, or with none for any others.
    pub fn schema_of_result(
        &self,
        schema: &Schema,
        count: u64,
        consecutive: Option<Range<u64>>,
    ) -> SchemaRef {
        let part = consecutive.filter(|_| self.is_for(count)).map(|rows| self.slice(rows));
        let mut schema = schema.clone();
        Self::store(part.as_ref(), &mut schema.metadata);
        schema.into()
    }

    /// Makes this the index in pandas' metadata, or leaves that without one.
    pub fn store(index: Option<&Self>, metadata: &mut Metadata) {
        let Some(mut frame) = metadata.get(KEY).and_then(|text| Object::parse(text)) else {
            return;
        };
        let level = |index: &Self| {
            let Self { name, start, step, .. } = index;
            let [start, stop, step] = [*start, index.stop(), *step].map(i64::try_from);
            let [start, stop, step] = [start.ok()?, stop.ok()?, step.ok()?];
            Some(json!({"kind": "range", "name": name, "start": start, "stop": stop, "step": step}))
        };
        frame.set(INDEX, &Value::from_iter(index.and_then(level)));
        metadata.insert(KEY, frame.to_string());
    }

    /// Whether it says more than the place of each row, which pandas counts by itself.
    pub fn has_labels(&self) -> bool {
        self.len > 0 && (self.is_named() || self.start != 0 || self.step != 1)
    }

    /// One with a name stands for a column, as `set_index` makes it of consecutive numbers.
    pub fn is_named(&self) -> bool {
        self.len > 0 && !self.name.is_null()
    }

    pub fn is_for(&self, rows: u64) -> bool {
        self.len == i128::from(rows)
    }

    fn stop(&self) -> i128 {
        self.start + self.len * self.step
    }

    /// That of some of its rows.
    pub fn slice(&self, rows: Range<u64>) -> Self {
        let start = self.start + i128::from(rows.start) * self.step;
        Self { start, len: i128::from(rows.end - rows.start), ..self.clone() }
    }

    /// That of its first rows, if it has so many.
    pub fn first(&self, rows: u64) -> Option<Self> {
        (i128::from(rows) <= self.len).then(|| self.slice(0..rows))
    }

    /// That of its rows and then those of `next`, if their labels make one range.
    pub fn followed_by(&self, next: &Self) -> Option<Self> {
        if self.len == 0 || next.len == 0 {
            return Some(if next.len == 0 { self.clone() } else { next.clone() });
        }
        // A single label has any step.
        let step = if self.len == 1 { next.start - self.start } else { self.step };
        let joined = Self { step, len: self.len + next.len, ..self.clone() };
        let follows = next.start == self.start + self.len * step;
        let has_step = step != 0 && (next.len == 1 || next.step == step);
        (self.name == next.name && follows && has_step).then_some(joined)
    }

    fn ends_with(&self, tail: &Self) -> bool {
        let is_in_step = tail.len == 1 || tail.step == self.step;
        let has_last = self.stop() - self.step == tail.stop() - tail.step;
        self.name == tail.name && tail.len <= self.len && is_in_step && has_last
    }

    pub fn would_be_lost(&self) -> Error {
        Error::invalid(format!(
            "the pandas index {} is a range in the metadata, which doesn't go on through the other \
             rows: make it a column, as preserve_index=True or to_parquet(index=True) does",
            self.name
        ))
    }
}

/// Joins the ranges if they make one. If not, an index without a name is dropped and one with is refused.
pub fn unite(first: &Schema, second: &Schema, united: &mut Schema) -> Result<()> {
    let own = RangeIndex::of(first.metadata());
    let other = RangeIndex::of(second.metadata());
    // Frames that count on from 0 need no record, which would change with each.
    let has_labels = own.as_ref().is_some_and(RangeIndex::has_labels);
    let joined = match (&own, &other) {
        (Some(own), Some(other)) if own.ends_with(other) => return Ok(()),
        (Some(own), Some(other)) if has_labels || other.is_named() => own.followed_by(other),
        _ => None,
    };
    if joined.is_none()
        && let Some(named) = own.iter().chain(&other).find(|index| index.is_named())
    {
        return Err(named.would_be_lost());
    }
    if joined != own && (has_labels || joined.is_some()) {
        RangeIndex::store(joined.as_ref(), &mut united.metadata);
    }
    Ok(())
}
