//! Clauses that DataFusion would drop without a word, or refuse with a dump of their syntax tree.

use std::fmt::Display;
use std::ops::ControlFlow;

use datafusion::arrow::array::timezone::Tz;
use datafusion::common::not_impl_err;
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement as DataFusionStatement;
use itertools::Itertools;
use sqlparser::ast::*;

use crate::ast::{flow, is_asof, outcome, visit};
use crate::corrections::using::merges_keys;
use crate::{Error, Result};

pub fn check(statement: &DataFusionStatement, state: &SessionState) -> Result<()> {
    if let DataFusionStatement::CreateExternalTable(table) = statement {
        let is_key = |option: &ColumnOptionDef| {
            matches!(option.option, ColumnOption::PrimaryKey(_) | ColumnOption::Unique(_))
        };
        let has_key = !table.constraints.is_empty()
            || table.columns.iter().flat_map(|column| &column.options).any(is_key);
        refuse(has_key.then_some("a key of an external table, which nothing could enforce,"))?;
        check_columns(&table.columns)?;
    }
    outcome(visit(statement, &mut Checker { state, depth: 0 }))
}

fn refuse(what: Option<impl Display>) -> Result<()> {
    what.map_or(Ok(()), |what| not_impl_err!("{} is not supported", what.to_string().trim()))
}

fn check_columns(columns: &[ColumnDef]) -> Result<()> {
    use ColumnOption::*;
    let mut options =
        columns.iter().flat_map(|column| &column.options).map(|option| &option.option);
    refuse(options.find(|option| {
        !matches!(option, Null | NotNull | Default(_) | PrimaryKey(_) | Unique(_) | Comment(_))
    }))
}

fn check_alias(alias: Option<&TableAlias>) -> Result<()> {
    let Some(alias) = alias else { return Ok(()) };
    refuse(alias.at.as_ref().map(|at| format!("AT {at}")))?;
    let typed = alias.columns.iter().find(|column| column.data_type.is_some());
    refuse(typed.map(|column| format!("a type in an alias, as in {column},")))
}

fn check_joins(from: &TableWithJoins) -> Result<()> {
    from.joins.iter().try_for_each(check_join)
}

fn check_join(join: &Join) -> Result<()> {
    use JoinOperator::*;
    refuse(match &join.join_operator {
        Join(_) | Inner(_) | Left(_) | LeftOuter(_) | Right(_) | RightOuter(_) | FullOuter(_) => {
            None
        }
        LeftSemi(_)
        | RightSemi(_)
        | LeftAnti(_)
        | RightAnti(_)
        | CrossJoin(JoinConstraint::None) => None,
        CrossJoin(_) => Some("a CROSS JOIN with a condition"),
        Semi(_) => Some("SEMI JOIN without LEFT or RIGHT here"),
        Anti(_) => Some("ANTI JOIN without LEFT or RIGHT here"),
        CrossApply | OuterApply => Some("APPLY"),
        AsOf { .. } => Some("MATCH_CONDITION"),
        StraightJoin(_) => Some("STRAIGHT_JOIN"),
        ArrayJoin | LeftArrayJoin | InnerArrayJoin => Some("ARRAY JOIN"),
    })
}

struct Checker<'a> {
    state: &'a SessionState,
    /// The queries that the visit is inside.
    depth: usize,
}

