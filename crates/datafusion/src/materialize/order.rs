//! Which materialized tables read which.

use std::collections::{BTreeMap, BTreeSet};

use bifolio_store::{Materialization, Store, Term};
use datafusion::common::plan_err;
use datafusion::error::Result;

use super::engine::Engine;
use crate::external;

/// The tables that each one names.
type Sources = BTreeMap<String, Vec<String>>;

/// A query that can't be parsed has none here, and fails when it is run.
fn named_in(engine: &Engine, sql: &str) -> Vec<String> {
    let state = &engine.state;
    let statement = state.sql_to_statement(sql, &state.config_options().sql_parser.dialect);
    let tables = statement.and_then(|statement| state.resolve_table_references(&statement));
    tables.iter().flatten().map(|table| table.table().to_owned()).collect()
}

fn named_in_query(engine: &Engine, table: &Materialization) -> Vec<String> {
    named_in(engine, &table.query)
}

fn named_anywhere(engine: &Engine, table: &Materialization) -> Vec<String> {
    let terms = table.jobs.iter().flat_map(|job| job.config.terms());
    let named = terms.flat_map(|term| match term {
        Term::Sql(sql) => named_in(engine, &engine.as_query(&sql)),
        _ => Vec::new(),
    });
    named.chain(named_in_query(engine, table)).collect()
}

fn sources(
    tables: &BTreeMap<String, Materialization>,
    engine: &Engine,
    named: fn(&Engine, &Materialization) -> Vec<String>,
) -> Sources {
    tables.iter().map(|(name, table)| (name.clone(), named(engine, table))).collect()
}

/// Adds all that `names` lead to and that isn't `seen`, each after what it reads.
fn visit<'a>(
    sources: &'a Sources,
    names: &'a [String],
    seen: &mut BTreeSet<&'a str>,
    order: &mut Vec<String>,
) {
    for name in names {
        if seen.insert(name) {
            visit(sources, sources.get(name).map_or(&[], Vec::as_slice), seen, order);
            order.push(name.clone());
        }
    }
}

/// The names of the materialized tables. Configs may read in a circle, so queries have the last word.
pub fn sources_first(store: &Store, engine: &Engine) -> Result<Vec<String>> {
    let tables = store.materializations().map_err(external)?;
    let mut order = Vec::from_iter(tables.keys().cloned());
    for named in [named_anywhere, named_in_query] {
        let sources = sources(&tables, engine, named);
        let names = std::mem::take(&mut order);
        visit(&sources, &names, &mut BTreeSet::new(), &mut order);
    }
    order.retain(|name| tables.contains_key(name));
    Ok(order)
}

pub fn check_acyclic(store: &Store, engine: &Engine, name: &str, sql: &str) -> Result<()> {
    let tables = store.materializations().map_err(external)?;
    let mut sources = sources(&tables, engine, named_in_query);
    let mut reached = Vec::new();
    // A shadow's query may become the table's at any time.
    for name in Vec::from_iter(sources.keys().cloned()) {
        let shadow = bifolio_store::shadow_of(&name);
        sources.entry(name).or_default().push(shadow);
    }
    visit(&sources, &named_in(engine, sql), &mut BTreeSet::new(), &mut reached);
    if reached.iter().any(|own| own == name || *own == bifolio_store::shadow_of(name)) {
        return plan_err!("the query of {name:?} reads that table itself, or a table that does");
    }
    Ok(())
}
