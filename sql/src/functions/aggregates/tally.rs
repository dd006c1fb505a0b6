//! `mode` and `quantile_disc` by a count of each value. [`plans`](super::plans) replaces them wherever it can,
//! so these accumulators serve only windows and grouping sets.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use datafusion::arrow::compute::{SortOptions, cast};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Int64Type};
use datafusion::arrow::row::{OwnedRow, RowConverter, SortField};
use datafusion::common::utils::SingleRowListArrayBuilder;
use datafusion::common::{ScalarValue, internal_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::format_state_name;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Signature, Volatility,
};
use datafusion::physical_expr::expressions::Literal;
use lanesql_engine::own::{Accumulators, OwnAggregate};

use crate::Result;

/// Takes a value. Of several that are equally common it gives the least.
pub static MODE: LazyLock<Arc<AggregateUDF>> = LazyLock::new(|| function("mode", 1));
/// Takes a value, a constant fraction, and whether that counts from the greatest value.
pub static QUANTILE: LazyLock<Arc<AggregateUDF>> = LazyLock::new(|| function("quantile_disc", 3));

/// Only a function that is marked as lanesql's own is sent to workers.
fn function(name: &'static str, arguments: usize) -> Arc<AggregateUDF> {
    #[derive(Debug)]
    struct Unchanged;
    impl Accumulators for Unchanged {}

    let signature = Signature::any(arguments, Volatility::Immutable);
    OwnAggregate::udf(Arc::new(Tallied { name, signature }.into()), &Unchanged)
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Tallied {
    name: &'static str,
    signature: Signature,
}

impl AggregateUDFImpl for Tallied {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        Ok(plain(&types[0]).clone())
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        let list = |name, element: &DataType| {
            let list = DataType::new_list(element.clone(), true);
            Arc::new(Field::new(format_state_name(call.name, name), list, true))
        };
        Ok(vec![list("values", call.return_type()), list("counts", &DataType::Int64)])
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        let literal = |position: usize| {
            call.exprs.get(position)?.downcast_ref::<Literal>().map(Literal::value)
        };
        let (fraction, descending) = match (call.exprs.len(), literal(1), literal(2)) {
            (1, ..) => (None, false),
            (_, Some(ScalarValue::Float64(fraction)), Some(ScalarValue::Boolean(descends))) => {
                (*fraction, *descends == Some(true))
            }
            _ => return internal_err!("the fraction of a quantile is no constant"),
        };
        let data_type = call.return_type().clone();
        let order = SortOptions { descending, nulls_first: false };
        let rows = RowConverter::new(vec![SortField::new_with_options(data_type.clone(), order)])?;
        Ok(Box::new(Tally { fraction, data_type, rows, counts: BTreeMap::new(), bytes: 0 }))
    }
}

fn plain(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

#[derive(Debug)]
struct Tally {
    /// None for the mode.
    fraction: Option<f64>,
    data_type: DataType,
    rows: RowConverter,
    counts: BTreeMap<OwnedRow, i64>,
    /// The memory of `counts`.
    bytes: usize,
}

impl Tally {
    fn add(&mut self, values: &ArrayRef, counts: impl Iterator<Item = i64>) -> Result<()> {
        let values = cast(values, &self.data_type)?;
        let nulls = values.logical_nulls();
        let rows = self.rows.convert_columns(&[values])?;
        for (position, (row, added)) in rows.iter().zip(counts).enumerate() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(position)) {
                continue;
            }
            let bytes = size_of::<(OwnedRow, i64)>() + row.as_ref().len();
            let count = self.counts.entry(row.owned()).or_insert_with(|| {
                self.bytes += bytes;
                0
            });
            *count += added;
            if *count == 0 {
                self.counts.remove(&row.owned());
                self.bytes -= bytes;
            }
        }
        Ok(())
    }

    fn chosen(&self) -> Option<&OwnedRow> {
        let Some(fraction) = self.fraction else {
            return self.counts.iter().min_by_key(|(_, count)| -**count).map(|(value, _)| value);
        };
        let (all, mut so_far) = (self.counts.values().sum::<i64>(), 0);
        self.counts.iter().find_map(|(value, count)| {
            so_far += count;
            (so_far as f64 / all as f64 >= fraction).then_some(value)
        })
    }

    fn values<'a>(&self, rows: impl IntoIterator<Item = &'a OwnedRow>) -> Result<ArrayRef> {
        Ok(self.rows.convert_rows(rows.into_iter().map(OwnedRow::row))?.remove(0))
    }
}

impl Accumulator for Tally {
    fn update_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.add(&arguments[0], std::iter::repeat(1))
    }

    fn retract_batch(&mut self, arguments: &[ArrayRef]) -> Result<()> {
        self.add(&arguments[0], std::iter::repeat(-1))
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        let counts = Int64Array::from_iter_values(self.counts.values().copied());
        let lists = [self.values(self.counts.keys())?, Arc::new(counts)];
        Ok(lists.map(|list| SingleRowListArrayBuilder::new(list).build_list_scalar()).into())
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        let [values, counts] = [0, 1].map(|part| states[part].as_list::<i32>().iter().flatten());
        values.zip(counts).try_for_each(|(values, counts)| {
            self.add(&values, counts.as_primitive::<Int64Type>().values().iter().copied())
        })
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        match self.chosen() {
            Some(value) => ScalarValue::try_from_array(&self.values([value])?, 0),
            None => ScalarValue::try_from(&self.data_type),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.bytes
    }
}
