//! Aggregates. DataFusion's partial and final phases become one, where the plan has both.

use datafusion::arrow::array::UInt64Array;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::physical_expr::aggregate::AggregateFunctionExpr;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::aggregates::{AggregateExec, AggregateMode};
use datafusion::physical_plan::sorts::sort::SortExec;
use lanesql_gpu_ops::{Aggregate, Bitwise, Expr, Grouping, Lookup, Math, Result, Union};

use super::expr::{Physical, Scope, constant};
use super::{built_in, exchanged, lower_input, phases};
use crate::error::{decline, external};
use crate::fragment::{Fragment, Node, Order, Plan};
use crate::udf::Reduce;

pub fn lower_aggregate(aggregate: &AggregateExec) -> Result<Fragment> {
    // An aggregate's own limit is only a hint: the sort or limit that it came from is still above.
    let Some(first) = first_phase(aggregate)? else { return lower_final_phase(aggregate) };
    let (input, groups) = (lower_input(first.input())?, first.group_expr());
    let scope = Scope::of(&input);
    let mut sets = groups.has_grouping_set().then(|| Sets::new(groups.groups())).transpose()?;

    let mut keys = scope.lower_all(groups.expr().iter().map(|(key, _)| key))?;
    if let Some(sets) = &mut sets {
        keys = sets.keys(&keys)?;
    }
    let (mut grouping, keys) = grouped_by(keys)?;
    let mut outputs = Vec::from_iter(keys.iter().map(|(column, _)| column.clone()));
    if let Some((sets, number)) = sets.as_ref().zip(outputs.last_mut()) {
        *number = sets.id(number, aggregate.schema().field(keys.len() - 1).data_type())?;
    }
    let is_partial = *aggregate.mode() == AggregateMode::Partial;
    for (call, filter) in first.aggr_expr().iter().zip(first.filter_expr()) {
        if let Some(reduce) = call.fun().inner().downcast_ref::<Reduce>() {
            let values = scope.lower_all(&call.expressions())?;
            let row = grouping.reduce_by(&reduce.reducer, &values)?;
            outputs.extend(if is_partial { row } else { vec![Expr::record(&row)?] });
            continue;
        }
        let mut value = argument(call, filter.as_ref(), &scope)?;
        if let Some(sets) = &mut sets {
            value = Some(sets.argument(&value.unwrap_or_else(|| true.into()))?);
        }
        if is_partial {
            outputs.extend(phases::state(call, value, &mut grouping)?);
            continue;
        }
        outputs.push(lower_call(call, value, |aggregate, is_distinct| match is_distinct {
            true => grouping.aggregate_distinct(aggregate),
            false => grouping.aggregate(aggregate),
        })?);
    }
    let root = match sets {
        Some(sets) => sets.rows(input.root),
        None => input.root,
    };
    Ok(Fragment {
        root: Node::Aggregate(Box::new(root), grouping, keys),
        outputs,
        order: Order::Any,
        ..input
    })
}

/// A final phase whose input is the keys and states that another process has made.
fn lower_final_phase(aggregate: &AggregateExec) -> Result<Fragment> {
    let input = lower_input(aggregate.input())?;
    let keys = aggregate.group_expr().expr().iter().map(|(key, _)| key);
    let (mut grouping, keys) = grouped_by(Scope::of(&input).lower_all(keys)?)?;
    let mut outputs = Vec::from_iter(keys.iter().map(|(column, _)| column.clone()));
    let mut states = input.outputs.get(keys.len()..).unwrap_or_default();
    for call in aggregate.aggr_expr() {
        let width = call.state_fields().map_err(external)?.len();
        let state = states.split_off(..width).ok_or_else(|| decline!("its input lacks a state"))?;
        outputs.push(match call.fun().inner().downcast_ref::<Reduce>() {
            Some(reduce) => Expr::record(&grouping.reduce_by(&reduce.reducer, state)?)?,
            None => phases::merged(call, state, &mut grouping)?,
        });
    }
    let grouped = input.wrap(|input| Node::Aggregate(input, grouping, keys));
    Ok(Fragment { outputs, order: Order::Any, ..grouped })
}

/// A grouping by `keys`, and each one's column beside it.
fn grouped_by(keys: Vec<Expr>) -> Result<(Grouping, Vec<(Expr, Expr)>)> {
    let mut grouping = Grouping::new();
    let keys = keys.into_iter().map(|key| Ok((grouping.key(&key)?, key))).collect::<Result<_>>()?;
    Ok((grouping, keys))
}

/// Grouping sets. Each row goes through once for each set, with NULL for the keys that are not in it.
///
/// An empty set has its group even if there are no rows, so it gets one more row that has no values.
struct Sets<'a> {
    /// For each set, which keys it leaves out.
    sets: &'a [Vec<bool>],
    copies: Expr,
    copy: Expr,
    empty: Vec<u32>,
    union: Union,
}

impl<'a> Sets<'a> {
    fn new(sets: &'a [Vec<bool>]) -> Result<Self> {
        let copies = Expr::from(sets.len() as u32).positions()?;
        let empty =
            (0..).zip(sets).filter(|(_, set)| !set.contains(&false)).map(|(number, _)| number);
        Ok(Self {
            sets,
            copy: copies.new_element()?,
            copies,
            empty: empty.collect(),
            union: Union::new(),
        })
    }

    /// The keys of the copies, and last the number of their set.
    fn keys(&mut self, keys: &[Expr]) -> Result<Vec<Expr>> {
        let (number, mut masked) = (self.copy.field(0)?, Vec::new());
        for (position, key) in keys.iter().enumerate() {
            let having = (0_u32..).zip(self.sets).filter(|(_, set)| !set[position]);
            let having = Vec::from_iter(having.map(|(number, _)| Expr::from(number)));
            masked.push(self.argument(&key.only_if(&number.in_list(&having)?)?)?);
        }
        let numbers = [number].into_iter().chain(self.empty.iter().map(|&number| number.into()));
        masked.push(self.union.value(&Vec::from_iter(numbers))?);
        Ok(masked)
    }

