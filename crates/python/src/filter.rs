//! Filters, from SQL text or from the conditions of `bifolio/_filters.py`.

use bifolio::{ColumnPath, Comparison, Filter, Literal, PathStep, column};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFloat, PyInt, PyString};

use crate::arguments::{self, required};
use crate::errors::{OrRaise, invalid};
use crate::interrupt::{abandonable, yield_to_python};

/// Parsing this much takes a few milliseconds.
const SHORT_SQL_BYTES: usize = 64 << 10;

/// A kind of constant and its value.
type Constant<'py> = (Bound<'py, PyString>, Bound<'py, PyAny>);

/// The fields of `Test` in `bifolio/_filters.py`.
type Test<'py> =
    (Bound<'py, PyAny>, String, Bound<'py, PyAny>, bool, Vec<Option<Bound<'py, PyAny>>>);

pub fn filter(filter: &Bound<PyAny>) -> PyResult<Filter> {
    if filter.is_instance_of::<PyString>() {
        return parse(filter.py(), required("filter", filter)?);
    }
    condition(&filter.py().import("bifolio._filters")?.call_method1("normalize", (filter,))?)
}

fn parse(py: Python, sql: &str) -> PyResult<Filter> {
    if sql.len() <= SHORT_SQL_BYTES {
        return sql.parse::<Filter>().or_raise();
    }
    let sql = sql.to_owned();
    abandonable(py, move || sql.parse::<Filter>())?.or_raise()
}

fn condition(node: &Bound<PyAny>) -> PyResult<Filter> {
    if node.is_instance_of::<PyString>() {
        return filter(node);
    }
    if let Some(rename) = node.getattr_opt("rename")? {
        return renamed(&filter(&node.getattr("sql")?)?, &rename);
    }
    if let Some(hinted) = node.getattr_opt("hinted")? {
        return Ok(condition(&hinted)?.into_hint());
    }
    if node.hasattr("left")? {
        return pair(node);
    }
    let Some(terms) = node.getattr_opt("terms")? else { return test(node) };
    let terms = terms.try_iter()?.enumerate().map(|(at, term)| {
        yield_to_python(node.py(), at)?;
        condition(&term?)
    });
    let terms = terms.collect::<PyResult<Vec<_>>>()?;
    Ok(if node.getattr("needs_all")?.extract()? { Filter::all(terms) } else { Filter::any(terms) })
}

fn renamed(filter: &Filter, rename: &Bound<PyAny>) -> PyResult<Filter> {
    let new_path = |path: &ColumnPath| {
        // SQL has no positions.
        let names = path.steps().iter().filter_map(|step| match step {
            PathStep::Name(name) => Some(name),
            _ => None,
        });
        arguments::path(&rename.call1((Vec::from_iter(names),))?)
    };
    let mut failure = None;
    let renamed =
        filter.map_columns(|path| new_path(path).map_err(|error| failure = Some(error)).ok());
    failure.map_or(Ok(renamed), Err)
}

fn pair(node: &Bound<PyAny>) -> PyResult<Filter> {
    let (left, operator, right, is_negated): (Bound<PyAny>, String, Bound<PyAny>, bool) =
        node.extract()?;
    let comparison = match operator.as_str() {
        "==" => Comparison::Eq,
        "!=" => Comparison::Ne,
        "<" => Comparison::Lt,
        "<=" => Comparison::Le,
        ">" => Comparison::Gt,
        ">=" => Comparison::Ge,
        _ => return Err(invalid(format!("no operator {operator:?}"))),
    };
    let pair = Filter::compare(arguments::path(&left)?, comparison, arguments::path(&right)?);
    Ok(if is_negated { !pair } else { pair })
}

fn test(node: &Bound<PyAny>) -> PyResult<Filter> {
    let (path, operator, constants, is_negated, lenses): Test = node.extract()?;
    let mut tested = column(arguments::path(&path)?);
    for key in lenses {
        tested = match key {
            Some(key) => tested.get(literal(&key)?),
            None => tested.length(),
        };
    }
    let values =
        if constants.hasattr("counts")? { times(&constants)? } else { literals(&constants)? };
    let pattern = || constants.get_item(0)?.extract::<String>();
    let value = values.first().cloned().unwrap_or(Literal::NULL);
    let test = match operator.as_str() {
        "in" => tested.is_in(values),
        "<" => tested.lt(value),
        "<=" => tested.le(value),
        ">" => tested.gt(value),
        ">=" => tested.ge(value),
        "is null" => tested.is_null(),
        "starts with" => tested.starts_with(value),
        "ends with" => tested.ends_with(value),
        "contains" => tested.contains(value),
        "like" => tested.like(&pattern()?, Some('\\')),
        "ilike" => tested.ilike(&pattern()?, Some('\\')),
        "matches" => tested.regexp_matches(value),
        "has item" => tested.array_contains(value),
        _ => return Err(invalid(format!("no operator {operator:?}"))),
    };
    Ok(if is_negated { !test } else { test })
}

fn literals(constants: &Bound<PyAny>) -> PyResult<Vec<Literal>> {
    let mut literals = Vec::with_capacity(constants.len()?);
    for (at, constant) in constants.try_iter()?.enumerate() {
        yield_to_python(constants.py(), at)?;
        literals.push(literal(&constant?)?);
    }
    Ok(literals)
}

fn times(node: &Bound<PyAny>) -> PyResult<Vec<Literal>> {
    let (kind, unit, counts): (String, i64, Vec<Option<i64>>) = node.extract()?;
    let in_unit = |count: i64| time(&kind, i128::from(count) * i128::from(unit));
    counts.into_iter().map(|count| count.map_or(Ok(Literal::NULL), in_unit)).collect()
}

fn time(kind: &str, nanoseconds: i128) -> PyResult<Literal> {
    Ok(match kind {
        "datetime" => Literal::datetime(nanoseconds),
        "instant" => Literal::instant(nanoseconds),
        "time" => Literal::time(nanoseconds.try_into()?),
        _ => Literal::duration(nanoseconds),
    })
}

fn literal(constant: &Bound<PyAny>) -> PyResult<Literal> {
    if constant.is_exact_instance_of::<PyString>() {
        return Ok(required::<&str>("filter", constant)?.into());
    } else if constant.is_exact_instance_of::<PyInt>() {
        return match constant.extract::<i64>() {
            Ok(integer) => Ok(integer.into()),
            Err(_) => Literal::decimal(constant.str()?.to_str()?).or_raise(),
        };
    } else if constant.is_exact_instance_of::<PyFloat>() {
        return Ok(constant.extract::<f64>()?.into());
    } else if constant.is_exact_instance_of::<PyBytes>() {
        return Ok(constant.extract::<&[u8]>()?.into());
    }
    let (kind, value): &Constant = &constant.extract()?;
    Ok(match kind.to_str()? {
        "bool" => value.extract::<bool>()?.into(),
        "float" => value.extract::<f64>()?.into(),
        "str" => required::<&str>("filter", value)?.into(),
        "bytes" => value.extract::<&[u8]>()?.into(),
        "decimal" => Literal::decimal(value.extract()?).or_raise()?,
        kind @ ("datetime" | "instant" | "time" | "duration") => time(kind, value.extract()?)?,
        _ => Literal::NULL,
    })
}
