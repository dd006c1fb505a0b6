//! `generate_series` and `range` in `FROM` take only timestamps of nanoseconds, and no date beside one.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::{TableFunction, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, lit};

use crate::Result;

pub fn install(functions: &mut HashMap<String, Arc<TableFunction>>) {
    for function in functions.values_mut() {
        if matches!(function.name(), "generate_series" | "range") {
            let series = Arc::new(InNanoseconds(function.function().clone()));
            *function = Arc::new(TableFunction::new(function.name().to_owned(), series));
        }
    }
}

#[derive(Debug)]
struct InNanoseconds(Arc<dyn TableFunctionImpl>);

impl TableFunctionImpl for InNanoseconds {
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let types = call.exprs().iter().filter_map(Expr::as_literal).map(ScalarValue::data_type);
        let zones = types.filter_map(|data_type| match data_type {
            DataType::Timestamp(_, zone) => Some(zone),
            _ => None,
        });
        let Some(zone) = zones.reduce(Option::or) else { return self.0.call_with_args(call) };
        let fine = |zone| DataType::Timestamp(TimeUnit::Nanosecond, zone);
        let convert = |argument: &Expr| {
            let Some(value) = argument.as_literal() else { return Ok(argument.clone()) };
            let value = match value.data_type() {
                DataType::Timestamp(..) => value.clone(),
                // A date begins at midnight in the zone.
                DataType::Date32 | DataType::Date64 => value.cast_to(&fine(None))?,
                _ => return Ok(argument.clone()),
            };
            value.cast_to(&fine(zone.clone())).map(lit)
        };
        let arguments: Vec<_> = call.exprs().iter().map(convert).collect::<Result<_>>()?;
        self.0.call_with_args(TableFunctionArgs::new(&arguments, call.session()))
    }
}
