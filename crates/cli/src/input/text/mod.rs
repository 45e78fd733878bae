//! CSV and JSON. One thread cuts the text into blocks of whole rows, which any thread can then parse.

mod block;
mod csv;
mod cut;
mod decode;
mod json;
mod reader;

use anyhow::Result;
use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{Fields, SchemaRef};
pub use block::{Block, Reading};
pub use reader::Blocks;

use super::typing::{Notations, Shape, Spelling};

pub struct Parsed {
    pub batch: RecordBatch,
    pub notations: Notations,
}

impl Block {
    /// What its cells show about the types.
    pub fn survey(&self) -> Result<Shape> {
        match &self.reading.dialect {
            Some(dialect) => Ok(csv::Table::new(self, dialect)?.survey()),
            None => json::survey(self),
        }
    }

    /// Its rows in `schema`, spelled as was settled for `shape`.
    pub fn parse(&self, schema: &SchemaRef, shape: &Shape) -> Result<Parsed> {
        let fields = schema.fields();
        let mut notations = Notations::default();
        let (rows, columns) = match &self.reading.dialect {
            Some(dialect) => {
                let table = csv::Table::new(self, dialect)?;
                notations = table.notations(fields, shape);
                (table.num_rows(), table.columns(fields, shape)?)
            }
            None => (self.objects.len(), json::columns(self, fields, shape)?),
        };
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(schema.clone(), columns, &options)?;
        Ok(Parsed { batch, notations })
    }

    /// How it writes the `fields` that are numbers. JSON says itself what is a number, so it has no say.
    pub fn notations(&self, fields: &Fields, shape: &Shape) -> Result<Notations> {
        let Some(dialect) = &self.reading.dialect else { return Ok(Notations::default()) };
        Ok(csv::Table::new(self, dialect)?.notations(fields, shape))
    }

    /// How it spells each number of the `fields`.
    pub fn spellings(&self, fields: &Fields, shape: &Shape) -> Result<Vec<Spelling>> {
        let Some(dialect) = &self.reading.dialect else { return Ok(Vec::new()) };
        Ok(csv::Table::new(self, dialect)?.spellings(fields, shape))
    }
}
