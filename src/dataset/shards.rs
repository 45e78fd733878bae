//! The shards of a dataset, and what it has learnt of them so far.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use once_cell::race::OnceBox;

use super::columns::Columns;
use super::open_files::OpenFiles;
use super::partitions::{PartitionValues, Partitions};
use super::shard::Shard;
use crate::{ColumnPath, Error, ErrorKind, Filter, PathStep, Query, Result};

pub struct Shards {
    /// What errors call the dataset.
    pub name: String,
    pub list: Vec<Shard>,
    pub files: Arc<OpenFiles>,
    pub partitions: Arc<Partitions>,
    pub threads: Option<usize>,
    pub columns: OnceBox<Arc<Columns>>,
    /// The number of each shard's first row, and last that of all rows.
    starts: OnceBox<Vec<u64>>,
}

impl Shards {
    pub fn new(
        name: String,
        mut list: Vec<Shard>,
        files: Arc<OpenFiles>,
        schema: Option<SchemaRef>,
    ) -> Self {
        let partitions = Arc::new(Partitions::of(&mut list));
        let columns =
            schema.map(|schema| Box::new(Arc::new(Columns::new(schema, &partitions, &name))));
        let columns = columns.map_or_else(OnceBox::new, OnceBox::with_value);
        Self {
            threads: files.options.threads,
            name,
            list,
            files,
            partitions,
            columns,
            starts: OnceBox::new(),
        }
    }

    /// Some of the same shards, with these columns or else with those that they turn out to have.
    pub fn subset(&self, list: Vec<Shard>, columns: Option<Arc<Columns>>) -> Self {
        Self {
            name: self.name.clone(),
            list,
            files: self.files.clone(),
            partitions: self.partitions.clone(),
            threads: self.threads,
            columns: columns.map(Box::new).map_or_else(OnceBox::new, OnceBox::with_value),
            starts: OnceBox::new(),
        }
    }

    pub fn summarize(&self, places: impl IntoIterator<Item = usize>) -> Result<()> {
        self.files.summarize(places.into_iter().map(|at| &self.list[at]), self.threads)
    }

    pub fn starts(&self) -> Result<&[u64]> {
        let count = || {
            self.summarize(0..self.list.len())?;
            let mut starts = vec![0u64];
            for (at, shard) in self.list.iter().enumerate() {
                let end = starts[at]
                    .checked_add(shard.num_rows())
                    .filter(|&end| i64::try_from(end).is_ok());
                starts.push(end.ok_or_else(|| {
                    Error::limit("it has more rows than can be numbered").within(&self.name)
                })?);
            }
            Ok(Box::new(starts))
        };
        self.starts.get_or_try_init(count).map(Vec::as_slice)
    }

    pub fn num_rows(&self) -> Result<u64> {
        Ok(self.starts()?[self.list.len()])
    }

    /// The columns of all the shards.
    pub fn columns(&self) -> Result<&Arc<Columns>> {
        self.columns
            .get_or_try_init(|| self.columns_of(&Vec::from_iter(0..self.list.len())).map(Box::new))
    }

    fn columns_of(&self, places: &[usize]) -> Result<Arc<Columns>> {
        self.summarize(places.iter().copied())?;
        let shards = Vec::from_iter(places.iter().map(|&at| &self.list[at]));
        Columns::of_shards(&shards, &self.partitions, &self.name).map(Arc::new)
    }

    /// The columns for a query. Until those of all shards are known, they are those of the partitions that
    /// its filter leaves, so that no other file is opened.
    pub fn columns_for(&self, query: &Query) -> Result<Arc<Columns>> {
        let mut has_positions = false;
        let mut note = |path: &ColumnPath| {
            has_positions |= matches!(path.steps(), [PathStep::Position(_), ..])
        };
        query.columns.iter().flatten().for_each(&mut note);
        query.filter.iter().for_each(|filter| filter.paths(&mut note));
        let needs_all = has_positions || query.rows.is_some() || query.row_numbers;
        let may_narrow =
            self.columns.get().is_none() && !needs_all && !self.partitions.keys.is_empty();
        if let Some(filter) = query.filter.as_ref().filter(|_| may_narrow && !self.list.is_empty())
        {
            match self.columns_of_partitions(filter, query) {
                Ok(Some(columns)) => return Ok(columns),
                // What the query names may be in other partitions.
                Err(error) if error.kind() != ErrorKind::InvalidInput => return Err(error),
                _ => {}
            }
        }
        self.columns().cloned()
    }

    fn columns_of_partitions(
        &self,
        filter: &Filter,
        query: &Query,
    ) -> Result<Option<Arc<Columns>>> {
        let possible = |values: &PartitionValues| {
            Ok::<_, Error>(values.possible_shards(&self.list, filter, &values.verdicts(filter)?))
        };
        // A folder only hints at its column's type, which a file that is likely to be read can tell.
        let guessed = possible(&PartitionValues::new(self.partitions.clone(), &Schema::empty()))?;
        let probe = guessed.first().copied().unwrap_or(0);
        let mut columns = self.columns_of(&[probe])?;
        let places = possible(&columns.partition_values)?;
        if places.len() == self.list.len() {
            return Ok(None);
        } else if !places.is_empty() {
            columns = self.columns_of(&places)?;
        }
        columns.project(query)?;
        Ok((possible(&columns.partition_values)? == places).then_some(columns))
    }
}
