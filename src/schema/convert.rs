//! Gives arrays another type with the same values, at any depth.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, RecordBatch, RecordBatchOptions, StructArray, UnionArray,
    make_array,
};
use arrow_schema::{ArrowError, DataType, Field, Fields, SchemaRef, UnionFields};
use arrow_select::nullif::nullif;

use super::extension::{Extension, FullType, entries_field, with_common_extension};
use super::layouts::{self, Lists, list_item};
use super::zones::is_same_zone;
use super::{polars, scalars};
use crate::column::{Shape, expanded_array_size};
use crate::{Error, Result, memory};

/// Gives a batch a schema that [`unite`](super::unite) has made of its own and others, or a part of one.
///
/// Columns and fields are matched by name. What the batch lacks is null, and what the schema lacks is
/// left out. It fails rather than change a value, but leaves the metadata to `unite`.
pub fn widen(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    Target::United.batch(batch, schema)
}

/// Where the schema that rows are to get comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    /// From a caller, so the rows need to have its names and mean the same under it.
    Declared,
    /// From `unite`, which has seen to that.
    United,
}

/// An array, and the field that tells what it means.
#[derive(Clone, Copy)]
struct Values<'a> {
    field: &'a Field,
    array: &'a ArrayRef,
}

impl Target {
    pub fn batch(self, batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let own = batch.schema_ref().fields();
        let places = self.match_names(own, schema.fields(), "column")?;
        let mut columns = Vec::with_capacity(places.len());
        for (place, to) in places.into_iter().zip(schema.fields()) {
            let values = place.map(|at| Values { field: &own[at], array: batch.column(at) });
            let column =
                self.or_nulls(values, to, batch.num_rows()).and_then(|it| check_nulls(it, to));
            columns.push(column.map_err(|it| it.within(format_args!("column {:?}", to.name())))?);
        }
        // The types are the schema's own, so comparing their names would only cost time.
        let options = RecordBatchOptions::new()
            .with_row_count(Some(batch.num_rows()))
            .with_match_field_names(false);
        RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(Error::invalid)
    }

    /// The place of each wanted field among `own`.
    fn match_names(self, own: &Fields, wanted: &Fields, noun: &str) -> Result<Vec<Option<usize>>> {
        if have_same_names(own, wanted) {
            return Ok((0..own.len()).map(Some).collect());
        }
        let mut unmatched = places_by_name(own)?;
        let places: Vec<_> = wanted.iter().map(|to| unmatched.remove(to.name().as_str())).collect();
        if self == Self::United {
            return Ok(places);
        }
        let mut problems = Vec::new();
        if own.len() != wanted.len() {
            problems.push(format!("it has {} {noun}s, not {}", own.len(), wanted.len()));
        }
        if let Some(at) = places.iter().position(Option::is_none) {
            problems.push(format!("{noun} {:?} is missing", wanted[at].name()));
        }
        if let Some(&at) = unmatched.values().min() {
            problems.push(format!("{noun} {:?} is not declared", own[at].name()));
        }
        if problems.is_empty() { Ok(places) } else { Err(Error::invalid(problems.join("; "))) }
    }

    fn or_nulls(self, values: Option<Values>, to: &Field, len: usize) -> Result<ArrayRef> {
        let Some(values) = values else {
            let shape = Shape::new(&to.clone().into())?;
            ensure_memory(shape.trees[0].slot_size.saturating_mul(len as u64))?;
            return layouts::nulls(to.data_type(), len).map_err(Error::limit);
        };
        self.convert(values, to)
    }

    fn convert(self, values: Values, to: &Field) -> Result<ArrayRef> {
        let Values { field: from, array } = values;
        let has_type = from.data_type() == to.data_type();
        if has_type && (self == Self::United || from.metadata() == to.metadata()) {
            return Ok(array.clone());
        }
        // A null of a union still tells its variant.
        let is_union = matches!(from.data_type(), DataType::Union(..));
        if !has_type && !is_union && array.logical_null_count() == array.len() {
            return self.all_null(values, to);
        }
        if self == Self::Declared && array.logical_null_count() < array.len() {
            check_extension(from, to)?;
        }
        let converted = self.change_type(values, to)?;
        if self == Self::Declared {
            polars::check_entries(from, to, &converted)?;
        }
        Ok(converted)
    }

    /// Nulls fit any type. A dictionary keeps its unused entries if it can.
    fn all_null(self, values: Values, to: &Field) -> Result<ArrayRef> {
        let is_dictionary = |field: &Field| matches!(field.data_type(), DataType::Dictionary(..));
        if is_dictionary(values.field)
            && is_dictionary(to)
            && let Ok(converted) = self.change_type(values, to)
        {
            return Ok(converted);
        }
        self.or_nulls(None, to, values.array.len())
    }

