//! Plans and runs the SQL of one run, on one snapshot of each source. Its calls block.

use std::sync::Arc;
use std::time::SystemTime;

use bifolio_store::{PartitionValue, Store, Table, TableQuery};
use datafusion::arrow::array::{RecordBatchIterator, RecordBatchReader};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::MemoryCatalogProviderList;
use datafusion::common::plan_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::optimizer::OptimizerRule;
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SQLOptions, SessionContext};
use datafusion::scalar::ScalarValue;
use futures::StreamExt;
use tokio::runtime::Handle;

use super::values::partition_value;
use crate::catalog::{Tables, register};
use crate::{BifolioTable, scan};

pub struct Engine {
    pub state: SessionState,
    runtime: Handle,
}

impl Engine {
    /// It has the settings and functions of `template`, and only the store's tables.
    pub fn new(store: &Arc<Store>, template: &SessionState, now: SystemTime) -> Result<Self> {
        let config = template.config().clone().with_create_default_catalog_and_schema(true);
        let schema = config.options().catalog.default_schema.clone();
        let state = SessionStateBuilder::new_from_existing(template.clone()).with_config(config);
        let context = SessionContext::from(
            state.with_catalog_list(Arc::new(MemoryCatalogProviderList::new())).build(),
        );
        register(&context, &schema, Tables { store: store.clone(), pinned: Some(Arc::default()) })?;
        // It would move `date_trunc(..)` out of a slice's two bounds, which then reach no source.
        context.remove_optimizer_rule(CommonSubexprEliminate::new().name());
        let mut state = context.state();
        state.execution_props_mut().query_execution_start_time = Some(now.into());
        Ok(Self { state, runtime: Handle::current() })
    }

    /// Refuses any statement but a query.
    pub fn plan(&self, sql: &str) -> Result<LogicalPlan> {
        let plan = self.runtime.block_on(self.state.create_logical_plan(sql))?;
        if let LogicalPlan::Explain(_) | LogicalPlan::Analyze(_) = plan {
            return plan_err!("it has to be a query, and not EXPLAIN");
        }
        let only_queries = SQLOptions::new()
            .with_allow_ddl(false)
            .with_allow_dml(false)
            .with_allow_statements(false);
        only_queries.verify_plan(&plan).map(|()| plan)
    }

    pub fn run(&self, plan: &LogicalPlan) -> Result<impl RecordBatchReader> {
        let plan = self.runtime.block_on(self.state.create_physical_plan(plan))?;
        let mut stream = execute_stream(plan, self.state.task_ctx())?;
        let schema = stream.schema();
        let batches = std::iter::from_fn(move || self.runtime.block_on(stream.next()));
        Ok(RecordBatchIterator::new(batches.map(|batch| batch.map_err(Into::into)), schema))
    }

    /// A query as it is, and an expression as one that selects it.
    pub fn as_query(&self, sql: &str) -> String {
        let dialect = &self.state.config_options().sql_parser.dialect;
        let is_query = self.state.sql_to_statement(sql, dialect).is_ok();
        if is_query { sql.into() } else { format!("SELECT {sql}") }
    }

    /// The value of an expression, or the values of a query.
    pub fn evaluate(&self, sql: &str) -> Result<Vec<PartitionValue>> {
        let plan = self.plan(&self.as_query(sql))?;
        if plan.schema().fields().len() != 1 {
            return plan_err!("it has to give one column, not {}", plan.schema().fields().len());
        }
        let mut values = Vec::new();
        for batch in self.run(&plan)? {
            let column = batch?.column(0).clone();
            for row in 0..column.len() {
                values.push(partition_value(ScalarValue::try_from_array(&column, row)?)?);
            }
            values.dedup();
        }
        Ok(values)
    }
}

/// A scan of a table of the store.
pub struct Scan {
    pub table: Table,
    /// With the filter that it has been given.
    pub query: TableQuery,
    pub columns: SchemaRef,
}

pub fn scans(plan: &LogicalPlan) -> Result<Vec<Scan>> {
    let mut found = Vec::new();
    plan.apply_with_subqueries(|node| {
        if let LogicalPlan::TableScan(scan) = node
            && let Ok(provider) = source_as_provider(&scan.source)
            && let Some(table) =
                provider.downcast_ref::<BifolioTable>().and_then(BifolioTable::snapshot)
        {
            let filter = scan::conjunction(&scan.filters, &table.schema());
            found.push(Scan {
                table: table.clone(),
                query: filter.into_iter().fold(TableQuery::new(), TableQuery::filter),
                columns: scan.projected_schema.inner().clone(),
            });
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}
