//! One seed's tables in DuckDB and in lanesql, where they are both in memory and in Parquet files.

use std::fs::File;
use std::panic::AssertUnwindSafe;

use crate::runtimes::interpreting;
use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::{DataType, TimeUnit};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use datafusion::prelude::SessionConfig;
use futures::FutureExt;
use lanesql::{Mode, Session};
use tempfile::TempDir;

use super::duckdb::DuckDb;
use super::expressions::ZONES;
use super::statements::Statement;
use super::tables::{TABLES, creation};
use crate::answers::{Expected, Tolerance, execute};
use crate::dice::Dice;
use crate::failures::Failure;

type Answer = Result<RecordBatch, String>;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    Rows,
    NoRows,
    Error(Failure),
    /// DuckDB has two answers, and lanesql gives the one that it has without its optimizer.
    Unoptimized,
    DuckDbCannot,
}

pub struct Case {
    /// The statements that make its tables.
    pub setup: Vec<String>,
    sessions: [(&'static str, Session); 2],
    _files: TempDir,
}

impl Case {
    pub async fn new(dice: &Dice, mode: Mode, duckdb: &mut DuckDb) -> Self {
        let zone = format!("SET TIME ZONE '{}'", dice.pick(&ZONES));
        let setup = [vec![zone], creation(dice)].concat();
        let session = || {
            let config = SessionConfig::new().with_target_partitions(dice.pick(&[1, 2, 3]));
            let config = config.with_batch_size(dice.pick(&[3, 8192]));
            interpreting().with_mode(mode).with_config(config).build()
        };
        let (in_memory, in_files, files) = (session(), session(), TempDir::new().unwrap());
        for sql in &setup {
            duckdb.execute(sql).expect(sql);
            rows_of(&in_memory, sql).await.expect(sql);
        }
        rows_of(&in_files, &setup[0]).await.unwrap();
        for table in TABLES {
            let rows = rows_of(&in_memory, &format!("SELECT * FROM {table}")).await.unwrap();
            let path = files.path().join(format!("{table}.parquet"));
            write_parquet(dice, &rows, File::create(&path).unwrap());
            in_files.register_parquet(table, path.to_str().unwrap()).await.unwrap();
        }
        Self {
            setup,
            sessions: [("in memory", in_memory), ("in Parquet", in_files)],
            _files: files,
        }
    }

    /// A statement, which is seldom one with an empty result.
    pub fn draw(&self, dice: &Dice, duckdb: &mut DuckDb) -> (Statement, Answer) {
        loop {
            let statement = Statement::random(dice);
            let expected = self.answer_of(duckdb, &statement);
            if !expected.as_ref().is_ok_and(|rows| rows.num_rows() == 0) || dice.percent(30) {
                return (statement, expected);
            }
        }
    }

    fn answer_of(&self, duckdb: &mut DuckDb, statement: &Statement) -> Answer {
        let changed = statement.changes.iter().try_for_each(|change| duckdb.execute(change));
        let answer = changed.and_then(|()| duckdb.query(&statement.query));
        if answer.as_ref().is_err_and(|error| Failure::of(error).is_none()) {
            // It may have lost its tables in breaking.
            self.setup.iter().for_each(|sql| duckdb.execute(sql).unwrap());
        }
        answer
    }

    /// How the engines agree, or else how they differ.
    pub async fn compare(
        &self,
        statement: &Statement,
        expected: &Answer,
        duckdb: &mut DuckDb,
    ) -> Result<Agreement, String> {
        let mut agreement = match expected {
            Ok(rows) if rows.num_rows() == 0 => Agreement::NoRows,
            Ok(_) => Agreement::Rows,
            Err(error) if let Some(kind) = Failure::of(error) => Agreement::Error(kind),
            Err(_) => return Ok(Agreement::DuckDbCannot),
        };
        for (layout, session) in &self.sessions {
            let answer = async {
                for change in &statement.changes {
                    rows_of(session, change).await?;
                }
                rows_of(session, &statement.query).await
            };
            let answer = answer.await;
            let Some(found) = difference(&answer, expected, statement.is_ordered) else { continue };
            duckdb.execute("PRAGMA disable_optimizer").unwrap();
            let unoptimized = self.answer_of(duckdb, statement);
            duckdb.execute("PRAGMA enable_optimizer").unwrap();
            if difference(&answer, &unoptimized, statement.is_ordered).is_some() {
                return Err(format!("{layout}: {found}"));
            }
            agreement = Agreement::Unoptimized;
        }
        Ok(agreement)
    }
}

fn write_parquet(dice: &Dice, rows: &RecordBatch, file: File) {
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(dice.pick(&[1, 2, 3, 4, 6])))
        .set_write_batch_size(2)
        .set_data_page_row_count_limit(2)
        .set_statistics_truncate_length(Some(dice.pick(&[1, 64])))
        .set_bloom_filter_enabled(dice.percent(20));
    let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
    writer.write(rows).unwrap();
    writer.close().unwrap();
}

async fn rows_of(session: &Session, sql: &str) -> Answer {
    let rows = async {
        execute(&session.sql(sql).await?.create_physical_plan().await?, session.context()).await
    };
    let rows = AssertUnwindSafe(rows).catch_unwind().await.map_err(|_| "it panics")?;
    rows.map_err(|error| error.to_string())
}

fn difference(answer: &Answer, expected: &Answer, is_ordered: bool) -> Option<String> {
    match (answer, expected) {
        (Ok(rows), Ok(expected)) => difference_in_rows(rows, expected, is_ordered),
        (Ok(_), Err(error)) => Some(format!("it should fail: {error}")),
        (Err(error), Err(expected))
            if Failure::of(error).is_some_and(|kind| Some(kind) == Failure::of(expected)) =>
        {
            None
        }
        (Err(error), _) => Some(format!("it fails: {error}")),
    }
}

fn difference_in_rows(
    rows: &RecordBatch,
    expected: &RecordBatch,
    is_ordered: bool,
) -> Option<String> {
    if rows.num_columns() != expected.num_columns() {
        return Some(format!(
            "there are {} columns, not {}",
            rows.num_columns(),
            expected.num_columns()
        ));
    }
    let pairs = rows.columns().iter().zip(expected.columns());
    let types = Vec::from_iter(
        pairs.map(|(ours, expected)| common_type(ours.data_type(), expected.data_type())),
    );
    let [rows, expected] = [rows, expected].map(|rows| {
        let columns = rows.columns().iter().zip(&types).map(|(column, to)| {
            ("", to.as_ref().map_or(column.clone(), |to| cast(column, to).unwrap()))
        });
        RecordBatch::try_from_iter(columns).unwrap()
    });
    let (count, close) = (expected.num_rows(), Tolerance { relative: 1e-12, absolute: 0.0 });
    let run = if is_ordered { 1 } else { count.max(1) };
    let ties = (0..count.max(1)).step_by(run).map(|row| row..count.min(row + run)).collect();
    let tolerances =
        types.iter().map(|of| (*of == Some(DataType::Float64)).then_some(close)).collect();
    Expected { rows: expected, ties, limit: None, tolerances }.first_difference(&rows)
}

/// The dialects give numbers, texts and times different widths. None where they are not of a kind.
fn common_type(ours: &DataType, expected: &DataType) -> Option<DataType> {
    match (ours, expected) {
        _ if ours.is_integer() && expected.is_integer() => Some(DataType::Int64),
        _ if ours.is_numeric() && expected.is_numeric() => Some(DataType::Float64),
        (DataType::Timestamp(_, zone), DataType::Timestamp(_, other))
            if zone.is_some() == other.is_some() =>
        {
            Some(DataType::Timestamp(TimeUnit::Microsecond, other.clone()))
        }
        (DataType::Utf8View | DataType::LargeUtf8, _) => Some(DataType::Utf8),
        _ => None,
    }
}
