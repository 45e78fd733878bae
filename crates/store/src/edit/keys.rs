//! The keys of the rows that are upserted, and a way to find the same in a table.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, UInt64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, make_array};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_row::{RowConverter, Rows, SortField};
use arrow_schema::{DataType, Fields, Schema, SchemaRef};
use bifolio::schema::{nanoseconds_in, widen};
use bifolio::{ColumnPath, Filter, Literal, column};
use itertools::Itertools;

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub struct NewRow {
    pub batch: usize,
    pub row: usize,
}

pub struct Keys {
    /// The key's columns, in types that hold those of the table and of the new rows.
    schema: SchemaRef,
    converter: RowConverter,
    rows: HashMap<Box<[u8]>, NewRow>,
    /// For each column, its values, if a filter can have them.
    literals: Vec<Option<Vec<Literal>>>,
}

impl Keys {
    /// Fails for a key that has a null or occurs twice, as it wouldn't tell which row is meant.
    pub fn new(fields: Fields, batches: &[RecordBatch]) -> Result<Self> {
        let sort_fields = fields.iter().map(|field| SortField::new(field.data_type().clone()));
        let mut keys = Self {
            converter: RowConverter::new(sort_fields.collect())?,
            rows: HashMap::new(),
            literals: vec![Some(Vec::new()); fields.len()],
            schema: Arc::new(Schema::new(fields)),
        };
        for (number, batch) in batches.iter().enumerate() {
            keys.add(number, &widen(batch, &keys.schema)?)?;
        }
        Ok(keys)
    }

    fn add(&mut self, number: usize, batch: &RecordBatch) -> Result<()> {
        for (at, array) in batch.columns().iter().enumerate() {
            if array.logical_null_count() > 0 {
                let name = self.schema.field(at).name();
                return Err(Error::invalid(format!("the key column {name:?} has a null")));
            }
            let both = self.literals[at].take().zip(literals_of(array));
            self.literals[at] = both.map(|(mut all, more)| {
                all.extend(more);
                all
            });
        }
        for (row, key) in self.convert(batch)?.iter().enumerate() {
            if self.rows.insert(key.data().into(), NewRow { batch: number, row }).is_some() {
                let values = batch.columns().iter().map(|array| array_value_to_string(array, row));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                return Err(Error::invalid(format!(
                    "more than one new row has the key {values:?}"
                )));
            }
        }
        Ok(())
    }

    /// It passes every row with one of the keys, and lets statistics and key indexes rule out most others.
    pub fn filter(&self, table: &Schema) -> Filter {
        let columns = self.schema.fields().iter().zip(&self.literals);
        Filter::all(columns.filter_map(|(field, literals)| {
            // A literal of a wider type may not compare with the table's.
            let own = table.field_with_name(field.name()).ok()?;
            let literals = literals.clone().filter(|_| own.data_type() == field.data_type())?;
            Some(column(ColumnPath::new([field.name().as_str()])).is_in(literals))
        }))
    }

    /// For each of some rows of the table, the new row that has its key.
    pub fn find(&self, batch: &RecordBatch) -> Result<Vec<Option<NewRow>>> {
        let keys = self.convert(&widen(batch, &self.schema)?)?;
        Ok(keys.iter().map(|key| self.rows.get(key.data()).copied()).collect())
    }

    fn convert(&self, batch: &RecordBatch) -> Result<Rows> {
        let columns: Vec<_> = batch.columns().iter().map(with_one_zero_and_nan).try_collect()?;
        Ok(self.converter.convert_columns(&columns)?)
    }
}

/// Rows are compared by their bits, which would tell -0.0 from 0.0, and one NaN from another.
fn with_one_zero_and_nan(array: &ArrayRef) -> Result<ArrayRef> {
    if array.data_type().is_floating() {
        let doubles = cast(array, &DataType::Float64)?;
        let usual = |float: f64| if float.is_nan() { f64::NAN } else { float + 0.0 };
        let doubles = doubles.as_primitive::<Float64Type>().unary::<_, Float64Type>(usual);
        return Ok(cast(&doubles, array.data_type())?);
    }
    let data = array.to_data();
    if data.child_data().is_empty() {
        return Ok(array.clone());
    }
    let children = data.child_data().iter().cloned().map(make_array);
    let children: Vec<_> = children.map(|child| with_one_zero_and_nan(&child)).try_collect()?;
    let children = children.iter().map(Array::to_data).collect();
    Ok(make_array(data.into_builder().child_data(children).build()?))
}

/// The values of an array without nulls, if it is of a kind that has a key index.
fn literals_of(array: &ArrayRef) -> Option<Vec<Literal>> {
    use DataType::*;
    let numbers = |literal: &dyn Fn(i64) -> Literal| {
        let numbers = cast(array, &Int64).ok()?;
        Some(numbers.as_primitive::<Int64Type>().values().iter().copied().map(literal).collect())
    };
    match array.data_type() {
        Dictionary(_, entries) => literals_of(&cast(array, entries).ok()?),
        UInt64 => {
            Some(array.as_primitive::<UInt64Type>().values().iter().map(|&it| it.into()).collect())
        }
        integer if integer.is_integer() => numbers(&Literal::from),
        Date32 => numbers(&|days| Literal::date(days as i32)),
        Timestamp(_, zone) => {
            let unit = i128::from(nanoseconds_in(array.data_type())?);
            let literal = if zone.is_some() { Literal::instant } else { Literal::datetime };
            numbers(&|count| literal(i128::from(count) * unit))
        }
        Utf8 | LargeUtf8 | Utf8View => {
            let texts = cast(array, &LargeUtf8).ok()?;
            Some(texts.as_string::<i64>().iter().flatten().map(Literal::from).collect())
        }
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            let bytes = cast(array, &LargeBinary).ok()?;
            Some(bytes.as_binary::<i64>().iter().flatten().map(Literal::from).collect())
        }
        _ => None,
    }
}
