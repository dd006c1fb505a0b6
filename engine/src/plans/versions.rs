//! Whether the tables that a plan reads are still what they were, for those who keep its rows.

use std::sync::{Arc, Weak};

use datafusion::arrow::array::Array;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use object_store::ObjectMeta;

use crate::identity::has_validator;
use crate::plans::nodes;
use crate::plans::scans::{files_of, memory_source};

/// The files and the arrays in memory that a plan would read. Any other source is taken not to change.
#[derive(Debug, Default)]
pub struct Versions {
    files: Vec<ObjectMeta>,
    arrays: Vec<Weak<dyn Array>>,
}

impl Versions {
    /// Those of the tables of `plan` that it `follows`, as they are now.
    pub async fn of(
        plan: &LogicalPlan,
        state: &dyn Session,
        follows: fn(&dyn TableProvider) -> bool,
    ) -> Result<Self> {
        let mut tables = Vec::new();
        plan.apply_with_subqueries(|node| {
            if let LogicalPlan::TableScan(scan) = node {
                tables.push(source_as_provider(&scan.source)?);
            }
            Ok(TreeNodeRecursion::Continue)
        })?;
        let mut versions = Self::default();
        for table in tables.into_iter().filter(|table| follows(&**table)) {
            for node in nodes(&table.scan(state, None, &[], None).await?) {
                versions.files.extend(files_of(node).cloned());
                let batches = memory_source(node).into_iter().flat_map(|table| table.partitions());
                let arrays = batches.flatten().flat_map(|batch| batch.columns());
                versions.arrays.extend(arrays.map(Arc::downgrade));
            }
        }
        versions.files.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(versions)
    }

    /// Whether they are known to be the same as `other`.
    pub fn are(&self, other: &Self) -> bool {
        self.files.iter().all(has_validator)
            && self.files == other.files
            && self.arrays.len() == other.arrays.len()
            && self.arrays.iter().zip(&other.arrays).all(|(a, b)| a.ptr_eq(b))
    }
}
