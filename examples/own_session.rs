//! Adds the GPU to a DataFusion session of your own.
//!
//! Run it with `cargo run --release --example own_session`.

use datafusion::error::Result;
use datafusion::execution::SessionStateBuilder;
use datafusion::functions_aggregate::expr_fn::sum;
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionContext, col, lit};
use lanesql::{GpuOptions, Mode, Placement, WithCorrections, WithGpu};

#[tokio::main]
async fn main() -> Result<()> {
    let gpu = GpuOptions::default().with_mode(Mode::Force);
    // Without the corrections, the session keeps DataFusion's own answers.
    let state = SessionStateBuilder::new().with_default_features().with_corrections();
    let state = state.with_gpu(gpu).build();
    let context = SessionContext::new_with_state(state);

    let numbers = context.sql("SELECT value FROM range(1000000)").await?;
    let sums = numbers.aggregate(vec![col("value") % lit(3)], vec![sum(col("value"))])?;
    let plan = sums.create_physical_plan().await?;
    arrow::util::pretty::print_batches(&collect(plan.clone(), context.task_ctx()).await?)?;
    println!("Ran on: {}", Placement::of(&*plan));
    Ok(())
}
