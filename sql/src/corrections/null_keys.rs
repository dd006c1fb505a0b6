//! `=` matches no NULL, also in a join that has an `IS NOT DISTINCT FROM` key.
//!
//! A join says for all its keys at once whether NULLs match, and DataFusion adds keys to it, or merges
//! it with other joins, without looking. So while its rules run, such a key is kept as a condition.

use std::sync::Arc;

use datafusion::common::NullEquality;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Join, JoinType, LogicalPlan, Operator, binary_expr};
use datafusion::optimizer::extract_equijoin_predicate::ExtractEquijoinPredicate;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

use crate::Result;

type Rule = Arc<dyn OptimizerRule + Send + Sync>;

pub fn install(rules: &mut Vec<Rule>) {
    for rule in rules.iter_mut().filter(|rule| rule.name() == ExtractEquijoinPredicate.name()) {
        *rule = Arc::new(Extraction::OfEqualities);
    }
    rules.push(Arc::new(Extraction::OfNullKeys));
}

/// Turns a join's conditions into keys.
#[derive(Debug)]
enum Extraction {
    /// In place of DataFusion's rule.
    OfEqualities,
    /// At the end of each pass.
    OfNullKeys,
}

impl OptimizerRule for Extraction {
    fn name(&self) -> &str {
        match self {
            Self::OfEqualities => "extract_equijoin_predicate",
            Self::OfNullKeys => "extract_null_keys",
        }
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        node: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let extract = |node| ExtractEquijoinPredicate.rewrite(node, config);
        match (self, &node) {
            (Self::OfEqualities, _) => {
                as_condition(node)?.transform_data(extract)?.transform_data(as_condition)
            }
            (Self::OfNullKeys, LogicalPlan::Join(join)) if join.on.is_empty() => extract(node),
            _ => Ok(Transformed::no(node)),
        }
    }
}

fn as_condition(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    let may_gain_keys = |join: &Join| join.join_type == JoinType::Inner || join.filter.is_some();
    Ok(match node {
        LogicalPlan::Join(join)
            if join.null_equality == NullEquality::NullEqualsNull && may_gain_keys(&join) =>
        {
            let keys = join.on.into_iter();
            let keys =
                keys.map(|(left, right)| binary_expr(left, Operator::IsNotDistinctFrom, right));
            Transformed::yes(LogicalPlan::Join(Join {
                filter: conjunction(keys.chain(join.filter)),
                on: Vec::new(),
                null_equality: NullEquality::NullEqualsNothing,
                ..join
            }))
        }
        other => Transformed::no(other),
    })
}
