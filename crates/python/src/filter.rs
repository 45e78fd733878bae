//! Filters, from SQL text or from the conditions of `bifolio/_filters.py`.

use bifolio::{Filter, Literal, column};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::arguments::{self, required};
use crate::errors::{OrRaise, invalid};

/// A kind of constant and its value.
type Constant<'py> = (String, Bound<'py, PyAny>);

pub fn filter(filter: &Bound<PyAny>) -> PyResult<Filter> {
    if filter.is_instance_of::<PyString>() {
        return required::<&str>("filter", filter)?.parse::<Filter>().or_raise();
    }
    condition(&filter.py().import("bifolio._filters")?.call_method1("normalize", (filter,))?)
}

fn condition(node: &Bound<PyAny>) -> PyResult<Filter> {
    if node.is_instance_of::<PyString>() {
        return filter(node);
    }
    let Some(terms) = node.getattr_opt("terms")? else { return test(node) };
    let terms = terms.try_iter()?.map(|term| condition(&term?)).collect::<PyResult<Vec<_>>>()?;
    Ok(if node.getattr("needs_all")?.extract()? { Filter::all(terms) } else { Filter::any(terms) })
}

fn test(node: &Bound<PyAny>) -> PyResult<Filter> {
    let (path, operator, values, is_negated): (Bound<PyAny>, String, Vec<Constant>, bool) =
        node.extract()?;
    let (tested, values) = (
        column(arguments::path(&path)?),
        values.iter().map(literal).collect::<PyResult<Vec<_>>>()?,
    );
    let value = values.first().cloned().unwrap_or(Literal::NULL);
    let test = match operator.as_str() {
        "in" => tested.is_in(values),
        "<" => tested.lt(value),
        "<=" => tested.le(value),
        ">" => tested.gt(value),
        ">=" => tested.ge(value),
        "is null" => tested.is_null(),
        "starts with" => tested.starts_with(value),
        _ => return Err(invalid(format!("no operator {operator:?}"))),
    };
    Ok(if is_negated { !test } else { test })
}

fn literal((kind, value): &Constant) -> PyResult<Literal> {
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
