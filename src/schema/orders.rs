//! The order of the categories in a stream's dictionaries, which no schema tells.

use std::collections::{BTreeMap, HashMap, HashSet};

use arrow_array::{RecordBatch, make_array};
use arrow_data::ArrayData;

use super::categories::{extended, names_of};
use super::dictionaries::{Dictionary, dictionaries_in};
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
