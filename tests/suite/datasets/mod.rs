//! Map/reduce jobs against plain Rust.

mod caching;
mod closures;
mod files;
mod functions;
mod operations;

use std::fmt::Debug;

use lanesql::Session;
use lanesql::dataset::{Data, Dataset};

use crate::results::{assert_contains, both_ways};

/// The job gives `expected`, in order, on the device alone and on the CPU alone. Rows are compared
/// as text, under which a NaN equals itself.
async fn check<T: Data + Debug>(
    job: impl Fn(&Session) -> Dataset<T>,
    expected: impl IntoIterator<Item = T>,
) {
    let expected: Vec<_> = expected.into_iter().map(|row| format!("{row:?}")).collect();
    for (session, side) in both_ways().iter().zip(["device", "CPU"]) {
        let plan = job(session).explain().await.unwrap_or_default();
        let rows =
            job(session).collect().await.unwrap_or_else(|error| panic!("{side}: {error}\n{plan}"));
        for (number, (row, expected)) in rows.iter().zip(&expected).enumerate() {
            assert_eq!(&format!("{row:?}"), expected, "row {number} on the {side}");
        }
        assert_eq!(rows.len(), expected.len(), "on the {side}");
    }
}

async fn check_fails<T: Data + Debug>(job: impl Fn(&Session) -> Dataset<T>, message: &str) {
    for session in both_ways() {
        assert_contains(&job(&session).collect().await.unwrap_err().to_string(), message);
    }
}
