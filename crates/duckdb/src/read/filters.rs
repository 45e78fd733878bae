//! DuckDB's filters as Bifolio's. DuckDB tests the rows again, so a translation may keep too many, but
//! never too few.

use arrow_schema::{DataType, Fields, Schema};
use bifolio::{Column, ColumnPath, Filter, PathStep, column};
use libduckdb_sys::v2::DUCKDB_V2_EXPRESSION_TYPE::{self as Kind, *};

use super::literals::{is_finer_time, literal};
use crate::api::{Expression, Value};

/// As much of all of them as translates.
pub fn conjunction(filters: &[Expression], schema: &Schema) -> Option<Filter> {
    filters.iter().filter_map(|filter| rows_where(filter, true, schema)).reduce(Filter::and)
}

/// A filter that keeps every row for which the expression has that outcome.
fn rows_where(expression: &Expression, outcome: bool, schema: &Schema) -> Option<Filter> {
    if let Some(tested) = Target::of(expression, schema) {
        return (*tested.data_type == DataType::Boolean).then(|| tested.column().eq(outcome));
    }
    match expression {
        Expression::Operator(kind, operands) => of_operator(*kind, operands, outcome, schema),
        Expression::Function(name, arguments) => {
            Some(with_outcome(text_test(name, arguments, schema)?, outcome))
        }
        _ => None,
    }
}

/// Of a filter that is false and null for just the rows that DuckDB's is.
fn with_outcome(filter: Filter, outcome: bool) -> Filter {
    if outcome { filter } else { !filter }
}

fn of_operator(
    kind: Kind,
    operands: &[Expression],
    outcome: bool,
    schema: &Schema,
) -> Option<Filter> {
    let each = operands.iter().map(|operand| rows_where(operand, outcome, schema));
    match (kind, operands, outcome) {
        (DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND, _, true)
        | (DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR, _, false) => {
            each.flatten().reduce(Filter::and)
        }
        (
            DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_AND | DUCKDB_V2_EXPRESSION_TYPE_CONJUNCTION_OR,
            ..,
        ) => each.collect::<Option<Vec<_>>>().map(Filter::any),
        (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_NOT, [inner], _) => rows_where(inner, !outcome, schema),
        (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NULL, [tested], _) => {
            is_null(tested, outcome, schema)
        }
        (DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_IS_NOT_NULL, [tested], _) => {
            is_null(tested, !outcome, schema)
        }
        (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_IN, [tested, listed @ ..], _) => {
            is_in(tested, listed, outcome, schema)
        }
        (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_IN, [tested, listed @ ..], _) => {
            is_in(tested, listed, !outcome, schema)
        }
        // DuckDB doesn't say whether the bounds are included.
        (DUCKDB_V2_EXPRESSION_TYPE_COMPARE_BETWEEN, [tested, low, high], true) => {
            let tested = Target::compared(tested, low.constant()?, schema)?;
            let low = literal(low.constant()?, tested.data_type)?;
            let high = literal(high.constant()?, tested.data_type)?;
            Some(tested.column().between(low, high))
        }
        (_, [Expression::Constant(value), tested], _) => {
            compare(tested, mirrored(kind), value, outcome, schema)
        }
        (_, [tested, Expression::Constant(value)], _) => {
            compare(tested, kind, value, outcome, schema)
        }
        _ => None,
    }
}

fn is_null(tested: &Expression, outcome: bool, schema: &Schema) -> Option<Filter> {
    let tested = Target::of(tested, schema)?;
    // Arrow and DuckDB differ on when a union is null.
    let is_union = matches!(tested.data_type, DataType::Union(..));
    (!is_union).then(|| with_outcome(tested.column().is_null(), outcome))
}

fn is_in(
    tested: &Expression,
    listed: &[Expression],
    outcome: bool,
    schema: &Schema,
) -> Option<Filter> {
    let mut constants = listed.iter().map(Expression::constant).collect::<Option<Vec<_>>>()?;
    // A null in the list makes it true of no more rows.
    constants.retain(|value| !(outcome && value.is_null().unwrap_or(false)));
    let tested = Target::compared(tested, constants.first()?, schema)?;
    let values = constants.iter().map(|value| literal(value, tested.data_type));
    let values = values.collect::<Option<Vec<_>>>()?;
    Some(with_outcome(tested.column().is_in(values), outcome))
}

