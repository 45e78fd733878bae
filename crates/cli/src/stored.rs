//! A .bfo file, many of them, or a table of a store, which the commands read alike.

use anyhow::Result;
use arrow_schema::SchemaRef;
use bifolio::schema::Conformer;
use bifolio::{Dataset, Explanation, FileReader, Filter, Location, Query};
use bifolio_store::Table;

use crate::arguments::Storage;
use crate::exit::Status;
use crate::format;
use crate::input::Rows;

#[derive(Clone)]
pub enum Stored {
    /// By itself, its sound columns can be read even if the metadata of another is damaged.
    File(FileReader),
    Dataset(Dataset),
    Table(Table),
}

impl Storage {
    /// The files under a folder or of a glob, or `None` if the argument names one.
    pub fn files_of(&self, argument: &str) -> Result<Option<Vec<Location>>> {
        let location = self.locate(argument)?;
        // An object with a known ending is taken at its word, which saves a request.
        let is_named =
            format::by_name(argument).format.is_some() && !argument.contains(['*', '?', '[']);
        Ok(if location.is_remote() && is_named { None } else { location.files()? })
    }

    /// The .bfo files among those.
    pub fn dataset(&self, argument: &str) -> Result<Option<Dataset>> {
        let open = |_| Dataset::open(self.locate(argument)?, self.reading());
        Ok(self.files_of(argument)?.map(open).transpose()?)
    }

    pub fn stored(&self, argument: &str) -> Result<Stored> {
        Ok(match self.dataset(argument)? {
            Some(dataset) => Stored::Dataset(dataset),
            None => Stored::File(self.open(argument)?),
        })
    }
}

impl Stored {
    pub fn num_rows(&self) -> Result<u64> {
        Ok(match self {
            Self::File(file) => file.num_rows(),
            Self::Dataset(dataset) => dataset.num_rows()?,
            Self::Table(table) => table.num_rows(),
        })
    }

    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(match self {
            Self::File(file) => file.schema()?,
            Self::Dataset(dataset) => dataset.schema()?,
            Self::Table(table) => table.schema(),
        })
    }

    /// Of a dataset, only the files that have been opened count.
    pub fn size(&self) -> u64 {
        match self {
            Self::File(file) => file.size(),
            Self::Dataset(dataset) => {
                dataset.shards().iter().filter_map(|it| Some(it.summary()?.size)).sum()
            }
            Self::Table(table) => table.size(),
        }
    }

    pub fn explain(&self, filter: &Filter) -> Result<Explanation> {
        Ok(match self {
            Self::File(file) => file.explain(filter)?,
            Self::Dataset(dataset) => dataset.explain(filter)?,
            Self::Table(table) => table.explain(filter)?,
        })
    }

    /// [`scan`](Self::scan) for rows that are to be one table. It refuses shards whose categories disagree.
    pub fn scan_to_join(&self, query: Query) -> Result<Rows<'static>> {
        let Rows { schema, batches } = self.scan(query)?;
        if !matches!(self, Self::Dataset(dataset) if dataset.files().len() > 1) {
            return Ok(Rows { schema, batches });
        }
        let mut conformer = Conformer::new(schema.clone()).check_category_order(true);
        let checked = batches.map(move |batch| {
            conformer.conform(&batch?).map_err(|it| Status::BadInput.because(it))
        });
        Ok(Rows::new(schema, checked))
    }

    pub fn scan(&self, query: Query) -> Result<Rows<'static>> {
        Ok(match self {
            Self::File(file) => file.scan(query).map(|it| Rows::new(it.schema(), it))?,
            Self::Dataset(dataset) => dataset.scan(query).map(|it| Rows::new(it.schema(), it))?,
            Self::Table(table) => table.scan(query.into()).map(|it| Rows::new(it.schema(), it))?,
        })
    }
}
