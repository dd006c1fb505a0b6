//! Functions of lanesql's own, which stand in for DataFusion's or for an operator.
//!
//! Their makers say how the CPU computes them. Lowering knows them by these two types and by their names,
//! as it knows DataFusion's.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{ScalarValue, internal_err};
use datafusion::error::Result;
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, ColumnarValue, Expr, GroupsAccumulator, Operator,
    ReturnFieldArgs, ReversedUDAF, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    StatisticsArgs, Volatility,
};

pub use super::built_in::{
    aggregate as aggregate_name, scalar as scalar_name, window as window_name,
};
pub use super::nth_valid::NTH_VALID;
pub use super::{calendar, replacement};

/// The alias of a key whose floats are in the order of [`f64::total_cmp`], as map/reduce jobs have them,
/// and must not be given SQL's.
pub const BY_BITS: &str = "__by_bits";

/// A scalar function whose arguments have their final types already. An optimizer can rely on nothing
/// about it but what its result says of NULLs.
#[derive(Debug)]
pub struct OwnScalar {
    name: &'static str,
    signature: Signature,
    /// The argument whose type the result has.
    typed_as: usize,
    nulls: Nulls,
    invoke: fn(ScalarFunctionArgs) -> Result<ColumnarValue>,
}

/// Where a function's result is NULL.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Nulls {
    /// Just where one of its arguments is.
    Strict,
    /// There, and perhaps elsewhere.
    AtLeastStrict,
    /// Only where one of its arguments is, and not always there.
    Lenient,
    /// Anywhere. Such a function is volatile too, so that no rule moves or folds it.
    Unknown,
}

impl OwnScalar {
    /// The function. Its result has the type of the argument at `typed_as`.
    pub fn udf(
        name: &'static str,
        typed_as: usize,
        nulls: Nulls,
        invoke: fn(ScalarFunctionArgs) -> Result<ColumnarValue>,
    ) -> Arc<ScalarUDF> {
        let volatility =
            if nulls == Nulls::Unknown { Volatility::Volatile } else { Volatility::Immutable };
        let signature = Signature::variadic_any(volatility);
        Arc::new(Self { name, signature, typed_as, nulls, invoke }.into())
    }
}

impl ScalarUDFImpl for OwnScalar {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} comes with its field", self.name)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        let Some(typed) = arguments.arg_fields.get(self.typed_as) else {
            return internal_err!("{} has too few arguments", self.name);
        };
        let is_nullable = !matches!(self.nulls, Nulls::Strict | Nulls::Lenient)
            || arguments.arg_fields.iter().any(|field| field.is_nullable());
        Ok(Arc::new(Field::new(self.name, typed.data_type().clone(), is_nullable)))
    }

    fn is_strict(&self) -> bool {
        matches!(self.nulls, Nulls::Strict | Nulls::AtLeastStrict)
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        // In a batch of no rows, a `CASE` gives the constant of a branch that no row has taken.
        if arguments.number_rows == 0 {
            return Ok(ColumnarValue::Array(new_empty_array(arguments.return_type())));
        }
        (self.invoke)(arguments)
    }
}

/// Where an [`OwnAggregate`] differs from the `stock` function that it is made from.
pub trait Accumulators: Debug + Send + Sync {
    /// For one group, or a frame that only grows.
    fn single(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        stock.accumulator(call)
    }

    /// For a frame that rows leave.
    fn sliding(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        stock.create_sliding_accumulator(call)
    }

    /// Whether there is one for [many groups](Self::grouped).
    fn has_grouped(&self, stock: &AggregateUDF, call: AccumulatorArgs) -> bool {
        stock.groups_accumulator_supported(call)
    }

    /// For many groups at once.
    fn grouped(
        &self,
        stock: &AggregateUDF,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        stock.create_groups_accumulator(call)
    }

    /// What a first phase gives to the last.
    fn state_fields(&self, stock: &AggregateUDF, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        stock.state_fields(call)
    }

    /// What it needs of the order of its rows.
    fn order_sensitivity(&self, stock: &AggregateUDF) -> AggregateOrderSensitivity {
        stock.order_sensitivity()
    }

    /// A cheaper form of `call`, whose argument is `value + constant`.
    fn of_shifted(
        &self,
        _call: &AggregateFunction,
        _value: &Expr,
        _constant: &Expr,
    ) -> Option<Expr> {
        None
    }
}

/// One of DataFusion's aggregates with other accumulators.
#[derive(Debug)]
pub struct OwnAggregate {
    name: String,
    stock: Arc<AggregateUDF>,
    accumulators: &'static dyn Accumulators,
}

impl OwnAggregate {
    /// It keeps the name, by which DataFusion's rules know what they may do with it.
    pub fn udf(
        stock: Arc<AggregateUDF>,
        accumulators: &'static dyn Accumulators,
    ) -> Arc<AggregateUDF> {
        Arc::new(Self { name: stock.name().to_owned(), stock, accumulators }.into())
    }
}

/// The sum of map/reduce jobs, which wraps in any session.
pub static WRAPPING_SUM: LazyLock<Arc<AggregateUDF>> = LazyLock::new(|| {
    #[derive(Debug)]
    struct Stock;
    impl Accumulators for Stock {}

    let name = "wrapping_sum".to_owned();
    Arc::new(OwnAggregate { name, stock: sum_udaf(), accumulators: &Stock }.into())
});

impl AggregateUDFImpl for OwnAggregate {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        self.stock.signature()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.stock.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.stock.return_type(types)
    }

    fn is_nullable(&self) -> bool {
        self.stock.is_nullable()
    }

    fn default_value(&self, data_type: &DataType) -> Result<ScalarValue> {
        self.stock.default_value(data_type)
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        self.accumulators.order_sensitivity(&self.stock)
    }

    /// Its accumulators make no use of rows that are sorted already.
    fn with_beneficial_ordering(
        self: Arc<Self>,
        _: bool,
    ) -> Result<Option<Arc<dyn AggregateUDFImpl>>> {
        Ok(Some(self))
    }

    fn is_descending(&self) -> Option<bool> {
        self.stock.is_descending()
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        match self.stock.reverse_udf() {
            ReversedUDAF::Identical => ReversedUDAF::Identical,
            _ => ReversedUDAF::NotSupported,
        }
    }

    fn value_from_stats(&self, statistics: &StatisticsArgs) -> Option<ScalarValue> {
        self.stock.value_from_stats(statistics)
    }

    fn simplify_expr_op_literal(
        &self,
        call: &AggregateFunction,
        value: &Expr,
        op: Operator,
        constant: &Expr,
        _: bool,
    ) -> Result<Option<Expr>> {
        Ok(self.accumulators.of_shifted(call, value, constant).filter(|_| op == Operator::Plus))
    }

    fn accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.accumulators.single(&self.stock, call)
    }

    fn create_sliding_accumulator(&self, call: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        self.accumulators.sliding(&self.stock, call)
    }

    fn groups_accumulator_supported(&self, call: AccumulatorArgs) -> bool {
        self.accumulators.has_grouped(&self.stock, call)
    }

    fn create_groups_accumulator(
        &self,
        call: AccumulatorArgs,
    ) -> Result<Box<dyn GroupsAccumulator>> {
        self.accumulators.grouped(&self.stock, call)
    }

    fn state_fields(&self, call: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.accumulators.state_fields(&self.stock, call)
    }
}

macro_rules! known_by_name {
    ($($function:ty),*) => {$(
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                self.name == other.name
            }
        }

        impl Eq for $function {}

        impl Hash for $function {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.name.hash(state);
            }
        }
    )*};
}

known_by_name!(OwnScalar, OwnAggregate);
