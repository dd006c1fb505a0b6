//! A dataset without its type: a logical plan, and the steps that all its methods are made of.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{
    Column, NullHandling, ScalarValue, UnnestOptions, plan_datafusion_err, plan_err,
};
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::{
    Expr as Logical, LogicalPlan, LogicalPlanBuilder, Operator, ScalarUDF, SortExpr, binary_expr,
    cast, lit,
};
use datafusion::prelude::SessionContext;
use lanesql_gpu_ops::{Comparison, Expr, Lambda};

use crate::udf::Recorded;
use crate::udf::own::BY_BITS;

/// DataFusion plans and runs by recursion, and a deeper plan could overflow the stack.
const MAX_DEPTH: usize = 120;

/// The plan has a column for each of `values` and each key of `order`, under that one's name.
///
/// An order is only a list of keys until something depends on it, so a job that ends in a
/// reduction never sorts.
#[derive(Clone)]
pub struct Rows {
    pub context: SessionContext,
    pub plan: Arc<LogicalPlan>,
    pub values: Vec<Expr>,
    pub order: Vec<Key>,
    /// Whether two rows may be equal in all those keys.
    pub has_ties: bool,
    /// Whether the order is one that was asked for, and the plan has yet to sort by it.
    pub awaits_sort: bool,
    /// The steps so far. It makes names distinct, and the same each time that a job is built.
    pub steps: usize,
    /// The nodes on the plan's longest path.
    pub depth: usize,
}

#[derive(Clone)]
pub struct Key {
    pub value: Expr,
    pub options: SortOptions,
}

impl Key {
    /// None is less than anything, as in Rust.
    pub fn ascending(value: Expr) -> Self {
        Self { value, options: SortOptions::default() }
    }

    pub fn reversed(self) -> Self {
        Self { options: !self.options, ..self }
    }

    pub fn sort(&self) -> SortExpr {
        let key = column(&self.value);
        let key = if self.value.data_type().is_floating() { key.alias(BY_BITS) } else { key };
        key.sort(!self.options.descending, self.options.nulls_first)
    }
}

pub fn column(value: &Expr) -> Logical {
    Column::new_unqualified(value.to_string()).into()
}

pub fn planning(error: lanesql_gpu_ops::Error) -> DataFusionError {
    plan_datafusion_err!("{error}")
}

impl Rows {
    /// With no values yet.
    pub fn start(context: &SessionContext, plan: LogicalPlan) -> Self {
        Self {
            context: context.clone(),
            plan: plan.into(),
            values: Vec::new(),
            order: Vec::new(),
            has_ties: false,
            awaits_sort: false,
            steps: 0,
            depth: 0,
        }
    }

    /// The rows of `plan`, whose first `width` columns are the values and the rest ascending keys.
    pub fn of(context: &SessionContext, plan: LogicalPlan, width: usize) -> Result<Self> {
        let typed = |(column, field): (Column, &FieldRef)| match field.data_type().is_string() {
            true => cast(column.into(), DataType::Utf8View),
            false => column.into(),
        };
        let columns =
            plan.schema().columns().into_iter().zip(plan.schema().fields()).map(typed).collect();
        let (rows, mut values) = Self::start(context, plan).project(columns)?;
        let order = values.split_off(width).into_iter().map(Key::ascending).collect();
        Ok(Self { values, order, ..rows })
    }

    /// The values' columns, and then the keys'.
    pub fn columns(&self) -> Vec<Expr> {
        self.values.iter().chain(self.order.iter().map(|key| &key.value)).cloned().collect()
    }

    pub fn build(
        self,
        step: impl FnOnce(LogicalPlanBuilder) -> Result<LogicalPlanBuilder>,
    ) -> Result<Self> {
        if self.depth >= MAX_DEPTH {
            return plan_err!(
                "a job is over the limit of {MAX_DEPTH} steps in a row: call cache() along the way"
            );
        }
        Ok(Self {
            plan: step(self.plan.clone().into())?.build()?.into(),
            depth: self.depth + 1,
            ..self
        })
    }

    pub fn unordered(self) -> Self {
        Self { order: Vec::new(), awaits_sort: false, ..self }
    }

    /// With the plan's rows in their order, if they have one.
    pub fn sorted(self) -> Result<Self> {
        let keys: Vec<_> = self.order.iter().map(Key::sort).collect();
        let rows = Self { awaits_sort: false, ..self };
        if keys.is_empty() { Ok(rows) } else { rows.build(|plan| plan.sort(keys)) }
    }

    /// A plan of just `outputs`, under new names, and its columns. The caller says which is which.
    pub fn project(mut self, outputs: Vec<Logical>) -> Result<(Self, Vec<Expr>)> {
        self.steps += 1;
        let step = self.steps;
        let named = outputs
            .into_iter()
            .enumerate()
            .map(|(position, output)| output.alias(format!("c{step}_{position}")));
        let rows = self.build(|plan| plan.project(named))?;
        let columns = rows.plan_columns();
        Ok((rows, columns))
    }

    /// The same rows, with `values` for their values. Those are expressions of the plan's columns.
    pub fn select(self, values: &[Expr]) -> Result<Self> {
        let (rows, values) = self.carrying_order(values)?;
        Ok(Self { values, ..rows })
    }

    /// The same rows and values, with a new column for each of `extra`.
    pub fn compute(self, extra: &[Expr]) -> Result<(Self, Vec<Expr>)> {
        let (width, all) = (self.values.len(), [&self.values[..], extra].concat());
        let (rows, mut values) = self.carrying_order(&all)?;
        let extra = values.split_off(width);
        Ok((Self { values, ..rows }, extra))
    }

