//! `DELETE` and `UPDATE`: each is one commit, which is made when its plan runs.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use bifolio::Filter;
use bifolio_store::{RowChoice, Store};
use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::catalog::Session;
use datafusion::common::ToDFSchema;
use datafusion::datasource::sink::{DataSink, DataSinkExec};
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr};

use crate::scan::{self, Fit};
use crate::{blocking, external};

/// An expression, bound to the columns that it reads.
#[derive(Clone)]
struct Formula {
    reads: SchemaRef,
    expr: Arc<dyn PhysicalExpr>,
}

impl Formula {
    fn new(session: &dyn Session, table: &Schema, expr: Expr) -> Result<Self> {
        let names = BTreeSet::from_iter(expr.column_refs().into_iter().map(|column| column.name()));
        let places = names.into_iter().map(|name| table.index_of(name));
        let reads = Arc::new(table.project(&places.collect::<Result<Vec<_>, _>>()?)?);
        let expr = session.create_physical_expr(expr, &reads.clone().to_dfschema()?)?;
        Ok(Self { reads, expr })
    }

    fn of(&self, rows: &RecordBatch) -> Result<ArrayRef, ArrowError> {
        // The table may have been widened since the plan was made. But a column that is gone isn't null.
        for field in self.reads.fields() {
            rows.schema_ref().index_of(field.name())?;
        }
        let rows = bifolio::schema::widen(rows, &self.reads)?;
        Ok(self.expr.evaluate(&rows)?.into_array(rows.num_rows())?)
    }
}

#[derive(Clone)]
pub struct Edit {
    store: Arc<Store>,
    name: String,
    filter: Filter,
    /// What the filter leaves of the predicates.
    test: Option<Formula>,
    /// `None` to delete the rows.
    assignments: Option<Vec<(String, Formula)>>,
    /// That of its input, which has nothing.
    schema: SchemaRef,
}

impl Edit {
    pub fn delete(
        session: &dyn Session,
        store: Arc<Store>,
        name: String,
        table: &Schema,
        mut predicates: Vec<Expr>,
    ) -> Result<Self> {
        let filter = scan::conjunction(&predicates, table).unwrap_or_else(|| Filter::all([]));
        predicates.retain(|it| scan::translate(it, table).is_none_or(|it| it.fit != Fit::Exact));
        let test =
            conjunction(predicates).map(|it| Formula::new(session, table, it)).transpose()?;
        Ok(Self { store, name, filter, test, assignments: None, schema: Schema::empty().into() })
    }

    /// The same rows get new values instead.
    pub fn setting(
        self,
        session: &dyn Session,
        table: &Schema,
        assignments: Vec<(String, Expr)>,
    ) -> Result<Self> {
        let bind = |(name, expr)| Ok((name, Formula::new(session, table, expr)?));
        let assignments = assignments.into_iter().map(bind).collect::<Result<_>>()?;
        Ok(Self { assignments: Some(assignments), ..self })
    }

    /// A sink gives the count of rows that these statements return.
    pub fn into_plan(self) -> Arc<dyn ExecutionPlan> {
        let nothing = Arc::new(EmptyExec::new(self.schema.clone()));
        Arc::new(DataSinkExec::new(nothing, Arc::new(self), None))
    }

    fn run(&self) -> bifolio_store::Result<u64> {
        let rows = match &self.test {
            None => self.filter.clone().into(),
            Some(test) => {
                let columns = test.reads.fields().iter().map(|field| field.name());
                RowChoice::tested(self.filter.clone(), columns, |rows| {
                    let no_truth = || ArrowError::CastError("the condition is no boolean".into());
                    test.of(rows)?.as_boolean_opt().cloned().ok_or_else(no_truth)
                })
            }
        };
        match &self.assignments {
            None => self.store.delete(&self.name, rows),
            Some(assignments) => {
                self.store.update(&self.name, rows, |rows| assigned(assignments, rows))
            }
        }
    }
}

fn assigned(
    assignments: &[(String, Formula)],
    rows: &RecordBatch,
) -> Result<RecordBatch, ArrowError> {
    // DataFusion leaves out a column that is set to itself.
    if assignments.is_empty() {
        return Ok(rows.clone());
    }
    let mut fields = Vec::new();
    let mut columns = Vec::new();
    for (name, formula) in assignments {
        let values = formula.of(rows)?;
        // SQL has given them the column's type, but not its extension.
        let metadata = rows.schema_ref().field_with_name(name)?.metadata().clone();
        fields.push(Field::new(name, values.data_type().clone(), true).with_metadata(metadata));
        columns.push(values);
    }
    let values = RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?;
    bifolio::schema::check_enums(&values)?;
    Ok(values)
}

#[async_trait::async_trait]
impl DataSink for Edit {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    async fn write_all(&self, _: SendableRecordBatchStream, _: &Arc<TaskContext>) -> Result<u64> {
        let edit = self.clone();
        blocking(move || edit.run().map_err(external)).await
    }
}

impl DisplayAs for Edit {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.assignments.is_some() { "update" } else { "delete" };
        write!(f, "bifolio={}, {verb}", self.name)
    }
}

impl fmt::Debug for Edit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}
