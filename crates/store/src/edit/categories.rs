//! Gives new values of an ordered dictionary the order that their table has for them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch, StringArray, UInt32Array};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::DataType;
use itertools::Itertools;

use crate::{Error, Result, Table};

impl Table {
    /// For rows from SQL, whose casts put the entries of a dictionary in the order in which they occur.
    #[doc(hidden)]
    pub fn in_order_of_categories(&self, rows: RecordBatch) -> Result<RecordBatch> {
        let table = self.0.catalog.contents(&self.0.stored)?;
        let (schema, mut columns, _) = rows.into_parts();
        for (path, known) in table.categories.iter() {
            if let Some((at, _)) = schema.column_with_name(path) {
                columns[at] = after_categories(&columns[at], known)?;
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }
}

/// Unless a dictionary has all the `known` categories in their order, it gets those and then its others.
fn after_categories(array: &ArrayRef, known: &[String]) -> Result<ArrayRef> {
    let Some(dictionary) = array.as_any_dictionary_opt() else { return Ok(array.clone()) };
    let entries = dictionary.values();
    if entries.data_type().is_nested() {
        return Ok(array.clone());
    }
    let own = cast(entries, &DataType::Utf8)?;
    let own = || own.as_string::<i32>().iter().flatten();
    let is_known = HashSet::<&str>::from_iter(known.iter().map(String::as_str));
    if own().filter(|name| is_known.contains(name)).eq(known) {
        return Ok(array.clone());
    }
    let names = Vec::from_iter(known.iter().cloned().chain(own().map(String::from)).unique());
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
