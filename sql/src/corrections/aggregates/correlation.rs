//! The functions of a co-moment. For `corr` over groups DataFusion subtracts sums of squares, which leaves no
//! digit of values that are large and close together, and for the others it loses some of those digits.
//! It also gives NULL for a NaN, and for a line that is level.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Float64Array};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::common::{ScalarValue, internal_datafusion_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{Accumulator, AggregateUDF, EmitTo, GroupsAccumulator};
use lanesql_engine::own::Accumulators;

use super::moments::{Formula, Moments, PARTS, formula};
use super::sliding::Floats;
use crate::Result;

pub const FUNCTIONS: [&str; 7] =
    ["corr", "covar_pop", "covar_samp", "regr_intercept", "regr_r2", "regr_slope", "regr_sxy"];

#[derive(Debug)]
pub struct Correlation;

impl Accumulators for Correlation {
    fn single(&self, stock: &AggregateUDF, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Single { formula: formula_of(stock)?, all: Moments::default() }))
    }

    fn sliding(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Floats.sliding(stock, call)
    }

    fn has_grouped(&self, _: &AggregateUDF, _: AccumulatorArgs) -> bool {
        true
    }

    fn grouped(
        &self,
        stock: &AggregateUDF,
        _: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Grouped { formula: formula_of(stock)?, groups: Vec::new() }))
    }

    fn state_fields(&self, _: &AggregateUDF, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let field = |part| Field::new(format_state_name(call.name, part), DataType::Float64, true);
        Ok(PARTS.map(|part| Arc::new(field(part))).into())
    }
}

fn formula_of(function: &AggregateUDF) -> Result<Formula> {
    let name = function.name();
    formula(name).ok_or_else(|| internal_datafusion_err!("{name} has no formula"))
}

fn to_states(moments: &[Moments]) -> Vec<ArrayRef> {
    let part = |part| Float64Array::from_iter_values(moments.iter().map(|own| own.parts()[part]));
    (0..PARTS.len()).map(|position| Arc::new(part(position)) as ArrayRef).collect()
}

fn of_states(states: &[ArrayRef]) -> impl Iterator<Item = Moments> {
    let part = |part: usize, row| states[part].as_primitive::<Float64Type>().value(row);
    (0..states[0].len()).map(move |row| Moments::of_parts(std::array::from_fn(|at| part(at, row))))
}

/// A row that does not pass has no pair.
fn of_rows(values: &[ArrayRef], filter: Option<&BooleanArray>) -> impl Iterator<Item = Moments> {
    let mut passes = filter.into_iter().flatten().map(|passes| passes == Some(true));
    Moments::of_rows(values)
        .map(move |row| if passes.next() == Some(false) { Moments::default() } else { row })
}

#[derive(Debug)]
struct Single {
    formula: Formula,
    all: Moments,
}

impl Accumulator for Single {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.all = Moments::of_rows(values).fold(self.all, Moments::and);
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.all = of_states(states).fold(self.all, Moments::and);
        Ok(())
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        Ok(self.all.parts().map(ScalarValue::from).into())
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        Ok(self.all.result(self.formula).into())
    }

    fn size(&self) -> usize {
        size_of::<Self>()
    }
}

#[derive(Debug)]
struct Grouped {
    formula: Formula,
    groups: Vec<Moments>,
}

impl Grouped {
    fn add(&mut self, rows: impl Iterator<Item = Moments>, groups: &[usize], group_count: usize) {
        self.groups.resize(group_count, Moments::default());
        for (row, &group) in rows.zip(groups) {
            self.groups[group] = self.groups[group].and(row);
        }
    }
}

impl GroupsAccumulator for Grouped {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.add(of_rows(values, filter), groups, group_count);
        Ok(())
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.add(of_states(states), groups, group_count);
        Ok(())
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        Ok(to_states(&Vec::from_iter(of_rows(values, filter))))
    }

    fn state(&mut self, groups: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(to_states(&groups.take_needed(&mut self.groups)))
    }

    fn evaluate(&mut self, groups: EmitTo) -> Result<ArrayRef> {
        let groups = groups.take_needed(&mut self.groups).into_iter();
        Ok(Arc::new(Float64Array::from_iter(groups.map(|group| group.result(self.formula)))))
    }

    fn size(&self) -> usize {
        self.groups.capacity() * size_of::<Moments>()
    }
}
