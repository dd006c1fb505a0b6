//! Serialises a task's plan on the client, and reads it back on a worker.
//!
//! The nodes are those of `datafusion-proto`. The codec of `datafusion-distributed` offers no way to
//! add functions, so the whole plan travels inside one extension node. There the nodes are a flat list,
//! and each refers to its inputs by position. A deep plan of nested nodes would exceed Protobuf's
//! limit on recursion.

mod decode;
mod encode;
mod leaves;
mod omissions;
mod properties;

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::plan_datafusion_err;
use datafusion::physical_plan::PhysicalExpr;
use datafusion_proto::protobuf::physical_expr_node::ExprType;
use datafusion_proto::protobuf::physical_plan_node::PhysicalPlanType;
use datafusion_proto::protobuf::{
    PhysicalExprNode, PhysicalExtensionExprNode, PhysicalExtensionNode, PhysicalPlanNode,
};
use prost::Message;

pub use decode::{DecodedPlan, OwnFunctions, Permissions, decode_plan};
pub use encode::PlanEncoder;
use properties::LeafProperties;

use crate::{Error, Result};

type Encode<'a> = &'a dyn Fn(&Arc<dyn PhysicalExpr>) -> Result<PhysicalExprNode>;
type Decode<'a> = &'a dyn Fn(&PhysicalExprNode) -> Result<Arc<dyn PhysicalExpr>>;

/// The most bytes of the client's tables in memory that one query may send.
const MAX_TABLE_BYTES: usize = 64 << 20;

/// The largest serialised plan. It holds those tables, the arrays that closures look values up in,
/// and lists of files.
pub const MAX_PLAN_BYTES: usize = 256 << 20;

/// A plan's nodes. Each comes after its inputs, so the root is the last.
#[derive(Message)]
struct SerializedPlan {
    #[prost(message, repeated, tag = 1)]
    nodes: Vec<Node>,
}

#[derive(Message)]
struct Node {
    /// The node as `datafusion-proto` writes it. If `decoded` is set, this is a Parquet scan of the same files.
    #[prost(message, optional, tag = 1)]
    stock: Option<PhysicalPlanNode>,
    /// A node of `datafusion-distributed` that reads the rows of another stage.
    #[prost(bytes, optional, tag = 2)]
    boundary: Option<Vec<u8>>,
    /// What the planner knew of the rows of a `boundary`, or of a series such as `range(n)`.
    #[prost(message, optional, tag = 3)]
    properties: Option<LeafProperties>,
    /// A `DatasetScan`, in JSON.
    #[prost(string, optional, tag = 4)]
    dataset: Option<String>,
    /// A `DecodedScan`, in JSON.
    #[prost(string, optional, tag = 5)]
    decoded: Option<String>,
    #[prost(message, optional, tag = 6)]
    limit: Option<omissions::Limit>,
    /// The e-tags of a scan's files, by their paths.
    #[prost(map = "string, string", tag = 7)]
    e_tags: HashMap<String, String>,
}

/// The message by which DataFusion's composed codec says which of its codecs some bytes are for.
#[derive(Message)]
struct Envelope {
    #[prost(uint32, tag = 1)]
    codec: u32,
    #[prost(bytes, tag = 2)]
    contents: Vec<u8>,
}

fn extension(node: Vec<u8>) -> PhysicalPlanNode {
    let node = PhysicalExtensionNode { node, inputs: Vec::new() };
    PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(node)) }
}

/// Wraps an expression as opaque bytes, whose levels do not count toward Protobuf's limit on recursion.
fn as_opaque(node: &PhysicalExprNode) -> PhysicalExprNode {
    let bytes = PhysicalExtensionExprNode { expr: node.encode_to_vec(), inputs: Vec::new() };
    PhysicalExprNode { expr_type: Some(ExprType::Extension(bytes)), expr_id: None }
}

fn damaged(why: impl std::fmt::Display) -> Error {
    plan_datafusion_err!("cannot read the plan: {why}")
}
