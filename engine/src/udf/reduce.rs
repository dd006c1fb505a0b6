//! A reducer as an aggregate function. Its arguments are a row's columns, and its result a struct.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, StructArray, UInt64Array, new_empty_array,
};
use datafusion::arrow::compute::{concat, take};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::common::{internal_err, not_impl_err};
use datafusion::error::Result;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, Signature, Volatility,
};
use lanesql_gpu_ops::Reducer;

use super::Unique;
use crate::error::into_datafusion;

/// Rows that wait, beyond one for each group, before they are reduced.
const WAITING_ROWS: usize = 1 << 16;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    signature: Signature,
    pub reducer: Unique<Reducer>,
}

impl Reduce {
    pub fn new(reducer: Reducer) -> Self {
        Self {
            signature: Signature::variadic_any(Volatility::Immutable),
            reducer: Unique::new(reducer),
        }
    }
}

impl AggregateUDFImpl for Reduce {
    fn name(&self) -> &str {
        "reduce"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.reducer.data_type().clone())
    }

    /// The struct's own columns, since only flat ones can leave a device for another.
    fn state_fields(&self, args: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let state = |field: &FieldRef| {
            let name = format!("{}[{}]", args.name, field.name());
            Field::new(name, field.data_type().clone(), true).into()
        };
        Ok(fields(&self.reducer).iter().map(state).collect())
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        not_impl_err!("a reducer needs a key")
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs) -> bool {
        true
    }

    fn create_groups_accumulator(&self, _: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Groups { reducer: self.reducer.clone(), groups: Vec::new(), rows: Vec::new() }))
    }
}

fn fields(reducer: &Reducer) -> Fields {
    match reducer.data_type() {
        DataType::Struct(fields) => fields.clone(),
        _ => Fields::empty(),
    }
}

/// `columns` as the struct that `reducer` gives.
pub(super) fn as_struct(reducer: &Reducer, columns: Vec<ArrayRef>) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new(fields(reducer), columns, None)?))
}

/// Gathers rows, and now and then sorts them by group and reduces each run, a whole array at a time.
struct Groups {
    reducer: Reducer,
    /// Each row's group. Every group has a row.
    groups: Vec<usize>,
    rows: Vec<ArrayRef>,
}

impl Groups {
    fn add(&mut self, rows: ArrayRef, groups: &[usize], group_count: usize) -> Result<()> {
        self.groups.extend(groups);
        self.rows.push(rows);
        if self.groups.len() > 2 * group_count + WAITING_ROWS {
            self.reduce()?;
        }
        Ok(())
    }

    /// Leaves one row for each group, in order, and returns those.
    fn reduce(&mut self) -> Result<ArrayRef> {
        if self.rows.is_empty() {
            return Ok(new_empty_array(self.reducer.data_type()));
        }
        let mut order: Vec<_> = self.groups.iter().copied().zip(0_u64..).collect();
        order.sort_unstable();
        let rows = concat(&Vec::from_iter(self.rows.iter().map(AsRef::as_ref)))?;
        let sorted =
            take(&rows, &UInt64Array::from_iter_values(order.iter().map(|&(_, row)| row)), None)?;
        let is_edge = |at: usize| at == 0 || at == order.len() || order[at - 1].0 != order[at].0;
        let starts = BooleanArray::from(Vec::from_iter((0..order.len()).map(is_edge)));
        let scanned = self.reducer.scan_on_host(sorted.as_struct().columns(), starts);
        let scanned = as_struct(&self.reducer, scanned.map_err(into_datafusion)?)?;
        let ends = (0..order.len()).filter(|&at| is_edge(at + 1)).map(|at| at as u64);
        let reduced = compacted(&take(&scanned, &UInt64Array::from_iter_values(ends), None)?);
        let reduced = as_struct(&self.reducer, reduced)?;
        (self.groups, self.rows) = ((0..reduced.len()).collect(), vec![reduced.clone()]);
        Ok(reduced)
    }
}

/// The struct's columns, holding on to no strings but their own.
fn compacted(rows: &ArrayRef) -> Vec<ArrayRef> {
    let compact = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(strings) => Arc::new(strings.gc()),
        None => column.clone(),
    };
    rows.as_struct().columns().iter().map(compact).collect()
}

impl GroupsAccumulator for Groups {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        let rows = self.convert_to_state(values, filter)?;
        self.merge_batch(&rows, groups, group_count)
    }

    fn merge_batch(
        &mut self,
        states: &[ArrayRef],
        groups: &[usize],
        group_count: usize,
    ) -> Result<()> {
        self.add(as_struct(&self.reducer, states.to_vec())?, groups, group_count)
    }

    fn convert_to_state(
        &self,
        values: &[ArrayRef],
        filter: Option<&BooleanArray>,
    ) -> Result<Vec<ArrayRef>> {
        match filter {
            Some(_) => internal_err!("a reducer takes no filter"),
            None => Ok(values.to_vec()),
        }
    }

    fn evaluate(&mut self, emit: EmitTo) -> Result<ArrayRef> {
        let all = self.reduce()?;
        let count = if let EmitTo::First(count) = emit { count } else { all.len() };
        let rest = all.slice(count, all.len() - count);
        (self.groups, self.rows) = ((0..rest.len()).collect(), vec![rest]);
        Ok(all.slice(0, count))
    }

    fn state(&mut self, emit: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(self.evaluate(emit)?.as_struct().columns().to_vec())
    }

    fn size(&self) -> usize {
        let rows = self.rows.iter().map(|rows| rows.to_data().get_slice_memory_size().unwrap_or(0));
        size_of_val(&self.groups[..]) + rows.sum::<usize>()
    }
}
