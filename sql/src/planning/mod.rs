//! From a statement to its logical plan, with forgiveness for letter case and help with mistakes.

mod aliases;
mod binding;
mod columns;
mod fields;
mod mistakes;
mod repeats;
mod scopes;

use std::sync::Arc;

use datafusion::common::{TableReference, internal_err, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::prelude::DataFrame;
use datafusion::sql::parser::Statement as DataFusionStatement;
use datafusion::sql::resolve::resolve_table_references;
use futures::future::BoxFuture;
use lanesql_files::{Files, StatementFiles, copy};

pub use fields::FieldsInAnyCase;

use crate::corrections::edits::alias;
use crate::corrections::using::Probes;
use crate::corrections::{draws, set_operations, syntax, times, views};
use crate::statement::Text;
use crate::temporary::{self, TemporaryTables};
use crate::{Result, dialect, limits};

pub struct Planner<'a> {
    files: &'a Arc<Files>,
    state: &'a SessionState,
    statement_files: StatementFiles<'a>,
}

#[derive(Clone, Copy, PartialEq)]
enum Attempt {
    First,
    /// Each column notes its place in the text, for the error's sake. That slows all the rest of planning.
    WithPlaces,
    /// As that, and columns that have the name of an earlier one are renamed.
    RenamingRepeats,
}

impl<'a> Planner<'a> {
    pub fn new(files: &'a Arc<Files>, state: &'a SessionState) -> Self {
        Self { files, state, statement_files: StatementFiles::new(files, state) }
    }

    /// The plan of `statement`, which was read from `text`.
    pub async fn plan(
        &self,
        text: Text<'_>,
        statement: DataFusionStatement,
    ) -> Result<LogicalPlan> {
        limits::check_tables(&statement)?;
        self.update_views(&self.state.resolve_table_references(&statement)?).await?;
        let planned = match self.attempt(statement, Attempt::First).await {
            Ok(plan) => Ok(plan),
            Err(error) => {
                let tokens = text.tokens(&self.state.config_options().sql_parser)?;
                Box::pin(self.respell(tokens, error)).await
            }
        };
        let mut plan = planned.map_err(|error| mistakes::explained(error, self.state))?;
        if let LogicalPlan::Ddl(DdlStatement::CreateView(view)) = &mut plan {
            if text.parameters.is_some_and(|values| !values.is_empty()) {
                return plan_err!("a view cannot have parameters");
            }
            view.definition = Some(text.sql.trim().trim_end_matches(';').to_owned());
            let rows = DataFrame::new(self.state.clone(), LogicalPlan::clone(&view.input));
            view.input = Arc::new(views::simplified(
                copy::with_distinct_names(rows)?.into_unoptimized_plan(),
            ));
        }
        Ok(plan)
    }

    /// Plans those of the views among `names` again whose tables have been replaced.
    pub fn update_views<'s>(&'s self, names: &'s [TableReference]) -> BoxFuture<'s, Result<()>> {
        Box::pin(async move {
            for name in names {
                let Some(view) = views::find(self.state, name).await else { continue };
                match TemporaryTables::of(self.state) {
                    // Other sessions use its plan, so it must not read this one's tables.
                    Some(temporary) if !temporary.has(self.state, name) => {
                        let shared = temporary.hidden_from(self.state);
                        Planner::new(self.files, &shared).update_view(name, &view).await?
                    }
                    _ => self.update_view(name, &view).await?,
                }
            }
            Ok(())
        })
    }

    async fn update_view(&self, name: &TableReference, view: &views::View) -> Result<()> {
        self.update_views(&view.names).await?;
        if view.is_outdated(self.state).await {
            let plan = self.plan_view(view).await.map_err(|error| {
                let cause = error.find_root().message();
                plan_datafusion_err!("the view {name} no longer fits its tables: {cause}")
            })?;
            view.replace_plan(self.state, plan).await;
        }
        Ok(())
    }

    /// The plan of a statement that is DataFusion's.
    pub async fn plan_text(&self, sql: &str) -> Result<LogicalPlan> {
        let text = Text::from(sql);
        self.plan(text, self.parse(text.tokens(&self.state.config_options().sql_parser)?)?).await
    }

    /// Its names mean what they would in the schema that was the default when it was made.
    async fn plan_view(&self, view: &views::View) -> Result<LogicalPlan> {
        let mut state = self.state.clone();
        let defaults = &mut state.config_mut().options_mut().catalog;
        (defaults.default_catalog, defaults.default_schema) = view.default_schema.clone();
        match Planner::new(self.files, &state).plan_text(&view.sql).await? {
            LogicalPlan::Ddl(DdlStatement::CreateView(view)) => {
                Ok(Arc::unwrap_or_clone(view.input))
            }
            _ => internal_err!("a view's statement makes no view"),
        }
    }

    async fn attempt(
        &self,
        mut statement: DataFusionStatement,
        attempt: Attempt,
    ) -> Result<LogicalPlan> {
        temporary::take_keyword(&mut statement);
        copy::normalize_options(self.state, &mut statement)?;
        dialect::rewrite(&mut statement, self.state);
        syntax::correct(&mut statement, self.state)?;
        let is_aliased_delete = alias::as_update(&mut statement)?;
        let mut state = self.statement_files.bind(&mut statement)?;
        if attempt != Attempt::First && !state.config_options().sql_parser.collect_spans {
            state.to_mut().config_mut().options_mut().sql_parser.collect_spans = true;
        }
        if attempt == Attempt::RenamingRepeats {
            repeats::name_casts(&mut statement)?;
        }
        times::choose_types(&mut statement);
        merge_join_keys(&state, &mut statement).await?;
        if attempt == Attempt::RenamingRepeats {
            repeats::rename(&state, &mut statement).await?;
        }
        if let Some(trial) = binding::reading_replaced_columns(&statement)
            && let Err(error) = state.statement_to_plan(trial).await
            && columns::missing(&error).next().is_some()
        {
            return Err(error);
        }
        let risks = binding::Risks::of(&statement);
        let normalizes = state.config_options().sql_parser.enable_ident_normalization;
        let (_, with_queries) = resolve_table_references(&statement, normalizes)?;
        let mut plan = state.statement_to_plan(statement).await?;
        if is_aliased_delete {
            plan = alias::as_delete(plan)?;
        }
        limits::check_plan(&plan)?;
        risks.check(&plan)?;
        set_operations::count_copies(draws::mark(plan, &with_queries)?)
    }
}

/// Has DataFusion say which columns each `USING` or `NATURAL` join has, and writes its keys out.
async fn merge_join_keys(state: &SessionState, statement: &mut DataFusionStatement) -> Result<()> {
    let mut probes =
        Probes::put_into(statement, state.config_options().sql_parser.enable_ident_normalization);
    while probes.are_left()
        && let Err(error) = state.statement_to_plan(statement.clone()).await
    {
        let Some((probe, columns)) =
            columns::missing(&error).find(|(column, _)| Probes::is_probe(column))
        else {
            return Err(error);
        };
        probes.answer(statement, probe, columns)?;
    }
    Ok(())
}
