//! Describes pipelines: a source, steps that are fused into one kernel, and the pipelines that feed it.
//!
//! Nothing here runs anything or changes during a run. That is left to the `scheduler`.

mod explain;
mod join;
mod operators;
mod ordering;
mod repeats;
mod structure;
mod union;

use std::sync::Arc;

pub(crate) use repeats::{Repeat, Repeats};
pub use union::Union;

use crate::column::types::plain_type;
use crate::error::invalid;
use crate::expr::{ColumnSet, among, columns_of};
use crate::job::PipelineId;
use crate::join::Joining;
use crate::reduce::Running;
use crate::sort::Ordering;
use crate::stage::Expansion;
use crate::window::Windowing;
use crate::{Expr, Grouping, HostCall, Input, Result};

#[derive(Debug)]
pub(crate) enum Source {
    /// An input's columns, by position.
    Scan(Arc<dyn Input>, Vec<(usize, Expr)>),
    /// The groups of another pipeline.
    Groups(Arc<Aggregation>),
    /// Another pipeline's rows, sorted or cut short.
    Ordered(Pipeline, Ordering),
    /// A join that builds its left side, marks the rows that find a match, and reads them again.
    Marked {
        left: Pipeline,
        right: Pipeline,
        join: Joining,
    },
    /// Another pipeline's rows, each with a reduction of those up to it.
    Running(Pipeline, Box<Running>),
    /// Another pipeline's rows, each with values from the others of its partition.
    Window(Pipeline, Box<Windowing>),
    /// Another pipeline's rows, each with a value that the host has computed.
    Host(Pipeline, Box<HostCall>),
    Union(Vec<Pipeline>, Union),
}

/// A grouping with its input.
#[derive(Debug)]
pub(crate) struct Aggregation {
    pub input: Pipeline,
    pub grouping: Grouping,
}

#[derive(Debug)]
pub(crate) enum Operation {
    Filter(Expr),
    /// A column, and the expression that gives its values.
    Define(Expr, Expr),
    /// A join that builds this pipeline, which is its right side.
    Probe(Pipeline, Joining),
    Expand(Arc<Expansion>),
}

/// A description of rows: where they come from and what happens to them. Nothing runs until it
/// is [collected](Self::collect).
///
/// Filters, joins and the expressions between them are fused, so that a row stays in registers
/// from its first load to the aggregate, join table or output that it ends in. A column is read
/// only if something needs it, and only for the rows that get that far.
///
/// The [crate's documentation](crate) has an example.
#[derive(Debug, Clone)]
pub struct Pipeline {
    pub(crate) id: PipelineId,
    pub(crate) source: Arc<Source>,
    pub(crate) operations: Vec<Arc<Operation>>,
    /// The columns in scope.
    pub(crate) columns: Vec<Expr>,
}

impl Pipeline {
    /// All the rows and columns of `input`.
    pub fn scan(input: impl Input + 'static) -> Result<Self> {
        let schema = input.schema();
        let columns = schema.fields().iter().enumerate();
        let columns = columns.map(|(position, field)| {
            Ok((position, Expr::new_column(field.name(), field.data_type())?))
        });
        Self::scan_as(Arc::new(input), columns.collect::<Result<_>>()?)
    }

    /// As [`scan`](Self::scan), for columns that were [made](Expr::new_column) beforehand. Each is
    /// paired with its position in the input.
    pub fn scan_as(input: Arc<dyn Input>, columns: Vec<(usize, Expr)>) -> Result<Self> {
        let schema = input.schema();
        for (position, column) in &columns {
            let stored = schema.fields().get(*position).map(|field| plain_type(field.data_type()));
            if column.as_column().is_none() || stored != Some(column.data_type()) {
                return Err(invalid!(
                    "{column} cannot stand for column {position} of {}",
                    input.name()
                ));
            }
        }
        let in_scope = columns.iter().map(|(_, column)| column.clone()).collect();
        Ok(Self::starting_at(Source::Scan(input, columns), in_scope))
    }

    /// The columns in scope.
    pub fn columns(&self) -> &[Expr] {
        &self.columns
    }

    /// The column in scope that has this name.
    pub fn column(&self, name: &str) -> Result<Expr> {
        let mut named = self.columns.iter().filter(|column| column.to_string() == name);
        match (named.next(), named.next()) {
            (Some(column), None) => Ok(column.clone()),
            (Some(_), Some(_)) => Err(invalid!("more than one column is named {name}")),
            (None, _) => Err(invalid!("no column is named {name}")),
        }
    }

    /// Selection: the rows for which `condition` is true, in their order.
    ///
    /// ```text
    /// a: [3, NULL, 8, 5]   filter(a > 4)   a: [8, 5]
    /// ```
    pub fn filter(self, condition: &Expr) -> Result<Self> {
        condition.check_boolean()?;
        self.check_in_scope([condition])?;
        Ok(self.then(Operation::Filter(condition.clone()), []))
    }

    /// Projection: brings a [new column](Expr::new_column) into scope, with the values of `expr`.
    ///
    /// An expression can be used anywhere without this. What a column adds is that an outer join
    /// can make it NULL, and that a sort or a join table stores it rather than its operands.
    ///
    /// ```text
    /// a: [3, NULL]   define(b, a * 2)   a: [3, NULL], b: [6, NULL]
    /// ```
    pub fn define(self, column: &Expr, expr: &Expr) -> Result<Self> {
        self.check_in_scope([expr])?;
        self.check_new([column])?;
        column.check_alike(expr)?;
        Ok(self.then(Operation::Define(column.clone(), expr.clone()), [column.clone()]))
    }

    fn starting_at(source: Source, columns: Vec<Expr>) -> Self {
        Self { id: PipelineId::new(), source: Arc::new(source), operations: Vec::new(), columns }
    }

    fn then(mut self, operation: Operation, columns: impl IntoIterator<Item = Expr>) -> Self {
        self.operations.push(Arc::new(operation));
        self.columns.extend(columns);
        self
    }

    /// The joins whose tables it probes, in order, each with the pipeline that is built.
    pub(crate) fn probes(&self) -> impl Iterator<Item = (&Self, &Joining)> {
        self.operations.iter().filter_map(|operation| match &**operation {
            Operation::Probe(right, join) => Some((right, join)),
            _ => None,
        })
    }

    /// The columns in scope that are among `ids`.
    pub(crate) fn columns_among(&self, ids: &ColumnSet) -> Vec<Expr> {
        among(&self.columns, ids)
    }

    pub(crate) fn check_in_scope<'a>(
        &self,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<()> {
        check_reads(&self.columns, exprs)
    }

    fn check_new<'a>(&self, columns: impl IntoIterator<Item = &'a Expr>) -> Result<()> {
        let mut taken = columns_of(&self.columns);
        match columns
            .into_iter()
            .find(|column| !column.as_column().is_some_and(|id| taken.insert(id)))
        {
            Some(column) => Err(invalid!("{column} is not a new column")),
            None => Ok(()),
        }
    }
}

/// Checks that `exprs` read nothing but `columns`.
fn check_reads<'a, 'b>(
    columns: impl IntoIterator<Item = &'a Expr>,
    exprs: impl IntoIterator<Item = &'b Expr>,
) -> Result<()> {
    let in_scope = columns_of(columns);
    match exprs.into_iter().find(|expr| !expr.columns().is_subset(&in_scope)) {
        Some(expr) => Err(invalid!("{expr} reads a column that is not in scope")),
        None => Ok(()),
    }
}