    fn change_type(self, values: Values, to: &Field) -> Result<ArrayRef> {
        use DataType::*;
        let Values { field: from, array } = values;
        let failed = |error: ArrowError| mismatch(from, to, &format!(": {error}"));
        if is_expanded(from.data_type(), to.data_type()) {
            ensure_memory(expanded_array_size(&from.clone().into(), array)?)?;
        }
        match (from.data_type(), to.data_type()) {
            (Dictionary(_, own), Dictionary(keys, wanted)) => {
                let [own, wanted] =
                    with_common_extension(entries_field(from, own), entries_field(to, wanted));
                let dictionary = array.as_any_dictionary();
                let entries = Values { field: &own, array: dictionary.values() };
                let entries = self.convert(entries, &wanted)?.to_data();
                let keys = scalars::cast(dictionary.keys(), keys).map_err(failed)?.to_data();
                let builder = keys.into_builder().data_type(to.data_type().clone());
                builder.child_data(vec![entries]).build().map(make_array).map_err(failed)
            }
            (own, wanted) if own == wanted => Ok(array.clone()),
            (Dictionary(_, own), _) => {
                let dictionary = array.as_any_dictionary();
                let own = entries_field(from, own);
                // A large dictionary isn't converted anew for each few of its rows.
                if dictionary.len() < dictionary.values().len() {
                    let rows = layouts::look_up(dictionary.values(), dictionary.keys());
                    return self.convert(Values { field: &own, array: &rows.map_err(failed)? }, to);
                }
                let entries =
                    self.convert(Values { field: &own, array: dictionary.values() }, to)?;
                layouts::look_up(&entries, dictionary.keys()).map_err(failed)
            }
            (RunEndEncoded(_, own), _) => {
                let rows = layouts::expand_runs(array).map_err(failed)?;
                let rows = Values { field: own, array: &rows };
                let RunEndEncoded(ends, wanted) = to.data_type() else {
                    return self.convert(rows, to);
                };
                let rows = self.convert(rows, wanted)?;
                layouts::single_runs(rows, to.data_type(), ends.data_type()).map_err(failed)
            }
            (_, RunEndEncoded(ends, wanted)) => {
                let rows = self.convert(values, wanted)?;
                layouts::single_runs(rows, to.data_type(), ends.data_type()).map_err(failed)
            }
            (_, Dictionary(..)) if to.dict_is_ordered() == Some(true) => {
                Err(mismatch(from, to, ": its values have no order of categories"))
            }
            (_, Dictionary(_, wanted)) => {
                let rows = self.convert(values, &entries_field(to, wanted))?;
                scalars::cast(&rows, to.data_type()).map_err(failed)
            }
            (Struct(own), Struct(wanted)) => {
                let places = self.match_names(own, wanted, "field")?;
                self.change_struct(own, array.as_struct(), places, wanted)
            }
            (Union(own, mode), Union(wanted, wanted_mode))
                if mode == wanted_mode && have_same_variants(own, wanted) =>
            {
                self.change_union(own, array.as_union(), wanted)
            }
            (Map(_, false), Map(_, true)) => Err(mismatch(from, to, ": its keys aren't sorted")),
            (Map(own, _), Map(wanted, _)) => {
                let (Struct(own), Struct(wanted)) = (own.data_type(), wanted.data_type()) else {
                    return Err(mismatch(from, to, ""));
                };
                // A key and a value go by their places, as each library has its own names for them.
                let places = vec![Some(0), Some(1)];
                let mut maps = Lists::of(array).map_err(failed)?;
                maps.items = self.change_struct(own, maps.items.as_struct(), places, wanted)?;
                maps.lay_out(to.data_type()).map_err(failed)
            }
            (own, wanted) if let Some([own, item]) = self.items_of(own, wanted) => {
                let mut lists = Lists::of(array).map_err(failed)?;
                lists.items = self.convert(Values { field: own, array: &lists.items }, item)?;
                lists.lay_out(wanted).map_err(failed)
            }
            (Timestamp(_, zone), Timestamp(_, wanted))
                if self == Self::Declared && !is_same_zone(zone.as_deref(), wanted.as_deref()) =>
            {
                Err(mismatch(from, to, ": the time zones differ"))
            }
            (own, wanted) if scalars::are_of_one_kind(own, wanted) => {
                scalars::convert(array, wanted).map_err(failed)
            }
            _ => Err(mismatch(from, to, "")),
        }
    }

