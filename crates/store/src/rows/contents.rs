//! What a table or some new rows hold: a schema, and what only the rows can tell.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use bifolio::schema::{
    CategoryOrders, NewNames, new_name, rename, unite, with_columns, without_range_index,
};

use crate::record::proto;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Contents {
    pub schema: SchemaRef,
    pub categories: CategoryOrders,
    /// The columns that have nothing but nulls. Their types bind nobody, as a library has to give
    /// them one: pandas makes them floats.
    pub null_columns: BTreeSet<String>,
}

impl Contents {
    /// Without `observed`, each type is as binding as one that a caller has declared.
    pub fn new(schema: SchemaRef, observed: Option<&proto::Observed>) -> Self {
        let proto::Observed { null_columns, categories } = observed.cloned().unwrap_or_default();
        Self {
            schema,
            categories: categories.into_iter().map(|it| (it.path, it.names)).collect(),
            null_columns: null_columns.into_iter().collect(),
        }
    }

    /// The stored form of all but the schema.
    pub fn observed(&self) -> Option<proto::Observed> {
        observed(self.null_columns.iter().cloned().collect(), &self.categories)
    }

    /// Whether the two differ at most in their columns of nulls.
    pub fn is_like(&self, other: &Self) -> bool {
        // Arrow's equality leaves out whether a dictionary is ordered.
        let ordered = |schema: &Schema| {
            Vec::from_iter(schema.flattened_fields().into_iter().filter_map(Field::dict_is_ordered))
        };
        let has_schema = Arc::ptr_eq(&self.schema, &other.schema)
            || (self.schema == other.schema && ordered(&self.schema) == ordered(&other.schema));
        has_schema && self.categories == other.categories
    }

    /// With other names for some columns, or without them.
    pub fn renamed(&self, names: &NewNames) -> Self {
        let columns = Vec::from_iter(self.schema.fields().iter().map(|field| field.name()));
        let new_path = |path: &str| {
            let leads_to = |column: &&&String| {
                path.strip_prefix(column.as_str())
                    .is_some_and(|it| it.is_empty() || it.starts_with('.'))
            };
            let column = columns.iter().filter(leads_to).max_by_key(|column| column.len())?;
            Some(new_name(names, column)? + &path[column.len()..])
        };
        let categories = self.categories.iter();
        Self {
            schema: Arc::new(rename(&self.schema, names)),
            categories: categories
                .filter_map(|(path, it)| Some((new_path(path)?, it.to_vec())))
                .collect(),
            null_columns: self.null_columns.iter().filter_map(|it| new_name(names, it)).collect(),
        }
    }

    /// With more columns, none of which it may have yet.
    pub fn with_columns(&self, new: &Self) -> Result<Self> {
        let is_taken = |field: &&FieldRef| self.schema.fields().find(field.name()).is_some();
        if let Some(field) = new.schema.fields().iter().find(is_taken) {
            return Err(Error::invalid(format!("there is a column {:?} already", field.name())));
        }
        let mut categories = self.categories.clone();
        categories.unite(&new.categories)?;
        Ok(Self {
            schema: Arc::new(with_columns(&self.schema, &new.schema)),
            null_columns: self.null_columns.union(&new.null_columns).cloned().collect(),
            categories,
        })
    }

    /// Those of a table that has these, once it has the `new` ones too.
    pub fn unite(&self, new: &Self) -> Result<Self> {
        // Nulls of a type that would refuse the rows, or take a column's categories away, have none.
        let added = new.with_untyped_nulls(&self.schema, |own, other| {
            conflict(other, own) || matches!(other.data_type(), DataType::Dictionary(..))
        });
        let table = self.with_untyped_nulls(&added, conflict);
        // A table's range index is often untrue already, so it doesn't stand in the way of more rows.
        let schema =
            unite(&table, &added).or_else(|_| unite(&without_range_index(&table), &added))?;
        let mut categories = self.categories_beside(&added);
        categories.unite(&new.categories_beside(&table))?;
        let null_columns = self.null_columns.union(&new.null_columns);
        let null_columns = null_columns.filter(|it| self.is_all_null(it) && new.is_all_null(it));
        let null_columns = null_columns.cloned().collect();
        Ok(Self { schema: Arc::new(schema), categories, null_columns })
    }

