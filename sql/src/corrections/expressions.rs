//! The rule that applies corrections to each expression of a plan, and what other rules share with it.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::DataType;
use datafusion::common::DFSchema;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, ScalarUDF};
use datafusion::optimizer::AnalyzerRule;
use datafusion::optimizer::analyzer::type_coercion::TypeCoercionRewriter;
use lanesql_engine::own::{OwnScalar, scalar_name};

use crate::Result;

/// A scalar function of lanesql's own.
pub type Function = LazyLock<Arc<ScalarUDF>>;

/// What should stand in place of an expression whose operands have been corrected, if anything.
/// A plan may be analyzed twice, so a correction must leave its own results alone.
pub type Correction = fn(&Expr, &Scope) -> Result<Option<Expr>>;

/// Where an expression is.
pub struct Scope<'a> {
    pub inputs: Vec<&'a LogicalPlan>,
    pub schema: Cow<'a, DFSchema>,
    pub options: &'a ConfigOptions,
}

impl<'a> Scope<'a> {
    pub fn of(node: &'a LogicalPlan, options: &'a ConfigOptions) -> Self {
        let inputs = node.inputs();
        let schema = match inputs[..] {
            [only] => Cow::Borrowed(&**only.schema()),
            _ => Cow::Owned(merge_schema(&inputs)),
        };
        Self { inputs, schema, options }
    }

    /// Where the columns are those of `rows`.
    pub fn over(rows: &'a LogicalPlan, options: &'a ConfigOptions) -> Self {
        Self { inputs: vec![rows], schema: Cow::Borrowed(rows.schema()), options }
    }

    pub fn type_of(&self, expr: &Expr) -> Result<DataType> {
        expr.get_type(&*self.schema)
    }
}

#[derive(Debug)]
pub struct Expressions {
    pub name: &'static str,
    /// Those that apply to an expression are taken in turn.
    pub corrections: &'static [Correction],
}

impl Expressions {
    fn correction(&self, expr: &Expr, scope: &Scope) -> Result<Option<Expr>> {
        if matches!(expr, Expr::Column(_) | Expr::Literal(..) | Expr::Alias(_)) {
            return Ok(None);
        }
        self.corrections.iter().try_fold(None, |so_far: Option<Expr>, correct| {
            Ok(correct(so_far.as_ref().unwrap_or(expr), scope)?.or(so_far))
        })
    }

    /// None if all is right with `node`, as it mostly is.
    fn corrected(
        &self,
        node: &LogicalPlan,
        options: &ConfigOptions,
    ) -> Result<Option<LogicalPlan>> {
        // A scan has filters only once it has been optimized, and so corrected.
        if matches!(node, LogicalPlan::TableScan(_))
            || !has_expr(node, |expr| !matches!(expr, Expr::Column(_)))
        {
            return Ok(None);
        }
        let scope = Scope::of(node, options);
        let is_wrong = |expr: &Expr| !matches!(self.correction(expr, &scope), Ok(None));
        if !has_expr(node, is_wrong) {
            return Ok(None);
        }
        let correct = |expr: Expr| {
            let corrected = self.correction(&expr, &scope)?;
            Ok(corrected.map_or_else(|| Transformed::no(expr), Transformed::yes))
        };
        map_keeping_names(node.clone(), |expr| expr.transform_up(correct)).map(Some)
    }
}

impl AnalyzerRule for Expressions {
    fn name(&self) -> &str {
        self.name
    }

    fn analyze(&self, plan: LogicalPlan, options: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite_nodes(plan, |node| self.corrected(node, options))
    }
}

/// Replaces nodes from the leaves up, subqueries included, and keeps the schemas above them true.
pub fn rewrite_nodes(
    plan: LogicalPlan,
    mut replacement: impl FnMut(&LogicalPlan) -> Result<Option<LogicalPlan>>,
) -> Result<LogicalPlan> {
    let mut has_changed_a_schema = false;
    let rewritten = plan.transform_up_with_subqueries(|mut node| {
        if has_changed_a_schema {
            node = with_true_schema(node)?;
        }
        let Some(new) = replacement(&node)? else {
            return Ok(Transformed::new_transformed(node, has_changed_a_schema));
        };
        let new = with_true_schema(new)?;
        let (old, schema) = (node.schema(), new.schema());
        has_changed_a_schema |= schema.fields() != old.fields()
            || schema.functional_dependencies() != old.functional_dependencies();
        Ok(Transformed::yes(new))
    });
    Ok(rewritten?.data)
}

