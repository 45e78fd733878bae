//! Keeps DataFusion from moving an edit's repeated subexpressions to a projection, which no provider is shown.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{DmlStatement, LogicalPlan, WriteOp};
use datafusion::optimizer::common_subexpr_eliminate::CommonSubexprEliminate;
use datafusion::optimizer::{OptimizerConfig, OptimizerRule};
use datafusion::prelude::SessionContext;

pub fn leave_in_edits(context: &SessionContext) {
    let rule = OutsideEdits(CommonSubexprEliminate::new());
    if context.remove_optimizer_rule(rule.name()) {
        context.add_optimizer_rule(Arc::new(rule));
    }
}

#[derive(Debug)]
struct OutsideEdits(CommonSubexprEliminate);

impl OptimizerRule for OutsideEdits {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if plan.exists(|node| Ok(is_edit(node)))? {
            return Ok(Transformed::no(plan));
        }
        self.0.rewrite(plan, config)
    }
}

fn is_edit(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Dml(DmlStatement { op: WriteOp::Delete | WriteOp::Update, .. }))
}
