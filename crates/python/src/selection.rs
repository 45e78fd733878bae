//! The columns that `select` has left, and what names mean among those.

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use bifolio::{ColumnPath, Filter, PathStep, Query, Result, query_batch};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

pub struct Selection {
    pub schema: SchemaRef,
    /// In the terms of the whole.
    selected: Vec<Selected>,
}

struct Selected {
    path: ColumnPath,
    /// Those of the column and of the fields down to it.
    names: Vec<String>,
}

impl Selection {
    pub fn new(whole: &SchemaRef, paths: &[ColumnPath]) -> Result<Self> {
        let projected = query_batch(
            &RecordBatch::new_empty(whole.clone()),
            Query::new().columns(paths.to_vec()),
        )?;
        let schema = Schema::new_with_metadata(
            projected.schema().fields().clone(),
            whole.metadata().clone(),
        );
        let selected = |path: &ColumnPath| {
            let names = path.names_in(whole)?;
            // A position may tell two columns of one name apart.
            let has_position =
                path.steps().iter().any(|step| matches!(step, PathStep::Position(_)));
            Ok(Selected {
                path: if has_position { path.clone() } else { ColumnPath::new(names.clone()) },
                names,
            })
        };
        Ok(Self {
            schema: schema.into(),
            selected: paths.iter().map(selected).collect::<Result<_>>()?,
        })
    }

    /// Some of its own paths, or all, in the terms of the whole.
    pub fn paths(&self, own: Option<&[ColumnPath]>) -> Result<Vec<ColumnPath>> {
        let Some(own) = own else {
            return Ok(self.selected.iter().map(|it| it.path.clone()).collect());
        };
        let mut paths = Vec::new();
        for path in own {
            let names = path.names_in(&self.schema)?;
            // A struct has only the fields that were selected of it.
            let within = self.selected.iter().filter(|it| it.names.starts_with(&names));
            let within = Vec::from_iter(within.map(|it| it.path.clone()));
            paths.extend(if within.is_empty() { vec![ColumnPath::new(names)] } else { within });
        }
        Ok(paths)
    }

    /// A filter may still name a column that was left out, but its positions count those that are left.
    pub fn filter(&self, filter: &Filter) -> Filter {
        filter.map_columns(|path| {
            Some(path.names_in(&self.schema).map_or_else(|_| path.clone(), ColumnPath::new))
        })
    }

    /// Its paths as `select` takes them.
    pub fn steps<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let step = |step: &PathStep| match step {
            PathStep::Position(position) => position.into_bound_py_any(py),
            PathStep::Name(name) => name.into_bound_py_any(py),
            other => other.to_string().into_bound_py_any(py),
        };
        let tuple = |it: &Selected| {
            PyTuple::new(py, it.path.steps().iter().map(step).collect::<PyResult<Vec<_>>>()?)
        };
        self.selected.iter().map(tuple).collect()
    }
}
