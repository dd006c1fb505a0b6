//! Pipelines as numbered lines of text.

use std::sync::Arc;

use super::{Aggregation, Operation, Pipeline, Repeats, Source};
use crate::expr::list;
use crate::{Expr, Report};

/// The lines so far. A pipeline comes after those that it reads.
struct Listing<'a> {
    lines: Vec<String>,
    report: Option<&'a Report>,
    repeats: Repeats,
    /// The line of each of the repeats, once it has one.
    repeated_lines: Vec<Option<usize>>,
}

impl Pipeline {
    /// One line for this pipeline, ending in `outputs`, and one for each that feeds it.
    ///
    /// With the report of a job that ran it, each line also has its rows, strategy and kernel time.
    /// An aggregate that occurs twice is listed once, and its second reader has `reused groups of` that line.
    ///
    /// ```text
    /// 1: scan part -> filter size < 10 -> build (id)
    /// 2: scan sale -> probe 1 inner on (part_id) -> aggregate sum(price)
    /// 3: groups of 2 -> output sum(price)
    /// ```
    pub fn explain(&self, outputs: &[Expr], report: Option<&Report>) -> Vec<String> {
        let repeats = Repeats::of(self);
        let repeated_lines = vec![None; repeats.all.len()];
        let mut listing = Listing { lines: Vec::new(), report, repeats, repeated_lines };
        listing.add(self, format!("output {}", list(outputs)));
        listing.lines
    }
}

impl Listing<'_> {
    /// Lists a pipeline that ends in `sink`, and returns its number.
    fn add(&mut self, pipeline: &Pipeline, sink: String) -> usize {
        let mut parts = vec![match &*pipeline.source {
            Source::Scan(input, _) => format!("scan {}", input.name()),
            Source::Groups(aggregation) => self.groups_of(aggregation),
            Source::Ordered(input, ordering) => {
                format!("rows of {}", self.add(input, ordering.to_string()))
            }
            Source::Running(input, running) => {
                format!("rows of {}", self.add(input, running.to_string()))
            }
            Source::Window(input, windowing) => {
                format!("rows of {}", self.add(input, windowing.to_string()))
            }
            Source::Host(input, call) => format!("rows of {}", self.add(input, call.to_string())),
            Source::Union(inputs, _) => {
                let numbers = inputs.iter().map(|input| self.add(input, "union".to_owned()));
                format!("rows of {}", list(numbers))
            }
            Source::Marked { left, right, join } => {
                let built = self.add(left, format!("build ({})", list(&join.left_keys)));
                let marker = self.add(
                    right,
                    format!("probe {built} {} -> mark", join.describe(&join.right_keys)),
                );
                format!("rows of {built} as marked by {marker}")
            }
        }];
        for operation in &pipeline.operations {
            parts.push(match &**operation {
                Operation::Filter(condition) => format!("filter {condition}"),
                Operation::Define(column, expr) => format!("map {column} = {expr}"),
                Operation::Expand(expansion) => format!("expand {}", expansion.list),
                Operation::Probe(right, join) => {
                    let built = self.add(right, format!("build ({})", list(&join.right_keys)));
                    format!("probe {built} {}", join.describe(&join.left_keys))
                }
            });
        }
        parts.push(sink.trim_end().to_owned());
        let mut line = format!("{}: {}", self.lines.len() + 1, parts.join(" -> "));
        if let Some(measured) = self.report.and_then(|report| report.pipelines.get(&pipeline.id)) {
            let facts = [
                Some(format!("rows_in={}", measured.rows_in)),
                measured.rows_out.map(|rows| format!("rows_out={rows}")),
                (measured.runtime_filters > 0)
                    .then(|| format!("runtime_filters={}", measured.runtime_filters)),
                measured.strategy.map(|strategy| format!("strategy={strategy}")),
                (measured.spilled_bytes > 0)
                    .then(|| format!("spilled_bytes={}", measured.spilled_bytes)),
                measured.backend().map(|backend| format!("backend={backend}")),
                measured
                    .kernel_time
                    .map(|time| format!("kernels={:.3}ms", time.as_secs_f64() * 1e3)),
            ];
            line += &format!(" [{}]", list(facts.into_iter().flatten()));
        }
        self.lines.push(line);
        self.lines.len()
    }

    /// Lists an aggregate, unless its groups are reused, and returns what its reader says of it.
    fn groups_of(&mut self, aggregation: &Arc<Aggregation>) -> String {
        let position = self.repeats.position_of(aggregation);
        if let Some(position) = position
            && let Some(line) = self.repeated_lines[position]
        {
            let (repeat, id) = (&self.repeats.all[position], aggregation.input.id);
            match self.report {
                // A runtime filter, or a lack of memory, made it run by itself.
                Some(report)
                    if id != repeat.first.input.id && report.pipelines.contains_key(&id) => {}
                None if !repeat.is_needed_whole => {
                    return format!("reused groups of {line} unless a runtime filter applies");
                }
                _ => return format!("reused groups of {line}"),
            }
        }
        let line = self.add(&aggregation.input, aggregation.grouping.describe());
        if let Some(position) = position {
            self.repeated_lines[position].get_or_insert(line);
        }
        format!("groups of {line}")
    }
}
