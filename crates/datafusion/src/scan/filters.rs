//! DataFusion's predicates as Bifolio's filters, where the two agree or one can stand in for the other.

use bifolio::{Column, ColumnPath, Filter, Literal, column};
use datafusion::arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion::logical_expr::expr::{BinaryExpr, InList, Like};
use datafusion::logical_expr::{Expr, Operator};
use datafusion::scalar::ScalarValue;

pub struct Translated {
    /// It keeps every row that the predicate does.
    pub filter: Filter,
    /// Whether it is also false and null for the same rows.
    pub is_exact: bool,
}

fn exact(filter: Filter) -> Option<Translated> {
    Some(Translated { filter, is_exact: true })
}

fn wider(filter: Filter) -> Option<Translated> {
    Some(Translated { filter, is_exact: false })
}

/// As much of all of them as translates.
pub fn conjunction(predicates: &[Expr], schema: &Schema) -> Option<Filter> {
    predicates.iter().filter_map(|it| Some(translate(it, schema)?.filter)).reduce(Filter::and)
}

pub fn translate(predicate: &Expr, schema: &Schema) -> Option<Translated> {
    match predicate {
        Expr::BinaryExpr(BinaryExpr { left, op: op @ (Operator::And | Operator::Or), right }) => {
            let join = if *op == Operator::And { Filter::and } else { Filter::or };
            match (translate(left, schema), translate(right, schema)) {
                (Some(left), Some(right)) => Some(Translated {
                    is_exact: left.is_exact && right.is_exact,
                    filter: join(left.filter, right.filter),
                }),
                (left, right) => wider(left.or(right).filter(|_| *op == Operator::And)?.filter),
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match left.as_literal() {
            Some(value) => compare(right, op.swap()?, value, schema),
            None => compare(left, *op, right.as_literal()?, schema),
        },
        // DataFusion goes on simplifying the predicates that a scan has taken over, down to a constant.
        Expr::Literal(ScalarValue::Boolean(value), _) => match value {
            Some(true) => exact(Filter::all([])),
            Some(false) => exact(Filter::any([])),
            None => wider(Filter::any([])),
        },
        Expr::Not(inner) => exact(!translate(inner, schema).filter(|it| it.is_exact)?.filter),
        Expr::IsNull(inner) => is_null(inner, schema),
        Expr::IsNotNull(inner) => exact(!is_null(inner, schema)?.filter),
        Expr::InList(list) => in_list(list, schema),
        Expr::Like(pattern) => like(pattern, schema),
        Expr::ScalarFunction(call) if let Some(test) = text_test(call.name()) => {
            let [tested, operand] = call.args.as_slice() else { return None };
            let column = target(tested, schema).filter(|it| it.data_type.is_string())?.column;
            exact(test(column, operand.as_literal()?.try_as_str()??.into()))
        }
        _ => compare(predicate, Operator::Eq, &true.into(), schema),
    }
}

/// A column or a field of a struct, and the type of its values.
struct Target {
    column: Column,
    data_type: DataType,
}

fn target(expr: &Expr, schema: &Schema) -> Option<Target> {
    fn path(expr: &Expr) -> Option<Vec<&str>> {
        match expr {
            Expr::Column(column) => Some(vec![column.name()]),
            Expr::ScalarFunction(call) if call.name() == "get_field" => {
                let (parent, names) = call.args.split_first()?;
                let names = names.iter().map(|name| name.as_literal()?.try_as_str()?);
                path(parent)?.into_iter().map(Some).chain(names).collect()
            }
            _ => None,
        }
    }
    let path = path(expr)?;
    let mut data_type = &DataType::Struct(schema.fields().clone());
    for name in &path {
        let DataType::Struct(fields) = data_type else { return None };
        data_type = fields.find(name)?.1.data_type();
    }
    let values = if let DataType::Dictionary(_, values) = data_type { values } else { data_type };
    Some(Target { column: column(ColumnPath::new(path)), data_type: values.clone() })
}

fn is_null(expr: &Expr, schema: &Schema) -> Option<Translated> {
    // Where these fail it is an error, and never null.
    match expr {
        Expr::Cast(cast) => is_null(&cast.expr, schema),
        Expr::ScalarFunction(call) if call.name() == "date_trunc" => {
            let [period, time] = call.args.as_slice() else { return None };
            period.as_literal()?.try_as_str()?.and_then(|_| is_null(time, schema))
        }
        _ => exact(target(expr, schema).filter(|it| !it.data_type.is_nested())?.column.is_null()),
    }
}

fn compare(expr: &Expr, op: Operator, value: &ScalarValue, schema: &Schema) -> Option<Translated> {
    if op == Operator::IsNotDistinctFrom {
        return match value.is_null() {
            true => is_null(expr, schema),
            false => wider(compare(expr, Operator::Eq, value, schema)?.filter),
        };
    }
    if let (Expr::Cast(cast), ScalarValue::Date32(Some(day))) = (expr, value) {
        return on_day(&cast.expr, op, *day, schema);
    }
    let Target { column, data_type } = target(expr, schema)?;
    let value = literal(value, &data_type)?;
    if data_type.is_floating() {
        // DataFusion gives NaNs a place at either end, so they have to pass.
        return wider(match op {
            Operator::Eq => column.eq(value),
            Operator::Lt | Operator::LtEq => !column.gt(value),
            Operator::Gt | Operator::GtEq => !column.lt(value),
            _ => return None,
        });
    }
    exact(match op {
        Operator::Eq => column.eq(value),
        Operator::NotEq => column.ne(value),
        Operator::Lt => column.lt(value),
        Operator::LtEq => column.le(value),
        Operator::Gt => column.gt(value),
        Operator::GtEq => column.ge(value),
        _ => return None,
    })
}

/// `CAST(timestamp AS DATE)` against a day, as a range of the timestamp.
fn on_day(timestamp: &Expr, op: Operator, day: i32, schema: &Schema) -> Option<Translated> {
    let Target { column, data_type } = target(timestamp, schema)?;
    let DataType::Timestamp(_, zone) = data_type else { return None };
    let midnight = |day: i128| match zone.as_deref() {
        None => Some(Literal::datetime(day * 86_400_000_000_000)),
        Some("UTC" | "+00:00") => Some(Literal::instant(day * 86_400_000_000_000)),
        Some(_) => None,
    };
    let start = midnight(day.into())?;
    let end = midnight(i128::from(day) + 1)?;
    exact(match op {
        Operator::Eq => column.clone().ge(start).and(column.lt(end)),
        Operator::Lt => column.lt(start),
        Operator::LtEq => column.lt(end),
        Operator::Gt => column.ge(end),
        Operator::GtEq => column.ge(start),
        _ => return None,
    })
}

fn in_list(InList { expr, list, negated }: &InList, schema: &Schema) -> Option<Translated> {
    let values = list.iter().map(Expr::as_literal).collect::<Option<Vec<_>>>()?;
    let tested = target(expr, schema).filter(|it| !it.data_type.is_floating());
    let Some(Target { column, data_type }) = tested else {
        let each =
            values.iter().map(|value| Some(compare(expr, Operator::Eq, value, schema)?.filter));
        return wider(Filter::any(each.collect::<Option<Vec<_>>>().filter(|_| !negated)?));
    };
    let values = values.iter().map(|value| literal(value, &data_type));
    let filter = column.is_in(values.collect::<Option<Vec<_>>>()?);
    exact(if *negated { !filter } else { filter })
}

fn text_test(function: &str) -> Option<fn(Column, Literal) -> Filter> {
    Some(match function {
        "contains" => Column::contains,
        "ends_with" => Column::ends_with,
        _ => return None,
    })
}

fn like(like: &Like, schema: &Schema) -> Option<Translated> {
    let column = target(&like.expr, schema).filter(|it| it.data_type.is_string())?.column;
    let pattern = like.pattern.as_literal()?.try_as_str()??;
    let start = &pattern[..pattern.find(['%', '_', '\\']).unwrap_or(pattern.len())];
    match () {
        () if like.case_insensitive || like.escape_char.is_some() => None,
        // DataFusion has rules of its own for a backslash.
        () if pattern.contains('\\') => {
            wider(column.starts_with(start)).filter(|_| !like.negated && !start.is_empty())
        }
        () if like.negated => exact(!column.like(pattern, None)),
        () => exact(column.like(pattern, None)),
    }
}

/// `None` unless it has the type of the column, as DataFusion sees to, and is ordered alike in both.
fn literal(value: &ScalarValue, column: &DataType) -> Option<Literal> {
    use ScalarValue::*;
    let nanos = |count: i64, unit: &TimeUnit| {
        let in_unit = [1_000_000_000, 1_000_000, 1_000, 1][*unit as usize];
        i128::from(count) * in_unit
    };
    let number = || match value.cast_to(&DataType::Int64) {
        Ok(Int64(number)) => number,
        _ => None,
    };
    Some(match (value, column) {
        (Dictionary(_, value), _) => return literal(value, column),
        _ if value.data_type() != *column || column.is_nested() => return None,
        _ if value.is_null() => Literal::NULL,
        (Boolean(Some(value)), _) => (*value).into(),
        (UInt64(Some(value)), _) => (*value).into(),
        (Float32(Some(value)), _) if !value.is_nan() => (*value).into(),
        (Float64(Some(value)), _) if !value.is_nan() => (*value).into(),
        (Utf8(Some(text)) | LargeUtf8(Some(text)) | Utf8View(Some(text)), _) => {
            text.as_str().into()
        }
        (Binary(Some(bytes)) | LargeBinary(Some(bytes)) | BinaryView(Some(bytes)), _) => {
            bytes.as_slice().into()
        }
        (Decimal32(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Decimal64(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Decimal128(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Decimal256(Some(digits), _, scale), _) => decimal(digits, *scale)?,
        (Date32(Some(days)), _) => Literal::date(*days),
        (_, DataType::Date64) => Literal::datetime(nanos(number()?, &TimeUnit::Millisecond)),
        (_, DataType::Timestamp(unit, None)) => Literal::datetime(nanos(number()?, unit)),
        (_, DataType::Timestamp(unit, Some(_))) => Literal::instant(nanos(number()?, unit)),
        (_, DataType::Duration(unit)) => Literal::duration(nanos(number()?, unit)),
        (_, DataType::Time32(unit) | DataType::Time64(unit)) => {
            Literal::time(nanos(number()?, unit).try_into().ok()?)
        }
        _ if column.is_integer() => number()?.into(),
        _ => return None,
    })
}

fn decimal(digits: impl std::fmt::Display, scale: i8) -> Option<Literal> {
    Literal::decimal(&format!("{digits}e{}", -i16::from(scale))).ok()
}