impl Checker<'_> {
    fn statement(statement: &Statement) -> Result<()> {
        match statement {
            Statement::CreateTable(table) => {
                let counts_nulls = |key: &TableConstraint| matches!(key, TableConstraint::Unique(key) if key.nulls_distinct == NullsDistinctOption::NotDistinct);
                refuse(
                    table
                        .constraints
                        .iter()
                        .any(counts_nulls)
                        .then_some("UNIQUE NULLS NOT DISTINCT"),
                )?;
                check_columns(&table.columns)
            }
            Statement::Set(Set::SingleAssignment { variable, values, .. })
                if let (
                    "timezone" | "time.zone" | "datafusion.execution.time_zone",
                    [Expr::Value(zone)],
                ) = (&*variable.to_string().to_lowercase(), &values[..])
                    && let Some(zone) = zone.value.clone().into_string() =>
            {
                refuse(zone.parse::<Tz>().is_err().then(|| format!("the time zone '{zone}'")))
            }
            Statement::CreateView(view) => {
                refuse(view.or_alter.then_some("CREATE OR ALTER VIEW"))?;
                refuse(view.secure.then_some("CREATE SECURE VIEW"))?;
                refuse(view.params.as_ref())
            }
            Statement::Update(update) => {
                refuse(update.table.joins.first().map(|_| "a join in UPDATE"))?;
                let own = match &update.table.relation {
                    TableFactor::Table { alias: Some(alias), .. } => Some(&alias.name),
                    TableFactor::Table { name, .. } => {
                        name.0.last().and_then(ObjectNamePart::as_ident)
                    }
                    _ => None,
                };
                let is_foreign = |target: &&AssignmentTarget| {
                    matches!(target, AssignmentTarget::ColumnName(ObjectName(parts)) if matches!(&parts[..], [.., table, _]
                        if table.as_ident().zip(own).is_none_or(|(table, own)| !table.value.eq_ignore_ascii_case(&own.value))))
                };
                let foreign =
                    update.assignments.iter().map(|assignment| &assignment.target).find(is_foreign);
                refuse(
                    foreign.map(|target| {
                        format!("setting {target}, which is no column of the table,")
                    }),
                )?;
                let mut targets = update
                    .assignments
                    .iter()
                    .map(|assignment| assignment.target.to_string())
                    .duplicates();
                refuse(targets.next().map(|column| format!("setting {column} twice")))
            }
            _ => Ok(()),
        }
    }

    fn query(&self, query: &Query) -> Result<()> {
        refuse(query.locks.first())?;
        refuse(query.for_clause.as_ref())?;
        refuse(query.settings.as_ref().map(|_| "SETTINGS"))?;
        refuse(query.format_clause.as_ref())?;
        let selects_into =
            |body: &SetExpr| matches!(body, SetExpr::Select(select) if select.into.is_some());
        let is_misplaced = match &*query.body {
            SetExpr::SetOperation { left, right, .. } => selects_into(left) || selects_into(right),
            body => self.depth > 0 && selects_into(body),
        };
        refuse(is_misplaced.then_some("INTO in a part of a query"))?;
        for table in query.with.iter().flat_map(|with| &with.cte_tables) {
            refuse(table.from.as_ref().map(|_| "FROM after a query of WITH"))?;
            check_alias(Some(&table.alias))?;
        }
        for pipe in &query.pipe_operators {
            let PipeOperator::Join(join) = pipe else { continue };
            check_join(join)?;
            refuse(is_asof(join).then_some("ASOF JOIN in a pipe"))?;
            refuse(merges_keys(join).then_some("USING or NATURAL in a pipe's JOIN"))?;
        }
        Ok(())
    }

    fn select(select: &Select) -> Result<()> {
        refuse(select.prewhere.as_ref().map(|_| "PREWHERE"))?;
        refuse(select.connect_by.first())?;
        refuse(select.value_table_mode)?;
        refuse(select.exclude.as_ref())?;
        refuse(select.select_modifiers.as_ref())?;
        let (GroupByExpr::All(modifiers) | GroupByExpr::Expressions(_, modifiers)) =
            &select.group_by;
        refuse(modifiers.first())?;
        for item in &select.projection {
            if let SelectItem::Wildcard(star) | SelectItem::QualifiedWildcard(_, star) = item {
                refuse(star.opt_ilike.as_ref().map(|_| "* ILIKE"))?;
            }
        }
        select.from.iter().try_for_each(check_joins)
    }

    fn table(&self, table: &TableFactor) -> Result<()> {
        match table {
            TableFactor::Table {
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                index_hints,
                ..
            } => {
                refuse(with_hints.first().map(|hint| format!("WITH ({hint})")))?;
                refuse(version.as_ref())?;
                refuse(with_ordinality.then_some("WITH ORDINALITY"))?;
                refuse(partitions.first().map(|_| "PARTITION after a table"))?;
                refuse(json_path.as_ref().map(|_| "a path after a table"))?;
                refuse(index_hints.first())?;
                refuse(args.as_ref().and_then(|args| args.settings.as_ref()).map(|_| "SETTINGS"))?;
                check_alias(alias.as_ref())
            }
            TableFactor::Function { alias, args, with_ordinality, .. } => {
                refuse(with_ordinality.then_some("WITH ORDINALITY"))?;
                let named =
                    args.iter().find(|argument| !matches!(argument, FunctionArg::Unnamed(_)));
                refuse(named.map(|argument| format!("the named argument {argument}")))?;
                check_alias(alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => {
                check_joins(table_with_joins).and(check_alias(alias.as_ref()))
            }
            TableFactor::Derived { alias, .. }
            | TableFactor::UNNEST { alias, .. }
            | TableFactor::Pivot { alias, .. }
            | TableFactor::Unpivot { alias, .. } => check_alias(alias.as_ref()),
            // Beside a session's two planners there is one of the user's own, which may know it.
            _ if self.state.relation_planners().len() > 2 => Ok(()),
            TableFactor::MatchRecognize { .. } => refuse(Some("MATCH_RECOGNIZE")),
            other => refuse(Some(other)),
        }
    }

    fn call(&self, call: &Function) -> Result<()> {
        let name = call.name.to_string().to_lowercase();
        refuse(
            (call.parameters != FunctionArguments::None)
                .then(|| format!("a second list of arguments of {name}")),
        )?;
        refuse(
            matches!(call.args, FunctionArguments::Subquery(_))
                .then(|| format!("a query as the argument of {name}")),
        )?;
        if let Some(WindowType::WindowSpec(WindowSpec { window_name: Some(window), .. })) =
            &call.over
        {
            return refuse(Some(format!("starting from the window {window} here")));
        }
        if self.state.aggregate_functions().contains_key(&name) {
            return Ok(());
        }
        let list = if let FunctionArguments::List(list) = &call.args { Some(list) } else { None };
        let is_distinct =
            list.is_some_and(|list| list.duplicate_treatment == Some(DuplicateTreatment::Distinct));
        let is_scalar = self.state.scalar_functions().contains_key(&name);
        let clause = [
            (is_distinct, "DISTINCT"),
            (call.filter.is_some(), "FILTER"),
            (!call.within_group.is_empty(), "WITHIN GROUP"),
            (is_scalar && call.over.is_some(), "OVER"),
            (is_scalar && call.null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (
                is_scalar && list.is_some_and(|list| !list.clauses.is_empty()),
                "a clause among the arguments",
            ),
        ];
        let is_known = is_scalar || self.state.window_functions().contains_key(&name);
        let clause = clause.into_iter().find(|(is_there, _)| is_known && *is_there);
        refuse(clause.map(|(_, clause)| format!("{clause} with {name}, which is no aggregate,")))
    }

    fn expression(&self, expr: &Expr) -> Result<()> {
        use Expr::*;
        match expr {
            Function(call) => self.call(call),
            Trim { trim_characters: Some(sets), .. } if sets.len() > 1 => {
                refuse(Some("TRIM with more than two arguments"))
            }
            Interval(interval) if interval.last_field.is_some() => refuse(Some(expr)),
            JsonAccess { .. } => refuse(Some(expr)),
            Collate { .. } => refuse(Some("COLLATE")),
            RLike { .. }
            | InUnnest { .. }
            | IsNormalized { .. }
            | Convert { .. }
            | Prefixed { .. } => refuse(Some(expr)),
            MatchAgainst { .. } | OuterJoin(_) | Prior(_) | MemberOf(_) => refuse(Some(expr)),
            Value(value) => {
                use sqlparser::ast::Value::*;
                let is_known = matches!(
                    value.value,
                    Number(..) | Null | Boolean(_) | Placeholder(_) | HexStringLiteral(_)
                ) || matches!(
                    value.value,
                    SingleQuotedString(_)
                        | DoubleQuotedString(_)
                        | DollarQuotedString(_)
                        | EscapedStringLiteral(_)
                );
                refuse((!is_known).then(|| format!("a literal such as {value}")))
            }
            _ => Ok(()),
        }
    }
}

impl Visitor for Checker<'_> {
    type Break = Error;

    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<Error> {
        flow(Self::statement(statement))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Error> {
        flow(self.query(query))?;
        self.depth += 1;
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &Query) -> ControlFlow<Error> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Error> {
        flow(Self::select(select))
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<Error> {
        flow(self.table(table))
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Error> {
        flow(self.expression(expr))
    }
}
