//! The table provider.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bifolio::schema::without_range_index;
use bifolio::{Dataset, Location, ReaderOptions};
use bifolio_store::{Store, Table};
use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::plan_err;
use datafusion::datasource::sink::DataSinkExec;
use datafusion::datasource::source::DataSourceExec;
use datafusion::error::Result;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;

use crate::edit::Edit;
use crate::insert::{Sink, Target};
use crate::scan::{self, Request, Source, Split};
use crate::{EXTENSION, blocking, external};

/// A `.bfo` file, a folder of them, or a table of a store, for DataFusion to read and insert into.
pub struct BifolioTable {
    schema: SchemaRef,
    data: Data,
}

enum Data {
    Files(Box<Files>),
    Table(Arc<Store>, Table),
}

struct Files {
    location: Location,
    /// As the last query found it, so that the next needn't open the same files to plan.
    latest: Mutex<Dataset>,
}

impl Files {
    async fn current(&self, schema: SchemaRef) -> Result<Dataset> {
        let lock = || self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = lock().clone();
        let current = blocking(move || latest.relisted(schema).map_err(external)).await?;
        *lock() = current.clone();
        Ok(current)
    }

    fn is_folder(&self) -> bool {
        let name = self.location.to_string();
        let is_prefix = || !name.ends_with(EXTENSION) && !name.contains('*');
        self.location.as_path().map_or_else(is_prefix, |path| path.is_dir())
    }
}

impl BifolioTable {
    /// A file, a folder or a glob, as [`Dataset::open`] takes them.
    ///
    /// Each query sees the files that are there then. The columns are those that they have now, matched
    /// by name. `INSERT INTO` adds a file to a folder.
    pub async fn from_files(location: impl Into<Location>, options: ReaderOptions) -> Result<Self> {
        let location = location.into();
        blocking(move || {
            let dataset = Dataset::open(location.clone(), options).map_err(external)?;
            // A query passes the metadata on, whatever it does to the rows.
            let schema = Arc::new(without_range_index(&*dataset.schema().map_err(external)?));
            Ok(Self {
                schema,
                data: Data::Files(Box::new(Files { location, latest: dataset.into() })),
            })
        })
        .await
    }

    /// A snapshot of a table of `store`. [`register_store`](crate::register_store) takes a new one for
    /// each query. `INSERT INTO`, `INSERT OVERWRITE`, `DELETE` and `UPDATE` are one commit each.
    pub fn from_table(store: Arc<Store>, snapshot: Table) -> Self {
        // Or DataFusion would drop `IS NOT NULL`, which is how a query asks for all of a required column.
        let own = snapshot.schema();
        let columns = snapshot.partition_by();
        let fields = own.fields().iter().map(|field| {
            let is_required = columns.iter().any(|it| it.required && it.name == *field.name());
            field.as_ref().clone().with_nullable(field.is_nullable() || is_required)
        });
        let schema = Schema::new_with_metadata(Vec::from_iter(fields), own.metadata().clone());
        Self { schema: Arc::new(without_range_index(&schema)), data: Data::Table(store, snapshot) }
    }

    pub(crate) fn snapshot(&self) -> Option<&Table> {
        if let Data::Table(_, snapshot) = &self.data { Some(snapshot) } else { None }
    }

    fn deletion(&self, session: &dyn Session, predicates: Vec<Expr>) -> Result<Edit> {
        let Data::Table(store, _) = &self.data else {
            return plan_err!("{} can't be edited: only a table of a store can", self.name());
        };
        Edit::delete(session, store.clone(), self.name(), &self.schema, predicates)
    }

    fn name(&self) -> String {
        match &self.data {
            Data::Files(files) => files.location.to_string(),
            Data::Table(_, snapshot) => snapshot.name().into(),
        }
    }
}

impl fmt::Debug for BifolioTable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("BifolioTable").field(&self.name()).finish()
    }
}

#[async_trait]
impl TableProvider for BifolioTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        predicates: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |predicate: &&Expr| match scan::translate(predicate, &self.schema) {
            Some(translated) if translated.fit == scan::Fit::Exact => {
                TableProviderFilterPushDown::Exact
            }
            Some(_) => TableProviderFilterPushDown::Inexact,
            None => TableProviderFilterPushDown::Unsupported,
        };
        Ok(predicates.iter().map(support).collect())
    }

    async fn scan(
        &self,
        session: &dyn Session,
        projection: Option<&[usize]>,
        predicates: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let projected = projection.map(|columns| self.schema.project(columns)).transpose()?;
        let request = Request {
            schema: projected.map_or_else(|| self.schema(), Arc::new),
            filter: scan::conjunction(predicates, &self.schema),
            batch_size: session.config().batch_size(),
            limit,
        };
        let threads = session.config().target_partitions();
        let whole = match &self.data {
            Data::Files(files) => Split::Files(files.current(self.schema()).await?),
            Data::Table(_, snapshot) => Split::Table(snapshot.clone()),
        };
        let own_request = request.clone();
        let splits = blocking(move || whole.divided(&own_request, threads)).await;
        let source = Source::new(self.name(), splits?, request, predicates, &self.schema, session)?;
        Ok(DataSourceExec::from_data_source(source))
    }

    async fn delete_from(
        &self,
        session: &dyn Session,
        predicates: Vec<Expr>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(self.deletion(session, predicates)?.into_plan())
    }

    async fn update(
        &self,
        session: &dyn Session,
        assignments: Vec<(String, Expr)>,
        predicates: Vec<Expr>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let edit =
            self.deletion(session, predicates)?.setting(session, &self.schema, assignments)?;
        Ok(edit.into_plan())
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let target = match (&self.data, operation) {
            (Data::Table(store, _), InsertOp::Append) => Target::Append(store.clone()),
            (Data::Table(store, _), InsertOp::Overwrite) => Target::Replace(store.clone()),
            (Data::Files(files), InsertOp::Append) if files.is_folder() => {
                Target::Folder(files.location.clone())
            }
            (Data::Files(_), InsertOp::Append) => {
                return plan_err!(
                    "{} is a file, and can't grow: insert into a folder",
                    self.name()
                );
            }
            _ => return plan_err!("{} takes no {operation}", self.name()),
        };
        let schema = self.snapshot().map_or_else(|| self.schema(), Table::schema);
        let sink = Sink { name: self.name(), schema, target };
        Ok(Arc::new(DataSinkExec::new(input, Arc::new(sink), None)))
    }
}
