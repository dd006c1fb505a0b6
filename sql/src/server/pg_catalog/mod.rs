//! Answers the queries by which clients list tables and columns.
//!
//! They are in PostgreSQL's own dialect, so they run in a plain DataFusion session that `datafusion-postgres`
//! has set up. That session only ever reads the catalog: it lacks lanesql's corrections and its guards.

mod functions;
mod rewrites;

use std::sync::{Arc, LazyLock};

use datafusion::catalog::{CatalogProvider, MemoryCatalogProvider, SchemaProvider};
use datafusion::common::{ScalarValue, TableReference, plan_datafusion_err};
use datafusion::logical_expr::LogicalPlan;
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::setup_pg_catalog;
use datafusion_postgres::datafusion_pg_catalog::sql::PostgresCompatibilityParser;
use itertools::Itertools;
use sqlparser::ast::{self, Query};

use super::variables::Variables;
use crate::{Result, Session};

static PARSER: LazyLock<PostgresCompatibilityParser> = LazyLock::new(Default::default);

const SCHEMAS: [&str; 2] = ["pg_catalog", "information_schema"];

/// DataFusion has these too, but with Arrow's names of types.
const INFORMATION_SCHEMA: [&str; 3] = [
    "CREATE SCHEMA information_schema",
    "CREATE VIEW information_schema.tables AS
     SELECT current_database() AS table_catalog, n.nspname AS table_schema, c.relname AS table_name,
            CASE c.relkind WHEN 'v' THEN 'VIEW' ELSE 'BASE TABLE' END AS table_type
     FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace",
    "CREATE VIEW information_schema.columns AS
     SELECT current_database() AS table_catalog, n.nspname AS table_schema, c.relname AS table_name,
            a.attname AS column_name, a.attnum::INT AS ordinal_position, NULL::TEXT AS column_default,
            CASE WHEN a.attnotnull THEN 'NO' ELSE 'YES' END AS is_nullable,
            format_type(a.atttypid, a.atttypmod) AS data_type, t.typname AS udt_name,
            NULL::INT AS character_maximum_length, NULL::INT AS numeric_precision, NULL::INT AS numeric_scale
     FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
     JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace JOIN pg_catalog.pg_type t ON t.oid = a.atttypid",
];

/// How psql's `\d+` asks for a table's options of storage. There are none, and DataFusion cannot plan it.
const STORAGE_OPTIONS: &str = "pg_catalog.array_to_string(c.reloptions || array(select 'toast.' || x from pg_catalog.unnest(tc.reloptions) x), ', ')";

/// One client's view of the catalog.
pub struct PgCatalog(SessionContext);

impl PgCatalog {
    pub async fn new(session: &Session, variables: Arc<Variables>) -> Result<Self> {
        let defaults = session.context().copied_config().options().catalog.clone();
        let (name, schema) = (defaults.default_catalog, defaults.default_schema);
        let config = SessionConfig::new().with_default_catalog_and_schema(&name, schema);
        let context = SessionContext::new_with_config(config.with_target_partitions(1));
        let users = session
            .context()
            .catalog(&name)
            .ok_or_else(|| plan_datafusion_err!("there is no catalog {name}"))?;
        context.register_catalog(
            &name,
            Arc::new(Schemas { own: MemoryCatalogProvider::new(), users }),
        );
        setup_pg_catalog(&context, &name, EmptyContextProvider).map_err(|error| *error)?;
        for function in functions::all(variables) {
            context.register_udf(function);
        }
        for statement in INFORMATION_SCHEMA {
            context.sql(statement).await?;
        }
        Ok(Self(context))
    }

    /// The plan of `sql`, if that is a query of nothing but the catalog.
    pub async fn plan(&self, sql: &str) -> Result<Option<LogicalPlan>> {
        let parsed = PARSER
            .parse(&sql.replace(STORAGE_OPTIONS, "''"))
            .ok()
            .and_then(|all| all.into_iter().exactly_one().ok());
        let Some(ast::Statement::Query(mut query)) = parsed else { return Ok(None) };
        let state = self.0.state();
        let statement = |query: &Query| {
            Statement::Statement(Box::new(ast::Statement::Query(query.clone().into())))
        };
        let is_function =
            |name: &TableReference| state.table_functions().contains_key(name.table());
        let is_own = |name: &TableReference| {
            name.schema().is_some_and(|schema| SCHEMAS.contains(&schema))
                && self.0.table_exist(name.clone()).unwrap_or(false)
        };
        let tables = state.resolve_table_references(&statement(&query))?;
        let tables_read = tables.iter().filter(|name| !is_function(name)).collect_vec();
        if !tables_read.iter().all(|name| is_own(name))
            || tables_read.is_empty() && !tables.is_empty()
        {
            return Ok(None);
        }
        rewrites::simplify(&mut query);
        let plan = match state.statement_to_plan(statement(&query)).await {
            // It only has a word that a catalog query might have.
            Err(_) if tables.is_empty() => return Ok(None),
            planned => planned?,
        };
        SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).verify_plan(&plan)?;
        Ok(Some(plan))
    }

    /// With no `values`, the plan's parameters stay placeholders.
    pub fn rows(&self, plan: LogicalPlan, values: Option<Vec<ScalarValue>>) -> Result<DataFrame> {
        let plan = match values {
            Some(values) => plan.replace_params_with_values(&values.into())?,
            None => plan,
        };
        Ok(DataFrame::new(self.0.state(), plan))
    }
}

/// The client's own schemas, and beside them those that describe them.
#[derive(Debug)]
struct Schemas {
    own: MemoryCatalogProvider,
    users: Arc<dyn CatalogProvider>,
}

impl CatalogProvider for Schemas {
    /// Tools would take the views of `information_schema` for the user's.
    fn schema_names(&self) -> Vec<String> {
        self.users.schema_names().into_iter().chain(["pg_catalog".to_owned()]).unique().collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        if SCHEMAS.contains(&name) { self.own.schema(name) } else { self.users.schema(name) }
    }

    fn register_schema(
        &self,
        name: &str,
        schema: Arc<dyn SchemaProvider>,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.own.register_schema(name, schema)
    }
}
