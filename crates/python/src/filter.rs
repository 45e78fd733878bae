//! Filters, from SQL text or from the conditions of `bifolio/_filters.py`.

use bifolio::{ColumnPath, Filter, Literal, PathStep, column};
use pyo3::prelude::*;
use pyo3::types::{PyInt, PyString};

use crate::arguments::{self, required};
use crate::errors::{OrRaise, invalid};
use crate::interrupt::{abandonable, yield_to_python};

/// Parsing this much takes a few milliseconds.
const SHORT_SQL_BYTES: usize = 64 << 10;

/// A kind of constant and its value.
type Constant<'py> = (String, Bound<'py, PyAny>);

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

fn test(node: &Bound<PyAny>) -> PyResult<Filter> {
    let (path, operator, values, is_negated): (Bound<PyAny>, String, Bound<PyAny>, bool) =
        node.extract()?;
    let tested = column(arguments::path(&path)?);
    let values = values.try_iter()?.enumerate().map(|(at, constant)| {
        yield_to_python(node.py(), at)?;
        literal(&constant?)
    });
    let values = values.collect::<PyResult<Vec<_>>>()?;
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
        _ => return Err(invalid(format!("no operator {operator:?}"))),
    };
    Ok(if is_negated { !test } else { test })
}

fn literal(constant: &Bound<PyAny>) -> PyResult<Literal> {
    if constant.is_exact_instance_of::<PyString>() {
        return Ok(required::<&str>("filter", constant)?.into());
    } else if constant.is_exact_instance_of::<PyInt>() {
        return Literal::decimal(constant.str()?.to_str()?).or_raise();
    }
    let (kind, value): &Constant = &constant.extract()?;
    Ok(match kind.as_str() {
        "bool" => value.extract::<bool>()?.into(),
        "float" => value.extract::<f64>()?.into(),
        "str" => required::<&str>("filter", value)?.into(),
        "bytes" => value.extract::<&[u8]>()?.into(),
        "decimal" => Literal::decimal(value.extract()?).or_raise()?,
        "datetime" => Literal::datetime(value.extract()?),
        "instant" => Literal::instant(value.extract()?),
        "time" => Literal::time(value.extract()?),
        "duration" => Literal::duration(value.extract()?),
        _ => Literal::NULL,
    })
}
