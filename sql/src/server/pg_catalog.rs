//! Answers the queries by which clients list tables and columns.
//!
//! They are in PostgreSQL's own dialect, so they run in a plain DataFusion session that `datafusion-postgres`
//! has set up. That session only ever reads the catalog: it lacks lanesql's corrections and its guards.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{StringArray, new_null_array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::DataType;
use datafusion::catalog::CatalogProvider;
use datafusion::common::cast::as_string_array;
use datafusion::common::{ScalarValue, TableReference, internal_datafusion_err};
use datafusion::logical_expr::{
    ColumnarValue, LogicalPlan, ScalarUDF, Signature, SimpleScalarUDF, Volatility,
};
use datafusion::prelude::{DataFrame, SQLOptions, SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use datafusion_postgres::datafusion_pg_catalog::pg_catalog::context::EmptyContextProvider;
use datafusion_postgres::datafusion_pg_catalog::setup_pg_catalog;
use datafusion_postgres::datafusion_pg_catalog::sql::PostgresCompatibilityParser;
use itertools::Itertools;
use sqlparser::ast;

use super::variables::{SERVER_VERSION, Variables};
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

/// Functions about what lanesql does not have, such as comments and extensions, with their numbers of arguments.
const ALWAYS_NULL: [(&str, usize, DataType); 5] = [
    ("col_description", 2, DataType::Utf8),
    ("obj_description", 2, DataType::Utf8),
    ("pg_get_serial_sequence", 2, DataType::Utf8),
    ("shobj_description", 2, DataType::Utf8),
    ("to_regtype", 1, DataType::Int32),
];

/// One client's view of the catalog.
pub struct PgCatalog {
    context: SessionContext,
    name: String,
}

impl PgCatalog {
    pub async fn new(session: &Session, variables: Arc<Variables>) -> Result<Self> {
        let defaults = session.context().copied_config().options().catalog.clone();
        let (name, schema) = (defaults.default_catalog, defaults.default_schema);
        let config = SessionConfig::new().with_default_catalog_and_schema(&name, schema);
        let context = SessionContext::new_with_config(config.with_target_partitions(1));
        setup_pg_catalog(&context, &name, EmptyContextProvider).map_err(|error| *error)?;
        for function in functions(variables) {
            context.register_udf(function);
        }
        for statement in INFORMATION_SCHEMA {
            context.sql(statement).await?;
        }
        Ok(Self { context, name })
    }

    /// The plan of `sql`, if that is a query of nothing but the catalog of `session`.
    pub async fn plan(&self, sql: &str, session: &Session) -> Result<Option<LogicalPlan>> {
        let parsed = PARSER.parse(sql).ok().and_then(|all| all.into_iter().exactly_one().ok());
        let Some(query @ ast::Statement::Query(_)) = parsed else { return Ok(None) };
        let (query, state) = (Statement::Statement(Box::new(query)), self.context.state());
        let is_function =
            |name: &TableReference| state.table_functions().contains_key(name.table());
        let is_own = |name: &TableReference| {
            name.schema().is_some_and(|schema| SCHEMAS.contains(&schema))
                && self.context.table_exist(name.clone()).unwrap_or(false)
        };
        let tables = state.resolve_table_references(&query)?;
        let tables_read = tables.iter().filter(|name| !is_function(name)).collect_vec();
        if !tables_read.iter().all(|name| is_own(name))
            || tables_read.is_empty() && !tables.is_empty()
        {
            return Ok(None);
        }
        self.mirror(session)?;
        let plan = match state.statement_to_plan(query).await {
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
        Ok(DataFrame::new(self.context.state(), plan))
    }

    /// Gives it the schemas that `session` has now.
    fn mirror(&self, session: &Session) -> Result<()> {
        let catalog = |context: &SessionContext| {
            context
                .catalog(&self.name)
                .ok_or_else(|| internal_datafusion_err!("{} is gone", self.name))
        };
        let (own, users) = (catalog(&self.context)?, catalog(session.context())?);
        let names = |catalog: &dyn CatalogProvider| {
            catalog.schema_names().into_iter().filter(|name| !SCHEMAS.contains(&name.as_str()))
        };
        names(&*own).try_for_each(|name| own.deregister_schema(&name, true).map(drop))?;
        let mut schemas = names(&*users).filter_map(|name| Some((users.schema(&name)?, name)));
        schemas.try_for_each(|(schema, name)| own.register_schema(&name, schema).map(drop))
    }
}

fn functions(variables: Arc<Variables>) -> Vec<ScalarUDF> {
    let version =
        function("version", Signature::nullary(Volatility::Stable), DataType::Utf8, |_| {
            Ok(ScalarValue::from(format!("PostgreSQL {SERVER_VERSION}")).into())
        });
    let any = |count| Signature::any(count, Volatility::Stable);
    let setting = function("current_setting", any(1), DataType::Utf8, move |arguments| {
        let names = cast(&arguments[0].to_array(1)?, &DataType::Utf8)?;
        let values =
            as_string_array(&names)?.iter().map(|name| variables.get(&name?.to_lowercase()));
        Ok(ColumnarValue::Array(Arc::new(StringArray::from_iter(values))))
    });
    let always_null = ALWAYS_NULL.map(|(name, count, result)| {
        function(name, any(count), result.clone(), move |arguments| {
            let rows = ColumnarValue::values_to_arrays(arguments)?[0].len();
            Ok(ColumnarValue::Array(new_null_array(&result, rows)))
        })
    });
    [version, setting].into_iter().chain(always_null).collect()
}

fn function(
    name: &str,
    signature: Signature,
    result: DataType,
    body: impl Fn(&[ColumnarValue]) -> Result<ColumnarValue> + Send + Sync + 'static,
) -> ScalarUDF {
    SimpleScalarUDF::new_with_signature(name, signature, result, Arc::new(body)).into()
}
