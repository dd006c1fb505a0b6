//! Tables whose rows lie in memory that someone else may write to.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{ArrayRef, AsArray, make_array};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::scalar::copy_array_data;
use datafusion::datasource::{TableType, source_as_provider};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;

use crate::Result;
use crate::corrections::expressions::has_node;
use crate::snapshot::Snapshot;

/// Marks a table whose arrays may change in place, as those of a Python frame do. Its scan must give
/// the very same arrays for as long as they are unchanged, and new ones after that.
///
/// Rows that a statement stores from it are copied, and a snapshot of a view of it notices its changes.
#[derive(Debug)]
pub struct BorrowedTable(pub Arc<dyn TableProvider>);

#[async_trait]
impl TableProvider for BorrowedTable {
    fn schema(&self) -> SchemaRef {
        self.0.schema()
    }

    fn table_type(&self) -> TableType {
        self.0.table_type()
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.0.scan(state, projection, filters, limit).await
    }
}

/// Whether the rows of `plan` may be a borrowed table's own arrays.
pub fn is_borrowed(plan: &LogicalPlan) -> bool {
    has_node(plan, |node| match node {
        LogicalPlan::TableScan(scan) => source_as_provider(&scan.source).is_ok_and(lends),
        _ => false,
    })
}

fn lends(table: Arc<dyn TableProvider>) -> bool {
    let table = table.downcast_ref().map_or_else(|| table.clone(), Snapshot::source);
    table.is::<BorrowedTable>() || table.get_logical_plan().is_some_and(|view| is_borrowed(&view))
}

pub fn copied(array: &ArrayRef) -> ArrayRef {
    match array.as_any_dictionary_opt() {
        // A dictionary's values are shared even by its copy.
        Some(codes) => {
            make_array(copy_array_data(&codes.with_values(copied(codes.values())).to_data()))
        }
        None => make_array(copy_array_data(&array.to_data())),
    }
}
