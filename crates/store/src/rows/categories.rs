//! Gives the values of an ordered dictionary the order that their table has for them.

use std::collections::{HashMap, HashSet};
use std::slice::from_ref;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, DictionaryArray, RecordBatch, RecordBatchOptions, StringArray, UInt32Array,
};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_row::{Row, RowConverter, SortField};
use arrow_schema::{DataType, Field};
use bifolio::schema::enum_values;
use itertools::Itertools;

use super::contents::Contents;
use crate::record::proto::Observed;
use crate::{Error, Result};

/// What becomes of a dictionary with an entry that the table hasn't recorded.
#[derive(Clone, Copy, PartialEq)]
pub enum Unrecorded {
    /// New rows may bring new categories.
    GoLast,
    /// Rows of store format 1 have an order that nothing recorded.
    KeepOrder,
}

/// One append may lack some categories, and a cast in SQL orders them as they occur. Whoever joins such
/// batches would take the order from the first.
pub fn in_order_of_categories(
    rows: RecordBatch,
    table: Option<&Observed>,
    unrecorded: Unrecorded,
) -> Result<RecordBatch> {
    let Some(table) = table.filter(|table| !table.categories.is_empty()) else { return Ok(rows) };
    let (schema, mut columns, count) = rows.into_parts();
    for known in &table.categories {
        if let Some((at, _)) = schema.column_with_name(&known.path) {
            columns[at] = after_categories(&columns[at], &known.names, unrecorded)?;
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(count));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// Unless a dictionary has all the `known` categories in their order, it gets those and then its others.
fn after_categories(
    array: &ArrayRef,
    known: &[String],
    unrecorded: Unrecorded,
) -> Result<ArrayRef> {
    let Some(dictionary) = array.as_any_dictionary_opt() else { return Ok(array.clone()) };
    let entries = dictionary.values();
    // Other types are spelled differently once they have been widened.
    if !entries.data_type().is_string() && !entries.data_type().is_integer() {
        return Ok(array.clone());
    }
    let own = cast(entries, &DataType::Utf8)?;
    let own = || own.as_string::<i32>().iter().flatten();
    let is_known = HashSet::<&str>::from_iter(known.iter().map(String::as_str));
    if own().filter(|name| is_known.contains(name)).eq(known) {
        return Ok(array.clone());
    }
    let names = Vec::from_iter(known.iter().cloned().chain(own().map(String::from)).unique());
    if names.len() > known.len() && unrecorded == Unrecorded::KeepOrder {
        return Ok(array.clone());
    }
    let keys = dictionary.keys().data_type();
    let key_bits = 8 * keys.primitive_width().unwrap_or(8) - usize::from(keys.is_signed_integer());
    let have_keys = names.len() as u128 <= 1 << key_bits;
    // An earlier type may have spelled some in a way that this one can't read.
    let Some(categories) = parsed(&names, entries.data_type()).filter(|_| have_keys) else {
        return Ok(array.clone());
    };
    let ordered = among_categories(array, categories)?;
    Ok(cast(&ordered, array.data_type())?)
}

/// The categories that a table has recorded for a column, if their names give them back.
pub fn recorded_categories(table: &Contents, field: &Field) -> Option<ArrayRef> {
    let DataType::Dictionary(_, entries) = field.data_type() else { return None };
    let observed = table.categories.iter().find(|(path, _)| path == field.name());
    let names = enum_values(field).or(observed.map(|(_, names)| names.to_vec()))?;
    // Bytes are named in hexadecimal, and more than a table records get no names.
    let are_spelled = !entries.is_binary() && !names.is_empty();
    let values = parsed(&names, entries).filter(|_| are_spelled)?;
    // A value has a name for each type that the column has had, such as "1" and "1.0".
    let respelled = cast(&values, &DataType::Utf8).ok()?;
    let distinct = respelled.as_string::<i32>().iter().zip(names).unique_by(|(name, _)| *name);
    parsed(&Vec::from_iter(distinct.map(|(_, name)| name)), entries)
}

fn parsed(names: &[String], entries: &DataType) -> Option<ArrayRef> {
    cast(&StringArray::from(names.to_vec()), entries).ok().filter(|it| it.null_count() == 0)
}

/// The values as a dictionary of these categories, which have their type.
pub fn among_categories(values: &ArrayRef, categories: ArrayRef) -> Result<ArrayRef> {
    let values = cast(values, categories.data_type())?;
    let converter = RowConverter::new(vec![SortField::new(values.data_type().clone())])?;
    let known = converter.convert_columns(from_ref(&categories))?;
    let places = HashMap::<Row, u32>::from_iter(known.iter().zip(0..));
    let rows = converter.convert_columns(from_ref(&values))?;
    let key = |at: usize| match places.get(&rows.row(at)) {
        Some(&place) => Ok(place),
        None => {
            let text = array_value_to_string(&values, at)?;
            Err(Error::invalid(format!("{text:?} is none of its ordered categories")))
        }
    };
    let keys = (0..values.len()).map(|at| values.is_valid(at).then(|| key(at)).transpose());
    Ok(Arc::new(DictionaryArray::try_new(keys.collect::<Result<UInt32Array>>()?, categories)?))
}
