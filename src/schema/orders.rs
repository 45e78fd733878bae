//! The order of the categories in a stream's dictionaries, which no schema tells.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow_array::{Array, RecordBatch, make_array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};

use super::categories::{extended, names_of};
use super::layouts::list_item;
use super::polars;
use crate::Result;

/// The order of a larger dictionary isn't followed, so that a store can keep these lists in its manifest.
const MOST_CATEGORIES: usize = 4096;

/// For each ordered dictionary, the path of its column or field, and its categories so far as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CategoryOrders(BTreeMap<String, Vec<String>>);

impl CategoryOrders {
    /// Adds those of later rows, which may lack categories and may have new ones at their end.
    /// Any other order is refused, and changes nothing.
    pub fn unite(&mut self, later: &Self) -> Result<()> {
        let mut changed = Vec::new();
        for (path, new) in &later.0 {
            let known = self.0.get(path).map_or(&[][..], Vec::as_slice);
            let all = extended(known, new).map_err(|it| it.within(format!("column {path:?}")))?;
            if all.len() <= MOST_CATEGORIES {
                changed.push((path.clone(), all));
            }
        }
        self.0.extend(changed);
        Ok(())
    }

    /// Each path with its categories.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[String])> {
        self.0.iter().map(|(path, categories)| (path.as_str(), categories.as_slice()))
    }
}

impl FromIterator<(String, Vec<String>)> for CategoryOrders {
    fn from_iter<I: IntoIterator<Item = (String, Vec<String>)>>(orders: I) -> Self {
        Self(orders.into_iter().collect())
    }
}

#[derive(Default)]
pub struct OrderTracker {
    pub orders: CategoryOrders,
    /// The entries that each dictionary had last, as most batches have the same again.
    latest: HashMap<String, ArrayData>,
}

impl OrderTracker {
    pub fn add(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut dictionaries = Vec::new();
        for Dictionary { path, field, data } in dictionaries_in(batch) {
            // A Polars enum has its order in its field.
            if field.dict_is_ordered() == Some(true) && !polars::is_enum(field) {
                dictionaries.push((path, data.child_data()[0].clone()));
            }
        }
        dictionaries.retain(|(path, entries)| {
            !self.latest.get(path).is_some_and(|latest| latest.ptr_eq(entries))
        });
        let orders = dictionaries.iter().map(|(path, it)| (path.clone(), categories_in(it)));
        self.orders.unite(&orders.collect())?;
        self.latest.extend(dictionaries);
        Ok(())
    }
}

/// None, unless the entries make an order: with a null or a repeat they don't.
fn categories_in(entries: &ArrayData) -> Vec<String> {
    let list = || {
        let names = names_of(&make_array(entries.clone())).ok()?;
        let names = names.into_iter().collect::<Option<Vec<String>>>()?;
        let are_distinct = names.iter().collect::<HashSet<_>>().len() == names.len();
        are_distinct.then_some(names)
    };
    (entries.len() <= MOST_CATEGORIES).then(list).flatten().unwrap_or_default()
}

/// Refuses new values that have been given an enum's field and aren't in it. Polars would read them as nulls.
pub fn check_enums(batch: &RecordBatch) -> Result<()> {
    for Dictionary { path, field, data } in dictionaries_in(batch) {
        let checked = polars::check_entries(field, field, &make_array(data));
        checked.map_err(|error| error.within(format!("column {path:?}")))?;
    }
    Ok(())
}

struct Dictionary<'a> {
    path: String,
    field: &'a Field,
    data: ArrayData,
}

/// At any depth.
fn dictionaries_in(batch: &RecordBatch) -> Vec<Dictionary<'_>> {
    let mut found = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let is_encoded =
            matches!(field.data_type(), DataType::Dictionary(..) | DataType::RunEndEncoded(..));
        if is_encoded || field.data_type().is_nested() {
            find(field, &array.to_data(), field.name(), &mut found);
        }
    }
    found
}

fn find<'a>(field: &'a Field, data: &ArrayData, path: &str, out: &mut Vec<Dictionary<'a>>) {
    let children = data.child_data();
    match field.data_type() {
        DataType::Dictionary(..) => {
            out.push(Dictionary { path: path.to_owned(), field, data: data.clone() });
        }
        DataType::Struct(fields) => {
            for (field, child) in fields.iter().zip(children) {
                find(field, child, &format!("{path}.{}", field.name()), out);
            }
        }
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { return };
            let parts = pair.iter().zip(children[0].child_data());
            for ((field, child), name) in parts.zip(["key", "value"]) {
                find(field, child, &format!("{path}.{name}"), out);
            }
        }
        DataType::RunEndEncoded(_, values) => find(values, &children[1], path, out),
        other if let Some(item) = list_item(other) => find(item, &children[0], path, out),
        _ => {}
    }
}