/// The same comparison with its sides swapped.
fn mirrored(kind: Kind) -> Kind {
    match kind {
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN => DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN => DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN,
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO => {
            DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO
        }
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO => {
            DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO
        }
        other => other,
    }
}

fn compare(
    tested: &Expression,
    kind: Kind,
    value: &Value,
    outcome: bool,
    schema: &Schema,
) -> Option<Filter> {
    let tested = Target::compared(tested, value, schema)?;
    let value = literal(value, tested.data_type)?;
    let column = tested.column();
    // To DuckDB, NaN is greater than all numbers. So "greater" is written as "not less", which it passes.
    let filter = match kind {
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_EQUAL => column.eq(value),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOTEQUAL => column.ne(value),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHAN => column.lt(value),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_LESSTHANOREQUALTO => column.le(value),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHAN => !column.le(value),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_GREATERTHANOREQUALTO => !column.lt(value),
        DUCKDB_V2_EXPRESSION_TYPE_COMPARE_NOT_DISTINCT_FROM if outcome => column.eq(value),
        _ => return None,
    };
    Some(with_outcome(filter, outcome))
}

fn text_test(function: &str, arguments: &[Expression], schema: &Schema) -> Option<Filter> {
    let [tested, Expression::Constant(operand)] = arguments else { return None };
    let column = Target::of(tested, schema).filter(|it| it.data_type.is_string())?.column();
    let operand = operand.text().ok()?;
    Some(match function {
        "prefix" | "starts_with" | "^@" => column.starts_with(operand),
        "suffix" | "ends_with" => column.ends_with(operand),
        "contains" => column.contains(operand),
        "~~" => column.like(&operand, None),
        "!~~" => !column.like(&operand, None),
        _ => return None,
    })
}

/// A column or a field of a struct, and the type of its values.
struct Target<'a> {
    path: Vec<PathStep>,
    data_type: &'a DataType,
}

impl<'a> Target<'a> {
    fn of(expression: &Expression, schema: &'a Schema) -> Option<Self> {
        match expression {
            Expression::Column(position) => Self::of_field(Vec::new(), schema.fields(), *position),
            Expression::Function(name, arguments) if name == "struct_extract" => {
                let [parent, Expression::Constant(name)] = arguments.as_slice() else {
                    return None;
                };
                let parent = Self::of(parent, schema)?;
                let DataType::Struct(fields) = parent.data_type else { return None };
                let position = position_of(&name.text().ok()?, fields)?;
                Self::of_field(parent.path, fields, position)
            }
            _ => None,
        }
    }

    /// DuckDB casts a column to the type of the constant that it is compared with.
    fn compared(expression: &Expression, constant: &Value, schema: &'a Schema) -> Option<Self> {
        let Expression::Operator(DUCKDB_V2_EXPRESSION_TYPE_OPERATOR_CAST, inner) = expression
        else {
            return Self::of(expression, schema);
        };
        Self::of(inner.first()?, schema).filter(|it| is_finer_time(constant, it.data_type))
    }

    fn of_field(mut path: Vec<PathStep>, fields: &'a Fields, position: usize) -> Option<Self> {
        path.push(position.into());
        let data_type = match fields.get(position)?.data_type() {
            DataType::Dictionary(_, values) => values,
            DataType::RunEndEncoded(_, values) => values.data_type(),
            plain => plain,
        };
        Some(Self { path, data_type })
    }

    fn column(self) -> Column {
        column(ColumnPath::new(self.path))
    }
}

/// DuckDB ignores the case of names.
fn position_of(name: &str, fields: &Fields) -> Option<usize> {
    let mut matches = (0..fields.len()).filter(|&at| fields[at].name().eq_ignore_ascii_case(name));
    matches.next().filter(|_| matches.next().is_none())
}
