//! Reads a serialised plan, and refuses what the worker may not do.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::arrow::datatypes::Schema;
use datafusion::common::{internal_err, plan_err};
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfig};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::logical_expr::{AggregateUDF, ScalarUDF, WindowUDF};
use datafusion::physical_plan::PhysicalExpr;
use datafusion_distributed::DistributedCodec;
use datafusion_proto::physical_plan::{
    PhysicalExtensionCodec, PhysicalPlanDecodeContext, PhysicalProtoConverterExtension,
};
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType as Kind;
use datafusion_proto::protobuf::{PhysicalExprNode, PhysicalPlanNode};
use lanesql_engine::shipping::{self, DatasetScan, Unpacked};
use lanesql_files::parquet::with_checked_reader;
use lanesql_files::{DecodedScan, Files, Folders, with_pinned_files};
use object_store::ObjectMeta;
use prost::Message;

use super::{Node, SerializedPlan, damaged, leaves};
use crate::{Plan, Result};

/// Reading a plan recurses, and so does running it.
const MAX_DEPTH: usize = 500;

/// What a worker's plans may use.
#[derive(Debug)]
pub struct Permissions {
    pub folders: Folders,
    pub allows_opencl_c: bool,
    /// The worker's inspections of text files.
    pub files: Arc<Files>,
    /// A session that reads only within `folders`.
    pub state: Arc<SessionState>,
    pub functions: OwnFunctions,
}

/// Finds by name the functions that a client's corrections put in a plan in place of DataFusion's.
#[derive(Debug, Clone, Copy)]
pub struct OwnFunctions {
    /// The scalar function of this name, if there is one.
    pub scalar: fn(&str) -> Option<Arc<ScalarUDF>>,
    /// The aggregate function of this name, if there is one.
    pub aggregate: fn(&str) -> Option<Arc<AggregateUDF>>,
}

/// A plan as it has arrived on a worker.
pub struct DecodedPlan {
    pub plan: Plan,
    /// Whether it calls a user's own OpenCL C.
    pub has_opencl_c: bool,
}

pub fn decode_plan(
    bytes: &[u8],
    permissions: &Permissions,
    context: &TaskContext,
) -> Result<DecodedPlan> {
    let nodes = SerializedPlan::decode(bytes).map_err(damaged)?.nodes;
    let root = nodes.len().saturating_sub(1);
    let reader = Reader {
        permissions,
        nodes: RefCell::new(nodes.into_iter().map(Some).collect()),
        depth: Cell::new(0),
        filters: RefCell::default(),
    };
    let functions = Functions {
        own: permissions.functions,
        allows_opencl_c: permissions.allows_opencl_c,
        has_opencl_c: false.into(),
    };
    let plan = reader.take(root, &PhysicalPlanDecodeContext::new(context, &functions))?;
    Ok(DecodedPlan { plan, has_opencl_c: functions.has_opencl_c.into_inner() })
}

struct Reader<'a> {
    permissions: &'a Permissions,
    /// Each node can be taken only once, which ensures that they form a tree.
    nodes: RefCell<Vec<Option<Node>>>,
    depth: Cell<usize>,
    /// The dynamic filters by their numbers. A join or a top-k shares each with a scan.
    filters: RefCell<HashMap<u64, Arc<dyn PhysicalExpr>>>,
}

