//! Splits a batch by partition.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType;

use super::layout::Column;
use super::{Key, Layout, Point, Scale};
use crate::Result;
use crate::rows::gather;

/// The partitions by the columns so far, and which of them each row is in.
struct Groups {
    keys: Vec<Key>,
    of_rows: Vec<usize>,
}

impl Groups {
    fn refine<T: Copy + Eq + Hash>(
        &mut self,
        values: impl Iterator<Item = Result<Option<T>>>,
        point: impl Fn(T) -> Point,
    ) -> Result<()> {
        let old = std::mem::take(&mut self.keys);
        let mut numbers = HashMap::new();
        let mut last = None;
        for (group, value) in self.of_rows.iter_mut().zip(values) {
            let pair = (*group, value?);
            *group = match last {
                Some((same, number)) if same == pair => number,
                _ => *numbers.entry(pair).or_insert_with(|| {
                    self.keys
                        .push([&old[pair.0][..], &[pair.1.map_or(Point::NULL, &point)]].concat());
                    self.keys.len() - 1
                }),
            };
            last = Some((pair, *group));
        }
        Ok(())
    }

    fn refine_by(&mut self, column: &Column, array: &ArrayRef) -> Result<()> {
        let cast =
            |to| cast_with_options(array, &to, &CastOptions { safe: false, ..Default::default() });
        if column.scale == Scale::Text {
            let texts = cast(DataType::Utf8View)?;
            return self.refine(texts.as_string_view().iter().map(Ok), Point::text);
        }
        let numbers = cast(DataType::Int64)?;
        let units_a_day = column.units_a_day();
        let ordinal = |number: i64| {
            let ordinal = match column.scale {
                Scale::Digits(period) => period.read(number),
                Scale::Dates(period) => period.of(number.div_euclid(units_a_day) * 24),
                Scale::Times(period) => period.of(number.div_euclid(units_a_day / 24)),
                _ => Some(number),
            };
            ordinal.ok_or_else(|| column.scale.mismatch(number))
        };
        let numbers = numbers.as_primitive::<Int64Type>().iter();
        self.refine(numbers.map(|number| number.map(ordinal).transpose()), Point::ordinal)
    }
}

impl Layout {
    /// The rows of each partition, in their order. The batch has the schema that this is bound to.
    pub fn split(&self, batch: &RecordBatch) -> Result<BTreeMap<Key, RecordBatch>> {
        if batch.num_rows() == 0 || self.columns.is_empty() {
            let whole = (batch.num_rows() > 0).then(|| (Key::new(), batch.clone()));
            return Ok(whole.into_iter().collect());
        }
        let mut groups = Groups { keys: vec![Key::new()], of_rows: vec![0; batch.num_rows()] };
        for column in &self.columns {
            let array = batch.column(batch.schema_ref().index_of(&column.declared.name)?);
            groups.refine_by(column, array).map_err(|error| column.annotate(error))?;
        }
        let mut runs = vec![Vec::new(); groups.keys.len()];
        let mut start = 0;
        for run in groups.of_rows.chunk_by(|a, b| a == b) {
            runs[run[0]].push(start..start + run.len());
            start += run.len();
        }
        let partitions = groups.keys.into_iter().zip(runs);
        partitions.map(|(key, runs)| Ok((key, gather(batch, &runs)?))).collect()
    }
}
