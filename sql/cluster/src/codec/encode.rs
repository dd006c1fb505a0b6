//! Serialises a task's plan, or says which part of it cannot be sent.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::DataType;
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{ScalarValue, internal_err, plan_datafusion_err, plan_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{AggregateUDF, ColumnarValue, ScalarUDF, WindowUDF};
use datafusion::physical_expr::scalar_subquery::ScalarSubqueryExpr;
use datafusion::physical_plan::PhysicalExpr;
use datafusion::physical_plan::expressions::lit;
use datafusion::physical_plan::memory::LazyMemoryExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion_distributed::{BroadcastExec, DistributedCodec, NetworkBoundaryExt};
use datafusion_proto::physical_plan::to_proto::serialize_physical_expr_with_converter;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalPlanNodeExt,
    PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{FileScanExecConf, PhysicalExprNode, PhysicalPlanNode};
use itertools::Itertools;
use lanesql_engine::plans::files_of;
use lanesql_engine::shipping::{self, DatasetScan};
use lanesql_files::DecodedScan;
use object_store::ObjectMeta;
use prost::Message;
use serde::Serialize;

use super::{
    Envelope, LeafProperties, MAX_PLAN_BYTES, MAX_TABLE_BYTES, Node, SerializedPlan, as_opaque,
    extension, omissions,
};
use crate::{Plan, Result};

/// Protobuf reads messages nested 100 deep, and each level of an expression takes up to three.
const NESTED_LEVELS: usize = 24;

/// Serialises the tasks of one query.
#[derive(Debug)]
pub struct PlanEncoder {
    /// For each stage by its number, an estimate of the rows that one task takes from it.
    rows: Vec<Option<usize>>,
    /// The bytes of tables in memory that the tasks have taken so far.
    memory_bytes: AtomicUsize,
}

impl PlanEncoder {
    pub fn new(rows: Vec<Option<usize>>) -> Self {
        Self { rows, memory_bytes: AtomicUsize::new(0) }
    }

    pub fn encode(&self, task: &Plan) -> Result<Vec<u8>> {
        // The node that spreads a task's rows among its readers is not sent. The library adds it
        // again on the worker.
        let spreads = task.is::<RepartitionExec>() || task.is::<BroadcastExec>();
        let work = if spreads { task.children()[0] } else { task };
        let writer = Writer { encoder: self, nodes: RefCell::default(), depth: Cell::new(0) };
        writer.execution_plan_to_proto(work, &Functions)?;
        let contents = SerializedPlan { nodes: writer.nodes.take() }.encode_to_vec();
        if contents.len() > MAX_PLAN_BYTES {
            return plan_err!(
                "a plan is over the {} MiB that a worker takes",
                MAX_PLAN_BYTES >> 20
            );
        }
        // On a worker, codec 0 is the library's and codec 1 is lanesql's.
        Ok(extension(Envelope { codec: 1, contents }.encode_to_vec()).encode_to_vec())
    }

    /// A copy of a scan of memory that holds only the columns and the string bytes that it outputs.
    fn trimmed(&self, table: &MemorySourceConfig, scan: &Plan) -> Result<Plan> {
        let trim = |batch: &RecordBatch| {
            let all = (0..batch.num_columns()).collect_vec();
            let positions = table.projection().as_ref().unwrap_or(&all).iter();
            let columns =
                positions.map(|&position| compacted(batch.column(position))).collect_vec();
            let sizes = columns.iter().map(|column| column.to_data().get_slice_memory_size());
            let bytes: usize = sizes.process_results(|sizes| sizes.sum())?;
            if self.memory_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes > MAX_TABLE_BYTES {
                return plan_err!(
                    "this query reads over {} MiB of tables in memory, which is the most that is \
                     sent to workers; write them to Parquet files that the workers can read",
                    MAX_TABLE_BYTES >> 20
                );
            }
            let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(scan.schema(), columns, &rows)?)
        };
        let partitions = table.partitions().iter().map(|all| all.iter().map(trim).collect());
        let partitions: Vec<_> = partitions.collect::<Result<_>>()?;
        let trimmed = MemorySourceConfig::try_new(&partitions, scan.schema(), None)?
            .try_with_sort_information(table.sort_information().to_vec())?;
        Ok(DataSourceExec::from_data_source(trimmed.with_limit(scan.fetch())))
    }
}

fn compacted(column: &ArrayRef) -> ArrayRef {
    match (column.as_string_view_opt(), column.as_binary_view_opt()) {
        (Some(strings), _) => Arc::new(strings.gc()),
        (_, Some(values)) => Arc::new(values.gc()),
        _ => column.clone(),
    }
}

/// Each piece of a split file repeats the file's statistics, which then make up most of the plan. A
/// worker can read them from the footer. They stay where a partition has several files, since they
/// prove its order.
fn drop_statistics_of_pieces(scan: &mut FileScanExecConf) {
    for group in &mut scan.file_groups {
        if let [piece] = &mut group.files[..]
            && piece.range.is_some()
        {
            piece.statistics = None;
        }
    }
}

/// The value of a subquery that the client has run.
fn subquery_value(expr: &dyn PhysicalExpr) -> Option<ScalarValue> {
    let no_rows = RecordBatch::new_empty(Schema::empty().into());
    match expr.downcast_ref::<ScalarSubqueryExpr>()?.evaluate(&no_rows) {
        Ok(ColumnarValue::Scalar(value)) => Some(value),
        _ => None,
    }
}

fn json(value: &impl Serialize) -> Result<Option<String>> {
    serde_json::to_string(value).map(Some).map_err(|error| plan_datafusion_err!("{error}"))
}

