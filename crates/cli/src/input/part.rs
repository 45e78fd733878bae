//! The rows of one input, and its name in their errors.

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use itertools::Itertools;

use crate::exit::Status;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>>>;

pub struct Rows<'a> {
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>,
}

impl Rows<'static> {
    pub fn new<E: Into<anyhow::Error>>(
        schema: SchemaRef,
        batches: impl Iterator<Item = Result<RecordBatch, E>> + 'static,
    ) -> Self {
        Self { schema, batches: Box::new(batches.map(|batch| batch.map_err(Into::into))) }
    }
}

/// One input's rows. Nothing is open until the first are taken.
pub struct Part<'a> {
    pub name: &'a str,
    pub schema: SchemaRef,
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>,
    /// The columns of `schema` that only other inputs have.
    pub absent: Vec<String>,
}

impl<'a> Part<'a> {
    pub fn new(
        name: &'a str,
        schema: SchemaRef,
        open: impl FnOnce() -> Result<Batches> + 'a,
    ) -> Self {
        let opened = std::iter::once_with(open).flatten_ok().map(Result::flatten);
        let batches = opened.map(|batch| batch.map_err(|error| in_input(name, error)));
        Self { name, schema, batches: Box::new(batches), absent: Vec::new() }
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.schema.fields().find(name).is_some() && !self.absent.iter().any(|it| it == name)
    }
}

/// Puts an input's name before what is wrong with it, unless that is there.
pub fn in_input(name: &str, error: anyhow::Error) -> anyhow::Error {
    let error = Status::BadInput.by_default(error);
    if error.to_string().starts_with(&format!("{name}: ")) {
        error
    } else {
        error.context(name.to_owned())
    }
}
