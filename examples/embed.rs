//! Embeds lanesql: writes a Parquet file, queries it, and shows where the query ran.
//!
//! Run it with `cargo run --release --example embed`.

use lanesql::{Result, Session};

const SALES: &str = "SELECT ['Lima', 'Oslo', 'Pune'][value % 3 + 1] AS city, value % 1000 AS amount FROM range(1000000)";
const TOTALS: &str =
    "SELECT city, sum(amount) AS total FROM sales WHERE amount > 10 GROUP BY city ORDER BY total";

#[tokio::main]
async fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("sales.parquet").display().to_string();
    let session = Session::new();
    session.sql(SALES).await?.write_parquet(&path, Default::default(), None).await?;

    session.register_parquet("sales", &path).await?;
    let batches = session.sql(TOTALS).await?.collect().await?;
    lanesql::arrow::util::pretty::print_batches(&batches)?;

    session.sql(&format!("EXPLAIN {TOTALS}")).await?.show().await?;
    session.sql("SHOW CACHE").await?.show().await
}
