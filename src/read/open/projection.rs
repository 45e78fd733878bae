//! The columns that a query reads, cut down to the fields that it names.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaBuilder, SchemaRef};

use super::column::{OpenColumn, OpenLeaf};
use crate::column::{Node, PathStep, StringLayout};
use crate::{Error, Result};

/// The name of the column that [`Query::row_numbers`](crate::Query::row_numbers) adds.
pub const ROW_NUMBER: &str = "_row";

/// Trees that are read side by side.
#[derive(Clone)]
pub struct Projection {
    pub schema: SchemaRef,
    pub outputs: Vec<Output>,
    /// The leaves of each output in turn.
    pub leaves: Arc<[Arc<OpenLeaf>]>,
    /// For each leaf, whether it is read as keys into shared strings.
    pub shares_strings: Vec<bool>,
    /// Each dictionary directly in an output.
    pub dictionaries: Vec<DictionaryField>,
    /// Whether the schema ends with a column for the number of each row.
    pub has_row_numbers: bool,
}

#[derive(Clone)]
pub struct Output {
    pub column: Arc<OpenColumn>,
    pub node: Node,
}

#[derive(Clone, Copy)]
pub struct DictionaryField {
    pub output: usize,
    pub tree: usize,
}

impl Output {
    pub fn of(
        column: &Arc<OpenColumn>,
        paths: &[Vec<PathStep>],
        strings: StringLayout,
    ) -> Result<Self> {
        let paths: Vec<&[PathStep]> = paths.iter().map(Vec::as_slice).collect();
        Ok(Self { node: column.shape.trees[0].project(&paths, strings)?, column: column.clone() })
    }
}

impl Projection {
    /// Of outputs that are all parts of `tree` in their columns.
    pub fn new(
        outputs: Vec<Output>,
        tree: usize,
        metadata: BTreeMap<String, String>,
    ) -> Result<Self> {
        let mut leaves = Vec::new();
        let mut shares_strings = Vec::new();
        let mut dictionaries = Vec::new();
        let mut numbers = Vec::new();
        for (output, Output { column, node }) in outputs.iter().enumerate() {
            node.leaves(&mut numbers);
            for leaf in numbers.drain(..) {
                leaves.push(column.leaf(tree, leaf)?);
            }
            node.dictionaries(&mut numbers);
            dictionaries.extend(numbers.drain(..).map(|tree| DictionaryField { output, tree }));
            node.shares_strings(&mut shares_strings);
        }
        let fields: Vec<_> = outputs.iter().map(|output| output.node.field.clone()).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        Ok(Self {
            schema,
            outputs,
            leaves: leaves.into(),
            shares_strings,
            dictionaries,
            has_row_numbers: false,
        })
    }

    pub fn with_row_numbers(&self) -> Result<Self> {
        if self.schema.fields().find(ROW_NUMBER).is_some() {
            return Err(Error::invalid(format!(
                "row numbers can't be added beside a column named {ROW_NUMBER:?}"
            )));
        }
        let mut schema = SchemaBuilder::from(&*self.schema);
        schema.push(Field::new(ROW_NUMBER, DataType::Int64, false));
        Ok(Self { schema: Arc::new(schema.finish()), has_row_numbers: true, ..self.clone() })
    }
}
