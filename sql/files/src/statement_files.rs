//! Finds the files that a statement reads, and makes them tables while that statement is planned.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{DynamicFileCatalog, TableProvider, UrlTableFactory};
use datafusion::common::{TableReference, plan_datafusion_err, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::{CopyToSource, Statement};
use parking_lot::Mutex;
use sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, Ident, ObjectName, TableAlias,
    TableFactor, VisitMut, VisitorMut,
};

use crate::kind::{Kind, split_compression};
use crate::options::{Options, texts};
use crate::registry::Files;
use crate::table::FileTable;
use crate::{Error, Result};

/// The files of one statement. Each is opened once, however often the statement is planned.
pub struct StatementFiles<'a> {
    files: &'a Arc<Files>,
    state: &'a SessionState,
    opened: Arc<Opened>,
}

type Opened = Mutex<HashMap<String, Arc<FileTable>>>;

/// Paths, and how to read them.
type Request = (Vec<String>, Options);

impl<'a> StatementFiles<'a> {
    /// Starts with no file open.
    pub fn new(files: &'a Arc<Files>, state: &'a SessionState) -> Self {
        Self { files, state, opened: Arc::default() }
    }

    /// Replaces each path and each call such as `read_csv(...)` by a table's name, and returns a state
    /// whose catalog has those tables.
    pub fn bind(&self, statement: &mut Statement) -> Result<Cow<'a, SessionState>> {
        let mut finder =
            Finder { state: self.state, requests: HashMap::new(), taken: HashMap::new() };
        finder.statement(statement)?;
        if finder.requests.is_empty() {
            return Ok(Cow::Borrowed(self.state));
        }
        let mut state = self.state.clone();
        let opener = TableOpener {
            files: self.files.clone(),
            state: state.clone(),
            requests: finder.requests,
            opened: self.opened.clone(),
        };
        let catalogs = DynamicFileCatalog::new(state.catalog_list().clone(), Arc::new(opener));
        state.register_catalog_list(Arc::new(catalogs));
        Ok(Cow::Owned(state))
    }
}

/// The path that stands where a table's name could, if that is what `name` is.
pub fn path_in(state: &SessionState, name: &ObjectName) -> Option<String> {
    let words: Vec<_> = name.0.iter().map(|part| part.as_ident()).collect::<Option<_>>()?;
    let path = Vec::from_iter(words.iter().map(|word| word.value.as_str())).join(".");
    let has_extension = Kind::of_name(&path).is_some();
    let is_path = match words[..] {
        [word] => word.quote_style == Some('\'') || has_extension || path.contains('/'),
        // `sales.csv`, unless there is a schema `sales`.
        _ => has_extension && state.schema_for_ref(name.to_string()).is_err(),
    };
    is_path.then_some(path)
}

/// Opens the files of a name that the catalog does not have.
#[derive(Debug)]
struct TableOpener {
    files: Arc<Files>,
    state: SessionState,
    requests: HashMap<String, Request>,
    opened: Arc<Opened>,
}

#[async_trait]
impl UrlTableFactory for TableOpener {
    async fn try_new(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(table) = self.opened.lock().get(name) {
            return Ok(Some(table.clone()));
        }
        let Some((paths, options)) = self.requests.get(name).cloned() else { return Ok(None) };
        let shown = TableReference::bare(paths.join(", "));
        let table = FileTable::open(&self.files, &self.state, shown, paths, options).await?;
        self.opened.lock().insert(name.to_owned(), table.clone());
        Ok(Some(table))
    }
}

struct Finder<'a> {
    state: &'a SessionState,
    /// Each request, by the name that now stands for it in the statement.
    requests: HashMap<String, Request>,
    /// The names and aliases that are in use as qualifiers of columns, each with its table.
    taken: HashMap<String, String>,
}

