//! `TABLESAMPLE`, which DataFusion parses and then ignores.

use datafusion::common::{not_impl_err, plan_datafusion_err};
use datafusion::functions::math::random;
use datafusion::logical_expr::planner::{
    PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning,
};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder, ident, lit};
use sqlparser::ast::{TableFactor, TableSample, TableSampleKind, TableSampleUnit};

use super::expressions::columns_of;
use crate::Result;

/// The column of random numbers by which a fixed number of rows is drawn.
const LOT: &str = "__lot";

#[derive(Debug)]
pub struct Sampler;

impl RelationPlanner for Sampler {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let sample = match &mut relation {
            TableFactor::Table { sample, .. } | TableFactor::Derived { sample, .. } => {
                sample.take()
            }
            _ => None,
        };
        let Some(
            TableSampleKind::BeforeTableAlias(sample) | TableSampleKind::AfterTableAlias(sample),
        ) = sample
        else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let plan = sampled(context.plan(relation)?, &sample)?;
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, None))))
    }
}

/// Each row is drawn by itself, whichever method is named.
pub fn sampled(rows: LogicalPlan, sample: &TableSample) -> Result<LogicalPlan> {
    let TableSample { quantity: Some(quantity), seed: None, bucket: None, offset: None, .. } =
        sample
    else {
        return not_impl_err!(
            "{sample} is not supported; a sample takes a number of ROWS or a PERCENT, and no seed"
        );
    };
    let amount = quantity.value.to_string();
    let (columns, rows) = (columns_of(&rows), LogicalPlanBuilder::from(rows));
    let draw = random().call(Vec::new());
    // The standard's methods take a percentage, and DuckDB's bare number is one of rows.
    let usual_unit =
        if sample.name.is_some() { TableSampleUnit::Percent } else { TableSampleUnit::Rows };
    match quantity.unit.unwrap_or(usual_unit) {
        TableSampleUnit::Percent => {
            let percent =
                amount.parse::<f64>().ok().filter(|percent| (0.0..=100.0).contains(percent));
            let percent = percent.ok_or_else(|| {
                plan_datafusion_err!("a sample takes from 0 to 100 percent, not {amount}")
            })?;
            rows.filter(draw.lt(lit(percent / 100.0)))?.build()
        }
        TableSampleUnit::Rows => {
            let count = amount.parse().map_err(|_| {
                plan_datafusion_err!("a sample takes a whole number of rows, not {amount}")
            })?;
            let with_lots = rows.project(columns.iter().cloned().chain([draw.alias(LOT)]))?;
            with_lots.sort_by([ident(LOT)])?.limit(0, Some(count))?.project(columns)?.build()
        }
    }
}
