//! `DELETE FROM t AS alias`. DataFusion drops the alias, so that in a subquery it may mean another table.
//! It keeps that of an `UPDATE`, so the statement is planned as one that sets nothing.

use std::ops::ControlFlow;

use datafusion::common::not_impl_err;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{DmlStatement, LogicalPlan, WriteOp};
use datafusion::sql::parser::Statement;
use sqlparser::ast::{self, Delete, FromTable, TableFactor, Update, VisitorMut};

use crate::Result;
use crate::ast::visit_mut;

/// Whether the statement was such a `DELETE`, whose plan must then go to [`as_delete`].
pub fn as_update(statement: &mut Statement) -> Result<bool> {
    visit_mut(statement, &mut Aliased).break_value().transpose().map(|found| found.is_some())
}

struct Aliased;

impl VisitorMut for Aliased {
    type Break = Result<()>;

    fn pre_visit_statement(&mut self, statement: &mut ast::Statement) -> ControlFlow<Result<()>> {
        let ast::Statement::Delete(delete) = statement else { return ControlFlow::Continue(()) };
        let (FromTable::WithFromKeyword(from) | FromTable::WithoutKeyword(from)) = &delete.from;
        let [table] = &from[..] else { return ControlFlow::Continue(()) };
        if !matches!(table.relation, TableFactor::Table { alias: Some(_), .. }) {
            return ControlFlow::Continue(());
        }
        if !table.joins.is_empty() || !is_plain(delete) {
            return ControlFlow::Break(not_impl_err!(
                "DELETE from a table with an alias can have no clause but WHERE"
            ));
        }
        *statement = ast::Statement::Update(Update {
            update_token: delete.delete_token.clone(),
            optimizer_hints: delete.optimizer_hints.clone(),
            table: table.clone(),
            assignments: Vec::new(),
            from: None,
            selection: delete.selection.take(),
            returning: delete.returning.take(),
            output: delete.output.take(),
            or: None,
            order_by: Vec::new(),
            limit: None,
        });
        ControlFlow::Break(Ok(()))
    }
}

fn is_plain(Delete { tables, using, order_by, limit, .. }: &Delete) -> bool {
    tables.is_empty() && using.is_none() && order_by.is_empty() && limit.is_none()
}

pub fn as_delete(plan: LogicalPlan) -> Result<LogicalPlan> {
    let deleting = plan.transform_down(|node| match node {
        LogicalPlan::Dml(update) => {
            Ok(Transformed::yes(LogicalPlan::Dml(DmlStatement { op: WriteOp::Delete, ..update })))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(deleting?.data)
}