impl Finder<'_> {
    fn statement(&mut self, statement: &mut Statement) -> Result<()> {
        match statement {
            Statement::Statement(statement) => match &mut **statement {
                ast::Statement::ExplainTable { table_name, .. } => self.name(table_name),
                other => return self.tables_of(other),
            },
            Statement::CopyTo(copy) => match &mut copy.source {
                CopyToSource::Relation(name) => self.name(name),
                CopyToSource::Query(query) => return self.tables_of(query),
            },
            Statement::Explain(explain) => return self.statement(&mut explain.statement),
            Statement::CreateExternalTable(_) | Statement::Reset(_) => None,
        };
        Ok(())
    }

    fn tables_of(&mut self, node: &mut impl VisitMut) -> Result<()> {
        each_table(node, |name, alias, _| {
            let last = name.0.last().and_then(|part| part.as_ident());
            let qualifier = alias.as_ref().map(|alias| &alias.name).or(last);
            let taken = qualifier.map(|word| (word.value.to_lowercase(), name.to_string()));
            self.taken.extend(taken);
            Ok(())
        })?;
        each_table(node, |name, alias, call| {
            let found = match call {
                Some(arguments) => self.call(name, &arguments.args)?,
                None => self.name(name),
            };
            if let Some(table) = found {
                *call = None;
                alias.get_or_insert_with(|| self.alias(table));
            }
            Ok(())
        })
    }

    fn name(&mut self, name: &mut ObjectName) -> Option<String> {
        let path = path_in(self.state, name)?;
        Some(self.request(name, path.clone(), (vec![path], Options::default())))
    }

    fn call(&mut self, name: &mut ObjectName, arguments: &[FunctionArg]) -> Result<Option<String>> {
        let function = name.to_string().to_lowercase();
        let format = function.strip_prefix("read_").map(|rest| rest.trim_end_matches("_auto"));
        let kind = format.and_then(Kind::of_extension);
        let Some(kind) = kind.filter(|_| !self.state.table_functions().contains_key(&function))
        else {
            return Ok(None);
        };
        let paths = match arguments.first() {
            Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(paths))) => texts(paths).ok(),
            _ => None,
        };
        let paths = paths.filter(|paths| !paths.is_empty()).ok_or_else(|| {
            plan_datafusion_err!("{function} takes a path in quotes first, or a list of paths")
        })?;
        let mut options = Options::of_kind(kind);
        for argument in &arguments[1..] {
            let Some((option, value)) = named(argument) else {
                return plan_err!("{function} takes options as name = value, not {argument}");
            };
            options.set(self.state, &option.value.to_lowercase(), value)?;
        }
        let call = format!("{function}({})", itertools::join(arguments, ", "));
        Ok(Some(self.request(name, call, (paths, options))))
    }

    fn request(&mut self, name: &mut ObjectName, table: String, request: Request) -> String {
        *name = Ident::with_quote('"', &table).into();
        self.requests.insert(table.clone(), request);
        table
    }

    /// `sales` for `data/Sales.csv`, or `sales_1` if another table has that name.
    fn alias(&mut self, table: String) -> TableAlias {
        let path = split_compression(&self.requests[&table].0[0]).0;
        let stems = path.rsplit(['/', '\\']).filter_map(|part| part.split('.').next());
        let mut stems =
            stems.filter(|stem| !stem.is_empty() && !stem.contains(['*', '?', '[', '=']));
        let stem = stems.next().unwrap_or("files");
        let mut name = stem.to_owned();
        for number in 1.. {
            if *self.taken.entry(name.clone()).or_insert_with(|| table.clone()) == table {
                break;
            }
            name = format!("{stem}_{number}");
        }
        TableAlias {
            explicit: true,
            name: Ident::with_quote('"', name),
            columns: Vec::new(),
            at: None,
        }
    }
}

/// `name = value`, `name := value` or `name => value`.
fn named(argument: &FunctionArg) -> Option<(&Ident, &Expr)> {
    use FunctionArgExpr::Expr as Value;
    let (name, value) = match argument {
        FunctionArg::Named { name, arg: Value(value), .. } => return Some((name, value)),
        FunctionArg::ExprNamed { name, arg: Value(value), .. } => (name, value),
        FunctionArg::Unnamed(Value(Expr::BinaryOp { left, op: BinaryOperator::Eq, right })) => {
            (&**left, &**right)
        }
        _ => return None,
    };
    match name {
        Expr::Identifier(name) => Some((name, value)),
        _ => None,
    }
}

type Call = Option<ast::TableFunctionArgs>;

/// Calls `visit` with the name, the alias and the arguments of each table in a `FROM`.
fn each_table<F>(node: &mut impl VisitMut, visit: F) -> Result<()>
where
    F: FnMut(&mut ObjectName, &mut Option<TableAlias>, &mut Call) -> Result<()>,
{
    struct Tables<F>(F);
    impl<F> VisitorMut for Tables<F>
    where
        F: FnMut(&mut ObjectName, &mut Option<TableAlias>, &mut Call) -> Result<()>,
    {
        type Break = Error;

        fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<Error> {
            let TableFactor::Table { name, alias, args, .. } = factor else {
                return ControlFlow::Continue(());
            };
            self.0(name, alias, args).map_or_else(ControlFlow::Break, ControlFlow::Continue)
        }
    }
    node.visit(&mut Tables(visit)).break_value().map_or(Ok(()), Err)
}
