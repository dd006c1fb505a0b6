//! Makes `FROM t` mean `SELECT * FROM t`. DataFusion parses it, and then selects no columns.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use sqlparser::ast::{Select, SelectFlavor, SelectItem, VisitMut, VisitorMut};

struct Selects;

impl VisitorMut for Selects {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        if select.flavor == SelectFlavor::FromFirstNoSelect {
            select.flavor = SelectFlavor::Standard;
            select.projection = vec![SelectItem::Wildcard(Default::default())];
        }
        ControlFlow::Continue(())
    }
}

pub fn select_all(statement: &mut Statement) {
    let _ = match statement {
        Statement::Statement(statement) => statement.visit(&mut Selects),
        Statement::Explain(explain) => return select_all(&mut explain.statement),
        Statement::CopyTo(CopyToStatement { source: CopyToSource::Query(query), .. }) => {
            query.visit(&mut Selects)
        }
        _ => return,
    };
}
