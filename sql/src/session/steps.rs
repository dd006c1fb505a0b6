//! The two steps of a statement. Planning it changes nothing, and running it does what it says.

use std::sync::Arc;

use datafusion::catalog::DynamicFileCatalog;
use datafusion::common::{TableReference, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan, Statement as Command};
use datafusion::prelude::DataFrame;
use datafusion::sql::planner::object_name_to_table_reference;
use lanesql_files::{Folders, copy};

use super::Session;
use crate::corrections::times;
use crate::planning::Planner;
use crate::statement::{Action, Statement, Text};
use crate::temporary::{self, TemporaryTables};
use crate::{GpuOptions, Result, cache, catalog, functions, show};

/// A statement that has had no effect yet.
pub enum Planned {
    Plan {
        plan: LogicalPlan,
        sql: String,
        /// Whether it says that the table or view which it makes is temporary.
        is_temporary: bool,
    },
    Action(Action),
}

impl Session {
    pub(crate) async fn plan(&self, text: Text<'_>) -> Result<Planned> {
        let state = self.context.state();
        let settings = Arc::clone(state.config_options());
        let state = self.for_planning(state)?;
        let options = GpuOptions::of(&settings);
        let rows = |batch| self.context.read_batch(batch).map(DataFrame::into_unoptimized_plan);
        let mut is_temporary = false;
        let plan = match Statement::read(text, &settings.sql_parser)? {
            Statement::Action(Action::CacheTable { .. } | Action::UncacheTable { .. })
            | Statement::ShowCache
                if options.is_for_workers() =>
            {
                return plan_err!(
                    "a session with workers has no cache: each worker fills its own as queries read files"
                );
            }
            Statement::Action(action) => return Ok(Planned::Action(action)),
            Statement::ShowCache => rows(show::cache(&options)?)?,
            Statement::ShowDevices => rows(show::devices(&options)?)?,
            Statement::ShowThreads => rows(show::threads(&state)?)?,
            Statement::ShowMemoryLimit => rows(show::memory_limit(&state)?)?,
            Statement::DataFusion(mut statement) => {
                is_temporary = temporary::take_keyword(&mut statement);
                match Planner::new(&self.files, &state).plan(text, *statement).await? {
                    LogicalPlan::DescribeTable(table) => rows(show::columns(&table.schema)?)?,
                    plan => plan,
                }
            }
        };
        let planner = Planner::new(&self.files, &state);
        let plan_again = |sql: String| async move { planner.plan_text(&sql).await };
        let plan = self.prepared.resolve(plan, plan_again).await?;
        check_confinement(&state, &plan)?;
        let plan = functions::shown_in_session_zone(plan, &settings)?;
        Ok(Planned::Plan { plan, sql: text.sql.to_owned(), is_temporary })
    }

    /// A query, an `INSERT`, an `UPDATE` and a `DELETE` run only when the result is collected.
    pub(crate) async fn run(&self, planned: Planned) -> Result<DataFrame> {
        let mut plan = match planned {
            Planned::Plan { plan, sql, is_temporary } => {
                self.reserve_if_temporary(&plan, &sql, is_temporary)?;
                self.prepared.record(&sql, plan)?
            }
            Planned::Action(action) => {
                self.act(action).await?;
                LogicalPlan::default()
            }
        };
        match copy::run(&self.context, &mut plan).await? {
            Some(copied) => Ok(copied),
            None => catalog::execute(&self.context, plan).await,
        }
    }

    fn for_planning(&self, mut state: SessionState) -> Result<SessionState> {
        TemporaryTables::of(&state).inspect(|tables| tables.release_unused_names());
        if let Some(factory) = self.table_factory.clone() {
            let catalogs = DynamicFileCatalog::new(state.catalog_list().clone(), factory);
            state.register_catalog_list(Arc::new(catalogs));
        }
        times::with_a_zone(state)
    }

    async fn act(&self, action: Action) -> Result<()> {
        let (context, files) = (&self.context, &self.files);
        match action {
            Action::CacheTable { table, columns } => {
                if let Ok(name) = object_name_to_table_reference(table.clone(), true) {
                    let state = self.for_planning(context.state())?;
                    Planner::new(files, &state).update_views(&[name]).await?;
                }
                cache::cache_table(context, files, table, columns.as_deref()).await
            }
            Action::UncacheTable { table, if_exists } => {
                cache::uncache_table(context, files, table, if_exists).await
            }
            Action::Set(change) => change.apply(context),
        }
    }

    /// As in PostgreSQL, a view of a temporary table is temporary too.
    fn reserve_if_temporary(
        &self,
        plan: &LogicalPlan,
        sql: &str,
        is_temporary: bool,
    ) -> Result<()> {
        let name: &TableReference = match plan {
            LogicalPlan::Ddl(DdlStatement::CreateMemoryTable(table)) => &table.name,
            LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => &table.name,
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => &view.name,
            _ => return Ok(()),
        };
        let state = self.context.state();
        let Some(temporary) = TemporaryTables::of(&state) else { return Ok(()) };
        let under = catalog::tables_of_view(&state, sql).unwrap_or_default();
        if is_temporary || under.iter().any(|table| temporary.has(&state, table)) {
            temporary.reserve(&state, name)?;
        }
        Ok(())
    }
}

/// In a session that is confined to some folders, refuses the paths that DataFusion would use by itself.
fn check_confinement(state: &SessionState, plan: &LogicalPlan) -> Result<()> {
    let Some(folders) = state.config().get_extension::<Folders>() else { return Ok(()) };
    match plan {
        LogicalPlan::Ddl(DdlStatement::CreateExternalTable(table)) => {
            table.locations.iter().try_for_each(|path| folders.check_readable(path))
        }
        LogicalPlan::Statement(Command::SetVariable(set))
            if set.variable.starts_with("datafusion.runtime.") =>
        {
            plan_err!("{} is the server's setting, and no client's", set.variable)
        }
        _ => Ok(()),
    }
}
