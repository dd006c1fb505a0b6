//! The sqllogictest files in `slt/`. Each has cases of one kind of wrong answer, crash or hang that
//! GPU engines have shipped, with stock DataFusion's answers. So they run with `with_gpu` alone, in
//! which integers wrap.
//!
//! Tables are created with the device off, and queries run in `require` mode. A result starts with
//! a line of its Arrow types. Values are as `CAST(x AS VARCHAR)` gives them, and strings are quoted.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::DataType;
use async_trait::async_trait;
use datafusion::error::{DataFusionError, Result};
use datafusion::physical_plan::collect;
use datafusion::prelude::{SessionConfig, SessionContext};
use lanesql::{GpuRuntime, Kernels, Mode, Placement};
use lanesql_gpu_ops::{Device, Encoder, Job};
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner, strict_column_validator};

use crate::results::uncorrected_with;
use crate::runtimes::{gpu_options, without_dictionaries};

struct Database(SessionContext);

#[async_trait]
impl AsyncDB for Database {
    type Error = DataFusionError;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>> {
        if sql.starts_with("CREATE") {
            for statement in ["SET gpu.mode = 'off'", sql, "SET gpu.mode = 'require'"] {
                self.0.sql(statement).await?;
            }
            return Ok(DBOutput::StatementComplete(0));
        }
        let plan = self.0.sql(sql).await?.create_physical_plan().await?;
        let batches = collect(plan.clone(), self.0.task_ctx()).await?;
        assert_eq!(Placement::of(&*plan).on_cpu, [""; 0], "{sql}");
        output(&concat_batches(&plan.schema(), &batches)?)
    }

    async fn shutdown(&mut self) {}
}

fn output(result: &RecordBatch) -> Result<DBOutput<DefaultColumnType>> {
    let types: Vec<_> = result.columns().iter().map(|column| column.data_type()).collect();
    let mut heading: Vec<_> = types.iter().map(ToString::to_string).collect();
    // This sorts before any value, so the line stays first under `rowsort`.
    heading[0].insert_str(0, "# ");
    let columns = result.columns().iter().map(texts).collect::<Result<Vec<_>>>()?;
    let row = |row: usize| columns.iter().map(|column| column[row].clone()).collect();
    let rows = [heading].into_iter().chain((0..result.num_rows()).map(row)).collect();
    Ok(DBOutput::Rows { types: types.into_iter().map(letter).collect(), rows })
}

fn letter(data_type: &DataType) -> DefaultColumnType {
    match data_type {
        _ if data_type.is_integer() => DefaultColumnType::Integer,
        _ if data_type.is_numeric() => DefaultColumnType::FloatingPoint,
        _ => DefaultColumnType::Text,
    }
}

fn texts(column: &ArrayRef) -> Result<Vec<String>> {
    let text = |value: Option<&str>| match value {
        None => "NULL".to_owned(),
        Some(value) if column.data_type().is_string() => {
            format!("'{}'", value.replace('\n', r"\n"))
        }
        Some(value) => value.to_owned(),
    };
    Ok(cast(column, &DataType::Utf8)?.as_string::<i32>().iter().map(text).collect())
}

async fn check(name: &str, script: &str, kernels: Kernels) {
    check_in(GpuRuntime::default(), name, script, kernels).await
}

async fn check_in(runtime: GpuRuntime, name: &str, script: &str, kernels: Kernels) {
    let options = gpu_options(Mode::Require).with_runtime(runtime).with_kernels(kernels);
    let mut runner = Runner::new(|| async {
        Ok(Database(uncorrected_with(options.clone(), SessionConfig::new())))
    });
    runner.with_column_validator(strict_column_validator);
    // The default would overlook spaces within strings.
    runner.with_validator(|_, rows, expected| {
        rows.iter().map(|row| row.join(" | ")).eq(expected.iter().cloned())
    });
    if let Err(error) = runner.run_script_with_name_async(script, name).await {
        panic!("{}", error.display(false));
    }
}

async fn check_without_dictionaries(name: &str, script: &str, kernels: Kernels) {
    check_in(without_dictionaries(), name, script, kernels).await
}

#[test]
fn dictionaries_can_be_disabled() {
    let job = Job::new(&Device::best().unwrap().reopened(0));
    let words: [ArrayRef; 1] = [Arc::new(StringArray::from(vec!["same"; 1000]))];
    let size = || {
        let mut encoder = Encoder::new(&DataType::Utf8).unwrap();
        encoder.encode(&job, &words).unwrap().size_in_bytes()
    };
    let coded = size();
    job.device().faults().use_dictionaries(false);
    assert!(size() > 4 * coded, "codes take a byte a row, and spans eight");
}

/// A test of each script on each back end.
macro_rules! scripts {
    ($check:ident: $($name:ident),* $(,)?) => {
        scripts!(interpreted, Interpreted, $check: $($name),*);
        scripts!(compiled, Compiled, $check: $($name),*);
    };
    ($module:ident, $kernels:ident, $check:ident: $($name:ident),*) => {
        mod $module {$(
            #[tokio::test]
            async fn $name() {
                let name = concat!(stringify!($name), ".slt");
                let script = include_str!(concat!("slt/", stringify!($name), ".slt"));
                crate::exactness::$check(name, script, lanesql::Kernels::$kernels).await;
            }
        )*}
    };
}

scripts!(check:
    casts, dates, decimal_arithmetic, empty_inputs, filter_borders, float_rounding, float_specials,
    group_cardinality, guarded_errors, int_arithmetic, join_fanout, join_residual, join_shapes,
    like, not_in_nulls, null_aggregates, null_group_keys, null_join_keys, semi_anti_mark,
    sentinel_keys, sliced_input, sort_order, string_functions, string_keys, three_valued_logic,
    top_k, wide_sums,
);

mod without_dictionaries {
    scripts!(check_without_dictionaries:
        empty_inputs, filter_borders, like, null_group_keys, sliced_input, string_functions,
        string_keys,
    );
}
