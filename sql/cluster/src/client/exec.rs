//! The plan node that stands for all that the workers do for a query.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use datafusion::common::config::ConfigOptions;
use datafusion::common::exec_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties, displayable,
};
use futures::stream::{self, StreamExt, TryStreamExt};
use itertools::Itertools;
use lanesql_engine::leaf_methods;
use lanesql_files::Notes;
use parking_lot::Mutex;

use super::attempt::{Attempt, Batches};
use super::rule::ClusterRule;
use super::{Cluster, stages};
use crate::{Plan, Result, link};

/// Runs a plan on the workers. It shows no children, since each attempt cuts the plan into stages
/// again, for the workers that are still there.
#[derive(Debug, Clone)]
pub struct ClusterExec {
    /// The plan to run, which has one partition.
    plan: Plan,
    options: Arc<ConfigOptions>,
    cluster: Cluster,
    notes: Notes,
    properties: Arc<PlanProperties>,
    last_attempt: Arc<Mutex<Option<Arc<Attempt>>>>,
}

impl ClusterExec {
    pub fn new(plan: Plan, rule: &ClusterRule, options: &ConfigOptions) -> Self {
        let plan = stages::as_one_partition(plan);
        Self {
            properties: plan.properties().clone(),
            plan,
            options: Arc::new(options.clone()),
            cluster: rule.cluster.clone(),
            notes: rule.notes.clone(),
            last_attempt: Arc::default(),
        }
    }

    /// Tries on fewer and fewer workers, until there is a row to show or an error that is the query's own.
    async fn run(self, context: Arc<TaskContext>) -> Result<Batches> {
        let (mut left, mut losses) = (self.cluster.workers.clone(), Vec::new());
        loop {
            let workers = self.cluster.available(&left);
            let (attempt, mut batches) =
                Attempt::start(&self.plan, &self.options, &self.cluster, workers, &context)?;
            *self.last_attempt.lock() = Some(attempt.clone());
            let error = match batches.try_next().await {
                Ok(first) => return Ok(stream::iter(first).map(Ok).chain(batches).boxed()),
                Err(error) => error,
            };
            drop(batches);
            let lost = attempt.find_lost(&self.cluster).await;
            if lost.is_empty() {
                return Err(error);
            }
            left.retain(|worker| lost.iter().all(|lost| lost.worker != *worker));
            let now = Instant::now();
            self.cluster.losses.lock().extend(lost.iter().map(|lost| (lost.worker.clone(), now)));
            losses.extend(lost.iter().map(ToString::to_string));
            if left.is_empty() {
                return exec_err!("{}", losses.join("\n"));
            }
            self.notes.tell(&format!("{}; trying again without it", lost.iter().join("; ")));
        }
    }

    /// Each task as it ran or, before that, the stages as they are planned.
    fn lines(&self) -> Vec<String> {
        let Some(attempt) = self.last_attempt.lock().clone() else {
            let stages = stages::cut(&self.plan, self.cluster.workers.len(), &self.options);
            let text = match stages {
                Ok(stages) => displayable(&*stages.head).indent(false).to_string(),
                Err(error) => error.to_string(),
            };
            return text.lines().map(str::to_owned).collect();
        };
        let mut lines = Vec::new();
        for ((stage, task), (worker, report)) in attempt.reports().iter() {
            let (worker, device) = (link::name(worker), &report.device);
            lines.push(format!("stage {stage}, task {task}: worker {worker}, on {device}"));
            lines.extend(report.plan.lines().map(|line| format!("  {line}")));
        }
        lines
    }
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let workers = self.cluster.workers.len();
        if format == DisplayFormatType::TreeRender {
            return write!(f, "workers={workers}");
        }
        write!(f, "ClusterExec: workers={workers}")?;
        self.lines().iter().try_for_each(|line| write!(f, "\n    {line}"))?;
        // The metrics of the whole query follow, and should not look like those of the last node.
        match self.last_attempt.lock().is_some() {
            true => write!(f, "\n    in all"),
            false => Ok(()),
        }
    }
}

impl ExecutionPlan for ClusterExec {
    leaf_methods!("ClusterExec");

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = stream::once(self.clone().run(context)).try_flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let (attempt, mut all) = (self.last_attempt.lock().clone()?, MetricsSet::new());
        for (_, report) in attempt.reports().values() {
            report.metrics.iter().for_each(|metric| all.push(metric.clone()));
        }
        Some(all)
    }
}
