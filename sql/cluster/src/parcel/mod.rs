//! A task's plan as bytes.
//!
//! The nodes are those of `datafusion-proto`. The library's own codec offers no way to add functions,
//! so the whole plan travels inside one extension node. There its nodes are a list, in which each
//! refers to its inputs by position: nested, a deep plan would be over the decoder's limit.

mod facts;
mod gaps;
mod leaves;
mod pack;
mod unpack;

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

use facts::Facts;
pub use pack::Packer;
pub use unpack::{OwnFunctions, Permissions, unpack};

use crate::{Error, Result};

type Encode<'a> = &'a dyn Fn(&Arc<dyn PhysicalExpr>) -> Result<PhysicalExprNode>;
type Decode<'a> = &'a dyn Fn(&PhysicalExprNode) -> Result<Arc<dyn PhysicalExpr>>;

/// The most that a query takes from the client's tables in memory.
const MEMORY_BYTES: usize = 64 << 20;

/// The largest parcel: those tables, the arrays that closures look values up in, and lists of files.
pub const PARCEL_BYTES: usize = 256 << 20;

/// The root is the last.
#[derive(Message)]
struct Parcel {
    #[prost(message, repeated, tag = 1)]
    nodes: Vec<Node>,
}

#[derive(Message)]
struct Node {
    /// DataFusion's own node. For one of `decoded` files, a scan of Parquet stands in.
    #[prost(message, optional, tag = 1)]
    stock: Option<PhysicalPlanNode>,
    /// The library's node that reads another stage.
    #[prost(bytes, optional, tag = 2)]
    boundary: Option<Vec<u8>>,
    /// For that, or for a series.
    #[prost(message, optional, tag = 3)]
    facts: Option<Facts>,
    /// A `DatasetScan`, in JSON.
    #[prost(string, optional, tag = 4)]
    dataset: Option<String>,
    /// A `DecodedScan`, in JSON.
    #[prost(string, optional, tag = 5)]
    decoded: Option<String>,
    #[prost(message, optional, tag = 6)]
    limit: Option<gaps::Limit>,
    /// Those of a scan's files, by their paths.
    #[prost(map = "string, string", tag = 7)]
    e_tags: HashMap<String, String>,
}

/// How DataFusion's composed codec says which of its codecs some bytes are for.
#[derive(Message)]
struct Addressed {
    #[prost(uint32, tag = 1)]
    codec: u32,
    #[prost(bytes, tag = 2)]
    contents: Vec<u8>,
}

fn extension(node: Vec<u8>) -> PhysicalPlanNode {
    let node = PhysicalExtensionNode { node, inputs: Vec::new() };
    PhysicalPlanNode { physical_plan_type: Some(PhysicalPlanType::Extension(node)) }
}

/// An expression as bytes, whose levels the reader of its parent does not count.
fn sealed(node: &PhysicalExprNode) -> PhysicalExprNode {
    let bytes = PhysicalExtensionExprNode { expr: node.encode_to_vec(), inputs: Vec::new() };
    PhysicalExprNode { expr_type: Some(ExprType::Extension(bytes)), expr_id: None }
}

fn damaged(why: impl std::fmt::Display) -> Error {
    plan_datafusion_err!("cannot read the plan: {why}")
}
