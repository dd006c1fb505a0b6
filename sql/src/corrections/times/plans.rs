//! The corrections of times that are those of a plan's nodes: where two relations' columns meet.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::config::ConfigOptions;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, Projection, Union};
use datafusion::optimizer::AnalyzerRule;
use itertools::Itertools;

use super::coercion::common_of_columns;
use crate::Result;
use crate::corrections::expressions::rewrite_nodes;

#[derive(Debug)]
pub struct Relations;

impl AnalyzerRule for Relations {
    fn name(&self) -> &str {
        "correct_times_of_relations"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| match node {
            LogicalPlan::Union(union) => {
                let common = |column| {
                    common_of_columns(
                        union.inputs.iter().map(|input| input.schema().field(column).data_type()),
                    )
                };
                let types = (0..union.schema.fields().len()).map(common).collect_vec();
                if types.iter().all(Option::is_none) {
                    return Ok(None);
                }
                let inputs =
                    union.inputs.iter().map(|input| with_types(input, &types)).try_collect()?;
                Union::try_new_with_loose_types(inputs).map(LogicalPlan::Union).map(Some)
            }
            // These are the joins of `INTERSECT` and `EXCEPT`.
            LogicalPlan::Join(join) if !join.on.is_empty() => {
                let (mut corrected, [ours, theirs]) =
                    (join.clone(), [&join.left, &join.right].map(|side| side.schema()));
                for (left, right) in &mut corrected.on {
                    if let Some(common) =
                        common_of_columns([left.get_type(ours)?, right.get_type(theirs)?].iter())
                    {
                        (*left, *right) = (
                            left.clone().cast_to(&common, ours)?,
                            right.clone().cast_to(&common, theirs)?,
                        );
                    }
                }
                Ok((corrected.on != join.on).then_some(LogicalPlan::Join(corrected)))
            }
            _ => Ok(None),
        })
    }
}

/// `plan` with each column cast to its type among `types`, if it has one there.
pub fn with_types(plan: &Arc<LogicalPlan>, types: &[Option<DataType>]) -> Result<Arc<LogicalPlan>> {
    let columns = plan.schema().iter().zip(types).map(|((table, field), to)| match to {
        Some(to) => Ok(Expr::from((table, field))
            .cast_to(to, plan.schema())?
            .alias_qualified(table.cloned(), field.name())),
        None => Ok(Expr::from((table, field))),
    });
    Ok(Arc::new(LogicalPlan::Projection(Projection::try_new(
        columns.collect::<Result<_>>()?,
        plan.clone(),
    )?)))
}
