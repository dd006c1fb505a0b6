//! A fragment's inputs, and what is known of their size.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::TreeNode;
use datafusion::datasource::physical_plan::{
    FileScanConfig, FileScanConfigBuilder, FileSource, ParquetSource,
};
use datafusion::datasource::source::DataSourceExec;
use datafusion::functions::core::getfield::GetFieldFunc;
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::expressions::{Column, Literal};
use lanesql_gpu_ops::{Expr, Result, SortKey};

use super::Context;
use super::expr::{Physical, Scope};
use super::order;
use crate::error::{decline, external};
use crate::fragment::{Fragment, Node, Order, Scan};
use crate::parts;
use crate::plans::Plan;
use crate::plans::peeked::PeekedExec;
use crate::plans::scans::{
    file_source, memory_source, parquet_source, rows_in, source_rows, statistics,
};

/// Rows of an in-memory table that are looked at to estimate its columns' ranges.
const SAMPLE_ROWS: usize = 32;

/// A string column with no more distinct values than this becomes a dictionary on the device.
const FEW_VALUES: usize = 4096;

/// Where values repeat less often than this, to compute something for each is to compute it on the CPU.
const FEWEST_REPEATS: usize = 4;

/// An input of unknown size is taken to be large: to stream a small one costs little, and to
/// build a table of a large one costs much.
const UNKNOWN_ROWS: f64 = 1e9;

/// The rows of `plan`, as an input.
pub fn streamed(plan: &Plan, context: Context) -> Result<Fragment> {
    let schema = plan.schema();
    let (columns, outputs) = parts::columns(&schema)?;
    let (rows, spans) = match memory_source(plan) {
        Some(memory) => sample(memory.partitions(), memory.projection().as_deref(), outputs.len()),
        None => {
            let statistics = statistics(plan);
            let spans = statistics
                .column_statistics
                .iter()
                .map(|column| span(column.min_value.get_value()?, column.max_value.get_value()?));
            (
                statistics.num_rows.get_value().copied().or_else(|| source_rows(plan)),
                spans.collect(),
            )
        }
    };
    let distinct = columns
        .iter()
        .zip(spans)
        .filter_map(|(column, span)| column.as_column().zip(span))
        .collect();
    let row_number =
        order::is_sequence(plan).then(|| Expr::new_column("row", &DataType::Int64)).transpose()?;
    let order =
        row_number.as_ref().map_or(Order::Any, |row| Order::Holds(vec![SortKey::ascending(row)]));
    let is_guess = plan
        .exists(|node| Ok(node.downcast_ref::<PeekedExec>().is_some_and(|leaf| !leaf.has_ended())));
    let has_stored_strings = file_source(plan).is_some()
        && schema.fields().iter().any(|field| field.data_type().is_string());
    let scan = Scan {
        plan: plan.clone(),
        columns,
        row_number,
        rows: rows.map_or(UNKNOWN_ROWS, |rows| rows as f64),
        is_guess: is_guess.map_err(external)?,
        distinct,
        dictionaries: if has_stored_strings { (context.dictionaries)(plan) } else { Vec::new() },
    };
    let mut fragment = Fragment { root: Node::Scan(scan), outputs, schema, order, computes: false };
    order::follow(&mut fragment, plan);
    Ok(fragment)
}

/// A Parquet scan that computes expressions: the device reads the stored columns and does that itself.
pub fn lower_scan(plan: &Plan, context: Context) -> Result<Fragment> {
    let Some((config, source, projection)) = parquet_source(plan)
        .and_then(|(config, source)| Some((config, source, source.projection()?)))
    else {
        return Err(match computes_in_reader(plan) {
            true => decline!("DataFusion has made a projection part of its reader"),
            false => decline!("it has no kernel"),
        });
    };
    if projection.iter().all(|output| is_stored(&output.expr)) {
        return streamed(plan, context);
    }
    let stored = projection.column_indices();
    let input =
        streamed(&scan_of_columns(config, source, stored.clone()).map_err(external)?, context)?;
    let mut table = vec![Expr::from(false); source.table_schema().table_schema().fields().len()];
    for (position, column) in stored.into_iter().zip(&input.outputs) {
        table[position] = column.clone();
    }
    let scope = Scope::new(&table, source.table_schema().table_schema(), vec![&input.root])
        .hoisting(context);
    let outputs = scope.lower_all(projection.iter().map(|output| &output.expr))?;
    let hoisted = scope.into_hoisted();
    let mut fragment =
        Fragment { outputs, computes: computes_in_reader(plan), ..input.after(hoisted) };
    super::check_types(&mut fragment, plan)?;
    order::follow(&mut fragment, plan);
    Ok(fragment)
}

