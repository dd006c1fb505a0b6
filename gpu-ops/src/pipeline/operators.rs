//! Adds aggregates, windows, running reductions, calls on the host and expansions to a pipeline.

use std::sync::Arc;

use super::{Aggregation, Operation, Pipeline, Source, check_reads};
use crate::error::invalid;
use crate::expr::list;
use crate::reduce::Running;
use crate::stage::Expansion;
use crate::window::Windowing;
use crate::{Expr, Grouping, HostCall, Reducer, Result, Window};

impl Pipeline {
    /// One row for each group, in no particular order. Only the grouping's columns stay in scope.
    ///
    /// ```text
    /// k: [a, b, a, NULL]   v: [1, NULL, 2, 5]   sum(v) by k   (a, 3), (b, NULL), (NULL, 5)
    /// ```
    pub fn aggregate(mut self, mut grouping: Grouping) -> Result<Self> {
        for (keys, window) in grouping.take_rankings() {
            self = self.sort(keys)?.window(window)?;
        }
        if let Some(regrouping) = grouping.take_distinct()? {
            if let Some((element, list)) = &regrouping.expansion {
                self = self.expand(element, list)?;
            }
            return self.aggregate(grouping)?.aggregate(regrouping.grouping);
        }
        self.check_in_scope(grouping.inputs())?;
        let columns = grouping.columns();
        Ok(Self::starting_at(
            Source::Groups(Arc::new(Aggregation { input: self, grouping })),
            columns,
        ))
    }

    /// The same rows in the same order, which must be that of the window's partitions and then its
    /// own, with the window's values in scope. A partition must fit the device.
    ///
    /// ```text
    /// k: [a, a, a, b]   v: [1, 2, 4, 8]   by k: sum(v) from Rows(-1) to Rows(0)   [1, 3, 6, 8]
    /// ```
    pub fn window(self, window: Window) -> Result<Self> {
        let (inputs, added) = (window.inputs()?, window.columns());
        self.check_in_scope(&inputs)?;
        self.check_new(&added)?;
        let columns = [&self.columns[..], &added].concat();
        check_reads(&columns, window.fetched_positions())?;
        let windowing = Windowing { input_columns: self.columns.clone(), window, inputs };
        Ok(Self::starting_at(Source::Window(self, Box::new(windowing)), columns))
    }

    /// The same rows, each with the reduction of `values` over it and the rows just before it
    /// that have its `keys`. That is in `results`, which [`Reducer::new_results`] has made.
    ///
    /// ```text
    /// k: [a, a, b, a]   v: [1, 2, 3, 4]   running(k, +, v)   [1, 3, 3, 4]
    /// ```
    pub fn running(
        self,
        keys: &[Expr],
        reducer: &Reducer,
        values: &[Expr],
        results: &[Expr],
    ) -> Result<Self> {
        self.check_in_scope(keys.iter().chain(values))?;
        self.check_new(results)?;
        let expected = reducer.new_results(values)?;
        if !expected.iter().map(Expr::data_type).eq(results.iter().map(Expr::data_type)) {
            return Err(invalid!("{} cannot stand for the results of {reducer}", list(results)));
        }
        let typed =
            values.iter().zip(results).map(|(value, result)| value.cast(result.data_type()));
        let (values, columns) =
            (typed.collect::<Result<_>>()?, [&self.columns[..], results].concat());
        let (keys, reducer, results) = (keys.to_vec(), reducer.clone(), results.to_vec());
        let running = Running { keys, reducer, values, results };
        Ok(Self::starting_at(Source::Running(self, Box::new(running)), columns))
    }

    /// The same rows in the same order, with the results of `call` in scope. It is not called if nothing
    /// reads them.
    ///
    /// ```text
    /// a: [3, NULL]   on_host(f(a))   a: [3, NULL], f: [f(3), f(NULL)]
    /// ```
    pub fn on_host(self, call: HostCall) -> Result<Self> {
        self.check_in_scope(call.arguments())?;
        self.check_new([call.column()])?;
        let columns = [&self.columns[..], &[call.column().clone()]].concat();
        Ok(Self::starting_at(Source::Host(self, Box::new(call)), columns))
    }

    /// A row for each element of `list`, in order. The columns of `element`, which
    /// [`Expr::new_element`] has made of the list, come into scope.
    ///
    /// ```text
    /// s: ["a b", NULL, "c"]   expand(split(s))   position: [0, 1, 0], piece: [a, b, c]
    /// ```
    pub fn expand(self, element: &Expr, list: &Expr) -> Result<Self> {
        self.check_in_scope([list])?;
        if list.new_element()?.data_type() != element.data_type() {
            return Err(invalid!("{element} cannot stand for the elements of {list}"));
        }
        let columns = element.fields()?;
        self.check_new(&columns)?;
        let expansion = Expansion { list: list.clone(), columns: columns.clone() };
        Ok(self.then(Operation::Expand(Arc::new(expansion)), columns))
    }
}
