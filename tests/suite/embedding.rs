//! The GPU in a DataFusion session of the user's own.

use std::sync::Arc;

use crate::runtimes::gpu_options;
use arrow::array::record_batch;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionStateBuilder;
use datafusion::logical_expr::{ColumnarValue, Volatility, create_udf};
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext, col, lit};
use lanesql_engine::{Mode, Placement, WithGpu};

use crate::results::lines;

#[tokio::test]
async fn the_users_tables_settings_and_functions_stay() {
    let own = SessionContext::new_with_config(SessionConfig::new().with_batch_size(77));
    own.register_batch(
        "t",
        record_batch!(("a", Int64, [1, 2, 3]), ("s", Utf8, ["x", "y", "z"])).unwrap(),
    )
    .unwrap();
    // It has the name of a function that has a kernel, and another meaning.
    let constant =
        Arc::new(|_: &[ColumnarValue]| Ok(ColumnarValue::Scalar(ScalarValue::from("mine"))));
    let mine = create_udf(
        "substr",
        vec![DataType::Utf8, DataType::Int64],
        DataType::Utf8,
        Volatility::Immutable,
        constant,
    );
    // It takes the alias too: DataFusion copies a state's functions in no fixed order, and its own
    // would otherwise come back by way of that.
    own.register_udf(mine.with_aliases(["substring"]));

    let state =
        SessionStateBuilder::new_from_existing(own.state()).with_gpu(gpu_options(Mode::Force));
    let context = SessionContext::new_with_state(state.build());
    assert_eq!(context.copied_config().batch_size(), 77);

    let substr = context.state().scalar_functions()["substr"].call(vec![col("s"), lit(1_i64)]);
    let rows = context
        .table("t")
        .await
        .unwrap()
        .filter(col("a").gt(lit(2)))
        .unwrap()
        .select([col("a"), substr])
        .unwrap();
    let plan = rows.create_physical_plan().await.unwrap();
    assert_eq!(lines(&collect(plan.clone(), context.task_ctx()).await.unwrap()), ["3|mine"]);
    let placement = Placement::of(&*plan);
    assert_eq!(
        (placement.fragments, placement.on_cpu),
        (1, vec!["ProjectionExec: function substr has no kernel".to_owned()])
    );
}
