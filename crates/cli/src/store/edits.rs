//! The commands that change the rows and the columns of a table.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, NullArray, RecordBatch, StringArray};
use arrow_schema::Schema;
use bifolio::Filter;

use super::ingest;
use crate::arguments::Storage;
use crate::display::{count, tell};
use crate::exit::Status;
use crate::input::single_value;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Delete the rows that pass a filter
    #[command(after_help = "Example:\n  bifolio store delete shop orders --where \"user = 17\"")]
    Delete {
        #[command(flatten)]
        target: Target,
        /// A condition in SQL
        #[arg(long = "where", value_name = "CONDITION")]
        filter: String,
    },
    /// Set some columns of the rows that pass a filter. For formulas, use UPDATE in `bifolio sql`
    #[command(
        after_help = "Example:\n  bifolio store update shop orders --set state=sent --where \"id IN (1, 2)\""
    )]
    Update {
        #[command(flatten)]
        target: Target,
        /// A column and its new value, which is read in the column's type
        #[arg(long, value_name = "COLUMN=VALUE", value_parser = parse_pair, required_unless_present = "set_null")]
        set: Vec<Pair>,
        /// A column to make null
        #[arg(long, value_name = "COLUMN")]
        set_null: Vec<String>,
        /// A condition in SQL
        #[arg(long = "where", value_name = "CONDITION")]
        filter: String,
    },
    Upsert(ingest::Upsert),
    /// Give columns other names
    RenameColumns {
        #[command(flatten)]
        target: Target,
        #[arg(value_name = "OLD=NEW", value_parser = parse_pair, required = true)]
        names: Vec<Pair>,
    },
    /// Remove columns
    DropColumns {
        #[command(flatten)]
        target: Target,
        /// Their names
        #[arg(required = true)]
        columns: Vec<String>,
    },
    /// Remove a table and its tags
    DropTable(Target),
    /// Give a table a key index for a column, which writes its files again
    CreateIndex {
        #[command(flatten)]
        target: Target,
        /// The name of a top-level column
        column: String,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// A folder or a URL
    pub store: String,
    pub table: String,
}

#[derive(Clone)]
pub struct Pair {
    column: String,
    text: String,
}

fn parse_pair(pair: &str) -> Result<Pair> {
    let (column, text) = pair.split_once('=').context("expected a column, = and more")?;
    Ok(Pair { column: column.into(), text: text.into() })
}

impl Pair {
    /// An unknown column is left for the store to refuse.
    fn value_in(&self, schema: &Schema) -> Result<ArrayRef> {
        let text = Arc::new(StringArray::from(vec![self.text.as_str()]));
        let field = schema.field_with_name(&self.column).ok();
        let Some(field) = field.filter(|field| !field.data_type().is_null()) else {
            return Ok(text);
        };
        let Self { column, text } = self;
        let data_type = field.data_type();
        // A word for a missing value is no value to set.
        let value = single_value(Some(text), column, data_type).ok().filter(|it| it.is_valid(0));
        let misfit = format!("{text:?} doesn't fit column {column:?}, which is {data_type}");
        value.ok_or_else(|| Status::Usage.because(misfit))
    }
}

impl Command {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let open = |target: &Target| storage.existing_store(&target.store);
        match self {
            Self::Delete { target, filter } => {
                let rows = open(&target)?.delete(&target.table, filter.parse::<Filter>()?)?;
                tell(&format!("deleted {} of {}", count(rows, "row"), target.table));
            }
            Self::Update { target, set, set_null, filter } => {
                let store = open(&target)?;
                let schema = store.table(&target.table)?.schema();
                let mut values = Vec::<(&String, ArrayRef)>::new();
                for pair in &set {
                    values.push((&pair.column, pair.value_in(&schema)?));
                }
                values.extend(
                    set_null.iter().map(|column| (column, Arc::new(NullArray::new(1)) as _)),
                );
                let values = RecordBatch::try_from_iter_with_nullable(
                    values.into_iter().map(|(name, array)| (name, array, true)),
                )?;
                let rows = store
                    .update(&target.table, filter.parse::<Filter>()?, |_| Ok(values.clone()))?;
                tell(&format!("updated {} of {}", count(rows, "row"), target.table));
            }
            Self::Upsert(upsert) => upsert.run(storage)?,
            Self::RenameColumns { target, names } => {
                let names = names.into_iter().map(|pair| (pair.column, pair.text));
                open(&target)?.rename_columns(&target.table, names)?;
            }
            Self::DropColumns { target, columns } => {
                open(&target)?.drop_columns(&target.table, columns)?
            }
            Self::DropTable(target) => open(&target)?.drop_table(&target.table)?,
            Self::CreateIndex { target, column } => {
                open(&target)?.create_index(&target.table, &column)?
            }
        }
        Ok(())
    }
}