    fn argument(&mut self, value: &Expr) -> Result<Expr> {
        let mut alternatives = vec![Expr::null(value.data_type())?; 1 + self.empty.len()];
        alternatives[0] = value.clone();
        self.union.value(&alternatives)
    }

    /// DataFusion's id of a set: a bit for each key left out, and above those how often the set came before.
    fn id(&self, number: &Expr, data_type: &DataType) -> Result<Expr> {
        let ids = self.sets.iter().enumerate().map(|(position, set)| {
            let repeats = self.sets[..position].iter().filter(|earlier| *earlier == set).count();
            set.iter().fold(repeats as u64, |id, &is_left_out| id << 1 | u64::from(is_left_out))
        });
        Lookup::new(cast(&UInt64Array::from_iter_values(ids), data_type)?)?.at(number)
    }

    fn rows(self, input: Node) -> Node {
        let copies = Node::Expand { input: Box::new(input), element: self.copy, list: self.copies };
        Node::Union(
            [copies].into_iter().chain(self.empty.iter().map(|_| Node::OneRow)).collect(),
            self.union,
        )
    }
}

/// The phase that reads the raw rows, if that is `last` itself or comes just before it.
fn first_phase<'a>(last: &'a AggregateExec) -> Result<Option<&'a AggregateExec>> {
    match last.mode() {
        AggregateMode::Final | AggregateMode::FinalPartitioned => {}
        AggregateMode::PartialReduce => return Err(decline!("merging states has no kernel")),
        _ => return Ok(Some(last)),
    }
    let mut below = last.input();
    // A sort between the two gives the final phase an order, which is then owed.
    let sorted = |plan: &'a Plan| plan.downcast_ref::<SortExec>().map(SortExec::input);
    while let Some(input) = exchanged(below).or(sorted(below)).filter(|_| below.fetch().is_none()) {
        below = input;
    }
    let partial = below.downcast_ref::<AggregateExec>();
    Ok(partial.filter(|partial| *partial.mode() == AggregateMode::Partial))
}

/// What a call aggregates, which is NULL where its filter rejects the row. None if it counts all rows.
pub fn argument(
    call: &AggregateFunctionExpr,
    filter: Option<&Physical>,
    scope: &Scope,
) -> Result<Option<Expr>> {
    let (name, arguments) = (built_in::aggregate(call.fun())?, call.expressions());
    let is_given = |argument: &Physical| constant(argument).is_some_and(|value| !value.is_null());
    let mut value = match (name, &arguments[..]) {
        ("count", _) if !call.is_distinct() && arguments.iter().all(is_given) => None,
        ("percentile_cont", [value, _]) | (_, [value]) => Some(scope.lower(value)?),
        ("count", [first, others @ ..]) if !call.is_distinct() => {
            let count_if_given =
                |value: Expr, other| value.only_if(&scope.lower(other)?.is_null()?.not()?);
            Some(others.iter().try_fold(scope.lower(first)?, count_if_given)?)
        }
        _ => return Err(decline!("{name} has no kernel for these arguments")),
    };
    if let Some(filter) = filter {
        value = Some(value.unwrap_or_else(|| true.into()).only_if(&scope.lower(filter)?)?);
    }
    Ok(value)
}

/// The result of a call on its [argument]. `add` takes an aggregate, and whether it is of distinct values.
pub fn lower_call(
    call: &AggregateFunctionExpr,
    value: Option<Expr>,
    add: impl FnOnce(Aggregate, bool) -> Result<Expr>,
) -> Result<Expr> {
    let name = built_in::aggregate(call.fun())?;
    let Some(value) = value else { return add(Aggregate::CountRows, false) };
    let aggregate = match name {
        "count" => Aggregate::Count(value),
        "sum" => Aggregate::Sum(value),
        "avg" => Aggregate::Average(value),
        "min" | "bool_and" => Aggregate::Min(value),
        "max" | "bool_or" => Aggregate::Max(value),
        "bit_and" => Aggregate::Bits(Bitwise::And, value),
        "bit_or" => Aggregate::Bits(Bitwise::Or, value),
        "bit_xor" => Aggregate::Bits(Bitwise::Xor, value),
        "var" | "stddev" => Aggregate::Variance(value),
        "var_pop" | "stddev_pop" => Aggregate::PopulationVariance(value),
        "median" => Aggregate::Median(value),
        "percentile_cont" => Aggregate::Percentile(value, fraction(call)?),
        _ => return Err(decline!("aggregate {name} has no kernel")),
    };
    let ignores_repeats = matches!(
        aggregate,
        Aggregate::Min(_) | Aggregate::Max(_) | Aggregate::Bits(Bitwise::And | Bitwise::Or, _)
    );
    let result = add(aggregate, call.is_distinct() && !ignores_repeats)?;
    if name.starts_with("stddev") { result.math(Math::Sqrt, None) } else { Ok(result) }
}

fn fraction(call: &AggregateFunctionExpr) -> Result<f64> {
    let Some(&ScalarValue::Float64(Some(fraction @ 0.0..=1.0))) =
        call.expressions().get(1).and_then(constant)
    else {
        return Err(decline!("a percentile has a kernel only for a constant from 0 to 1"));
    };
    let descends = call.order_bys().first().is_some_and(|key| key.options.descending);
    Ok(if descends { 1.0 - fraction } else { fraction })
}
