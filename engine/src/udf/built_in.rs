//! Functions are known by their implementation: a user's own `substr` is not DataFusion's.

use std::any::Any;
use std::collections::HashSet;
use std::sync::LazyLock;

use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::{AggregateUDF, HigherOrderUDF, ScalarUDF, WindowUDF};
use lanesql_gpu_ops::Result;

use crate::error::decline;
use crate::udf::nth_valid::NthValid;
use crate::udf::own::{OwnAggregate, OwnScalar};

macro_rules! kind {
    ($name:ident, $udf:ty, $defaults:ident, $word:literal) => {
        /// The function's name, if it is DataFusion's own or [lanesql's](crate::own).
        pub fn $name(function: &$udf) -> Result<&str> {
            fn identity(function: &$udf) -> (String, std::any::TypeId) {
                (function.name().to_owned(), (&**function.inner() as &dyn Any).type_id())
            }
            static BUILT_IN: LazyLock<HashSet<(String, std::any::TypeId)>> = LazyLock::new(|| {
                SessionStateDefaults::$defaults()
                    .iter()
                    .map(|function| identity(function))
                    .collect()
            });
            let inner: &dyn Any = &**function.inner();
            if inner.is::<OwnScalar>()
                || inner.is::<OwnAggregate>()
                || inner.is::<NthValid>()
                || BUILT_IN.contains(&identity(function))
            {
                return Ok(function.name());
            }
            Err(decline!("{} {} has no kernel", $word, function.name()))
        }
    };
}

kind!(scalar, ScalarUDF, default_scalar_functions, "function");
kind!(aggregate, AggregateUDF, default_aggregate_functions, "aggregate");
kind!(higher_order, HigherOrderUDF, default_higher_order_functions, "function");
kind!(window, WindowUDF, default_window_functions, "window function");
