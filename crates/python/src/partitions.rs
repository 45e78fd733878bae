//! Partitions, to and from the forms of `bifolio/_partitions.py`.

use std::ops::Bound::{Excluded, Included, Unbounded};

use bifolio_store::{Availability, PartitionColumn, PartitionKind, PartitionValue, Partitions};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};

use crate::arguments::{Any, entries, items, required};
use crate::errors::{OrRaise, invalid};

const MODULE: &str = "bifolio._partitions";

#[derive(FromPyObject)]
enum Value {
    Boolean(bool),
    Integer(i64),
    Text(String),
    /// A unit, and how many of it since 1970.
    Time(String, i64),
}

/// A first value, a last one, and whether that is included.
type Span = (Option<Value>, Option<Value>, bool);
/// A column, with its values and its spans.
type Choices = (String, Vec<Option<Value>>, Vec<Span>);

impl From<Value> for PartitionValue {
    fn from(value: Value) -> Self {
        match value {
            Value::Boolean(value) => value.into(),
            Value::Integer(value) => value.into(),
            Value::Text(text) => text.into(),
            Value::Time(unit, days) if unit == "days" => Self::Date(days as i32),
            Value::Time(_, micros) => Self::Timestamp(micros),
        }
    }
}

fn export(py: Python, value: &PartitionValue) -> PyResult<Py<PyAny>> {
    match value {
        PartitionValue::Null => Ok(py.None()),
        PartitionValue::Boolean(value) => value.into_py_any(py),
        PartitionValue::Integer(value) => value.into_py_any(py),
        PartitionValue::Text(text) => text.into_py_any(py),
        PartitionValue::Date(days) => ("days", days).into_py_any(py),
        PartitionValue::Timestamp(micros) => ("microseconds", micros).into_py_any(py),
        other => other.to_string().into_py_any(py),
    }
}

fn named<'a>(
    py: Python,
    values: impl IntoIterator<Item = (&'a String, &'a PartitionValue)>,
) -> PyResult<Vec<(&'a String, Py<PyAny>)>> {
    values.into_iter().map(|(name, value)| Ok((name, export(py, value)?))).collect()
}

pub fn chosen(partitions: &Bound<PyAny>) -> PyResult<Partitions> {
    let columns = partitions.py().import(MODULE)?.call_method1("normalize", (partitions,))?;
    let (columns,): (Vec<Choices>,) = required("partitions", &columns)?;
    let mut partitions = Partitions::all();
    for (column, values, spans) in columns {
        partitions = partitions.values(&column, values);
        for (first, last, has_last) in spans {
            let [first, last] = [first, last].map(|end| end.map(PartitionValue::from));
            let last = last.map_or(Unbounded, if has_last { Included } else { Excluded });
            partitions = partitions.range(&column, (first.map_or(Unbounded, Included), last));
        }
    }
    Ok(partitions)
}

/// From names, or from names with their kinds.
pub fn columns(partition_by: Any, needed: &Bound<PyAny>) -> PyResult<Vec<PartitionColumn>> {
    let column = |name: &Bound<PyAny>, kind: Any| {
        let kind = match kind.filter(|kind| !kind.is_none()) {
            Some(kind) => required::<&str>("partition_by", kind)?.parse().or_raise()?,
            None => PartitionKind::ByType,
        };
        Ok(PartitionColumn::new(required::<String>("partition_by", name)?, kind))
    };
    let mut columns: Vec<_> = match partition_by {
        Some(names) if names.cast::<PyMapping>().is_err() => {
            items("partition_by", names)?.map(|name| column(&name?, None)).collect()
        }
        _ => {
            let kinds = entries("partition_by", partition_by)?;
            kinds.iter().map(|(name, kind)| column(name, Some(kind))).collect::<PyResult<_>>()
        }
    }?;
    for name in items("required", needed)? {
        let name: String = required("required", &name?)?;
        let unknown = || invalid(format!("{name:?} is required, and so has to be in partition_by"));
        columns.iter_mut().find(|column| column.name == name).ok_or_else(unknown)?.required = true;
    }
    Ok(columns)
}

/// The inverse of `columns`, for `partition_by`.
pub fn kinds<'py>(py: Python<'py>, columns: &[PartitionColumn]) -> PyResult<Bound<'py, PyDict>> {
    let kinds = PyDict::new(py);
    for PartitionColumn { name, kind, .. } in columns {
        kinds.set_item(name, (*kind != PartitionKind::ByType).then(|| kind.to_string()))?;
    }
    Ok(kinds)
}

pub fn required_names(columns: Vec<PartitionColumn>) -> Vec<String> {
    columns.into_iter().filter(|column| column.required).map(|column| column.name).collect()
}

pub fn list<'py>(
    py: Python<'py>,
    table: &bifolio_store::Table,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let columns = table.partition_by();
    let module = py.import(MODULE)?;
    let each = py.detach(|| table.partitions()).into_iter().map(|partition| {
        let values = columns.iter().map(|column| &column.name).zip(&partition.values);
        module.call_method1("partition", (named(py, values)?, partition.rows))
    });
    each.collect()
}

pub fn availability<'py>(py: Python<'py>, found: &Availability) -> PyResult<Bound<'py, PyAny>> {
    let pair = |first, last| Ok((export(py, first)?, export(py, last)?));
    let ends = pair(
        found.min.as_ref().unwrap_or(&PartitionValue::Null),
        found.max.as_ref().unwrap_or(&PartitionValue::Null),
    )?;
    let holes = found.holes.iter().map(|hole| pair(&hole.first, &hole.last));
    let groups =
        found.groups.iter().map(|(values, own)| Ok((named(py, values)?, availability(py, own)?)));
    let holes = holes.collect::<PyResult<Vec<_>>>()?;
    let groups = groups.collect::<PyResult<Vec<_>>>()?;
    let fields = (&found.column, ends, holes, found.valid_through, groups);
    py.import(MODULE)?.call_method1("availability", fields)
}
