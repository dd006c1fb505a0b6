//! `SUMMARIZE t`: a row of statistics for each column.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{ScalarValue, plan_err};
use datafusion::functions::expr_fn::{nullif, round};
use datafusion::functions_aggregate::expr_fn::{
    approx_distinct, avg, count, count_distinct, max, min, stddev,
};
use datafusion::functions_aggregate::percentile_cont::percentile_cont_udaf;
use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Union, cast, ident, lit};
use itertools::Itertools;

use super::tokens::{Edit, Words};
use crate::Result;
use crate::corrections::draws;

/// The name of the subquery that is to be summarized.
pub const MARK: &str = "\0summarize";
const ROWS: &str = "summarized";
const POSITION: &str = "position";

#[rustfmt::skip]
const STATISTICS: [&str; 12] = [
    "column_name", "column_type", "min", "max", "approx_unique", "avg", "std", "q25", "q50", "q75",
    "count", "null_percentage",
];

pub fn respell(words: &Words, at: usize) -> Result<Vec<Edit>> {
    if !words.is(at, &["SUMMARIZE"]) || !words.starts_query(at) {
        return Ok(Vec::new());
    }
    let end = words.end_of_level(at + 1);
    if end == at + 1 {
        return plan_err!("SUMMARIZE takes a table, a file or a query");
    }
    let is_query = words.is(at + 1, &["SELECT", "WITH", "FROM", "VALUES"]);
    let start = if is_query { "SELECT * FROM (" } else { "SELECT * FROM (SELECT * FROM " };
    Ok(vec![(at..at + 1, start.to_owned()), (end..end, format!(") AS \"{MARK}\""))])
}

/// Each column has an aggregate of its own, which sorts only that column and fits a kernel.
pub fn plan(rows: LogicalPlan) -> Result<LogicalPlan> {
    let names = rows.schema().fields().iter().map(|field| field.name().clone()).collect_vec();
    if names.is_empty() {
        return plan_err!("SUMMARIZE needs at least one column");
    }
    let rows = LogicalPlanBuilder::from(rows).alias(ROWS)?;
    let columns = rows.schema().iter().zip(names).zip(0_u32..);
    let summaries = columns.map(|(((table, field), name), position)| {
        let values = statistics(Expr::from((table, field)), &name, field.data_type());
        let named = values.iter().zip(STATISTICS).map(|(value, name)| value.clone().alias(name));
        rows.clone()
            .aggregate(Vec::<Expr>::new(), find_aggregate_exprs(&values))?
            .project(named.chain([lit(position).alias(POSITION)]))?
            .build()
            .map(Arc::new)
    });
    let all = match <[_; 1]>::try_from(summaries.collect::<Result<Vec<_>>>()?) {
        Ok([only]) => Arc::unwrap_or_clone(only),
        Err(summaries) => LogicalPlan::Union(Union::try_new(summaries)?),
    };
    LogicalPlanBuilder::from(draws::mark(all, &[ROWS.into()])?)
        .sort_by([ident(POSITION)])?
        .project(STATISTICS.map(ident))?
        .build()
}

/// In the order of [`STATISTICS`]. Those that do not apply to the type are NULL.
fn statistics(mut value: Expr, name: &str, declared: &DataType) -> [Expr; STATISTICS.len()] {
    use DataType::*;
    let mut data_type = declared;
    if let Dictionary(_, values) = declared {
        (value, data_type) = (cast(value, DataType::clone(values)), values);
    }
    let text = |statistic: Option<Expr>| {
        statistic.map_or(lit(ScalarValue::Utf8(None)), |statistic| cast(statistic, Utf8))
    };
    let ordered = (!data_type.is_nested() && !data_type.is_binary()).then(|| value.clone());
    let unique = if data_type.is_integer() || data_type.is_string() {
        cast(approx_distinct(value.clone()), Int64)
    } else {
        count_distinct(value.clone())
    };

    // Dates and timestamps are averaged as numbers.
    let is_time = matches!(data_type, Date32 | Timestamp(..));
    let number = if is_time { cast(value.clone(), Int64) } else { value.clone() };
    let number = (is_time || data_type.is_numeric()).then(|| cast(number, Float64));
    let central = |of: &dyn Fn(Expr) -> Expr| {
        let as_time = |number| cast(cast(round(vec![number]), Int64), data_type.clone());
        text(number.clone().map(of).map(|it| if is_time { as_time(it) } else { it }))
    };
    let quartile =
        |fraction: f64| central(&|number| percentile_cont_udaf().call(vec![number, lit(fraction)]));

    let rows = count(lit(1_i64));
    let nulls = cast(rows.clone() - count(value), Float64) * lit(100.0);
    [
        lit(name),
        lit(declared.to_string()),
        text(ordered.clone().map(min)),
        text(ordered.map(max)),
        unique,
        central(&avg),
        text(number.clone().filter(|_| !is_time).map(stddev)),
        quartile(0.25),
        quartile(0.5),
        quartile(0.75),
        rows.clone(),
        cast(nulls / nullif(rows, lit(0_i64)), Decimal128(9, 2)),
    ]
}