    fn carrying_order(self, exprs: &[Expr]) -> Result<(Self, Vec<Expr>)> {
        let all: Vec<_> =
            exprs.iter().chain(self.order.iter().map(|key| &key.value)).cloned().collect();
        let (mut rows, mut columns) = self.evaluate(&all)?;
        for (key, column) in rows.order.iter_mut().zip(columns.split_off(exprs.len())) {
            key.value = column;
        }
        Ok((rows, columns))
    }

    /// As [`project`](Self::project). Several computed outputs are the fields of one function, so
    /// that what they share is computed once.
    fn evaluate(self, exprs: &[Expr]) -> Result<(Self, Vec<Expr>)> {
        // Each node takes time to plan, and the plan may have more columns than are used.
        let columns: Option<BTreeSet<_>> = exprs.iter().map(Expr::as_column).collect();
        if columns.is_some_and(|distinct| distinct.len() == exprs.len()) {
            return Ok((self, exprs.to_vec()));
        }
        // DataFusion may move a projection below a node whose columns it passes on, and so compute
        // it for rows that the node would drop. It cannot see columns inside a function.
        let hides_all = exprs.iter().any(Expr::can_fail) && self.may_drop_rows()?;
        let is_computed =
            |expr: &&Expr| (hides_all || expr.cost() > 2) && !expr.data_type().is_nested();
        let computed: Vec<_> = exprs.iter().filter(is_computed).cloned().collect();
        if computed.len() < 2 {
            return self.project(exprs.iter().map(logical).collect::<Result<_>>()?);
        }
        let record = Expr::record(&computed).map_err(planning)?;
        let others = exprs.iter().filter(|expr| !is_computed(expr));
        let (rows, columns) =
            self.project([&record].into_iter().chain(others).map(logical).collect::<Result<_>>()?)?;
        let mut fields = columns[0].fields().map_err(planning)?.into_iter();
        let mut others = columns[1..].iter().cloned();
        let outputs = exprs
            .iter()
            .filter_map(|expr| if is_computed(&expr) { fields.next() } else { others.next() });
        rows.project(outputs.map(|output| logical(&output)).collect::<Result<_>>()?)
    }

    pub fn filter(self, condition: &Expr) -> Result<Self> {
        if condition.can_fail() && self.may_drop_rows()? {
            // DataFusion would join it to a filter just below, and might then test a row that has been dropped.
            let (rows, passes) = self.compute(std::slice::from_ref(condition))?;
            return rows.filter(&passes[0]);
        }
        // It would also push this filter down, with a copy of each function that it depends on.
        let is_volatile =
            |node: &LogicalPlan| Ok(node.expressions().iter().any(Logical::is_volatile));
        let test = if condition.can_fail() || self.plan.exists(is_volatile)? {
            call(condition, Recorded::staying_put)?
        } else {
            let conjuncts = condition.conjuncts().into_iter().map(|part| predicate(&part));
            conjuncts.collect::<Result<Vec<_>>>()?.into_iter().fold(lit(true), Logical::and)
        };
        self.build(|plan| plan.filter(test))
    }

    fn may_drop_rows(&self) -> Result<bool> {
        use LogicalPlan::{Projection, TableScan};
        self.plan.exists(|node| Ok(!matches!(node, Projection(_) | TableScan(_))))
    }

    /// A row for each element of `list`, which is a column. That column then holds the element, and
    /// for a struct that is unnested again, a column for each of its fields stands in its place.
    pub fn unnest(self, list: &Expr) -> Result<Self> {
        let options = UnnestOptions::new().with_null_handling(NullHandling::Drop);
        let columns = vec![Column::new_unqualified(list.to_string())];
        self.build(|plan| plan.unnest_columns_with_options(columns, options))
    }

    /// All the plan's columns.
    pub fn plan_columns(&self) -> Vec<Expr> {
        let fields = self.plan.schema().fields().iter();
        fields.map(|field| Expr::parameter(field.name(), field.data_type())).collect()
    }

    /// The plan's column of this name.
    pub fn named(&self, name: &str) -> Result<Expr> {
        let field = self.plan.schema().field_with_unqualified_name(name)?;
        Ok(Expr::parameter(name, field.data_type()))
    }
}

/// `expr` for DataFusion: a column, a constant, or a function of the columns that it reads.
pub fn logical(expr: &Expr) -> Result<Logical> {
    if expr.as_column().is_some() {
        return Ok(column(expr));
    }
    if expr.columns().is_empty() && !expr.can_fail() && !expr.data_type().is_nested() {
        let value =
            Lambda::new(Vec::new(), expr.clone()).and_then(|constant| constant.evaluate(&[], 1));
        return Ok(lit(ScalarValue::try_from_array(&value.map_err(planning)?, 0)?));
    }
    call(expr, Recorded::new)
}

fn call(expr: &Expr, function: fn(Lambda) -> Recorded) -> Result<Logical> {
    let parameters = expr.column_exprs();
    let arguments = parameters.iter().map(column).collect();
    let lambda = Lambda::new(parameters, expr.clone()).map_err(planning)?;
    Ok(ScalarUDF::from(function(lambda)).call(arguments))
}

/// A comparison of a column with a constant stays one, so that Parquet's statistics can answer it.
fn predicate(condition: &Expr) -> Result<Logical> {
    let comparison = condition.as_comparison().filter(|(_, left, _)| left.as_column().is_some());
    let Some((op, left, right)) = comparison else { return logical(condition) };
    let op = match op {
        Comparison::Equal => Operator::Eq,
        Comparison::Less => Operator::Lt,
        Comparison::LessOrEqual => Operator::LtEq,
        Comparison::Greater => Operator::Gt,
        Comparison::GreaterOrEqual => Operator::GtEq,
        _ => return logical(condition),
    };
    Ok(binary_expr(column(left), op, logical(right)?))
}
