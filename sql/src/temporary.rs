//! The temporary tables of a session that [shares its other tables](crate::Session::connect).
//!
//! They lie over the default schema, where they hide any shared table that later gets the same name.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemorySchemaProvider, SchemaProvider, TableProvider,
};
use datafusion::common::{TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use itertools::Itertools;
use parking_lot::Mutex;
use sqlparser::ast;

use crate::Result;

/// An extension of a session's configuration.
#[derive(Debug)]
pub struct TemporaryTables {
    shared: Arc<dyn CatalogProviderList>,
    /// The catalog and the schema that they lie over.
    home: (String, String),
    tables: MemorySchemaProvider,
    /// The names of those tables, and of one that the running statement is making or replacing.
    names: Mutex<HashSet<String>>,
}

/// Takes the word `TEMPORARY` out of `statement`, since DataFusion refuses it, and says whether it was there.
pub fn take_keyword(statement: &mut Statement) -> bool {
    match statement {
        Statement::CreateExternalTable(table) => std::mem::take(&mut table.temporary),
        Statement::Statement(statement) => match &mut **statement {
            ast::Statement::CreateTable(table) => std::mem::take(&mut table.temporary),
            ast::Statement::CreateView(view) => std::mem::take(&mut view.temporary),
            ast::Statement::Query(query) => {
                let mut first = &mut *query.body;
                while let ast::SetExpr::SetOperation { left, .. } = first {
                    first = left;
                }
                let ast::SetExpr::Select(select) = first else { return false };
                select.into.as_mut().is_some_and(|into| std::mem::take(&mut into.temporary))
            }
            _ => false,
        },
        _ => false,
    }
}

impl TemporaryTables {
    pub fn of(state: &SessionState) -> Option<Arc<Self>> {
        state.config().get_extension()
    }

    /// Gives `state` temporary tables of its own, in place of any that it had.
    pub fn start(state: &mut SessionState) {
        let shared =
            Self::of(state).map_or_else(|| state.catalog_list().clone(), |old| old.shared.clone());
        let defaults = &state.config_options().catalog;
        let home = (defaults.default_catalog.clone(), defaults.default_schema.clone());
        let own =
            Arc::new(Self { shared, home, tables: Default::default(), names: Mutex::default() });
        state.register_catalog_list(Arc::new(Overlay {
            under: own.shared.clone(),
            own: own.clone(),
        }));
        state.config_mut().set_extension(own);
    }

    /// `state` as it would be without them.
    pub fn hidden_from(&self, state: &SessionState) -> SessionState {
        let mut state = state.clone();
        state.register_catalog_list(self.shared.clone());
        state
    }

    pub fn has(&self, state: &SessionState, name: &TableReference) -> bool {
        self.is_at_home(state, name) && self.tables.table_exist(name.table())
    }

    /// Has the table that the running statement makes become a temporary one.
    pub fn reserve(&self, state: &SessionState, name: &TableReference) -> Result<()> {
        if !self.is_at_home(state, name) {
            return plan_err!("a temporary table must be in the schema {}", self.home.1);
        }
        if !self.has(state, name) && state.schema_for_ref(name.clone())?.table_exist(name.table()) {
            return plan_err!(
                "there is a shared table {name}; give the temporary one another name"
            );
        }
        self.names.lock().insert(name.table().to_owned());
        Ok(())
    }

    /// Frees the names that earlier statements have dropped, or have reserved in vain.
    pub fn release_unused_names(&self) {
        self.names.lock().retain(|name| self.tables.table_exist(name));
    }

    fn is_at_home(&self, state: &SessionState, name: &TableReference) -> bool {
        let defaults = &state.config_options().catalog;
        let name = name.clone().resolve(&defaults.default_catalog, &defaults.default_schema);
        (&*name.catalog, &*name.schema) == (&*self.home.0, &*self.home.1)
    }
}

/// The shared list of catalogs, catalog or schema, through which the temporary tables show.
#[derive(Debug)]
struct Overlay<T: ?Sized> {
    own: Arc<TemporaryTables>,
    under: Arc<T>,
}

impl CatalogProviderList for Overlay<dyn CatalogProviderList> {
    fn register_catalog(
        &self,
        name: String,
        catalog: Arc<dyn CatalogProvider>,
    ) -> Option<Arc<dyn CatalogProvider>> {
        self.under.register_catalog(name, catalog)
    }

    fn catalog_names(&self) -> Vec<String> {
        self.under.catalog_names()
    }

    fn catalog(&self, name: &str) -> Option<Arc<dyn CatalogProvider>> {
        let (own, under) = (self.own.clone(), self.under.catalog(name)?);
        Some(if name == own.home.0 { Arc::new(Overlay { own, under }) } else { under })
    }
}

impl CatalogProvider for Overlay<dyn CatalogProvider> {
    fn schema_names(&self) -> Vec<String> {
        self.under.schema_names()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        let (own, under) = (self.own.clone(), self.under.schema(name)?);
        Some(if name == own.home.1 { Arc::new(Overlay { own, under }) } else { under })
    }

    fn register_schema(
        &self,
        name: &str,
        schema: Arc<dyn SchemaProvider>,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.under.register_schema(name, schema)
    }

    fn deregister_schema(
        &self,
        name: &str,
        cascade: bool,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.under.deregister_schema(name, cascade)
    }
}

impl Overlay<dyn SchemaProvider> {
    fn owner(&self, name: &str) -> &dyn SchemaProvider {
        if self.own.names.lock().contains(name) { &self.own.tables } else { &*self.under }
    }
}

#[async_trait]
impl SchemaProvider for Overlay<dyn SchemaProvider> {
    fn table_names(&self) -> Vec<String> {
        self.own.tables.table_names().into_iter().chain(self.under.table_names()).unique().collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.owner(name).table(name).await
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        self.owner(&name).register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        self.owner(name).deregister_table(name)
    }

    fn table_exist(&self, name: &str) -> bool {
        self.owner(name).table_exist(name)
    }
}
