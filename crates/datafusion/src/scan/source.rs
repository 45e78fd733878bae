//! The one source of rows for files and tables alike.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::Statistics;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source::DataSource;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::Expr;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayFormatType, Partitioning};
use futures::{StreamExt, stream};

use super::splits::{Batches, Request, Split};
use super::{Fit, statistics, translate};
use crate::blocking;

#[derive(Clone)]
pub struct Source {
    name: String,
    splits: Vec<Split>,
    request: Request,
    predicates: Vec<Expr>,
    statistics: Statistics,
}

impl Source {
    pub fn new(
        name: String,
        splits: Vec<Split>,
        request: Request,
        predicates: &[Expr],
        table: &SchemaRef,
        session: &dyn Session,
    ) -> Result<Self> {
        // DataFusion applies the others again, and counts them then.
        let taken = predicates
            .iter()
            .filter(|it| translate(it, table).is_some_and(|it| it.fit == Fit::Exact));
        let all = statistics::filtered(
            statistics::of_splits(&splits, table)?,
            taken.cloned(),
            table,
            session,
        )?;
        let all = if request.filter.is_some() { all.to_inexact() } else { all };
        let positions = request.schema.fields().iter().map(|field| table.index_of(field.name()));
        let mut statistics = all.project(Some(&positions.collect::<Result<Vec<_>, _>>()?));
        statistics.calculate_total_byte_size(&request.schema);
        Ok(Self { name, splits, request, predicates: predicates.to_vec(), statistics })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.fmt_as(DisplayFormatType::Default, f)
    }
}

impl DataSource for Source {
    fn open(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = match self.splits.get(partition).cloned() {
            None => stream::empty().boxed(),
            Some(split) if !split.may_wait() => {
                stream::iter(split.batches(self.request.clone())).boxed()
            }
            Some(split) => {
                stream::try_unfold(split.batches(self.request.clone()), |mut rest: Batches| {
                    blocking(|| Ok(rest.next().transpose()?.map(|batch| (batch, rest))))
                })
                .boxed()
            }
        };
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.request.schema.clone(), batches)))
    }

    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let columns =
            Vec::from_iter(self.request.schema.fields().iter().map(|it| it.name().as_str()));
        let rows: u64 = self.splits.iter().map(Split::rows).sum();
        let splits = self.splits.len();
        let columns = columns.join(", ");
        write!(f, "bifolio={}, splits={splits}, rows={rows}, projection=[{columns}]", self.name)?;
        self.predicates.iter().try_for_each(|predicate| write!(f, ", filter={predicate}"))?;
        self.request.limit.iter().try_for_each(|limit| write!(f, ", limit={limit}"))
    }

    fn output_partitioning(&self) -> Partitioning {
        Partitioning::UnknownPartitioning(self.splits.len().max(1))
    }

    fn eq_properties(&self) -> EquivalenceProperties {
        EquivalenceProperties::new(self.request.schema.clone())
    }

    fn partition_statistics(&self, partition: Option<usize>) -> Result<Arc<Statistics>> {
        let mut statistics = self.statistics.clone();
        let count = self.splits.len().max(1);
        if partition.is_some() && count > 1 {
            statistics = statistics.to_inexact();
            statistics.num_rows = statistics.num_rows.map(|rows| rows / count);
            statistics.total_byte_size = statistics.total_byte_size.map(|bytes| bytes / count);
        }
        // Each split stops at the limit by itself, so together they may pass it.
        let limited = |rows: usize| {
            statistics.clone().with_fetch(Some(rows), 0, 1).map(Statistics::to_inexact)
        };
        Ok(Arc::new(self.request.limit.map_or(Ok(statistics.clone()), limited)?))
    }

    fn with_fetch(&self, limit: Option<usize>) -> Option<Arc<dyn DataSource>> {
        Some(Arc::new(Self { request: Request { limit, ..self.request.clone() }, ..self.clone() }))
    }

    fn fetch(&self) -> Option<usize> {
        self.request.limit
    }

    fn try_swapping_with_projection(
        &self,
        _: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn DataSource>>> {
        Ok(None)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}