impl Reader<'_> {
    fn take(&self, position: usize, context: &PhysicalPlanDecodeContext) -> Result<Plan> {
        let node = self.nodes.borrow_mut().get_mut(position).and_then(Option::take);
        let mut node = node.ok_or_else(|| damaged("a node is missing"))?;
        let (properties, limit) = (node.properties.take(), node.limit.take());
        let mut plan = self.deeper(|| self.build(node, context))?;
        if let Some(properties) = properties {
            let decode = |expr: &_| self.proto_to_physical_expr(expr, &plan.schema(), context);
            plan = leaves::restore(&plan, &properties, &decode)?;
        }
        limit.map_or(Ok(plan.clone()), |limit| limit.restore(&plan))
    }

    fn deeper<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let depth = self.depth.replace(self.depth.get() + 1);
        if depth == MAX_DEPTH {
            return plan_err!(
                "a plan with its expressions is over the limit of {MAX_DEPTH} levels"
            );
        }
        read().inspect(|_| self.depth.set(depth))
    }

    fn build(&self, node: Node, context: &PhysicalPlanDecodeContext) -> Result<Plan> {
        if let Some(bytes) = node.boundary {
            return DistributedCodec.try_decode(&bytes, &[], context.task_ctx(), self);
        }
        let identify = |store: &str, path: &str, size| {
            self.permissions.folders.check(store, path, size, node.e_tags.get(path))
        };
        if let Some(json) = &node.dataset {
            let scan: DatasetScan = serde_json::from_str(json).map_err(damaged)?;
            return scan.into_plan(context.task_ctx(), identify);
        }
        let stock = node.stock.as_ref().ok_or_else(|| damaged("a node is empty"))?;
        admit(stock.physical_plan_type.as_ref())?;
        let plan = self.default_proto_to_execution_plan(stock, context)?;
        let plan = self.with_own_files(plan, identify)?;
        let Some(json) = node.decoded else { return Ok(plan) };
        let scan: DecodedScan = serde_json::from_str(&json).map_err(damaged)?;
        scan.into_plan(&plan, &self.permissions.files, &self.permissions.state)
    }

    /// If `plan` scans files, checks that each may be read, and gives each the identity that it has
    /// on this worker.
    fn with_own_files(
        &self,
        plan: Plan,
        identify: impl Fn(&str, &str, u64) -> Result<ObjectMeta>,
    ) -> Result<Plan> {
        let scan = plan.downcast_ref::<DataSourceExec>();
        let Some(mut config) =
            scan.and_then(|scan| scan.data_source().downcast_ref::<FileScanConfig>()).cloned()
        else {
            return Ok(plan);
        };
        // A large file comes as a piece for each partition.
        let mut checked = HashMap::new();
        for group in &mut config.file_groups {
            let mut files = group.files().to_vec();
            for file in files.iter_mut().map(|file| &mut file.object_meta) {
                *file = match checked.entry((file.location.clone(), file.size)) {
                    Entry::Occupied(known) => ObjectMeta::clone(known.get()),
                    Entry::Vacant(new) => new
                        .insert(identify(
                            config.object_store_url.as_str(),
                            file.location.as_ref(),
                            file.size,
                        )?)
                        .clone(),
                };
            }
            *group = FileGroup::new(files);
        }
        let config = with_pinned_files(&config).unwrap_or(config);
        Ok(DataSourceExec::from_data_source(with_checked_reader(
            config,
            self.permissions.state.runtime_env(),
            &[],
        )?))
    }
}

fn admit(node: Option<&Kind>) -> Result<()> {
    match node {
        Some(Kind::AvroScan(_)) => plan_err!("a worker reads no Avro"),
        Some(Kind::ParquetSink(_) | Kind::CsvSink(_) | Kind::JsonSink(_)) => {
            plan_err!("a worker writes no files")
        }
        _ => Ok(()),
    }
}

