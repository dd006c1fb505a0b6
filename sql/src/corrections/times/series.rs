//! `generate_series` and `range` in `FROM` take only timestamps of nanoseconds, and no date beside one. All
//! their calls also have one name, so that `sum((SELECT max(value) FROM range(3)))` is planned as the same aggregate
//! as that over `range(5)`.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::{TableFunction, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{ScalarValue, TableReference};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, lit};
use itertools::Itertools;

use crate::Result;

pub fn install(functions: &mut HashMap<String, Arc<TableFunction>>) {
    for function in functions.values_mut() {
        if matches!(function.name(), "generate_series" | "range") {
            let series = Arc::new(Series(function.clone()));
            *function = Arc::new(TableFunction::new(function.name().to_owned(), series));
        }
    }
}

#[derive(Debug)]
struct Series(Arc<TableFunction>);

impl TableFunctionImpl for Series {
    /// A view of the rows, whose scan is named by the whole call.
    fn call_with_args(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let show = |argument: &Expr| {
            argument.as_literal().map_or_else(|| argument.to_string(), ScalarValue::to_string)
        };
        let name = format!("{}({})", self.0.name(), call.exprs().iter().map(show).join(", "));
        let rows = provider_as_source(self.in_nanoseconds(call)?);
        let scan = LogicalPlanBuilder::scan(TableReference::bare(name), rows, None)?.build()?;
        Ok(Arc::new(ViewTable::new(scan, None)))
    }
}

impl Series {
    fn in_nanoseconds(&self, call: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let stock = self.0.function();
        let types = call.exprs().iter().filter_map(Expr::as_literal).map(ScalarValue::data_type);
        let zones = types.filter_map(|data_type| match data_type {
            DataType::Timestamp(_, zone) => Some(zone),
            _ => None,
        });
        let Some(zone) = zones.reduce(Option::or) else { return stock.call_with_args(call) };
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
        stock.call_with_args(TableFunctionArgs::new(&arguments, call.session()))
    }
}
