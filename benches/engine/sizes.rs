//! Inputs that are too large for a test: the answers are checked, and the times printed.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use arrow::util::display::array_value_to_string;
use futures::TryStreamExt;
use lanesql::{Mode, Session};

use crate::Result;

const MANY_BATCHES: usize = 4200;
const MANY_BATCH_ROWS: usize = 1 << 20;

const TEXT_BATCHES: usize = 45;
const TEXT_BATCH_ROWS: usize = 100_000;

pub async fn run() -> Result<()> {
    // Each table repeats one batch, so it takes the host's memory only once.
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values(0..MANY_BATCH_ROWS as i64));
    let strings: ArrayRef = Arc::new(StringArray::from_iter_values(
        (0..TEXT_BATCH_ROWS).map(|row| format!("{row:x>1000}")),
    ));
    let (many, texts) = (MANY_BATCHES * MANY_BATCH_ROWS, TEXT_BATCHES * TEXT_BATCH_ROWS);
    let last = format!("{:x>1000}", 0);

    println!("| Query | Cache | Rows | Seconds |\n|---|---|--:|--:|");
    for cache in [true, false] {
        let session = Session::builder().with_mode(Mode::Require).with_cache(cache).build();
        session.register_batches(
            "many",
            vec![RecordBatch::try_from_iter([("n", numbers.clone())])?; MANY_BATCHES],
        )?;
        session.register_batches(
            "texts",
            vec![RecordBatch::try_from_iter([("s", strings.clone())])?; TEXT_BATCHES],
        )?;
        for (sql, rows, first) in [
            ("SELECT count(*) FROM many WHERE n >= 0", 1, many.to_string()),
            (
                "SELECT sum(n) FROM many GROUP BY n ORDER BY n DESC LIMIT 1",
                1,
                ((MANY_BATCH_ROWS - 1) * MANY_BATCHES).to_string(),
            ),
            ("SELECT count(*) FROM many JOIN range(2000000) ON n = value", 1, many.to_string()),
            (
                "SELECT count(*) FROM texts WHERE s LIKE '%x99%'",
                1,
                (1111 * TEXT_BATCHES).to_string(),
            ),
            ("SELECT count(*) FROM texts GROUP BY s LIMIT 1", 1, TEXT_BATCHES.to_string()),
            ("SELECT s FROM texts WHERE s <> 'x'", texts, last.clone()),
            (
                "SELECT s FROM texts ORDER BY substr(s, 995) DESC OFFSET 405",
                texts - 405,
                last.clone(),
            ),
        ] {
            let start = Instant::now();
            let mut batches = session.sql(sql).await?.execute_stream().await?;
            let mut found = (0, None);
            while let Some(batch) = batches.try_next().await? {
                found = (
                    found.0 + batch.num_rows(),
                    found.1.or(Some(array_value_to_string(batch.column(0), 0)?)),
                );
            }
            if found != (rows, Some(first)) {
                return Err(format!("{sql} gave {found:?}").into());
            }
            println!("| `{sql}` | {cache} | {rows} | {:.1} |", start.elapsed().as_secs_f64());
        }
    }
    Ok(())
}