    /// The type of a partition column binds even without values, as it decides what the keys of partitions mean.
    pub fn bound_by(mut self, partition_by: &[proto::PartitionColumn]) -> Self {
        self.null_columns.retain(|name| partition_by.iter().all(|column| column.name != *name));
        self
    }

    /// Its categories, without those of some columns.
    pub fn categories_without<'a>(
        &self,
        columns: impl Iterator<Item = &'a FieldRef>,
    ) -> CategoryOrders {
        if self.categories.iter().next().is_none() {
            return CategoryOrders::default();
        }
        let dropped = NewNames::from_iter(columns.map(|field| (field.name().clone(), None)));
        if dropped.is_empty() { self.categories.clone() } else { self.renamed(&dropped).categories }
    }

    pub fn is_all_null(&self, column: &str) -> bool {
        let field = || self.schema.field_with_name(column).ok();
        self.null_columns.contains(column) || field().is_none_or(|it| it.data_type().is_null())
    }

    /// Its categories, without those of the columns of nulls that take another type from `other`.
    fn categories_beside(&self, other: &Schema) -> CategoryOrders {
        let fields = self.schema.fields().iter();
        self.categories_without(fields.filter(|field| self.is_untyped(field, other, conflict)))
    }

    fn with_untyped_nulls(&self, other: &Schema, gives_way: GivesWay) -> Schema {
        let untyped = |field: &FieldRef| match self.is_untyped(field, other, gives_way) {
            true => Field::new(field.name(), DataType::Null, true).into(),
            false => field.clone(),
        };
        let fields: Fields = self.schema.fields().iter().map(untyped).collect();
        Schema::new_with_metadata(fields, self.schema.metadata().clone())
    }

    /// Whether it is a column of nulls that `gives_way` to its namesake in `other`.
    fn is_untyped(&self, field: &Field, other: &Schema, gives_way: GivesWay) -> bool {
        self.null_columns.contains(field.name())
            && other.field_with_name(field.name()).is_ok_and(|namesake| gives_way(field, namesake))
    }
}

type GivesWay = fn(&Field, &Field) -> bool;

/// Their stored form, unless there are neither.
pub fn observed(null_columns: Vec<String>, categories: &CategoryOrders) -> Option<proto::Observed> {
    let stored = |(path, names): (&str, &[String])| proto::Categories {
        path: path.into(),
        names: names.into(),
    };
    let observed =
        proto::Observed { null_columns, categories: categories.iter().map(stored).collect() };
    (observed != proto::Observed::default()).then_some(observed)
}

fn conflict(a: &Field, b: &Field) -> bool {
    let alone = |field: &Field| Schema::new(vec![field.clone()]);
    unite(&alone(a), &alone(b)).is_err()
}

/// Refuses a schema whose columns can't be matched by name.
pub fn check_schema(schema: &Schema) -> Result<()> {
    match twin(schema.fields()) {
        _ if schema.fields().is_empty() => Err(Error::invalid("a table needs at least one column")),
        Some(name) => {
            Err(Error::invalid(format!("there is more than one column or field {name:?}")))
        }
        None => Ok(()),
    }
}

/// A name that occurs twice among these fields, or in a struct below them.
fn twin(fields: &Fields) -> Option<&String> {
    fn within(data_type: &DataType) -> Option<&String> {
        use DataType::*;
        match data_type {
            Struct(fields) => twin(fields),
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _)
            | Map(item, _)
            | RunEndEncoded(_, item) => within(item.data_type()),
            Dictionary(_, entries) => within(entries),
            _ => None,
        }
    }
    let mut seen = HashSet::new();
    let repeated = fields.iter().map(|field| field.name()).find(|name| !seen.insert(*name));
    repeated.or_else(|| fields.iter().find_map(|field| within(field.data_type())))
}
