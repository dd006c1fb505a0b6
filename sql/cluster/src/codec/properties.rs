//! What the planner knew of a leaf's rows: their order, their equal and constant columns, and their
//! number. Neither `datafusion-proto` nor `datafusion-distributed` sends these.
//!
//! The nodes above were planned with that knowledge: a sort leaves out a key that is constant, and
//! rows in the order of `a` are in that of an equal `b`.

use datafusion::arrow::compute::SortOptions;
use datafusion::physical_expr::{
    AcrossPartitions, ConstExpr, EquivalenceProperties, PhysicalSortExpr,
};
use datafusion::physical_plan::ExecutionPlanProperties;
use datafusion::physical_plan::expressions::{Literal, lit};
use datafusion_proto::protobuf::PhysicalExprNode;
use itertools::Itertools;
use prost::Message;

use super::{Decode, Encode};
use crate::shuffle::interleaves;
use crate::{Plan, Result};

#[derive(Message)]
pub struct LeafProperties {
    /// An estimate, which routing and the order of joins go by.
    #[prost(uint64, optional, tag = 1)]
    pub rows: Option<u64>,
    #[prost(message, repeated, tag = 2)]
    classes: Vec<Class>,
    #[prost(message, repeated, tag = 3)]
    constants: Vec<Constant>,
    #[prost(message, repeated, tag = 4)]
    orderings: Vec<Ordering>,
}

/// Expressions that are equal in every row.
#[derive(Message)]
struct Class {
    #[prost(message, repeated, tag = 1)]
    members: Vec<PhysicalExprNode>,
}

#[derive(Message)]
struct Constant {
    #[prost(message, required, tag = 1)]
    expr: PhysicalExprNode,
    /// Whether all partitions have the same value.
    #[prost(bool, tag = 2)]
    is_uniform: bool,
    #[prost(message, optional, tag = 3)]
    value: Option<PhysicalExprNode>,
}

#[derive(Message)]
struct Ordering {
    #[prost(message, repeated, tag = 1)]
    keys: Vec<Key>,
}

#[derive(Message)]
struct Key {
    #[prost(message, required, tag = 1)]
    expr: PhysicalExprNode,
    #[prost(bool, tag = 2)]
    descending: bool,
    #[prost(bool, tag = 3)]
    nulls_first: bool,
}

impl LeafProperties {
    pub fn of(leaf: &Plan, rows: Option<usize>, encode: Encode) -> Result<Self> {
        let constant = |ConstExpr { expr, across_partitions }| {
            let (is_uniform, value) = match across_partitions {
                AcrossPartitions::Uniform(value) => (true, value.map(|value| encode(&lit(value)))),
                AcrossPartitions::Heterogeneous => (false, None),
            };
            Result::<_>::Ok(Constant {
                expr: encode(&expr)?,
                is_uniform,
                value: value.transpose()?,
            })
        };
        let key = |PhysicalSortExpr { expr, options }: &_| {
            let (descending, nulls_first) = (options.descending, options.nulls_first);
            Result::<_>::Ok(Key { expr: encode(expr)?, descending, nulls_first })
        };
        let known = leaf.equivalence_properties();
        let mut properties = Self { rows: rows.map(|rows| rows as u64), ..Self::default() };
        for members in known.eq_group().iter() {
            properties.classes.push(Class { members: members.iter().map(encode).try_collect()? });
        }
        properties.constants = known.constants().into_iter().map(constant).try_collect()?;
        for keys in known.oeq_class().iter().filter(|_| !interleaves(leaf)) {
            properties.orderings.push(Ordering { keys: keys.iter().map(key).try_collect()? });
        }
        Ok(properties)
    }

    /// The properties in DataFusion's form, for the `leaf` that has arrived without them.
    pub fn equivalences(&self, leaf: &Plan, decode: Decode) -> Result<EquivalenceProperties> {
        let mut known = EquivalenceProperties::new(leaf.schema());
        for class in &self.classes {
            for (a, b) in class.members.iter().tuple_windows() {
                known.add_equal_conditions(decode(a)?, decode(b)?)?;
            }
        }
        for constant in &self.constants {
            let value = constant.value.as_ref().map(decode).transpose()?;
            let value =
                value.and_then(|value| Some(value.downcast_ref::<Literal>()?.value().clone()));
            let across = match constant.is_uniform {
                true => AcrossPartitions::Uniform(value),
                false => AcrossPartitions::Heterogeneous,
            };
            known.add_constants([ConstExpr::new(decode(&constant.expr)?, across)])?;
        }
        for ordering in &self.orderings {
            let key = |&Key { ref expr, descending, nulls_first }: &_| {
                Ok(PhysicalSortExpr::new(decode(expr)?, SortOptions { descending, nulls_first }))
            };
            known.add_ordering(ordering.keys.iter().map(key).collect::<Result<Vec<_>>>()?);
        }
        Ok(known)
    }
}