/// Whether `plan` is a scan of files into which DataFusion has merged a computed projection.
pub fn computes_in_reader(plan: &Plan) -> bool {
    let projection = file_source(plan).and_then(|files| files.file_source().projection());
    let mut outputs = projection.into_iter().flat_map(|projection| projection.iter());
    outputs.any(|output| !is_stored(&output.expr) && !output.expr.is::<Literal>())
}

/// A column, or a field of one, which Parquet can read without the others.
fn is_stored(expr: &Physical) -> bool {
    match ScalarFunctionExpr::try_downcast_func::<GetFieldFunc>(&**expr) {
        Some(call) => call.args().first().is_some_and(is_stored),
        None => expr.is::<Column>(),
    }
}

/// Whether the scan's column at `position` is a dictionary, or is likely to be one on the device.
pub fn has_few_values(scan: &Scan, position: usize) -> bool {
    let schema = scan.plan.schema();
    match (schema.fields().get(position).map(|field| field.data_type()), memory_source(&scan.plan))
    {
        (Some(DataType::Dictionary(..)), _) => true,
        (Some(strings), Some(memory)) if strings.is_string() => {
            let position = memory.projection().as_ref().map_or(position, |all| all[position]);
            let rows = sampled_rows(memory.partitions(), 2 * FEW_VALUES).into_iter();
            let values = rows
                .map(|(batch, row)| ScalarValue::try_from_array(batch.column(position), row).ok());
            values.collect::<HashSet<_>>().len()
                <= FEW_VALUES.min(scan.rows as usize / FEWEST_REPEATS)
        }
        (Some(strings), None) if strings.is_string() => scan.dictionaries.contains(&position),
        _ => false,
    }
}

fn scan_of_columns(
    config: &FileScanConfig,
    source: &ParquetSource,
    columns: Vec<usize>,
) -> datafusion::error::Result<Plan> {
    let mut plain = ParquetSource::new(source.table_schema().clone())
        .with_table_parquet_options(source.table_parquet_options().clone());
    if let Some(factory) = source.parquet_file_reader_factory() {
        plain = plain.with_parquet_file_reader_factory(factory.clone());
    }
    if let Some(predicate) = source.filter() {
        plain = plain.with_predicate(predicate);
    }
    let builder = FileScanConfigBuilder::from(config.clone()).with_source(Arc::new(plain));
    Ok(DataSourceExec::from_data_source(builder.with_projection_indices(Some(columns))?.build()))
}

/// How many values there are from `min` to `max`, for whole numbers and dates.
fn span(min: &ScalarValue, max: &ScalarValue) -> Option<f64> {
    let data_type = min.data_type();
    (data_type.is_integer() || data_type.is_temporal())
        .then(|| max.distance_u64(min))?
        .map(|distance| distance as f64 + 1.0)
}

/// About `count` rows from all over an in-memory table, or all that it has.
fn sampled_rows(partitions: &[Vec<RecordBatch>], count: usize) -> Vec<(&RecordBatch, usize)> {
    // An odd step is less likely to keep time with a pattern in the data.
    let step = (rows_in(partitions) / count) | 1;
    let (mut sampled, mut next) = (Vec::new(), 0);
    for batch in partitions.iter().flatten() {
        while next < batch.num_rows() {
            sampled.push((batch, next));
            next += step;
        }
        next -= batch.num_rows();
    }
    sampled
}

/// An in-memory table's rows, and its columns' spans as a few of them show.
fn sample(
    partitions: &[Vec<RecordBatch>],
    projection: Option<&[usize]>,
    columns: usize,
) -> (Option<usize>, Vec<Option<f64>>) {
    let sampled = sampled_rows(partitions, SAMPLE_ROWS);
    let span_of = |column: usize| {
        let position = projection.map_or(column, |positions| positions[column]);
        let values = sampled.iter().filter_map(|(batch, row)| {
            ScalarValue::try_from_array(batch.column(position), *row).ok()
        });
        let values: Vec<_> = values.filter(|value| !value.is_null()).collect();
        let min = values.iter().reduce(|a, b| if b < a { b } else { a })?;
        span(min, values.iter().reduce(|a, b| if b > a { b } else { a })?)
    };
    (Some(rows_in(partitions)), (0..columns).map(span_of).collect())
}
