//! DataFusion, for blocking callers.

use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, ensure};
use bifolio_datafusion::datafusion::common::{TableReference, plan_err};
use bifolio_datafusion::datafusion::error::DataFusionError;
use bifolio_datafusion::datafusion::logical_expr::LogicalPlan;
use bifolio_datafusion::datafusion::prelude::{SessionConfig, SessionContext};
use bifolio_datafusion::datafusion::sql::parser::{DFParser, Statement};
use bifolio_datafusion::datafusion::sql::sqlparser::ast;
use bifolio_datafusion::{
    BifolioTable, Materializer, Outcome, Refreshed, check_statement, enable_files, register_store,
};
use bifolio_store::Trigger;
use futures::StreamExt;
use tokio::runtime::Runtime;

use super::{Sql, Task};
use crate::arguments::Storage;
use crate::display::{count, say, tell};
use crate::exit::Status;

fn explain(error: DataFusionError) -> anyhow::Error {
    use DataFusionError::*;
    // What DataFusion wraps around it names its own passes, on lines of their own.
    let message = error.find_root().strip_backtrace();
    match error.find_root() {
        SQL(..) | Plan(_) | SchemaError(..) | NotImplemented(_) => Status::Usage.because(message),
        External(cause) => Status::of_cause(&**cause).unwrap_or(Status::Failed).because(cause),
        _ => Status::Failed.because(message),
    }
}

fn describe(Outcome { rebuilt, current, .. }: Outcome) -> String {
    format!("rebuilt {}, and found {current} up to date", count(rebuilt as u64, "partition"))
}

pub fn materialize(storage: &Storage, store: &str, task: Task) -> Result<()> {
    let runtime = Runtime::new()?;
    let engine = Materializer::new(Arc::new(storage.existing_store(store)?));
    let outcome = match task {
        Task::Define(table, definition) => {
            return runtime.block_on(engine.define(table, definition)).map_err(explain);
        }
        Task::SetConfig(table, config) => {
            return runtime.block_on(engine.set_config(table, config)).map_err(explain);
        }
        Task::Refresh(now) => {
            let runs = engine.refresh(now.unwrap_or_else(SystemTime::now), Trigger::Schedule);
            return report(runtime.block_on(runs).map_err(explain)?);
        }
        Task::Backfill(table, chosen, trigger) => {
            runtime.block_on(engine.backfill(table, chosen.partitions()?, trigger))
        }
        Task::CatchUp(table) => runtime.block_on(engine.catch_up(table, Trigger::Person)),
    };
    say(&describe(outcome.map_err(explain)?))
}

/// Tells what came of each job that ran.
fn report(runs: Vec<Refreshed>) -> Result<()> {
    let failed = runs.iter().filter(|run| run.result.is_err()).count();
    for run in runs {
        let job = format!("{} ({})", run.table, run.job.config.name());
        match run.result {
            Ok(outcome) => say(&format!("{job}: {}", describe(outcome)))?,
            Err(error) => tell(&format!("{job} failed: {}", explain(error))),
        }
    }
    ensure!(failed == 0, "{} failed", count(failed as u64, "job"));
    Ok(())
}

fn is_write(statement: &Statement) -> bool {
    use ast::Statement::{Delete, Insert, Update};
    matches!(statement, Statement::Statement(it) if matches!(**it, Insert(_) | Delete(_) | Update(_)))
}

pub fn query(storage: &Storage, sql: &Sql) -> Result<()> {
    let runtime = Runtime::new()?;
    let statements = DFParser::parse_sql(&sql.query).map_err(explain)?;
    statements.iter().try_for_each(check_statement).map_err(explain)?;
    let session =
        SessionContext::new_with_config(SessionConfig::new().with_information_schema(true));
    if let Some(store) = &sql.store {
        let open = if statements.iter().any(is_write) {
            Storage::existing_store
        } else {
            Storage::store_to_read
        };
        register_store(&session, "public", Arc::new(open(storage, store)?))?;
    }
    for (name, path) in &sql.table {
        let table =
            runtime.block_on(BifolioTable::from_files(storage.locate(path)?, storage.reading()));
        session.register_table(
            TableReference::bare(name.as_str()),
            Arc::new(table.map_err(explain)?),
        )?;
    }
    let session = enable_files(session, storage.reading(), storage.options.clone());
    let count = statements.len();
    for (at, statement) in statements.into_iter().enumerate() {
        let start = async {
            let plan = session.state().statement_to_plan(statement).await?;
            if sql.store.is_some() && matches!(plan, LogicalPlan::Ddl(_)) {
                return plan_err!(
                    "SQL can't create or drop anything in a store: see `bifolio store`"
                );
            }
            session.execute_logical_plan(plan).await?.execute_stream().await
        };
        let mut stream = runtime.block_on(start).map_err(explain)?;
        let schema = stream.schema();
        let mut batches =
            std::iter::from_fn(|| runtime.block_on(stream.next())).map(|it| it.map_err(explain));
        if at + 1 == count && !schema.fields().is_empty() {
            return sql.printer.print(schema, batches);
        }
        batches.try_for_each(|batch| batch.map(drop))?;
    }
    Ok(())
}
