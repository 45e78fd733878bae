//! The schema that holds the rows of two others without loss, matching columns and fields by name.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema};

use crate::{Error, Result};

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

/// The table's columns come first. Its metadata stays, as does that of its columns.
pub fn union(table: &Schema, new: &Schema) -> Result<Schema> {
    let fields = union_fields(table.fields(), new.fields(), "")?;
    Ok(Schema::new_with_metadata(fields, table.metadata().clone()))
}

fn union_fields(old: &Fields, new: &Fields, prefix: &str) -> Result<Fields> {
    let nullable = |field: &FieldRef| match field.is_nullable() {
        true => field.clone(),
        false => Arc::new(field.as_ref().clone().with_nullable(true)),
    };
    let mut unmatched: HashMap<_, _> = new.iter().map(|field| (field.name(), field)).collect();
    let mut fields = Vec::new();
    for field in old {
        fields.push(match unmatched.remove(field.name()) {
            Some(other) => union_field(field, other, &format!("{prefix}{}", field.name()))?,
            None => nullable(field),
        });
    }
    fields.extend(new.iter().filter(|field| unmatched.contains_key(field.name())).map(nullable));
    Ok(fields.into())
}

fn extension(field: &Field) -> [Option<&String>; 2] {
    ["ARROW:extension:name", "ARROW:extension:metadata"].map(|key| field.metadata().get(key))
}

fn union_field(old: &FieldRef, new: &FieldRef, path: &str) -> Result<FieldRef> {
    use DataType::*;
    let conflict = || {
        let show = |field: &Field| match extension(field) {
            [Some(name), _] => format!("{name} ({})", field.data_type()),
            _ => field.data_type().to_string(),
        };
        let (old, new) = (show(old), show(new));
        Error::invalid(format!("column {path:?} is {old} in the table, and can't also be {new}"))
    };
    let nullable = old.is_nullable() || new.is_nullable();
    let data_type = match (old.data_type(), new.data_type()) {
        (Null, other) if *other != Null => {
            return Ok(Arc::new(new.as_ref().clone().with_name(old.name()).with_nullable(true)));
        }
        (other, Null) => return Ok(retyped(old, other.clone(), true)),
        _ if extension(old) != extension(new) => return Err(conflict()),
        (a, b) if a == b => a.clone(),
        // An extension type is defined by its storage type.
        _ if extension(old)[0].is_some() => return Err(conflict()),
        (Struct(a), Struct(b)) => Struct(union_fields(a, b, &format!("{path}."))?),
        (List(a), List(b)) => List(union_field(a, b, path)?),
        (List(a) | LargeList(a), List(b) | LargeList(b)) => LargeList(union_field(a, b, path)?),
        (FixedSizeList(a, size), FixedSizeList(b, same)) if size == same => {
            FixedSizeList(union_field(a, b, path)?, *size)
        }
        (Map(a, sorted), Map(b, same)) if sorted == same => {
            let entries = union_field(a, b, path)?;
            // Not so if their keys or values have different names.
            let is_map = matches!(entries.data_type(), Struct(pair) if pair.len() == 2 && !pair[0].is_nullable());
            Map(is_map.then_some(entries).ok_or_else(conflict)?, *sorted)
        }
        (a, b) => {
            // An entry of a dictionary can be null whatever its field says.
            let has_entries = [a, b].iter().any(|each| matches!(each, Dictionary(..)));
            return Ok(retyped(old, widened(a, b).ok_or_else(conflict)?, nullable || has_entries));
        }
    };
    Ok(retyped(old, data_type, nullable))
}

fn retyped(field: &FieldRef, data_type: DataType, nullable: bool) -> FieldRef {
    if *field.data_type() == data_type && field.is_nullable() == nullable {
        return field.clone();
    }
    Arc::new(field.as_ref().clone().with_data_type(data_type).with_nullable(nullable))
}

/// The narrowest type without children that has every value of both.
fn widened(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    match (a, b) {
        _ if a.is_nested() || b.is_nested() => None,
        _ if a == b => Some(a.clone()),
        (Dictionary(keys, values), Dictionary(other_keys, same)) if values == same => {
            Some(Dictionary(widened(keys, other_keys)?.into(), values.clone()))
        }
        (Dictionary(_, values), other) | (other, Dictionary(_, values)) => widened(values, other),
        (Null, other) | (other, Null) => Some(other.clone()),
        _ if a.is_string() && b.is_string() => Some(LargeUtf8),
        (Binary | LargeBinary | BinaryView, Binary | LargeBinary | BinaryView) => Some(LargeBinary),
        _ if a.is_decimal() || b.is_decimal() => widened_decimal(a, b),
        _ => {
            let integers = [UInt8, Int8, UInt16, Int16, UInt32, Int32, UInt64, Int64];
            let mut numbers = integers.into_iter().chain([Float16, Float32, Float64]);
            numbers.find(|wide| holds(wide, a) && holds(wide, b))
        }
    }
}

fn holds(wide: &DataType, narrow: &DataType) -> bool {
    let is_number = narrow.is_integer() || narrow.is_floating();
    let is_of_kind = match wide {
        _ if wide.is_unsigned_integer() => narrow.is_unsigned_integer(),
        _ if wide.is_signed_integer() => narrow.is_integer(),
        _ => is_number,
    };
    // A float has more bits of mantissa than an integer of half its width has bits.
    wide == narrow || (is_of_kind && wide.primitive_width() > narrow.primitive_width())
}

fn widened_decimal(a: &DataType, b: &DataType) -> Option<DataType> {
    use DataType::*;
    let digits = |data_type: &DataType| match *data_type {
        Decimal32(all, scale)
        | Decimal64(all, scale)
        | Decimal128(all, scale)
        | Decimal256(all, scale) => Some((i16::from(all) - i16::from(scale), scale)),
        _ => None,
    };
    let ((whole_a, scale_a), (whole_b, scale_b)) = (digits(a)?, digits(b)?);
    let scale = scale_a.max(scale_b);
    let precision = u8::try_from(whole_a.max(whole_b) + i16::from(scale)).ok()?;
    let widths = [Decimal32, Decimal64, Decimal128, Decimal256].map(|make| make(precision, scale));
    let fits = |(wide, most): &(DataType, u8)| {
        precision <= *most && wide.primitive_width() >= a.primitive_width().max(b.primitive_width())
    };
    widths.into_iter().zip([9, 18, 38, 76]).find(fits).map(|(wide, _)| wide)
}
