//! What DataFusion's predicates test: columns, their fields, their lengths and the values in their maps.

use bifolio::{Column, ColumnPath, column};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::ScalarFunction;

use super::literals::member;

/// What is tested, and the type of its values.
pub struct Target {
    pub column: Column,
    pub data_type: DataType,
    /// Whether it is a column or a field of a struct, and not derived from one.
    pub is_stored: bool,
}

pub fn target(expr: &Expr, schema: &Schema) -> Option<Target> {
    if let Some((path, data_type)) = field(expr, schema) {
        return Some(Target { column: column(path), data_type, is_stored: true });
    }
    let Expr::ScalarFunction(call) = expr else { return None };
    if call.name() == "get_field" { map_value(call, schema) } else { length(call, schema) }
}

pub fn text(expr: &Expr, schema: &Schema) -> Option<Target> {
    target(expr, schema).filter(|it| it.data_type.is_string())
}

/// A column or a field of a struct, and the type of its values.
pub fn field(expr: &Expr, schema: &Schema) -> Option<(ColumnPath, DataType)> {
    field_at(names(expr)?, schema)
}

pub fn item_type(list: &DataType) -> Option<&DataType> {
    use DataType::*;
    let (List(item) | LargeList(item) | FixedSizeList(item, _)) = list else { return None };
    Some(item.data_type())
}

fn names(expr: &Expr) -> Option<Vec<&str>> {
    match expr {
        Expr::Column(column) => Some(vec![column.name()]),
        Expr::ScalarFunction(call) if call.name() == "get_field" => names_in(&call.args),
        _ => None,
    }
}

/// The names in some arguments of `get_field`.
fn names_in(arguments: &[Expr]) -> Option<Vec<&str>> {
    let (parent, fields) = arguments.split_first()?;
    let fields = fields.iter().map(|name| name.as_literal()?.try_as_str()?);
    names(parent)?.into_iter().map(Some).chain(fields).collect()
}

fn field_at(names: Vec<&str>, schema: &Schema) -> Option<(ColumnPath, DataType)> {
    let mut data_type = &DataType::Struct(schema.fields().clone());
    for name in &names {
        let DataType::Struct(fields) = data_type else { return None };
        data_type = fields.find(name)?.1.data_type();
    }
    let values = if let DataType::Dictionary(_, values) = data_type { values } else { data_type };
    Some((ColumnPath::new(names), values.clone()))
}

fn map_value(call: &ScalarFunction, schema: &Schema) -> Option<Target> {
    let (key, map) = call.args.split_last()?;
    let (path, DataType::Map(entries, _)) = field_at(names_in(map)?, schema)? else { return None };
    let DataType::Struct(parts) = entries.data_type() else { return None };
    let [keys, values] = &parts[..] else { return None };
    let column = column(path).get(member(key.as_literal()?, keys.data_type())?);
    Some(Target { column, data_type: values.data_type().clone(), is_stored: false })
}

fn length(call: &ScalarFunction, schema: &Schema) -> Option<Target> {
    let [measured] = call.args.as_slice() else { return None };
    let Target { column, data_type, .. } = target(measured, schema)?;
    let items = item_type(&data_type);
    let is_length = match call.name() {
        "character_length" => data_type.is_string(),
        "array_length" => items.is_some(),
        // It counts the innermost items of nested lists.
        "cardinality" if let Some(items) = items => !items.is_nested(),
        "cardinality" => matches!(data_type, DataType::Map(..)),
        _ => false,
    };
    if !is_length {
        return None;
    }
    let data_type = call.func.return_type(&[data_type]).ok()?;
    Some(Target { column: column.length(), data_type, is_stored: false })
}