    /// The fields of the items, if both are lists.
    fn items_of<'a>(self, own: &'a DataType, wanted: &'a DataType) -> Option<[&'a Field; 2]> {
        let own = match own {
            // A part of a schema that has only the keys or only the values has a list for the map.
            DataType::Map(entries, _) if self == Self::United => entries,
            _ => list_item(own)?,
        };
        Some([own, list_item(wanted)?])
    }

    fn change_struct(
        self,
        own: &Fields,
        array: &StructArray,
        places: Vec<Option<usize>>,
        wanted: &Fields,
    ) -> Result<ArrayRef> {
        let mut children = Vec::new();
        for (place, to) in places.into_iter().zip(wanted) {
            let child = match place {
                Some(at) if own[at] == *to => Ok(array.column(at).clone()),
                Some(at) => {
                    let child = without_hidden(array.column(at), array)?;
                    self.convert(Values { field: &own[at], array: &child }, to)
                }
                None => self.or_nulls(None, to, array.len()),
            };
            children.push(child.map_err(|it| it.within(format_args!("field {:?}", to.name())))?);
        }
        let nulls = array.nulls().cloned();
        let changed =
            StructArray::try_new_with_length(wanted.clone(), children, nulls, array.len());
        Ok(Arc::new(changed.map_err(Error::invalid)?))
    }

    fn change_union(
        self,
        own: &UnionFields,
        array: &UnionArray,
        wanted: &UnionFields,
    ) -> Result<ArrayRef> {
        let mut children = Vec::new();
        for ((id, field), (_, to)) in own.iter().zip(wanted.iter()) {
            children.push(self.convert(Values { field, array: array.child(id) }, to)?);
        }
        let ids = array.type_ids().clone();
        let changed = UnionArray::try_new(wanted.clone(), ids, array.offsets().cloned(), children);
        Ok(Arc::new(changed.map_err(Error::invalid)?))
    }
}

/// Whether rows that may share their values each get a copy.
fn is_expanded(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    match from {
        Dictionary(..) => !matches!(to, Dictionary(..)),
        RunEndEncoded(..) | Utf8View | BinaryView | ListView(_) | LargeListView(_) => from != to,
        _ => false,
    }
}

/// Arrow's kernels end the process when they get no memory, and their buffers grow by doubling.
fn ensure_memory(bytes: u64) -> Result<()> {
    memory::ensure_available(bytes.try_into().unwrap_or(usize::MAX), 2)
}

pub fn have_same_names(a: &Fields, b: &Fields) -> bool {
    a.iter().map(|field| field.name()).eq(b.iter().map(|field| field.name()))
}

pub fn have_same_variants(a: &UnionFields, b: &UnionFields) -> bool {
    a.iter().map(|(id, field)| (id, field.name())).eq(b.iter().map(|(id, it)| (id, it.name())))
}

pub fn places_by_name(fields: &Fields) -> Result<HashMap<&str, usize>> {
    let mut places = HashMap::new();
    for (at, field) in fields.iter().enumerate() {
        let name = field.name();
        if places.insert(name.as_str(), at).is_some() {
            let message = format!("{name:?} is there twice, so it can't be matched by name");
            return Err(Error::invalid(message));
        }
    }
    Ok(places)
}

/// What lies under a null of the parent is no value, so it needn't fit the new type.
fn without_hidden(child: &ArrayRef, parent: &StructArray) -> Result<ArrayRef> {
    let has_bitmap =
        !matches!(child.data_type(), DataType::RunEndEncoded(..) | DataType::Union(..));
    match parent.nulls().filter(|nulls| has_bitmap && nulls.null_count() > 0) {
        Some(nulls) => nullif(child, &BooleanArray::from(!nulls.inner())).map_err(Error::invalid),
        None => Ok(child.clone()),
    }
}

fn check_nulls(array: ArrayRef, field: &Field) -> Result<ArrayRef> {
    if !field.is_nullable() && array.null_count() > 0 {
        return Err(Error::invalid("it isn't nullable, but holds a null"));
    }
    Ok(array)
}

/// Bare storage may be taken for an extension type whose values need no parameters, such as a UUID.
fn check_extension(from: &Field, to: &Field) -> Result<()> {
    match (Extension::of(from), Extension::of(to)) {
        (None, Some(wanted)) if !wanted.has_parameters() => Ok(()),
        (own, wanted) if own == wanted => Ok(()),
        _ => Err(mismatch(from, to, "")),
    }
}

fn mismatch(from: &Field, to: &Field, reason: &str) -> Error {
    Error::invalid(format!("{} can't become {}{reason}", FullType(from), FullType(to)))
}