impl PhysicalProtoConverterExtension for Reader<'_> {
    fn proto_to_execution_plan(
        &self,
        input: &PhysicalPlanNode,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Plan> {
        let Some(Kind::Extension(reference)) = &input.physical_plan_type else {
            return Err(damaged("a node is not in the list"));
        };
        self.take(u64::decode(&reference.node[..]).map_err(damaged)? as usize, context)
    }

    fn proto_to_physical_expr(
        &self,
        node: &PhysicalExprNode,
        schema: &Schema,
        context: &PhysicalPlanDecodeContext<'_>,
    ) -> Result<Arc<dyn PhysicalExpr>> {
        let expr = self.deeper(|| match &node.expr_type {
            Some(ExprType::Extension(wrapped)) => {
                let node = PhysicalExprNode::decode(&wrapped.expr[..]).map_err(damaged)?;
                self.proto_to_physical_expr(&node, schema, context)
            }
            _ => self.default_proto_to_physical_expr(node, schema, context),
        })?;
        let Some(number) = node.expr_id else { return Ok(expr) };
        // The nodes that share a filter each apply it to columns of their own.
        let shared = self.filters.borrow_mut().entry(number).or_insert(expr.clone()).clone();
        match Arc::ptr_eq(&shared, &expr) {
            true => Ok(expr),
            false => shared.with_new_children(expr.children().into_iter().cloned().collect()),
        }
    }

    fn execution_plan_to_proto(
        &self,
        _: &Plan,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalPlanNode> {
        internal_err!("a worker writes no plans")
    }

    fn physical_expr_to_proto(
        &self,
        _: &Arc<dyn PhysicalExpr>,
        _: &dyn PhysicalExtensionCodec,
    ) -> Result<PhysicalExprNode> {
        internal_err!("a worker writes no plans")
    }
}

#[derive(Debug)]
struct Functions {
    own: OwnFunctions,
    allows_opencl_c: bool,
    has_opencl_c: AtomicBool,
}

impl Functions {
    fn accept<T>(&self, unpacked: Unpacked<T>) -> Result<Arc<T>> {
        if unpacked.has_opencl_c && !self.allows_opencl_c {
            return plan_err!("it takes OpenCL C only if it is started with --allow-opencl-c");
        }
        self.has_opencl_c.fetch_or(unpacked.has_opencl_c, Ordering::Relaxed);
        Ok(Arc::new(unpacked.function))
    }
}

impl PhysicalExtensionCodec for Functions {
    fn try_decode_udf(&self, name: &str, bytes: &[u8]) -> Result<Arc<ScalarUDF>> {
        if bytes == shipping::OWN_FUNCTION {
            return (self.own.scalar)(name)
                .ok_or_else(|| damaged(format!("there is no function {name}")));
        }
        self.accept(shipping::unpack_scalar(name, bytes)?)
    }

    fn try_decode_udaf(&self, name: &str, bytes: &[u8]) -> Result<Arc<AggregateUDF>> {
        if bytes == shipping::OWN_FUNCTION {
            return (self.own.aggregate)(name)
                .ok_or_else(|| damaged(format!("there is no aggregate {name}")));
        }
        self.accept(shipping::unpack_aggregate(bytes)?)
    }

    fn try_decode_udwf(&self, _: &str, bytes: &[u8]) -> Result<Arc<WindowUDF>> {
        self.accept(shipping::unpack_window(bytes)?)
    }

    fn try_decode(
        &self,
        _: &[u8],
        _: &[Plan],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<Plan> {
        Err(damaged("a node is of an unknown kind"))
    }

    fn try_encode(
        &self,
        _: Plan,
        _: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> Result<()> {
        internal_err!("a worker writes no plans")
    }
}

/// These tests read plans that no session would send.
#[cfg(test)]
mod tests {
    use datafusion::execution::SessionStateBuilder;
    use datafusion_proto::protobuf::{CoalescePartitionsExecNode, EmptyExecNode};
    use lanesql_files::Notes;

    use super::*;
    use crate::codec::extension;

    fn read(bytes: &[u8]) -> Result<Plan> {
        let state = Arc::new(SessionStateBuilder::new().build());
        let (folders, files) = (Folders::confining(&state, &[])?, Files::new(Notes::default()));
        let functions = OwnFunctions { scalar: |_| None, aggregate: |_| None };
        let permissions = Permissions { folders, allows_opencl_c: false, files, state, functions };
        Ok(decode_plan(bytes, &permissions, &permissions.state.task_ctx())?.plan)
    }

    fn serialized(kinds: impl IntoIterator<Item = Kind>) -> Vec<u8> {
        let stock = |kind| Some(PhysicalPlanNode { physical_plan_type: Some(kind) });
        let nodes = kinds.into_iter().map(|kind| Node { stock: stock(kind), ..Node::default() });
        SerializedPlan { nodes: nodes.collect() }.encode_to_vec()
    }

    fn above(position: u64) -> Kind {
        let input = Some(Box::new(extension(position.encode_to_vec())));
        Kind::Merge(Box::new(CoalescePartitionsExecNode { input, fetch: None }))
    }

    #[test]
    fn writes_and_damage_are_refused() {
        let empty =
            Kind::Empty(EmptyExecNode { schema: Some(Default::default()), ..Default::default() });
        assert_eq!(read(&serialized([empty, above(0)])).unwrap().name(), "CoalescePartitionsExec");
        for (bytes, message) in [
            (serialized([Kind::ParquetSink(Box::default())]), "a worker writes no files"),
            (serialized([Kind::CsvSink(Box::default()), above(0)]), "a worker writes no files"),
            (serialized([Kind::JsonSink(Box::default())]), "a worker writes no files"),
            (serialized([above(0)]), "a node is missing"),
            (serialized([above(7)]), "a node is missing"),
            (Vec::new(), "a node is missing"),
            (b"SELECT 1".to_vec(), "cannot read the plan"),
        ] {
            let error = read(&bytes).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
