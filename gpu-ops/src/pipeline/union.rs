//! The rows of several pipelines, one after another. Each keeps its own kernels, and whatever
//! follows is fused with every one of them.

use super::{Pipeline, Source};
use crate::error::invalid;
use crate::expr::{ColumnSet, Op, Structure};
use crate::{Expr, Result};

/// The columns of a union, for [`Pipeline::union`].
#[derive(Debug, Clone, Default)]
pub struct Union {
    /// Each new column, and what it is in each of the pipelines.
    columns: Vec<(Expr, Vec<Expr>)>,
}

impl Union {
    /// With no columns yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a value that is the first of `alternatives` in the first pipeline's rows, and so on.
    /// Returns it as an expression over the union.
    pub fn value(&mut self, alternatives: &[Expr]) -> Result<Expr> {
        let first = alternatives.first().ok_or_else(|| invalid!("a union has no input"))?;
        alternatives.iter().try_for_each(|other| first.check_alike(other))?;
        // No column holds a record or a list, but their operands can be united.
        let is_compound =
            matches!(first.op(), Op::Record | Op::Nested | Op::Split(_) | Op::Positions);
        if is_compound && alternatives.iter().all(|other| other.op() == first.op()) {
            let operand = |position: usize| {
                self.value(&Vec::from_iter(
                    alternatives.iter().map(|other| other.operands()[position].clone()),
                ))
            };
            let operands: Vec<_> =
                (0..first.operands().len()).map(operand).collect::<Result<_>>()?;
            return first.with_operands(&operands);
        }
        let column = Expr::new_column(&first.to_string(), first.data_type())?;
        self.columns.push((column.clone(), alternatives.to_vec()));
        Ok(column)
    }

    pub(super) fn add_to(&self, structure: &mut Structure) {
        structure.add_exprs(self.columns.iter().map(|(column, _)| column));
        structure.add_exprs(self.columns.iter().flat_map(|(_, values)| values));
    }

    /// Each of its columns among `needed`, with its value in the pipeline that has this `number`.
    pub(crate) fn values_in(&self, number: usize, needed: &ColumnSet) -> Vec<(&Expr, &Expr)> {
        let wanted = self.columns.iter().filter(|(column, _)| column.reads_only(needed));
        wanted.map(|(column, values)| (column, &values[number])).collect()
    }
}

impl Pipeline {
    /// All the rows of `inputs`. Only the union's columns stay in scope.
    ///
    /// ```text
    /// a: [1, 2]   b: [2]   value([a, b])   [1, 2, 2]
    /// ```
    pub fn union(inputs: Vec<Self>, union: Union) -> Result<Self> {
        if inputs.is_empty() || union.columns.iter().any(|(_, values)| values.len() != inputs.len())
        {
            return Err(invalid!("a union needs one value of each column for each of its inputs"));
        }
        for (number, input) in inputs.iter().enumerate() {
            input.check_in_scope(union.columns.iter().map(|(_, values)| &values[number]))?;
        }
        let columns = union.columns.iter().map(|(column, _)| column.clone()).collect();
        Ok(Self::starting_at(Source::Union(inputs, union), columns))
    }
}
