//! Python arguments as the core's types.

use std::collections::HashMap;
use std::path::PathBuf;

use bifolio::{ColumnPath, Filter, Literal, Location, Step, StringLayout, column};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;
use pyo3::types::{PyRange, PyRangeMethods, PyString, PyTuple};

use crate::errors::{OrRaise, invalid};

pub fn location(
    path: PathBuf,
    storage_options: Option<HashMap<String, Bound<PyAny>>>,
) -> PyResult<Location> {
    let as_text = |(key, value): (String, Bound<PyAny>)| match value.extract::<bool>() {
        Ok(flag) => Ok((key, flag.to_string())),
        Err(_) => Ok((key, value.str()?.to_string())),
    };
    let options =
        storage_options.into_iter().flatten().map(as_text).collect::<PyResult<Vec<_>>>()?;
    match path.to_str() {
        Some(text) => Location::parse(text, &options).or_raise(),
        None => Ok(path.into()),
    }
}

fn step(step: &Bound<PyAny>) -> PyResult<Step> {
    let named = step.extract().map(Step::Name).or_else(|_| step.extract().map(Step::Position));
    named.map_err(|_| invalid(format!("{step:?} is neither a name nor a position")))
}

pub fn path(path: &Bound<PyAny>) -> PyResult<ColumnPath> {
    if let Ok(steps) = path.cast::<PyTuple>() {
        return Ok(ColumnPath::new(
            steps.iter().map(|each| step(&each)).collect::<PyResult<Vec<_>>>()?,
        ));
    }
    Ok(match step(path)? {
        Step::Name(name) => name.into(),
        position => ColumnPath::new([position]),
    })
}

pub fn columns(columns: &Bound<PyAny>) -> PyResult<Vec<ColumnPath>> {
    if columns.is_instance_of::<PyString>() {
        return Err(invalid(format!("columns must be a list, such as [{columns:?}]")));
    }
    columns.try_iter()?.map(|each| path(&each?)).collect()
}

pub fn rows(rows: &Bound<PyAny>) -> PyResult<std::ops::Range<u64>> {
    let wrong = || {
        invalid(format!(
            "rows must be a range from 0 up with a step of 1, not {rows:?}; take() has any rows"
        ))
    };
    let range = rows.cast::<PyRange>().map_err(|_| wrong())?;
    match (u64::try_from(range.start()?), u64::try_from(range.stop()?), range.step()?) {
        (Ok(start), Ok(stop), 1) => Ok(start..stop.max(start)),
        _ => Err(wrong()),
    }
}

pub fn indices(indices: &Bound<PyAny>) -> PyResult<Vec<u64>> {
    let out_of_range = |row: &dyn std::fmt::Display| {
        invalid(format!("row {row} is out of range: rows count from 0"))
    };
    let py = indices.py();
    // A one-dimensional array in this machine's byte order, as NumPy makes by default.
    if !indices.is_instance_of::<pyo3::types::PyList>()
        && let Ok(buffer) = pyo3::buffer::PyUntypedBuffer::get(indices)
        && buffer.dimensions() == 1
    {
        match buffer.format().to_bytes() {
            b"L" | b"Q" if buffer.item_size() == 8 => return buffer.as_typed::<u64>()?.to_vec(py),
            b"l" | b"q" if buffer.item_size() == 8 => {
                let rows: &PyBuffer<i64> = buffer.as_typed()?;
                return rows
                    .to_vec(py)?
                    .iter()
                    .map(|row| u64::try_from(*row).map_err(|_| out_of_range(row)))
                    .collect();
            }
            _ => {}
        }
    }
    let row = |row: Bound<PyAny>| match (row.extract::<u64>(), row.extract::<i64>()) {
        (Ok(number), _) if !row.is_instance_of::<pyo3::types::PyBool>() => Ok(number),
        (Err(_), Ok(negative)) => Err(out_of_range(&negative)),
        _ => Err(invalid(format!("{row:?} is no row number"))),
    };
    // Arrow's arrays, whose scalars are slow to go through.
    let indices = match indices.getattr_opt(pyo3::intern!(py, "to_pylist"))? {
        Some(to_list) => to_list.call0()?,
        None => indices.clone(),
    };
    indices.try_iter()?.map(|each| row(each?)).collect()
}

pub fn strings(layout: &str) -> PyResult<StringLayout> {
    match layout {
        "view" => Ok(StringLayout::View),
        "dictionary" => Ok(StringLayout::Dictionary),
        _ => Err(invalid(format!("strings must be \"view\" or \"dictionary\", not {layout:?}"))),
    }
}

/// A column, an operator and its constants, as `bifolio/_filters.py` makes them.
type Term<'py> = (Bound<'py, PyAny>, String, Vec<(String, Bound<'py, PyAny>)>);

pub fn filter(filter: &Bound<PyAny>) -> PyResult<Filter> {
    if let Ok(sql) = filter.extract::<&str>() {
        return sql.parse::<Filter>().or_raise();
    }
    let normalize = filter.py().import("bifolio._filters")?.getattr("normalize")?;
    let alternatives: Vec<Vec<Term>> = normalize.call1((filter,))?.extract()?;
    let all = |terms: Vec<Term>| {
        terms.into_iter().map(term).collect::<PyResult<Vec<_>>>().map(Filter::all)
    };
    alternatives.into_iter().map(all).collect::<PyResult<Vec<_>>>().map(Filter::any)
}

fn term((tested, operator, values): Term) -> PyResult<Filter> {
    let (tested, values) =
        (column(path(&tested)?), values.iter().map(literal).collect::<PyResult<Vec<_>>>()?);
    let value = values.first().cloned().unwrap_or(Literal::NULL);
    Ok(match operator.as_str() {
        "=" | "==" | "in" => tested.is_in(values),
        "!=" | "not in" => !tested.is_in(values),
        "<" => tested.lt(value),
        "<=" => tested.le(value),
        ">" => tested.gt(value),
        ">=" => tested.ge(value),
        _ => {
            return Err(invalid(format!(
                "no operator {operator:?}: use ==, !=, <, <=, >, >=, in or not in"
            )));
        }
    })
}

fn literal((kind, value): &(String, Bound<PyAny>)) -> PyResult<Literal> {
    Ok(match kind.as_str() {
        "bool" => value.extract::<bool>()?.into(),
        "float" => value.extract::<f64>()?.into(),
        "str" => value.extract::<&str>()?.into(),
        "bytes" => value.extract::<&[u8]>()?.into(),
        "decimal" => Literal::decimal(value.extract()?).or_raise()?,
        "datetime" => Literal::datetime(value.extract()?),
        "instant" => Literal::instant(value.extract()?),
        "time" => Literal::time(value.extract()?),
        "duration" => Literal::duration(value.extract()?),
        _ => Literal::NULL,
    })
}
