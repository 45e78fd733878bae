//! Lists of ordered categories.

use std::collections::HashMap;

use arrow_array::Array;
use arrow_cast::display::{ArrayFormatter, FormatOptions};

use crate::{Error, Result};

/// Each value as text, or `None` for a null.
pub fn names_of(values: &dyn Array) -> Result<Vec<Option<String>>> {
    let formatter =
        ArrayFormatter::try_new(values, &FormatOptions::default()).map_err(Error::invalid)?;
    let name = |at| values.is_valid(at).then(|| formatter.value(at).try_to_string()).transpose();
    (0..values.len()).map(name).collect::<Result<_, _>>().map_err(Error::invalid)
}

/// The `known` categories, and then those that only `new` has. Readers that join dictionaries make that
/// list too, so it is refused unless it keeps the order of `new`.
pub fn extended(known: &[String], new: &[String]) -> Result<Vec<String>> {
    let ranks: HashMap<&String, usize> = known.iter().zip(0..).collect();
    let rank = |category| ranks.get(category).copied().unwrap_or(known.len());
    if let Some(pair) = new.windows(2).find(|pair| rank(&pair[0]) > rank(&pair[1])) {
        return Err(Error::invalid(format!(
            "its categories have {:?} before {:?}, which doesn't go on from their earlier order",
            pair[0], pair[1]
        )));
    }
    let added = new.iter().filter(|category| !ranks.contains_key(category));
    Ok(known.iter().chain(added).cloned().collect())
}
