//! Python arguments as the core's types.

use std::time::Duration;

use bifolio::{ColumnPath, PathStep, StringLayout};
use pyo3::buffer::{Element, PyBuffer};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyIterator, PyList, PyMapping, PyRange, PyRangeMethods, PyString, PyTuple,
};

use crate::errors::{OutOfRangeError, invalid, out_of_memory, wrong_type};
use crate::interrupt::yield_to_python;

/// An optional argument as it was given. PyO3's own conversions would raise errors that aren't ours.
pub type Any<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

/// Makes the failure of a conversion one of our errors, which names the argument.
pub fn argument_error(py: Python, name: &str, error: PyErr) -> PyErr {
    let message = format!("{name}: {}", error.value(py));
    if error.is_instance_of::<PyTypeError>(py) {
        wrong_type(message)
    } else if error.is_instance_of::<PyOverflowError>(py)
        || error.is_instance_of::<PyValueError>(py)
    {
        invalid(message)
    } else {
        error
    }
}

pub fn required<'a, 'py, T: FromPyObject<'a, 'py>>(
    name: &str,
    value: &'a Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract::<T>().map_err(|error| argument_error(value.py(), name, error.into()))
}

pub fn optional<'a, 'py, T: FromPyObject<'a, 'py>>(
    name: &str,
    value: Any<'a, 'py>,
) -> PyResult<Option<T>> {
    value.map(|value| required(name, value)).transpose()
}

/// The items of a list or any other iterable, but not the letters of a string.
pub fn items<'py>(name: &str, list: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyIterator>> {
    if list.is_instance_of::<PyString>() {
        return Err(wrong_type(format!("{name} must be a list, such as [{list:?}]")));
    }
    list.try_iter().map_err(|error| argument_error(list.py(), name, error))
}

/// The keys and values of a dict or any other mapping.
pub fn entries<'py>(
    name: &str,
    mapping: Any<'_, 'py>,
) -> PyResult<Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>)>> {
    let Some(mapping) = mapping else { return Ok(Vec::new()) };
    let wrong = |_| wrong_type(format!("{name} must be a dict"));
    mapping.cast::<PyMapping>().map_err(wrong)?.items()?.extract()
}

fn step(step: &Bound<PyAny>) -> PyResult<PathStep> {
    let named =
        step.extract().map(PathStep::Name).or_else(|_| step.extract().map(PathStep::Position));
    named.map_err(|_| wrong_type(format!("{step:?} is neither a name nor a position")))
}

pub fn path(path: &Bound<PyAny>) -> PyResult<ColumnPath> {
    if let Ok(steps) = path.cast::<PyTuple>() {
        return Ok(ColumnPath::new(
            steps.iter().map(|each| step(&each)).collect::<PyResult<Vec<_>>>()?,
        ));
    }
    Ok(match step(path)? {
        PathStep::Name(name) => name.into(),
        position => ColumnPath::new([position]),
    })
}

pub fn columns(columns: &Bound<PyAny>) -> PyResult<Vec<ColumnPath>> {
    items("columns", columns)?.map(|each| path(&each?)).collect()
}

pub fn rows(rows: &Bound<PyAny>) -> PyResult<std::ops::Range<u64>> {
    let problem = || {
        format!(
            "rows must be a range from 0 up with a step of 1, not {rows:?}; take() has any rows"
        )
    };
    let range = rows.cast::<PyRange>().map_err(|_| wrong_type(problem()))?;
    let unsigned = |end: PyResult<isize>| u64::try_from(end.ok()?).ok();
    match (unsigned(range.start()), unsigned(range.stop()), range.step()) {
        (Some(start), Some(stop), Ok(1)) => Ok(start..stop.max(start)),
        _ => Err(invalid(problem())),
    }
}

pub fn indices(indices: &Bound<PyAny>) -> PyResult<Vec<u64>> {
    let negative = |row: i64| invalid(format!("row {row} is out of range: rows count from 0"));
    let py = indices.py();
    // A one-dimensional array in this machine's byte order, as NumPy makes by default.
    if !indices.is_instance_of::<PyList>()
        && let Ok(buffer) = pyo3::buffer::PyUntypedBuffer::get(indices)
        && buffer.dimensions() == 1
    {
        match buffer.format().to_bytes() {
            b"L" | b"Q" if buffer.item_size() == 8 => return copied(py, buffer.as_typed()?),
            b"l" | b"q" if buffer.item_size() == 8 => {
                let rows = copied::<i64>(py, buffer.as_typed()?)?;
                if let Some(&row) = rows.iter().find(|&&row| row < 0) {
                    return Err(negative(row));
                }
                // This reuses the allocation.
                return Ok(rows.into_iter().map(i64::cast_unsigned).collect());
            }
            _ => {}
        }
    }
    let row = |row: &Bound<PyAny>| match (row.extract::<u64>(), row.extract::<i64>()) {
        (Ok(number), _) if !row.is_instance_of::<PyBool>() => Ok(number),
        (Err(_), Ok(number)) => Err(negative(number)),
        _ => Err(wrong_type(format!("{row:?} is no row number"))),
    };
    // Arrow's arrays, whose scalars are slow to go through.
    let indices = match indices.getattr_opt("to_pylist")? {
        Some(to_list) => to_list.call0()?,
        None => indices.clone(),
    };
    each_row(&indices, row)
}

fn copied<T: Element + Default>(py: Python, buffer: &PyBuffer<T>) -> PyResult<Vec<T>> {
    let mut copy = Vec::new();
    copy.try_reserve_exact(buffer.item_count()).map_err(|_| out_of_memory())?;
    copy.resize(buffer.item_count(), T::default());
    buffer.copy_to_slice(py, &mut copy)?;
    Ok(copy)
}

/// The `row` of each of any number of indices.
pub fn each_row(
    indices: &Bound<PyAny>,
    row: impl Fn(&Bound<PyAny>) -> PyResult<u64>,
) -> PyResult<Vec<u64>> {
    let mut rows = Vec::new();
    for index in items("indices", indices)? {
        yield_to_python(indices.py(), rows.len())?;
        rows.try_reserve(1).map_err(|_| out_of_memory())?;
        rows.push(row(&index?)?);
    }
    Ok(rows)
}

/// The row that an index means in a list of that many.
pub fn row(index: &Bound<PyAny>, rows: u64, noun: &str) -> PyResult<u64> {
    let number = index.extract::<i128>().ok().filter(|_| !index.is_instance_of::<PyBool>());
    let number = number.ok_or_else(|| {
        wrong_type(format!("{index:?} is no row number; read() and take() give many rows"))
    })?;
    let row = u64::try_from(if number < 0 { number + i128::from(rows) } else { number });
    row.ok().filter(|&row| row < rows).ok_or_else(|| {
        OutOfRangeError::new_err(format!(
            "row {number} is out of range: the {noun} has {rows} rows"
        ))
    })
}

pub fn strings(layout: &Bound<PyAny>) -> PyResult<StringLayout> {
    match required("strings", layout)? {
        "view" => Ok(StringLayout::View),
        "dictionary" => Ok(StringLayout::Dictionary),
        _ => Err(invalid(format!("strings must be \"view\" or \"dictionary\", not {layout:?}"))),
    }
}

pub fn duration(name: &str, seconds: &Bound<PyAny>) -> PyResult<Duration> {
    let seconds: f64 = required(name, seconds)?;
    if seconds >= 0.0 {
        return Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    Err(invalid(format!("{name} must be a number of seconds from 0 up, not {seconds}")))
}
