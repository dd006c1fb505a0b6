//! What is done to each row by itself.

use datafusion::error::Result;
use datafusion::logical_expr::{LogicalPlan, ScalarUDF, Union};
use lanesql_gpu_ops::{Expr, Lambda};

use super::Plain;
use super::rows::{Key, Rows, column, planning};
use super::{Data, Dataset, IntoMany, Many, Symbolic, Val};
use crate::symbolic::{exprs_of, fields_of, from_exprs, trace};

impl Rows {
    /// What `closure` makes of a row's values.
    pub fn record<A: Symbolic, R: Symbolic>(
        &self,
        closure: impl FnOnce(A) -> R,
    ) -> Result<Vec<Expr>> {
        trace(|| exprs_of(closure(from_exprs(Ok(self.values.clone())))))
    }

    /// A row for each element of `list`. `element` stands for those in `outputs`, which are new
    /// values, after a condition for keeping the row.
    fn expand(self, list: &Expr, element: &Expr, outputs: &[Expr]) -> Result<(Self, Vec<Expr>)> {
        let parameters = [self.values.clone(), element.fields().map_err(planning)?].concat();
        let outputs =
            Expr::record(outputs).and_then(|all| Lambda::new(parameters, all)).map_err(planning)?;
        let (rows, lists) = self.compute(std::slice::from_ref(list))?;
        let rows = rows.unnest(&lists[0])?;
        let element = rows.named(&lists[0].to_string())?.fields().map_err(planning)?;
        let (mut rows, element) = rows.compute(&element)?;
        if !rows.order.is_empty() {
            rows.order.push(Key::ascending(element[0].clone()));
        }
        let outputs =
            outputs.apply(&[&rows.values[..], &element].concat()).and_then(|all| all.fields());
        Ok((rows, outputs.map_err(planning)?))
    }

    /// `outputs` of the rows that meet `condition`. Both may read any column of the plan.
    fn select_where(self, condition: &Expr, outputs: &[Expr]) -> Result<Self> {
        let all = Expr::record(outputs).map_err(planning)?;
        let outputs = Lambda::new(all.column_exprs(), all).map_err(planning)?;
        let kept = Self { values: outputs.parameters().to_vec(), ..self }.filter(condition)?;
        let outputs = outputs.apply(&kept.values).and_then(|all| all.fields()).map_err(planning)?;
        kept.select(&outputs)
    }
}

impl<T: Data> Dataset<T> {
    /// Each row as `function` makes it.
    pub fn map<U: Symbolic>(&self, function: impl FnOnce(T::Sym) -> U) -> Dataset<U::Data> {
        self.then(|rows| {
            let values = rows.record(function)?;
            rows.select(&values)
        })
    }

    /// The rows for which `keep` is true.
    pub fn filter(&self, keep: impl FnOnce(T::Sym) -> Val<bool>) -> Self {
        self.then(|rows| {
            let condition = rows.record(keep)?;
            rows.filter(&condition[0])
        })
    }

    /// All the values that `function` makes of each row: a [`Many`], an array, or a
    /// [`Maybe`](super::Maybe).
    pub fn flat_map<M: IntoMany>(
        &self,
        function: impl FnOnce(T::Sym) -> M,
    ) -> Dataset<<M::Item as Symbolic>::Data> {
        self.then(|rows| {
            let rows = rows.without_ties()?;
            let (list, filters, outputs) = trace(|| {
                let Many { list, keep, value } =
                    function(from_exprs(Ok(rows.values.clone()))).into_many();
                let list = list.map(|(list, element)| {
                    list.expr().and_then(|list| Ok((list, element.expr()?)))
                });
                Ok((
                    list.transpose()?,
                    keep.is_some(),
                    exprs_of((keep.unwrap_or(true.into()), value))?,
                ))
            })?;
            let (rows, outputs) = match list {
                Some((list, element)) => rows.expand(&list, &element, &outputs)?,
                None => (rows, outputs),
            };
            if filters {
                rows.select_where(&outputs[0], &outputs[1..])
            } else {
                rows.select(&outputs[1..])
            }
        })
    }

    /// As [`map`](Self::map), with an ordinary closure that runs on the CPU for each row.
    pub fn map_on_cpu<U: Data>(
        &self,
        function: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Dataset<U> {
        self.flat_map_on_cpu(move |row| [function(row)])
    }

    /// As [`filter`](Self::filter), with an ordinary closure that runs on the CPU for each row.
    pub fn filter_on_cpu(&self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.flat_map_on_cpu(move |row| Some(row).filter(&keep))
    }

    /// As [`flat_map`](Self::flat_map), with an ordinary closure that runs on the CPU for each row.
    pub fn flat_map_on_cpu<I: IntoIterator<Item: Data>>(
        &self,
        function: impl Fn(T) -> I + Send + Sync + 'static,
    ) -> Dataset<I::Item> {
        self.then(|rows| {
            let rows = rows.without_ties()?;
            let call = ScalarUDF::from(Plain::new(function))
                .call(rows.values.iter().map(column).collect());
            let keys = rows.order.iter().map(|key| column(&key.value));
            let outputs = [call].into_iter().chain(keys).collect();
            let (mut rows, columns) = rows.project(outputs)?;
            for (key, column) in rows.order.iter_mut().zip(&columns[1..]) {
                key.value = column.clone();
            }
            let mut rows = rows.unnest(&columns[0])?.unnest(&columns[0])?;
            let field = |position| rows.named(&format!("{}.{position}", columns[0]));
            let fields: Vec<_> =
                (0..=fields_of::<I::Item>().len()).map(field).collect::<Result<_>>()?;
            if !rows.order.is_empty() {
                rows.order.push(Key::ascending(fields[0].clone()));
            }
            rows.select(&fields[1..])
        })
    }

    /// Its rows and those of `other`, in any order.
    pub fn union(&self, other: &Self) -> Self {
        self.then(|rows| {
            let (context, mut inputs, mut depth) = (rows.context.clone(), Vec::new(), 0);
            for side in [rows, other.rows()?] {
                // A union of unions is one, so that a fold over many datasets does not grow deep.
                if let LogicalPlan::Union(union) = &*side.plan
                    && Vec::from_iter(side.values.iter().map(column))
                        == Vec::from_iter(side.plan_columns().iter().map(column))
                {
                    inputs.extend(union.inputs.iter().cloned());
                    depth = depth.max(side.depth);
                } else {
                    let named = (0..)
                        .zip(&side.values)
                        .map(|(position, value)| column(value).alias(format!("u{position}")));
                    let named: Vec<_> = named.collect();
                    let side = side.build(|plan| plan.project(named))?;
                    inputs.push(side.plan);
                    depth = depth.max(side.depth + 1);
                }
            }
            let all =
                Rows::start(&context, LogicalPlan::Union(Union::try_new_with_loose_types(inputs)?));
            Ok(Rows { values: all.plan_columns(), depth, ..all })
        })
    }
}