struct Writer<'a> {
    encoder: &'a PlanEncoder,
    nodes: RefCell<Vec<Node>>,
    /// How many levels down the expression being written is.
    depth: Cell<usize>,
}

impl Writer<'_> {
    fn node(&self, plan: &Plan) -> Result<Node> {
        if plan.is::<RecursiveQueryExec>() {
            return plan_err!(
                "a recursive query cannot be sent to a worker; use a session without workers"
            );
        }
        let mut node = Node { limit: omissions::Limit::of(plan), ..Node::default() };
        let encode = |expr: &_| self.expr(expr);
        let scan = plan.downcast_ref::<DataSourceExec>();
        let e_tag = |file: &ObjectMeta| Some((file.location.to_string(), file.e_tag.clone()?));
        node.e_tags = files_of(plan).filter_map(e_tag).collect();
        if let Some(boundary) = plan.as_network_boundary() {
            DistributedCodec.try_encode(plan.clone(), node.boundary.insert(Vec::new()), self)?;
            let rows = self.encoder.rows.get(boundary.input_stage().num()).copied().flatten();
            node.properties = Some(LeafProperties::of(plan, rows, &encode)?);
        } else if let Some(series) = plan.downcast_ref::<LazyMemoryExec>() {
            match omissions::with_its_column(series)? {
                Some(projected) => node.stock = self.stock(projected)?,
                None => {
                    node.stock = self.stock(plan.clone())?;
                    node.properties = Some(LeafProperties::of(plan, None, &encode)?);
                }
            }
        } else if let Some(dataset) = DatasetScan::of(plan) {
            node.dataset = json(&dataset)?;
        } else if let Some((decoded, stand_in)) = DecodedScan::of(plan)? {
            (node.decoded, node.stock) = (json(&decoded)?, self.stock(stand_in)?);
        } else if let Some(table) = scan.and_then(|scan| scan.data_source().downcast_ref()) {
            node.stock = self.stock(self.encoder.trimmed(table, plan)?)?;
        } else {
            node.stock = self.stock(plan.clone())?;
        }
        Ok(node)
    }

    fn stock(&self, plan: Plan) -> Result<Option<PhysicalPlanNode>> {
        let mut node = PhysicalPlanNode::try_from_physical_plan_with_converter(
            plan.clone(),
            &Functions,
            self,
        )?;
        let name = plan.name();
        match &mut node.physical_plan_type {
            Some(PhysicalPlanType::Extension(_)) | None => {
                return plan_err!(
                    "{name} cannot be sent to a worker; use a session without workers"
                );
            }
            Some(kind) => omissions::fill(kind, &plan, &|expr| self.expr(expr))?,
        }
        if let Some(PhysicalPlanType::ParquetScan(scan)) = &mut node.physical_plan_type {
            scan.base_conf.iter_mut().for_each(drop_statistics_of_pieces);
        }
        Ok(Some(node))
    }

    fn expr(&self, expr: &Arc<dyn PhysicalExpr>) -> Result<PhysicalExprNode> {
        let expr = subquery_value(&**expr).map_or_else(|| expr.clone(), lit);
        let depth = self.depth.replace(self.depth.get() + 1);
        let node = serialize_physical_expr_with_converter(&expr, &Functions, self);
        self.depth.set(depth);
        match (depth + 1).is_multiple_of(NESTED_LEVELS) {
            true => node.map(|node| as_opaque(&node)),
            false => node,
        }
    }
}

impl PhysicalProtoConverterExtension for Writer<'_> {
    fn execution_plan_to_proto(
        &self,
        plan: &Plan,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        // This is the caller's thread, and unoptimised, DataFusion takes 100 kB of stack for each level.
        let node = stacker::maybe_grow(1 << 20, 16 << 20, || self.node(plan))?;
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node);
        Ok(extension((nodes.len() as u64 - 1).encode_to_vec()))
    }

    fn physical_expr_to_proto(
        &self,
        expr: &Arc<dyn PhysicalExpr>,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        self.expr(expr)
    }

    fn proto_to_execution_plan(
        &self,
        _: &PhysicalPlanNode,
        _: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        internal_err!("a client reads no plans")
    }

    fn proto_to_physical_expr(
        &self,
        _: &PhysicalExprNode,
        _: &Schema,
        _: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        internal_err!("a client reads no plans")
    }
}

#[derive(Debug)]
struct Functions;

impl PhysicalExtensionCodec for Functions {
    fn try_encode_udf(&self, function: &ScalarUDF, bytes: &mut Vec<u8>) -> Result<()> {
        *bytes = shipping::pack_scalar(function)?;
        // The function that a worker has by this name would take the session's zone.
        if bytes.is_empty()
            && function.name() == "to_timestamp_micros"
            && matches!(function.return_type(&[]), Ok(DataType::Timestamp(_, None)))
        {
            bytes.extend(shipping::OWN_FUNCTION);
        }
        Ok(())
    }

    fn try_encode_udaf(&self, function: &AggregateUDF, bytes: &mut Vec<u8>) -> Result<()> {
        shipping::pack_aggregate(function).map(|packed| *bytes = packed)
    }

    fn try_encode_udwf(&self, function: &WindowUDF, bytes: &mut Vec<u8>) -> Result<()> {
        shipping::pack_window(function).map(|packed| *bytes = packed)
    }

    /// Writes nothing, and `Writer::stock` then refuses the node. DataFusion would bury an error from
    /// here in a dump of the plan.
    fn try_encode(
        &self,
        _: Plan,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        Ok(())
    }

    fn try_decode(
        &self,
        _: &[u8],
        _: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        internal_err!("a client reads no plans")
    }
}
