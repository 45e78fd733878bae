//! Finds the partitions in which a filter may match, by running it on a file of their bounds.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringViewArray, UInt64Array};
use arrow_schema::{DataType, Schema};
use bifolio::{ColumnPath, FileReader, FileWriter, Filter, Query, ReaderOptions, WriterOptions};

use super::layout::Column;
use super::{Key, Layout, PartitionValue, Point, Scale};
use crate::Result;

/// A row for each partition: its position, and then the least and the greatest value of each column.
pub struct Bounds(FileReader);

impl Bounds {
    pub fn new(layout: &Layout, keys: &[&Key]) -> Result<Self> {
        let mut arrays = vec![Arc::new(UInt64Array::from_iter_values(0..keys.len() as u64)) as _];
        for (at, column) in layout.columns.iter().enumerate() {
            let points = keys.iter().map(|key| key.get(at).unwrap_or(const { &Point::NULL }));
            arrays.extend([array(column, points.clone(), 0)?, array(column, points, 1)?]);
        }
        let named = arrays.into_iter().enumerate().map(|(at, array)| (at.to_string(), array));
        let batch = RecordBatch::try_from_iter(named)?;
        let mut writer = FileWriter::try_new(Vec::new(), batch.schema(), WriterOptions::default())?;
        writer.write(&batch)?;
        Ok(Self(FileReader::from_bytes(writer.finish()?, ReaderOptions::default())?))
    }

    /// What a filter on a table with that schema asks of the bounds of the columns that are `wanted`.
    pub fn condition(
        layout: &Layout,
        schema: &Schema,
        filter: &Filter,
        wanted: impl Fn(&str) -> bool,
    ) -> Option<Filter> {
        filter.for_bounds(|path| {
            let name =
                path.names_in(schema).ok()?.into_iter().next().filter(|name| wanted(name))?;
            let at = layout.position(&name).ok()?;
            let column = &layout.columns[at];
            let is_exact = column.scale.is_exact() && column.data_type != DataType::Date64;
            Some([1, if is_exact { 1 } else { 2 }].map(|end| ColumnPath::from(2 * at + end)))
        })
    }

    /// The positions of the partitions that meet a condition.
    pub fn matching(&self, condition: Filter) -> Result<Vec<usize>> {
        let batches = self.0.read(Query::new().columns([0]).filter(condition))?;
        let positions = batches.iter().map(|batch| batch.column(0).as_primitive::<UInt64Type>());
        Ok(positions.flat_map(|array| array.values()).map(|&at| at as usize).collect())
    }
}

/// The least values with an `end` of 0, and the greatest with 1.
fn array<'a>(
    column: &Column,
    points: impl Iterator<Item = &'a Point>,
    end: i64,
) -> Result<ArrayRef> {
    if column.scale == Scale::Text {
        return Ok(Arc::new(StringViewArray::from_iter(points.map(Point::as_text))));
    }
    let number = |point: &Point| match (column.scale, column.scale.value(point)) {
        (Scale::Dates(period) | Scale::Times(period), _) => {
            let hour = period.start(point.as_ordinal()?.saturating_add(end));
            let units = i128::from(hour) * i128::from(column.units_a_day()) / 24 - i128::from(end);
            Some(units.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
        }
        (_, PartitionValue::Integer(number)) => Some(number),
        _ => point.as_ordinal(),
    };
    Ok(arrow_cast::cast(&Int64Array::from_iter(points.map(number)), &column.data_type)?)
}
