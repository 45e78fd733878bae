//! Gives the values of an ordered dictionary the order that their table has for them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    ArrayRef, DictionaryArray, RecordBatch, RecordBatchOptions, StringArray, UInt32Array,
};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;
use itertools::Itertools;

use crate::record::proto::Observed;
use crate::{Error, Result};

/// One append may lack some categories, and a cast in SQL orders them as they occur. Whoever joins such
/// batches would take the order from the first.
pub fn in_order_of_categories(rows: RecordBatch, table: Option<&Observed>) -> Result<RecordBatch> {
    let Some(table) = table.filter(|table| !table.categories.is_empty()) else { return Ok(rows) };
    let (schema, mut columns, count) = rows.into_parts();
    for known in &table.categories {
        if let Some((at, _)) = schema.column_with_name(&known.path) {
            columns[at] = after_categories(&columns[at], &known.names)?;
        }
    }
    let options = RecordBatchOptions::new().with_row_count(Some(count));
    Ok(RecordBatch::try_new_with_options(schema, columns, &options)?)
}

/// Unless a dictionary has all the `known` categories in their order, it gets those and then its others.
fn after_categories(array: &ArrayRef, known: &[String]) -> Result<ArrayRef> {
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
    let key_bits = 8 * dictionary.keys().data_type().primitive_width().unwrap_or(8);
    let have_keys = names.len() as u64 <= 1 << (key_bits - 1);
    // Some may be those of a column of nulls, which had another type.
    let have_type =
        cast(&StringArray::from(known.to_vec()), entries.data_type())?.null_count() == 0;
    if !have_keys || !have_type {
        return Ok(array.clone());
    }
    let ordered = among_categories(array, &names, entries.data_type())?;
    Ok(cast(&ordered, array.data_type())?)
}

/// Values for an ordered dictionary, which need its order.
pub fn among_categories(
    values: &ArrayRef,
    names: &[String],
    entries: &DataType,
) -> Result<ArrayRef> {
    let places = HashMap::<&str, u32>::from_iter(names.iter().map(String::as_str).zip(0..));
    let key = |text: &str| {
        let unknown = || Error::invalid(format!("{text:?} is none of its ordered categories"));
        places.get(text).copied().ok_or_else(unknown)
    };
    let texts = cast(values, &DataType::Utf8)?;
    let keys = texts.as_string::<i32>().iter().map(|text| text.map(key).transpose());
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let entries = cast_with_options(&StringArray::from(names.to_vec()), entries, &strictly)?;
    Ok(Arc::new(DictionaryArray::try_new(keys.collect::<Result<UInt32Array>>()?, entries)?))
}
