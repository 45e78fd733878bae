//! DataFusion's predicates as Bifolio's filters, where the two agree or one can stand in for the other.

use bifolio::{Column, Comparison, Filter, Literal, column};
use datafusion::arrow::datatypes::{DataType, Schema};
use datafusion::logical_expr::expr::{BinaryExpr, InList, Like};
use datafusion::logical_expr::{Expr, Operator};
use datafusion::scalar::ScalarValue;

use super::literals::{literal, member};
use super::operands::{Target, field, item_type, target, text};

pub struct Translated {
    /// It keeps every row that the predicate does.
    pub filter: Filter,
    pub fit: Fit,
}

/// How closely a filter follows a predicate, from the loosest to the closest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Wider,
    /// Exact in the files whose columns can answer it. It keeps every row of the others, even if negated.
    Hint,
    /// It is also false and null for the same rows.
    Exact,
}

fn exact(filter: Filter) -> Option<Translated> {
    Some(Translated { filter, fit: Fit::Exact })
}

fn hint(filter: Filter) -> Option<Translated> {
    Some(Translated { filter: filter.into_hint(), fit: Fit::Hint })
}

fn wider(filter: Filter) -> Option<Translated> {
    Some(Translated { filter, fit: Fit::Wider })
}

impl Target {
    fn test(self, test: impl FnOnce(Column) -> Filter) -> Option<Translated> {
        let filter = test(self.column);
        if self.is_stored { exact(filter) } else { hint(filter) }
    }
}

impl Translated {
    fn negated(self) -> Option<Self> {
        (self.fit > Fit::Wider).then(|| Self { filter: !self.filter, fit: self.fit })
    }

    fn negated_if(self, is_negated: bool) -> Option<Self> {
        if is_negated { self.negated() } else { Some(self) }
    }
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
                    fit: left.fit.min(right.fit),
                    filter: join(left.filter, right.filter),
                }),
                (left, right) => wider(left.or(right).filter(|_| *op == Operator::And)?.filter),
            }
        }
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
            match (left.as_literal(), right.as_literal()) {
                (Some(value), _) => compare(right, op.swap()?, value, schema),
                (_, Some(value)) => {
                    regex(left, *op, value, schema).or_else(|| compare(left, *op, value, schema))
                }
                (None, None) => compare_columns([left, right], *op, schema),
            }
        }
        // DataFusion goes on simplifying the predicates that a scan has taken over, down to a constant.
        Expr::Literal(ScalarValue::Boolean(value), _) => match value {
            Some(true) => exact(Filter::all([])),
            Some(false) => exact(Filter::any([])),
            None => wider(Filter::any([])),
        },
        Expr::Not(inner) => translate(inner, schema)?.negated(),
        Expr::IsNull(inner) => is_null(inner, schema),
        Expr::IsNotNull(inner) => is_null(inner, schema)?.negated(),
        Expr::InList(list) => in_list(list, schema),
        Expr::Like(pattern) => like(pattern, schema),
        Expr::ScalarFunction(call) if let Some(test) = text_test(call.name()) => {
            let [tested, operand] = call.args.as_slice() else { return None };
            let operand = operand.as_literal()?.try_as_str()??;
            text(tested, schema)?.test(|column| test(column, operand.into()))
        }
        Expr::ScalarFunction(call) if call.name() == "array_has" => {
            let [list, item] = call.args.as_slice() else { return None };
            has_item(list, item.as_literal()?, schema)
        }
        _ => compare(predicate, Operator::Eq, &true.into(), schema),
    }
}

