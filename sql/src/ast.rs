//! Walks over DataFusion's statements, which wrap sqlparser's, and makes a few of their nodes.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, Function, FunctionArg, FunctionArgumentList, FunctionArguments,
    Ident, Join, Query, SelectItem, SetExpr, TableWithJoins, Visit, VisitMut, Visitor, VisitorMut,
};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;

/// Shows `visitor` the queries in `statement`.
pub fn visit<V: Visitor>(statement: &Statement, visitor: &mut V) -> ControlFlow<V::Break> {
    match statement {
        Statement::Statement(statement) => statement.visit(visitor),
        Statement::Explain(explain) => visit(&explain.statement, visitor),
        Statement::CopyTo(copy) if let CopyToSource::Query(query) = &copy.source => {
            query.visit(visitor)
        }
        _ => ControlFlow::Continue(()),
    }
}

/// Lets `visitor` change the queries in `statement`.
pub fn visit_mut<V: VisitorMut>(
    statement: &mut Statement,
    visitor: &mut V,
) -> ControlFlow<V::Break> {
    match statement {
        Statement::Statement(statement) => VisitMut::visit(statement, visitor),
        Statement::Explain(explain) => visit_mut(&mut explain.statement, visitor),
        Statement::CopyTo(copy) => match &mut copy.source {
            CopyToSource::Query(query) => VisitMut::visit(query, visitor),
            CopyToSource::Relation(_) => ControlFlow::Continue(()),
        },
        Statement::CreateExternalTable(_) | Statement::Reset(_) => ControlFlow::Continue(()),
    }
}

/// The error at which a visit has stopped, if it has.
pub fn outcome<E>(flow: ControlFlow<E>) -> Result<(), E> {
    flow.break_value().map_or(Ok(()), Err)
}

/// Stops a visit at an error.
pub fn flow<E>(outcome: Result<(), E>) -> ControlFlow<E> {
    outcome.map_or_else(ControlFlow::Break, ControlFlow::Continue)
}

pub fn binary(left: Expr, op: &BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: Box::new(left), op: op.clone(), right: Box::new(right) }
}

/// `CASE WHEN condition THEN result ELSE otherwise END`.
pub fn if_else(condition: Expr, result: Expr, otherwise: Expr) -> Expr {
    Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions: vec![CaseWhen { condition, result }],
        else_result: Some(Box::new(otherwise)),
    }
}

/// `name(args)`.
pub fn call(name: Ident, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(arg.into())).collect();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    Expr::Function(Function {
        name: name.into(),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(list),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}

/// `SELECT items FROM from`.
pub fn query_of(items: Vec<SelectItem>, from: Vec<TableWithJoins>) -> Box<Query> {
    let parsed = Parser::new(&GenericDialect)
        .try_with_sql("SELECT 1")
        .and_then(|mut parser| parser.parse_query());
    let mut query = parsed.expect("this is a query");
    if let SetExpr::Select(select) = &mut *query.body {
        (select.projection, select.from) = (items, from);
    }
    query
}

/// sqlparser's tree has no place for DuckDB's `ASOF`, so it takes that of ClickHouse's `GLOBAL`.
pub fn is_asof(join: &Join) -> bool {
    join.global
}
