//! DuckDB, in a Python process.

use std::fs::File;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use arrow::array::{RecordBatch, RecordBatchReader};
use arrow::compute::concat_batches;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use tempfile::TempDir;

use crate::answers::setting;

pub struct DuckDb {
    python: Child,
    replies: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

impl DuckDb {
    pub fn start() -> Self {
        let mut python =
            Command::new(setting("LANESQL_TEST_PYTHON").unwrap_or("python3".to_owned()))
                .args(["-c", include_str!("serve.py")])
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .expect("Python, which LANESQL_TEST_PYTHON can name");
        let replies = BufReader::new(python.stdout.take().unwrap()).lines();
        Self { python, replies, folder: TempDir::new().unwrap() }
    }

    pub fn execute(&mut self, sql: &str) -> Result<(), String> {
        let advice = "Python has ended. It needs the duckdb package, which tests/run installs";
        writeln!(self.python.stdin.as_ref().unwrap(), "{}", serde_json::json!(sql)).expect(advice);
        let reply = self.replies.next().expect(advice).unwrap();
        serde_json::from_str::<Option<String>>(&reply).unwrap().map_or(Ok(()), Err)
    }

    pub fn query(&mut self, sql: &str) -> Result<RecordBatch, String> {
        let path = self.folder.path().join("rows.parquet");
        self.execute(&format!("COPY ({sql}) TO '{}'", path.display()))?;
        let reader = ParquetRecordBatchReader::try_new(File::open(path).unwrap(), 8192).unwrap();
        let schema = reader.schema();
        Ok(concat_batches(&schema, &Vec::from_iter(reader.map(Result::unwrap))).unwrap())
    }
}

impl Drop for DuckDb {
    fn drop(&mut self) {
        self.python.wait().unwrap();
    }
}
