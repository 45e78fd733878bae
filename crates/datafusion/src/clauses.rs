//! Refuses the parts of an edit that DataFusion's planner drops, which no provider is shown.

use std::collections::HashSet;
use std::ops::ControlFlow;

use datafusion::common::{not_impl_err, plan_err};
use datafusion::error::Result;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    self, Assignment, AssignmentTarget, FromTable, TableAlias, TableFactor, TableWithJoins,
    visit_statements,
};

/// Refuses a `DELETE` or an `UPDATE` that DataFusion would run on other rows or columns than it names. It takes
/// `DELETE FROM t PARTITION (p)` for `DELETE FROM t`, and `SET author.id = 1` for `SET id = 1`.
///
/// Call it between `SessionState::sql_to_statement` and `SessionState::statement_to_plan`.
pub fn check_statement(statement: &Statement) -> Result<()> {
    let check = |inner: &ast::Statement| match check_edit(inner) {
        Ok(()) => ControlFlow::Continue(()),
        Err(error) => ControlFlow::Break(error),
    };
    match statement {
        Statement::Explain(explain) => check_statement(&explain.statement),
        Statement::Statement(outer) => {
            visit_statements(&**outer, check).break_value().map_or(Ok(()), Err)
        }
        _ => Ok(()),
    }
}

fn check_edit(statement: &ast::Statement) -> Result<()> {
    match statement {
        ast::Statement::Delete(delete) => {
            let (FromTable::WithFromKeyword(tables) | FromTable::WithoutKeyword(tables)) =
                &delete.from;
            tables.iter().try_for_each(check_table)
        }
        ast::Statement::Update(update) => {
            check_table(&update.table)?;
            check_assignments(&update.assignments)
        }
        _ => Ok(()),
    }
}

/// By its text, so that a clause which the parser learns later is refused too.
fn check_table(table: &TableWithJoins) -> Result<()> {
    let TableFactor::Table { name, alias, .. } = &table.relation else { return Ok(()) };
    let plain = match alias.clone() {
        Some(alias) => format!("{name} {}", TableAlias { columns: Vec::new(), at: None, ..alias }),
        None => name.to_string(),
    };
    if table.to_string() != plain {
        return not_impl_err!("an edit of {table}: name the table alone, and its rows with WHERE");
    }
    Ok(())
}

fn check_assignments(assignments: &[Assignment]) -> Result<()> {
    let mut seen = HashSet::new();
    for Assignment { target, .. } in assignments {
        let AssignmentTarget::ColumnName(name) = target else { continue };
        let [column] = name.0.as_slice() else {
            return not_impl_err!("SET {name}: only a whole column can be set, by its name alone");
        };
        if !seen.insert(column.as_ident().map(|ident| &ident.value)) {
            return plan_err!("{name} is set twice");
        }
    }
    Ok(())
}
