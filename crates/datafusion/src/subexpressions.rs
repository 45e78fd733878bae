//! Keeps DataFusion from moving parts of an edit's expressions to a projection, which no provider is shown.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{DmlStatement, LogicalPlan, WriteOp};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use datafusion::prelude::SessionContext;

const MOVING_RULES: [&str; 3] =
    ["common_sub_expression_eliminate", "extract_leaf_expressions", "push_down_leaf_projections"];

pub fn leave_in_edits(context: &SessionContext) {
    let shared = context.state_ref();
    let mut state = shared.write();
    if !state.optimizers().iter().any(|rule| MOVING_RULES.contains(&rule.name())) {
        return;
    }
    // A rule can only be added at the end, so all are added anew. No query sees the copy meanwhile.
    let copy = SessionContext::new_with_state(state.clone());
    for rule in state.optimizers() {
        copy.remove_optimizer_rule(rule.name());
    }
    for mut rule in state.optimizers().iter().cloned() {
        if MOVING_RULES.contains(&rule.name()) {
            rule = Arc::new(OutsideEdits { name: format!("{}_outside_edits", rule.name()), rule });
        }
        copy.add_optimizer_rule(rule);
    }
    *state = copy.state_ref().read().clone();
}

#[derive(Debug)]
struct OutsideEdits {
    name: String,
    rule: Arc<dyn OptimizerRule + Send + Sync>,
}

impl OptimizerRule for OutsideEdits {
    fn name(&self) -> &str {
        &self.name
    }

    /// It has no order of its own, so it gets the whole plan.
    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        if plan.exists(|node| Ok(is_edit(node)))? {
            return Ok(Transformed::no(plan));
        }
        let rewrite = |node| self.rule.rewrite(node, config);
        match self.rule.apply_order() {
            Some(ApplyOrder::TopDown) => plan.transform_down_with_subqueries(rewrite),
            Some(ApplyOrder::BottomUp) => plan.transform_up_with_subqueries(rewrite),
            None => rewrite(plan),
        }
    }
}

fn is_edit(plan: &LogicalPlan) -> bool {
    matches!(plan, LogicalPlan::Dml(DmlStatement { op: WriteOp::Delete | WriteOp::Update, .. }))
}
