//! The examples in the tables of `docs/compatibility.md` run where it says, and it names every
//! function that has a kernel.

use datafusion::execution::SessionStateDefaults;
use lanesql::Session;

use crate::results::{prepare, requiring_device};

const PAGE: &str = include_str!("../../docs/compatibility.md");

/// No string repeats, so none is a dictionary.
const TABLE: &str = "CREATE TABLE e AS SELECT value AS i, value / 10.0 AS x, CAST(value AS DECIMAL(9, 2)) AS n, \
    value % 2 = 0 AS p, 'a' || value AS s, 'b' || value AS t, CAST(value AS DATE) AS d, to_timestamp(value) AS ts, \
    [value, 1] AS l FROM range(1, 9)";

fn examples(heading: &str) -> Vec<&'static str> {
    let section = PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('`').skip(1).step_by(2)).collect()
}

/// The plan that `require` mode makes for an expression.
async fn plan(session: &Session, example: &str) -> lanesql::Result<String> {
    // DataFusion would answer some aggregates of a whole table from its statistics.
    let query = session.sql(&format!("SELECT {example} FROM e WHERE i <> 5")).await?;
    let plan = query.create_physical_plan().await?;
    Ok(datafusion::physical_plan::displayable(&*plan).indent(false).to_string())
}

#[tokio::test]
async fn examples_run_where_the_page_says() {
    let session = requiring_device();
    prepare(&session, &[TABLE]).await;
    let (on_device, on_cpu) = (examples("On the device"), examples("On the CPU"));
    assert!(on_device.len() > 100 && on_cpu.len() > 20);
    for example in on_device {
        plan(&session, example).await.expect(example);
    }
    for example in on_cpu {
        let error = plan(&session, example).await.expect_err(example).to_string();
        assert!(error.contains("stays on the CPU"), "{example}: {error}");
    }
}

#[tokio::test]
async fn no_other_function_has_a_kernel() {
    let session = requiring_device();
    prepare(&session, &[TABLE]).await;
    let listed = examples("On the device");
    let scalars = SessionStateDefaults::default_scalar_functions();
    let aggregates = SessionStateDefaults::default_aggregate_functions();
    let names = scalars
        .iter()
        .map(|function| function.name())
        .chain(aggregates.iter().map(|function| function.name()));
    let mut unlisted = Vec::new();
    for name in
        names.filter(|name| !listed.iter().any(|example| example.starts_with(&format!("{name}("))))
    {
        for arguments in [
            "i",
            "x",
            "s",
            "ts",
            "i, i",
            "s, i",
            "s, t",
            "s, t, i",
            "'day', ts",
            "l",
            "l, i",
            "l, l",
        ] {
            let call = format!("{name}({arguments})");

            if plan(&session, &call).await.is_ok() && is_called(&session, name, &call).await {
                unlisted.push(call);
            }
        }
    }
    assert_eq!(unlisted, [""; 0]);
}

/// Whether DataFusion leaves the call as it is, and does not rewrite it as something else.
async fn is_called(session: &Session, name: &str, call: &str) -> bool {
    let query = session.sql(&format!("SELECT {call} AS result FROM e")).await.unwrap();
    query.into_optimized_plan().unwrap().to_string().contains(&format!("{name}("))
}