fn is_null(expr: &Expr, schema: &Schema) -> Option<Translated> {
    // Where these fail it is an error, and never null.
    match expr {
        Expr::Cast(cast) => is_null(&cast.expr, schema),
        Expr::ScalarFunction(call) if call.name() == "date_trunc" => {
            let [period, time] = call.args.as_slice() else { return None };
            period.as_literal()?.try_as_str()?.and_then(|_| is_null(time, schema))
        }
        _ => target(expr, schema).filter(|it| !it.data_type.is_nested())?.test(Column::is_null),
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
    let tested = target(expr, schema)?;
    let value = literal(value, &tested.data_type)?;
    if tested.data_type.is_floating() {
        // DataFusion gives NaNs a place at either end, so they have to pass.
        let test: fn(Column, Literal) -> Filter = match op {
            Operator::Eq => Column::eq,
            Operator::Lt | Operator::LtEq => |column, value| !column.gt(value),
            Operator::Gt | Operator::GtEq => |column, value| !column.lt(value),
            _ => return None,
        };
        return wider(tested.test(|column| test(column, value))?.filter);
    }
    let test: fn(Column, Literal) -> Filter = match comparison(op)? {
        Comparison::Eq => Column::eq,
        Comparison::Ne => Column::ne,
        Comparison::Lt => Column::lt,
        Comparison::Le => Column::le,
        Comparison::Gt => Column::gt,
        Comparison::Ge => Column::ge,
        _ => return None,
    };
    tested.test(|column| test(column, value))
}

fn comparison(op: Operator) -> Option<Comparison> {
    Some(match op {
        Operator::Eq => Comparison::Eq,
        Operator::NotEq => Comparison::Ne,
        Operator::Lt => Comparison::Lt,
        Operator::LtEq => Comparison::Le,
        Operator::Gt => Comparison::Gt,
        Operator::GtEq => Comparison::Ge,
        _ => return None,
    })
}

/// Not of floats, whose NaNs DataFusion orders.
fn compare_columns(sides: [&Expr; 2], op: Operator, schema: &Schema) -> Option<Translated> {
    let (left, left_type) = field(sides[0], schema)?;
    let (right, right_type) = field(sides[1], schema)?;
    let is_alike = left_type == right_type && !left_type.is_floating() && !left_type.is_nested();
    hint(Filter::compare(left, comparison(op).filter(|_| is_alike)?, right))
}

fn has_item(list: &Expr, item: &ScalarValue, schema: &Schema) -> Option<Translated> {
    let (path, list_type) = field(list, schema)?;
    let item = member(item, item_type(&list_type)?)?;
    hint(column(path).array_contains(item))
}

/// DataFusion matches with the same crate, and turns `regexp_like` into these operators.
fn regex(expr: &Expr, op: Operator, pattern: &ScalarValue, schema: &Schema) -> Option<Translated> {
    let (flags, is_negated) = match op {
        Operator::RegexMatch => ("", false),
        Operator::RegexIMatch => ("(?i)", false),
        Operator::RegexNotMatch => ("", true),
        Operator::RegexNotIMatch => ("(?i)", true),
        _ => return None,
    };
    let pattern = format!("{flags}{}", pattern.try_as_str()??);
    hint(text(expr, schema)?.column.regexp_matches(pattern))?.negated_if(is_negated)
}

/// `CAST(timestamp AS DATE)` against a day, as a range of the timestamp.
fn on_day(timestamp: &Expr, op: Operator, day: i32, schema: &Schema) -> Option<Translated> {
    let (path, data_type) = field(timestamp, schema)?;
    let column = column(path);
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
    let Some(tested) = tested else {
        let each =
            values.iter().map(|value| Some(compare(expr, Operator::Eq, value, schema)?.filter));
        return wider(Filter::any(each.collect::<Option<Vec<_>>>().filter(|_| !negated)?));
    };
    let values = values.iter().map(|value| literal(value, &tested.data_type));
    let values = values.collect::<Option<Vec<_>>>()?;
    tested.test(|column| column.is_in(values))?.negated_if(*negated)
}

fn text_test(function: &str) -> Option<fn(Column, Literal) -> Filter> {
    Some(match function {
        "contains" => Column::contains,
        "ends_with" => Column::ends_with,
        _ => return None,
    })
}

fn like(like: &Like, schema: &Schema) -> Option<Translated> {
    let tested = text(&like.expr, schema)?;
    let pattern = like.pattern.as_literal()?.try_as_str()??;
    let start = &pattern[..pattern.find(['%', '_', '\\']).unwrap_or(pattern.len())];
    match () {
        () if like.escape_char.is_some() => None,
        // DataFusion has rules of its own for a backslash.
        () if pattern.contains('\\') => {
            let has_prefix = !like.negated && !like.case_insensitive && !start.is_empty();
            wider(tested.test(|column| column.starts_with(start))?.filter).filter(|_| has_prefix)
        }
        () if like.case_insensitive => {
            hint(tested.column.ilike(pattern, None))?.negated_if(like.negated)
        }
        () => tested.test(|column| column.like(pattern, None))?.negated_if(like.negated),
    }
}
