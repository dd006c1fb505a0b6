//! ORDER BY holds where DataFusion has left the sort out, even if the keys are not selected.

use crate::runtimes::interpreting;
use datafusion::prelude::SessionConfig;
use lanesql::Mode;

use crate::results::{prepare, run, try_run};

#[tokio::test]
async fn an_order_that_came_for_free_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    for partitions in [1, 3] {
        let [cpu, device] = [Mode::Off, Mode::Force].map(|mode| {
            interpreting()
                .with_mode(mode)
                .with_config(SessionConfig::new().with_target_partitions(partitions))
                .build()
        });
        // The files' paths are not in the order of their keys.
        let copy = |range, order, file| {
            format!(
                "COPY (SELECT value AS a, value * 10 AS b, value % 3 AS g FROM range({range}) ORDER BY {order}) TO '{path}/{file}.parquet'"
            )
        };
        prepare(
            &cpu,
            &[
                &copy("20, 40", "a", "up/1"),
                &copy("0, 20", "a", "up/2"),
                &copy("0, 20", "a DESC", "down/1"),
            ],
        )
        .await;
        for session in [&cpu, &device] {
            for table in ["up", "down"] {
                session.register_parquet(table, format!("{path}/{table}/")).await.unwrap();
            }
        }
        for sql in [
            "SELECT sum(b) FROM down GROUP BY a ORDER BY a DESC",
            "SELECT b FROM up WHERE b <> 20 ORDER BY a",
            "SELECT b FROM up WHERE b <> 20 ORDER BY a OFFSET 30",
            "SELECT sum(b) FROM (SELECT a, b FROM up ORDER BY b DESC LIMIT 5) GROUP BY b ORDER BY b DESC",
            "SELECT down.b FROM up JOIN down ON up.g = down.g WHERE up.a < 3 ORDER BY down.a DESC",
            "SELECT down.b FROM down JOIN up ON up.b = down.b ORDER BY down.a DESC",
            "SELECT g * 100 + row_number() OVER (PARTITION BY g ORDER BY a) FROM up WHERE b < 150 ORDER BY g, a",
        ] {
            let (rows, placement) = try_run(&device, sql).await.unwrap();
            assert_eq!(rows, run(&cpu, sql).await, "{sql} in {partitions} partitions");
            assert!(placement.fragments > 0, "{sql}: {placement:?}");
        }
    }
}