fn with_true_schema(node: LogicalPlan) -> Result<LogicalPlan> {
    match node {
        LogicalPlan::Union(union) => TypeCoercionRewriter::coerce_union(union),
        other => other.recompute_schema(),
    }
}

/// Rewrites the node's own expressions. The columns that they make keep their names.
pub fn map_keeping_names(
    node: LogicalPlan,
    mut rewrite: impl FnMut(Expr) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    let names = NamePreserver::new(&node);
    let mut named = |expr: Expr| {
        if matches!(expr, Expr::Column(_)) {
            return Ok(Transformed::no(expr));
        }
        let name = names.save(&expr);
        let new = rewrite(expr)?;
        Ok(if new.transformed { new.update_data(|new| name.restore(new)) } else { new })
    };
    let mapped = node.map_expressions(|expr| match expr {
        Expr::GroupingSet(_) => expr.map_children(&mut named),
        _ => named(expr),
    });
    Ok(mapped?.data)
}

/// Whether any part of `expr` passes `test`.
pub fn has_part(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    matches!(expr.exists(|part| Ok(test(part))), Ok(true))
}

/// Whether any part of the node's own expressions passes `test`.
pub fn has_expr(node: &LogicalPlan, test: impl Fn(&Expr) -> bool) -> bool {
    let visit = |expr: &Expr| Ok(stop_if(has_part(expr, &test)));
    matches!(node.apply_expressions(visit), Ok(TreeNodeRecursion::Stop))
}

/// Whether any of the operands of `expr` itself passes `test`.
pub fn has_operand(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    matches!(expr.apply_children(|operand| Ok(stop_if(test(operand)))), Ok(TreeNodeRecursion::Stop))
}

/// Whether any node of `plan` or of its subqueries passes `test`.
pub fn has_node(plan: &LogicalPlan, test: impl Fn(&LogicalPlan) -> bool) -> bool {
    matches!(
        plan.apply_with_subqueries(|node| Ok(stop_if(test(node)))),
        Ok(TreeNodeRecursion::Stop)
    )
}

fn stop_if(is_found: bool) -> TreeNodeRecursion {
    if is_found { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue }
}

/// Whether it has one value for the whole query, which the optimizer works out.
pub fn is_constant(expr: &Expr) -> bool {
    use Expr::*;
    !has_part(expr, |part| {
        matches!(part, Column(_) | OuterReferenceColumn(..) | LambdaVariable(_) | Placeholder(_))
            || matches!(part, ScalarSubquery(_) | Exists(_) | InSubquery(_) | SetComparison(_))
            || matches!(part, AggregateFunction(_) | WindowFunction(_) | ScalarVariable(..))
            || part.is_volatile_node()
    })
}

/// Whether it may be an error for some rows.
pub fn may_fail(expr: &Expr) -> bool {
    has_part(expr, |part| match part {
        Expr::BinaryExpr(binary) => binary.op.is_numerical_operators(),
        Expr::Cast(cast) => !is_constant(&cast.expr),
        other => matches!(other, Expr::ScalarFunction(_)),
    })
}

/// The name and the arguments, if it is a call of one of DataFusion's own scalar functions.
pub fn stock_call(expr: &Expr) -> Option<(&str, &[Expr])> {
    let Expr::ScalarFunction(call) = expr else { return None };
    let name = scalar_name(&call.func).ok().filter(|_| !call.func.inner().is::<OwnScalar>())?;
    Some((name, &call.args))
}

/// `expr` with other operands.
pub fn map_operands(expr: &Expr, mut map: impl FnMut(Expr) -> Result<Expr>) -> Result<Expr> {
    Ok(expr.clone().map_children(|operand| map(operand).map(Transformed::yes))?.data)
}

/// The columns of `plan`, as expressions.
pub fn columns_of(plan: &LogicalPlan) -> Vec<Expr> {
    plan.schema().iter().map(Expr::from).collect()
}

/// Whether it is a call such as `random()`. lanesql's own functions only say that they are volatile.
pub fn is_draw(expr: &Expr) -> bool {
    expr.is_volatile_node() && stock_call(expr).is_some()
}

/// The number of such calls in `expr`. A rewrite must not copy one, since each copy has another value.
pub fn draws_in(expr: &Expr) -> usize {
    let mut count = 0;
    let _ = expr.apply(|part| {
        count += usize::from(is_draw(part));
        Ok(TreeNodeRecursion::Continue)
    });
    count
}
