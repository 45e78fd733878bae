//! What DataFusion's planner is told of a scan, to order joins by.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::Session;
use datafusion::common::stats::Precision;
use datafusion::common::{ColumnStatistics, Statistics, ToDFSchema};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use datafusion::logical_expr::utils::conjunction;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::filter::FilterExec;
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::scalar::ScalarValue;

use super::splits::Split;
use crate::external;

/// Of all the columns of a table, before any filter. Only the number of rows is exact.
///
/// DataFusion drops sorts and answers counts by bounds even if they are inexact, so a column has those only
/// if they hold for every row.
pub fn of_splits(splits: &[Split], schema: &SchemaRef) -> Result<Statistics> {
    let mut columns = vec![ColumnStatistics::new_unknown(); schema.fields().len()];
    let mut is_bounded = vec![!splits.iter().any(Split::has_logged_rows); columns.len()];
    let mut files = splits.iter().map(Split::statistics).collect::<Result<Vec<_>>>()?.concat();
    // Neighbouring splits can share a file.
    files.dedup();
    for (own, statistics) in files {
        // A file without the column may have it from its folder, where no statistics count it.
        for (is_bounded, field) in is_bounded.iter_mut().zip(schema.fields()) {
            *is_bounded &= own.fields().find(field.name()).is_some();
        }
        for (field, known) in own.fields().iter().zip(statistics.columns(&own).map_err(external)?) {
            let Some((at, wanted)) = schema.column_with_name(field.name()) else { continue };
            let is_alike = wanted.data_type() == field.data_type();
            is_bounded[at] &= is_alike && known.bounds.is_some();
            if is_alike {
                add(&mut columns[at], known)?;
            }
        }
    }
    for (column, _) in columns.iter_mut().zip(is_bounded).filter(|(_, is_bounded)| !is_bounded) {
        column.min_value = Precision::Absent;
        column.max_value = Precision::Absent;
    }
    let rows = splits.iter().map(Split::rows).fold(0, u64::saturating_add);
    let num_rows = usize::try_from(rows).map_or(Precision::Absent, Precision::Exact);
    Ok(Statistics { num_rows, total_byte_size: Precision::Absent, column_statistics: columns })
}

fn add(total: &mut ColumnStatistics, file: bifolio::ColumnStatistics) -> Result<()> {
    if let Some(nulls) = file.nulls {
        let before = total.null_count.get_value().unwrap_or(&0);
        total.null_count = Precision::Inexact(before.saturating_add(nulls as usize));
    }
    if let Some(bounds) = file.bounds {
        let min = Precision::Inexact(ScalarValue::try_from_array(&bounds, 0)?);
        let max = Precision::Inexact(ScalarValue::try_from_array(&bounds, 1)?);
        let is_first = total.min_value == Precision::Absent;
        total.min_value = if is_first { min } else { total.min_value.min(&min) };
        total.max_value = if is_first { max } else { total.max_value.max(&max) };
    }
    Ok(())
}

/// DataFusion's own estimate for the predicates that a scan takes over from it.
pub fn filtered(
    statistics: Statistics,
    predicates: impl IntoIterator<Item = Expr>,
    schema: &SchemaRef,
    session: &dyn Session,
) -> Result<Statistics> {
    let Some(predicate) = conjunction(predicates) else { return Ok(statistics) };
    let predicate = session.create_physical_expr(predicate, &schema.clone().to_dfschema()?)?;
    let filter = FilterExec::try_new(predicate, Arc::new(EmptyExec::new(schema.clone())))?;
    let estimate =
        filter.statistics_from_inputs(&[Arc::new(statistics)], &StatisticsArgs::new())?;
    Ok(Arc::unwrap_or_clone(estimate).to_inexact())
}
