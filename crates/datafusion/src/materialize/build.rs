//! Builds those slices of a run that need it.
//!
//! What a slice depends on is read off its optimized plan: the source partitions that its scans would
//! open. That holds for any query, and one whose filter doesn't reach a source depends on all of that.

use std::collections::HashMap;

use bifolio_store::{Partitions, Run, Table};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::plan_err;
use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::scalar::ScalarValue;
use twox_hash::XxHash3_64;

use super::engine::{Engine, Scan, scans};
use super::values::{any, argument, predicate};
use crate::external;

/// Each row is tested against the slices of its query one by one.
const MOST_SLICES_A_QUERY: usize = 64;

type Arguments = Vec<(String, ScalarValue)>;

/// What a run has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// How many partitions it rebuilt. Those that differ only in columns with no list of values count as one.
    pub rebuilt: usize,
    /// How many it found up to date.
    pub current: usize,
}

/// A materialized table's query.
pub struct Query<'a> {
    engine: &'a Engine,
    plan: LogicalPlan,
    pub parameters: Vec<String>,
}

impl<'a> Query<'a> {
    pub fn new(engine: &'a Engine, sql: &str) -> Result<Self> {
        let plan = engine.plan(sql)?;
        let names = plan.get_parameter_names()?;
        let mut parameters =
            Vec::from_iter(names.iter().map(|name| name.trim_start_matches('$').to_owned()));
        parameters.sort();
        Ok(Self { engine, plan, parameters })
    }

    pub fn sources(&self) -> Result<Vec<Table>> {
        Ok(scans(&self.plan)?.into_iter().map(|scan| scan.table).collect())
    }

    /// That of its rows. A parameter has the type of the column with its name.
    pub fn schema(&self) -> Result<SchemaRef> {
        let null = |name: &String| {
            let Ok(field) = self.plan.schema().field_with_unqualified_name(name) else {
                return plan_err!(
                    "only partition columns can be parameters, and the query gives no {name:?}"
                );
            };
            if field.data_type().is_null() {
                return plan_err!("the column {name:?} needs a type, as in CAST(${name} AS DATE)");
            }
            Ok((name.clone(), ScalarValue::try_new_null(field.data_type())?))
        };
        let nulls = self.parameters.iter().map(null).collect::<Result<Arguments>>()?;
        let plan = self.engine.state.optimize(&self.plan.clone().with_param_values(nulls)?)?;
        Ok(plan.schema().inner().clone())
    }

    fn restricted(
        &self,
        arguments: &Arguments,
        slices: &[&Partitions],
        table: &Table,
    ) -> Result<LogicalPlan> {
        let each = slices.iter().map(|slice| predicate(slice, &table.schema()));
        let bound = self.plan.clone().with_param_values(arguments.clone())?;
        LogicalPlanBuilder::from(bound).filter(any(each.collect::<Result<_>>()?))?.build()
    }

    fn fingerprint(&self, plan: &LogicalPlan) -> Result<u64> {
        let mut bytes = Vec::new();
        for Scan { table, query, columns } in scans(&self.engine.state.optimize(plan)?)? {
            bytes.extend(table.fingerprint(&query).map_err(external)?.to_le_bytes());
            // The same rows can give other results once a column is widened, as in a division.
            bytes.extend(
                columns.fields().iter().flat_map(|it| it.data_type().to_string().into_bytes()),
            );
        }
        Ok(XxHash3_64::oneshot(&bytes))
    }

    /// Writes all the slices of a run of `table`, or those that aren't current.
    pub fn build(&self, run: &mut Run, table: &Table, is_full: bool) -> Result<Outcome> {
        let slices = run.slices(&self.parameters, &self.sources()?).map_err(external)?;
        let mut stale = Vec::<(Arguments, Vec<_>)>::new();
        let mut positions = HashMap::new();
        for slice in &slices {
            let bind = |name: &String| Ok((name.clone(), argument(slice, name, &table.schema())?));
            let arguments = self.parameters.iter().map(bind).collect::<Result<Arguments>>()?;
            let sources = self.fingerprint(&self.restricted(&arguments, &[slice], table)?)?;
            if is_full || !run.is_current(slice, sources).map_err(external)? {
                let at = *positions.entry(arguments.clone()).or_insert(stale.len());
                stale.extend((at == stale.len()).then(|| (arguments, Vec::new())));
                stale[at].1.push((slice.clone(), sources));
            }
        }
        for (arguments, slices) in &stale {
            for some in slices.chunks(MOST_SLICES_A_QUERY) {
                let plan = self.restricted(
                    arguments,
                    &Vec::from_iter(some.iter().map(|it| &it.0)),
                    table,
                )?;
                run.write(some, self.engine.run(&plan)?).map_err(external)?;
            }
        }
        let rebuilt: usize = stale.iter().map(|(_, slices)| slices.len()).sum();
        Ok(Outcome { rebuilt, current: slices.len() - rebuilt })
    }
}
