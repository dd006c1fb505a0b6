//! A view follows its tables. DataFusion's keeps those that it was planned with, even once they have been
//! dropped or replaced.

use std::any::Any;
use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{TableReference, plan_err};
use datafusion::datasource::{TableType, ViewTable};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::physical_plan::ExecutionPlan;
use parking_lot::Mutex;

use crate::Result;
use crate::snapshot::Snapshot;

type Table = Arc<dyn TableProvider>;

/// A view, which is planned again when one of the names in it has come to mean another table.
#[derive(Debug)]
pub struct View {
    /// Its `CREATE VIEW`.
    pub sql: String,
    /// The catalog and the schema that were the default for it.
    pub default_schema: (String, String),
    /// The tables that it names, each in full.
    pub names: Vec<TableReference>,
    planned: Mutex<Planned>,
}

#[derive(Debug)]
struct Planned {
    view: Arc<ViewTable>,
    /// What each name meant.
    tables: Vec<Option<Weak<dyn TableProvider>>>,
}

async fn table_named(state: &SessionState, name: &TableReference) -> Option<Table> {
    state.schema_for_ref(name.clone()).ok()?.table(name.table()).await.ok()?
}

/// The view of this name, if there is one, even if a snapshot stands in for it.
pub async fn find(state: &SessionState, name: &TableReference) -> Option<Arc<View>> {
    let table = table_named(state, name).await?;
    let table: Arc<dyn Any + Send + Sync> =
        table.downcast_ref().map_or_else(|| table.clone(), Snapshot::source);
    table.downcast().ok()
}

/// The scan alone, if `plan` gives all of a table's columns as they are. That is how a view names files,
/// and its projection would slow the planning of each query.
pub fn simplified(plan: LogicalPlan) -> LogicalPlan {
    let LogicalPlan::Projection(all) = &plan else { return plan };
    let table = match &*all.input {
        LogicalPlan::SubqueryAlias(named) => &*named.input,
        other => other,
    };
    let is_whole =
        all.expr.iter().cloned().eq(all.input.schema().columns().into_iter().map(Expr::Column));
    if is_whole && matches!(table, LogicalPlan::TableScan(_)) { table.clone() } else { plan }
}

/// What each name means now. A view that has been planned again counts as another table.
async fn meanings(
    state: &SessionState,
    names: &[TableReference],
) -> Vec<Option<Weak<dyn TableProvider>>> {
    let mut tables = Vec::new();
    for name in names {
        let meaning = |table: Table| {
            Arc::downgrade(
                &table.downcast_ref::<View>().map_or_else(|| table.clone(), |view| view.current()),
            )
        };
        tables.push(table_named(state, name).await.map(meaning));
    }
    tables
}

impl View {
    /// The view `own_name`, whose statement `sql` has these `names` and gives `plan`.
    pub async fn new(
        state: &SessionState,
        own_name: &TableReference,
        sql: String,
        names: Vec<TableReference>,
        plan: LogicalPlan,
    ) -> Result<Self> {
        let catalog = &state.config_options().catalog;
        let in_full = |name: &TableReference| {
            name.clone().resolve(&catalog.default_catalog, &catalog.default_schema)
        };
        let names = Vec::from_iter(names.iter().map(|name| TableReference::from(in_full(name))));
        let (mut pending, mut seen) = (names.clone(), HashSet::new());
        while let Some(name) = pending.pop() {
            if in_full(&name) == in_full(own_name) {
                return plan_err!(
                    "the view {own_name} cannot be made of itself; give the new one another name"
                );
            }
            if seen.insert(name.clone())
                && let Some(view) = find(state, &name).await
            {
                pending.extend_from_slice(&view.names);
            }
        }
        let planned = Planned {
            view: Arc::new(ViewTable::new(plan, None)),
            tables: meanings(state, &names).await,
        };
        let default_schema = (catalog.default_catalog.clone(), catalog.default_schema.clone());
        Ok(Self { sql, default_schema, names, planned: Mutex::new(planned) })
    }

    fn current(&self) -> Arc<ViewTable> {
        self.planned.lock().view.clone()
    }

    /// The views among its tables must be up to date.
    pub async fn is_outdated(&self, state: &SessionState) -> bool {
        let address = |table: &Option<Weak<dyn TableProvider>>| {
            table.as_ref().map(|table| table.as_ptr().addr())
        };
        let now = meanings(state, &self.names).await;
        !self.planned.lock().tables.iter().map(address).eq(now.iter().map(address))
    }

    pub async fn replace_plan(&self, state: &SessionState, plan: LogicalPlan) {
        let tables = meanings(state, &self.names).await;
        *self.planned.lock() = Planned { view: Arc::new(ViewTable::new(plan, None)), tables };
    }
}

#[async_trait]
impl TableProvider for View {
    fn schema(&self) -> SchemaRef {
        self.current().schema()
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    fn get_table_definition(&self) -> Option<&str> {
        Some(&self.sql)
    }

    fn get_logical_plan(&self) -> Option<Cow<'_, LogicalPlan>> {
        Some(Cow::Owned(self.current().logical_plan().clone()))
    }

    async fn scan(
        &self,
        state: &dyn Session,
        columns: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        self.current().scan(state, columns, filters, limit).await
    }
}
