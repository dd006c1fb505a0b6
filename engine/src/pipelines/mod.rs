//! From a fragment to pipelines, by choosing the order of joins and the side to build.
//!
//! Estimates decide only that much. The order of a pipeline's probes and every operator's strategy
//! are chosen as it runs, from counts.

mod join_order;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::Schema;
use lanesql_gpu_ops::{Chunk, ColumnId, Comparison, Expr, Input, Pipeline, Result, Table};

use crate::error::bug;
use crate::fragment::{Fragment, Node, RunningReduction};

/// The share of rows that a condition is guessed to keep. These are System R's.
const KEPT_BY_EQUALITY: f64 = 0.1;
const KEPT_BY_OTHERS: f64 = 1.0 / 3.0;

/// The groups of a result are guessed to be this share of the most that there could be.
const GROUPS_IN_RESULT: f64 = 0.1;

/// A table of up to this many rows stays in the processor's caches, where a lookup costs about as
/// much as this many values scanned.
const SMALL_TABLE_ROWS: f64 = 65_536.0;
const VALUES_PER_SMALL_LOOKUP: f64 = 4.0;

/// The rows that expanding one is guessed to give.
const ELEMENTS_PER_LIST: f64 = 8.0;

/// An expression of up to this many operations is paid for by the values that it reads.
const PLAIN_COST: u64 = 32;

/// Estimates of what a fragment does, for routing.
#[derive(Debug, Clone, Copy, Default)]
pub struct Work {
    pub pipelines: usize,
    /// Values scanned, filtered or summed.
    pub values: f64,
    /// Rows put into, or looked up in, large tables.
    pub hashed: f64,
    pub sorted: f64,
    /// The values of the result, and those that cross the link for a call on the host.
    pub results: f64,
    /// The most rows that may have to be on the device at once, whatever the filters keep. They are those
    /// of work that cannot divide the rows of one key.
    pub indivisible_rows: f64,
}

impl Work {
    fn compute<'a>(&mut self, rows: f64, exprs: impl IntoIterator<Item = &'a Expr>) {
        // Costly expressions side by side are mostly the results of one loop.
        let cost = exprs.into_iter().map(Expr::cost).max().unwrap_or(0);
        self.values += rows * cost.saturating_sub(PLAIN_COST) as f64;
    }

    fn hold_at_once(&mut self, rows: &Estimated) {
        self.indivisible_rows = self.indivisible_rows.max(rows.unfiltered);
    }

    fn look_up(&mut self, rows: f64, table_rows: f64) {
        match table_rows > SMALL_TABLE_ROWS {
            true => self.hashed += rows,
            false => self.values += rows * VALUES_PER_SMALL_LOOKUP,
        }
    }
}

/// The fragment's pipelines, reading `inputs`: one for each of its [scans](Node::scans).
pub fn build(fragment: &Fragment, inputs: Vec<Arc<dyn Input>>) -> Result<(Pipeline, Work)> {
    let mut builder =
        Builder { inputs: inputs.into_iter(), distinct: HashMap::new(), work: Work::default() };
    let Estimated { pipeline, rows, .. } = builder.build(&fragment.root)?;
    let share = if fragment.root.gives_groups() { GROUPS_IN_RESULT } else { 1.0 };
    let mut work = builder.work;
    work.results += share * rows * fragment.outputs.len() as f64;
    work.values += work.results;
    work.compute(rows, &fragment.outputs);
    Ok((pipeline, work))
}

struct Builder {
    inputs: std::vec::IntoIter<Arc<dyn Input>>,
    /// Estimates of the columns' distinct values, before any filter.
    distinct: HashMap<ColumnId, f64>,
    work: Work,
}

/// A pipeline with estimates of its size.
struct Estimated {
    pipeline: Pipeline,
    /// Its rows as they would be without filters.
    unfiltered: f64,
    rows: f64,
}

impl Estimated {
    fn filter(self, condition: &Expr) -> Result<Self> {
        let kept = |conjunct: &Expr| match conjunct.as_comparison() {
            Some((Comparison::Equal, ..)) => KEPT_BY_EQUALITY,
            _ => KEPT_BY_OTHERS,
        };
        let rows = self.rows * condition.conjuncts().iter().map(kept).product::<f64>();
        Ok(Self { pipeline: self.pipeline.filter(condition)?, rows, ..self })
    }

    /// `pipeline`, which has at most `most` of these rows.
    fn at_most(
        self,
        most: Option<usize>,
        then: impl FnOnce(Pipeline) -> Result<Pipeline>,
    ) -> Result<Self> {
        let most = most.map_or(f64::MAX, |most| most as f64);
        Ok(Self {
            pipeline: then(self.pipeline)?,
            unfiltered: self.unfiltered.min(most),
            rows: self.rows.min(most),
        })
    }
}

