//! A query on a dataset in the terms of one shard, whose columns are others and elsewhere.

use std::mem::discriminant;
use std::slice;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::columns::Columns;
use super::layers::Layers;
use super::shard::Shard;
use crate::schema::{is_same_zone, is_uuid};
use crate::{ColumnPath, Filter, Pruner, Query, Result};

/// The query for the shards of one schema whose folders say the same of the filter.
pub struct Translation {
    /// Without its rows.
    pub query: Query,
    pub layers: Option<Arc<Layers>>,
    /// One for each file of a shard, if there is a filter.
    pruners: Vec<Pruner>,
    /// The dataset's schema for all that is read, if that may be a whole map in place of a part of it. Its
    /// key and value can be selected by the dataset's names only once it has those.
    pub by_way_of: Option<SchemaRef>,
}

impl Translation {
    /// `filter` is what the folders leave of the query's own.
    pub fn new(
        query: &Query,
        filter: Option<Filter>,
        dataset: &Columns,
        shard: &Shard,
    ) -> Result<Self> {
        let layers = shard.is_layered().then(|| Layers::of(shard).map(Arc::new)).transpose()?;
        let file: &Schema = layers.as_ref().map_or(&shard.known_summary()?.schema, |it| &it.schema);
        let table = &*dataset.schema;
        let mut query =
            Query { columns: query.columns.clone(), filter, rows: None, limit: None, ..*query };
        let mut by_way_of = None;
        if table.fields() != file.fields() {
            query.columns =
                query.columns.map(|paths| paths_in_file(&paths, table, file)).transpose()?;
            query.filter = query
                .filter
                .map(|filter| filter.map_columns(|path| tested_path(path, table, file)));
            let is_map = |field: &&Field| matches!(field.data_type(), DataType::Map(..));
            if query.columns.is_some() && file.flattened_fields().iter().any(is_map) {
                by_way_of = Some(dataset.project(&Query { filter: None, ..query.clone() })?);
            }
        }
        let mut pruners = Vec::new();
        if let Some(filter) = &query.filter {
            for (at, layer) in shard.layers().enumerate() {
                let own = layers.as_ref().map(|layers| layers.filter_in(at, filter));
                let schema = &layer.known_summary()?.schema;
                pruners.push(Pruner::new(own.as_ref().unwrap_or(filter), schema)?);
            }
        }
        Ok(Self { query, layers, pruners, by_way_of })
    }

    /// False only if the statistics of a shard rule out all of its rows.
    pub fn may_match(&self, shard: &Shard) -> bool {
        let summaries = shard.layers().filter_map(Shard::summary);
        self.pruners.iter().zip(summaries).all(|(pruner, it)| pruner.may_match(&it.statistics))
    }
}

fn if_in_file(names: &[String], file: &Schema) -> Option<ColumnPath> {
    Some(ColumnPath::new(names.iter().cloned())).filter(|path| path.names_in(file).is_ok())
}

fn paths_in_file(paths: &[ColumnPath], table: &Schema, file: &Schema) -> Result<Vec<ColumnPath>> {
    let mut found = Vec::new();
    for path in paths {
        let names = path.names_in(table)?;
        // Without the field, what is around it still has nulls and lengths to give.
        found.extend((1..=names.len()).rev().find_map(|len| if_in_file(&names[..len], file)));
    }
    Ok(found)
}

fn tested_path(path: &ColumnPath, table: &Schema, file: &Schema) -> Option<ColumnPath> {
    let names = path.names_in(table).ok()?;
    // A column of a type that has nothing in common with the table's was let in for being all null.
    let has_values = compare_alike(field_at(table, &names)?, field_at(file, &names)?);
    if_in_file(&names, file).filter(|_| has_values)
}

/// A column, or a field in its structs.
fn field_at<'a>(schema: &'a Schema, names: &[String]) -> Option<&'a Field> {
    let (column, fields) = names.split_first()?;
    let mut field = schema.field_with_name(column).ok()?;
    for name in fields {
        let DataType::Struct(fields) = decoded(field.data_type()) else { return None };
        field = fields.find(name)?.1;
    }
    Some(field)
}

fn decoded(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, entries) => decoded(entries),
        DataType::RunEndEncoded(_, values) => decoded(values.data_type()),
        other => other,
    }
}

/// The item of a list, or the key and the value of a map.
fn members(data_type: &DataType) -> Option<&[FieldRef]> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Some(slice::from_ref(item)),
        Map(entries, _) if let Struct(pair) = entries.data_type() => Some(pair),
        _ => None,
    }
}

fn has_uuids(field: &Field) -> bool {
    match field.data_type() {
        DataType::RunEndEncoded(_, values) => has_uuids(values),
        _ => is_uuid(field),
    }
}

/// Whether a filter that suits a table's field suits a file's.
fn compare_alike(table: &Field, file: &Field) -> bool {
    let [a, b] = [table, file].map(|field| decoded(field.data_type()));
    let both = |is_of_kind: fn(&DataType) -> bool| is_of_kind(a) && is_of_kind(b);
    if let Some((a, b)) = members(a).zip(members(b)) {
        let is_null = |member: &Field| decoded(member.data_type()).is_null();
        let are_alike =
            |(a, b): (&FieldRef, &FieldRef)| is_null(a) || is_null(b) || compare_alike(a, b);
        return a.len() == b.len() && a.iter().zip(b).all(are_alike);
    }
    match (a, b) {
        (DataType::Timestamp(_, a), DataType::Timestamp(_, b)) => {
            is_same_zone(a.as_deref(), b.as_deref())
        }
        _ if has_uuids(file) && !has_uuids(table) => false,
        _ => {
            discriminant(a) == discriminant(b)
                || both(DataType::is_numeric)
                || both(DataType::is_string)
                || both(DataType::is_binary)
        }
    }
}
