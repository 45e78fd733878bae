//! Files and a store's tables, read alike.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bifolio::{Dataset, Explanation, Filter, Query};
use bifolio_store::Table;

use crate::error::Result;

pub type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

pub enum Source {
    Files(Dataset),
    Table(Table),
}

impl Source {
    pub fn schema(&self) -> Result<SchemaRef> {
        Ok(match self {
            Self::Files(dataset) => dataset.schema()?,
            Self::Table(table) => table.schema(),
        })
    }

    pub fn num_rows(&self) -> Result<u64> {
        Ok(match self {
            Self::Files(dataset) => dataset.num_rows()?,
            Self::Table(table) => table.num_rows(),
        })
    }

    /// Whether it refuses a query that doesn't choose among its partitions.
    pub fn requires_filter(&self) -> bool {
        matches!(self, Self::Table(table) if table.partition_by().iter().any(|it| it.required))
    }

    pub fn explain(&self, filter: &Filter) -> Result<Explanation> {
        Ok(match self {
            Self::Files(dataset) => dataset.explain(filter)?,
            Self::Table(table) => table.explain(filter)?,
        })
    }

    /// At most that many parts, which have in order the rows that the query may return.
    pub fn splits(&self, query: &Query, count: usize) -> Result<Vec<Self>> {
        Ok(match self {
            Self::Files(dataset) => {
                dataset.splits(query, count)?.into_iter().map(Self::Files).collect()
            }
            Self::Table(table) => {
                table.splits(&query.clone().into(), count)?.into_iter().map(Self::Table).collect()
            }
        })
    }

    pub fn scan(&self, query: Query) -> Result<Batches> {
        Ok(match self {
            Self::Files(dataset) => Box::new(dataset.scan(query)?.map(|batch| Ok(batch?))),
            Self::Table(table) => Box::new(table.scan(query.into())?.map(|batch| Ok(batch?))),
        })
    }
}