impl Builder {
    fn build(&mut self, node: &Node) -> Result<Estimated> {
        self.work.pipelines += usize::from(matches!(
            node,
            Node::Scan(_)
                | Node::Aggregate(..)
                | Node::Sort(..)
                | Node::Host(..)
                | Node::Running(..)
                | Node::Window(..)
        ));
        match node {
            Node::Scan(scan) => {
                self.distinct.extend(&scan.distinct);
                self.work.values += scan.rows * scan.columns.len() as f64;
                let input = self.inputs.next().ok_or_else(|| bug("a scan has no input"))?;
                let pipeline = Pipeline::scan_as(
                    input,
                    scan.columns.iter().chain(&scan.row_number).cloned().enumerate().collect(),
                )?;
                Ok(Estimated { pipeline, unfiltered: scan.rows, rows: scan.rows })
            }
            Node::OneRow => {
                let row = Table::new(Arc::new(Schema::empty()), vec![Chunk::new(1, Vec::new())?])?;
                Ok(Estimated { pipeline: Pipeline::scan(row)?, unfiltered: 1.0, rows: 1.0 })
            }
            Node::Window(input, window) => {
                let input = self.build(input)?;
                self.work.hashed += input.rows;
                self.work.hold_at_once(&input);
                input.at_most(None, |rows| rows.window((**window).clone()))
            }
            Node::Filter(input, condition) => {
                let input = self.build(input)?;
                self.work.compute(input.rows, [condition]);
                input.filter(condition)
            }
            Node::Expand { input, element, list } => {
                let Estimated { pipeline, unfiltered, rows } = self.build(input)?;
                let (unfiltered, rows) = (unfiltered * ELEMENTS_PER_LIST, rows * ELEMENTS_PER_LIST);
                self.work.look_up(rows, 0.0);
                Ok(Estimated { pipeline: pipeline.expand(element, list)?, unfiltered, rows })
            }
            Node::Union(inputs, union) => {
                let parts = self.build_all(inputs)?;
                let unfiltered = parts.iter().map(|part| part.unfiltered).sum();
                let rows = parts.iter().map(|part| part.rows).sum();
                let inputs = parts.into_iter().map(|part| part.pipeline).collect();
                Ok(Estimated {
                    pipeline: Pipeline::union(inputs, union.clone())?,
                    unfiltered,
                    rows,
                })
            }
            Node::Running(input, reduction) => {
                let RunningReduction { keys, reducer, values, results } = &**reduction;
                let input = self.build(input)?;
                self.work.hashed += input.rows;
                self.work.hold_at_once(&input);
                input.at_most(None, |rows| rows.running(keys, reducer, values, results))
            }
            Node::Define(input, column, expr) => {
                self.build(input)?.at_most(None, |rows| rows.define(column, expr))
            }
            Node::Host(input, on_host) => {
                let (input, call) = (self.build(input)?, &on_host.call);
                self.work.results += input.rows * (call.arguments().len() + 1) as f64;
                input.at_most(None, |rows| rows.on_host(call.clone()))
            }
            Node::Aggregate(input, grouping, keys) => {
                let input = self.build(input)?;
                for (column, key) in keys {
                    let distinct = self.distinct_values([key], &input);
                    self.distinct.extend(column.as_column().map(|id| (id, distinct)));
                }
                let groups = self.distinct_values(keys.iter().map(|(_, key)| key), &input);
                self.work.values += input.rows * grouping.width() as f64;
                self.work.compute(input.rows, grouping.inputs());
                if grouping.sorts() {
                    self.work.sorted += input.rows;
                    self.work.hold_at_once(&input);
                }
                self.work.look_up(if keys.is_empty() { 0.0 } else { input.rows }, groups);
                for value in grouping.distinct_values() {
                    self.work.look_up(input.rows, groups * self.distinct_values([value], &input));
                }
                input.at_most(Some(groups as usize), |rows| rows.aggregate(grouping.clone()))
            }
            Node::Sort(input, keys, k) => {
                let input = self.build(input)?;
                self.work.sorted += k.map_or(input.rows, |k| input.rows.min(k as f64));
                input.at_most(*k, |rows| match *k {
                    Some(k) => rows.top_k(keys.clone(), k),
                    None => rows.sort(keys.clone()),
                })
            }
            Node::Limit { input, skip, fetch } => {
                self.build(input)?.at_most(*fetch, |rows| rows.limit(*skip, *fetch))
            }
            Node::JoinGraph { inputs, conditions } => {
                let parts = self.build_all(inputs)?;
                self.order_joins(parts, conditions)
            }
            Node::Join(join) => match &join.left {
                Node::JoinGraph { inputs, conditions } if join.only_tests_keys() => {
                    let parts = self.build_all(inputs)?;
                    let right = self.build(&join.right)?;
                    self.filter_graph(parts, conditions, join, right)
                }
                left => {
                    let (left, right) = (self.build(left)?, self.build(&join.right)?);
                    self.fixed_join(join, left, right)
                }
            },
        }
    }

    fn build_all(&mut self, nodes: &[Node]) -> Result<Vec<Estimated>> {
        nodes.iter().map(|node| self.build(node)).collect()
    }

    /// The distinct combinations of `exprs` in `part` before its filters. Where nothing is known,
    /// every row is taken to be different.
    fn distinct_values<'a>(
        &self,
        exprs: impl IntoIterator<Item = &'a Expr>,
        part: &Estimated,
    ) -> f64 {
        let columns = exprs.into_iter().flat_map(Expr::columns);
        let product: f64 =
            columns.map(|id| self.distinct.get(&id).copied().unwrap_or(part.unfiltered)).product();
        product.min(part.unfiltered).max(1.0)
    }
}
