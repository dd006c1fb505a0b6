//! A Parquet file's footer skips work, or answers a query, only where that is safe.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::runtimes::interpreting;
use arrow::array::{ArrayRef, Int32Array, RecordBatch, StructArray, record_batch};
use arrow::datatypes::{DataType, Field};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::data_type::{Int96, Int96Type};
use datafusion::parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData, SortingColumn,
};
use datafusion::parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder,
};
use datafusion::parquet::file::statistics::Statistics;
use datafusion::parquet::file::writer::SerializedFileWriter;
use datafusion::parquet::schema::parser::parse_message_type;
use lanesql::{Mode, ParquetDecoding, Session};
use tempfile::TempDir;

use crate::results::{assert_contains, assert_fails, metric, run};

/// Files that are the table `t`.
struct Table(TempDir);

impl Table {
    fn of(rows: RecordBatch, how: WriterPropertiesBuilder) -> Self {
        let table = Self(TempDir::new().unwrap());
        table.write("a", rows, how);
        table
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(format!("{file}.parquet"))
    }

    fn write(&self, file: &str, rows: RecordBatch, how: WriterPropertiesBuilder) {
        let file = File::create(self.path(file)).unwrap();
        let mut writer = ArrowWriter::try_new(file, rows.schema(), Some(how.build())).unwrap();
        writer.write(&rows).unwrap();
        writer.close().unwrap();
    }

    /// Gives the first column of each row group other statistics.
    fn with_statistics(self, statistics: Statistics) -> Self {
        let change = |group: &RowGroupMetaData| {
            let mut columns = group.columns().to_vec();
            columns[0] = columns[0]
                .clone()
                .into_builder()
                .set_statistics(statistics.clone())
                .build()
                .unwrap();
            group.clone().into_builder().set_column_metadata(columns).build().unwrap()
        };
        let old = footer(&self.path("a"));
        let new = ParquetMetaData::new(
            old.file_metadata().clone(),
            old.row_groups().iter().map(change).collect(),
        );
        // A reader goes by the last footer.
        let file = File::options().append(true).open(self.path("a")).unwrap();
        ParquetMetaDataWriter::new(file, &new).finish().unwrap();
        self
    }

    /// On the CPU, then with each side decoding for the device, cached and streamed.
    async fn sessions(&self) -> Vec<Session> {
        let forced =
            itertools::iproduct!([ParquetDecoding::Cpu, ParquetDecoding::Device], [true, false])
                .map(|(side, cache)| {
                    interpreting().with_mode(Mode::Force).with_parquet(side).with_cache(cache)
                });
        let builders = [Session::builder().with_mode(Mode::Off)].into_iter().chain(forced);
        let sessions = Vec::from_iter(builders.map(lanesql::SessionBuilder::build));
        for session in &sessions {
            session.register_parquet("t", self.0.path().to_str().unwrap()).await.unwrap();
        }
        sessions
    }

    async fn check(&self, cases: &[(&str, &str)]) {
        for session in self.sessions().await {
            for (sql, rows) in cases {
                assert_eq!(run(&session, sql).await.join(", "), *rows, "{sql}");
            }
        }
    }
}

fn footer(path: &Path) -> ParquetMetaData {
    ParquetMetaDataReader::new().parse_and_finish(&File::open(path).unwrap()).unwrap()
}

fn in_groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_max_row_group_row_count(Some(rows))
}

fn without_page_index() -> WriterPropertiesBuilder {
    in_groups_of(9).set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true)
}

#[tokio::test]
async fn nan_lies_beyond_the_bounds() {
    let rows = record_batch!(("v", Float64, [4.0, f64::NAN, 4.0])).unwrap();
    let cases = [
        ("SELECT v FROM t ORDER BY v", "4.0, 4.0, NaN"),
        ("SELECT max(v) FROM t", "NaN"),
        ("SELECT v FROM t WHERE v > 5", "NaN"),
        ("SELECT v FROM t WHERE v <> 4", "NaN"),
        ("SELECT v FROM t ORDER BY v DESC LIMIT 1", "NaN"),
    ];
    Table::of(rows, in_groups_of(3)).check(&cases).await;
}

#[tokio::test]
async fn truncated_bounds_are_no_values() {
    let rows = record_batch!(("s", Utf8, ["abcx", "abcy"])).unwrap();
    let table = Table::of(rows, in_groups_of(2).set_statistics_truncate_length(Some(2)));
    table.check(&[("SELECT min(s), max(s) FROM t", "abcx|abcy")]).await;
}

#[tokio::test]
async fn what_statistics_leave_out_is_unknown() {
    let rows = || record_batch!(("n", Int32, [Some(4), None, Some(4)])).unwrap();
    let cases = [
        ("SELECT count(n), count(*), min(n) FROM t", "2|3|4"),
        ("SELECT count(*) FROM t WHERE n IS NULL", "1"),
        ("SELECT n FROM t ORDER BY n", "4, 4, NULL"),
    ];
    for (bound, nulls) in [(Some(4), None), (None, Some(1))] {
        let statistics = Statistics::int32(bound, bound, None, nulls, false);
        Table::of(rows(), without_page_index()).with_statistics(statistics).check(&cases).await;
    }
}

#[tokio::test]
async fn bounds_do_not_pass_through_a_cast_that_reorders() {
    let rows = record_batch!(("n", Int64, [9, 50, 100]), ("s", Utf8, ["10", "500", "9"])).unwrap();
    let cases = [
        ("SELECT min(CAST(n AS VARCHAR)), max(CAST(s AS INT)) FROM t", "100|500"),
        ("SELECT n FROM t WHERE CAST(s AS INT) > 100", "50"),
        ("SELECT n FROM t WHERE CAST(n AS VARCHAR) = '50'", "50"),
    ];
    Table::of(rows, in_groups_of(3)).check(&cases).await;
}

#[tokio::test]
async fn sorted_row_groups_do_not_make_a_sorted_file() {
    let sorted = SortingColumn { column_idx: 0, descending: false, nulls_first: false };
    let rows = record_batch!(("n", Int32, [3, 4, 1, 2])).unwrap();
    let table = Table::of(rows, in_groups_of(2).set_sorting_columns(Some(vec![sorted])));
    table.check(&[("SELECT n FROM t ORDER BY n", "1, 2, 3, 4")]).await;
}

#[tokio::test]
async fn a_file_may_be_narrower_than_its_table() {
    let table = Table::of(record_batch!(("n", Int64, [5_000_000_000])).unwrap(), in_groups_of(1));
    table.write("b", record_batch!(("n", Int8, [7, 8])).unwrap(), in_groups_of(1));
    let cases = [
        ("SELECT count(*) FROM t WHERE n < 1000", "2"),
        ("SELECT count(*) FROM t WHERE n <> 263", "3"),
        ("SELECT min(n), max(n) FROM t", "7|5000000000"),
    ];
    table.check(&cases).await;
}

#[tokio::test]
async fn a_filter_stays_with_its_own_table() {
    let rows = record_batch!(("id", Int32, [1, 2, 3, 4]), ("next", Int32, [4, 3, 2, 1])).unwrap();
    let pairs = "FROM t AS a JOIN t AS b ON a.next = b.id";
    let top = format!("SELECT a.id, b.id {pairs} ORDER BY b.id LIMIT 1");
    let chain = format!("SELECT a.id, b.id {pairs} JOIN (VALUES (4)) AS c (n) ON b.id = c.n");
    Table::of(rows, in_groups_of(1)).check(&[(&top, "4|1"), (&chain, "1|4")]).await;
}

#[tokio::test]
async fn the_least_value_so_far_rules_out_no_rows_of_other_aggregates() {
    let rows = record_batch!(("a", Int32, [1, 2, 3, 4]), ("b", Int32, [1, 2, 3, 4])).unwrap();
    let table = Table::of(rows, in_groups_of(1));
    table.check(&[("SELECT min(a), max(b * 2) FROM t", "1|8")]).await;
}

#[tokio::test]
async fn safe_bounds_still_rule_row_groups_out() {
    let rows =
        record_batch!(("n", Int32, [1, 2, 3, 4]), ("v", Float64, [1.0, 2.0, 3.0, 4.0])).unwrap();
    let table = Table::of(rows, in_groups_of(1));
    let session = table.sessions().await.remove(0);
    for condition in ["n > 3", "CAST(n AS BIGINT) = 2", "v < 2"] {
        let plan =
            run(&session, &format!("EXPLAIN ANALYZE SELECT * FROM t WHERE {condition}")).await;
        assert_contains(
            metric(&plan.concat(), "row_groups_pruned_statistics"),
            "4 total → 1 matched",
        );
    }
}

#[tokio::test]
async fn a_field_of_a_null_struct_is_null() {
    let (field, values) = (Field::new("n", DataType::Int32, false), Int32Array::from(vec![1, 2]));
    let valid = Some(vec![true, false].into());
    let structs: ArrayRef =
        Arc::new(StructArray::new(vec![field].into(), vec![Arc::new(values)], valid));
    let table = Table::of(RecordBatch::try_from_iter([("s", structs)]).unwrap(), in_groups_of(2));
    table
        .check(&[("SELECT s.n FROM t ORDER BY 1", "1, NULL"), ("SELECT count(s.n) FROM t", "1")])
        .await;
}

#[tokio::test]
async fn int96_reaches_the_year_9999() {
    const JULIAN_DAY: u32 = 5_373_484;
    let table = Table(TempDir::new().unwrap());
    let schema = Arc::new(parse_message_type("message m { required int96 moment; }").unwrap());
    let file = File::create(table.path("a")).unwrap();
    let mut writer = SerializedFileWriter::new(file, schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    column
        .typed::<Int96Type>()
        .write_batch(&[Int96::from(vec![1000, 0, JULIAN_DAY])], None, None)
        .unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.close().unwrap();
    table
        .check(&[("SELECT moment FROM t WHERE moment > now()", "9999-12-31T00:00:00.000001")])
        .await;
}

/// Rust's library cannot write checksums. The file has `n` from 1 to 3, and is from pyarrow's `write_table`
/// with `write_page_checksum`, and no compression or dictionary.
#[tokio::test]
async fn a_page_that_fails_its_checksum_is_an_error() {
    let (table, mut bytes) =
        (Table(TempDir::new().unwrap()), include_bytes!("checksums.parquet").to_vec());
    fs::write(table.path("a"), &bytes).unwrap();
    table.check(&[("SELECT sum(n * n) FROM t", "14")]).await;

    let (start, length) = footer(&table.path("a")).row_group(0).column(0).byte_range();
    bytes[(start + length) as usize - 8] += 1;
    fs::write(table.path("a"), &bytes).unwrap();
    for session in table.sessions().await {
        assert_fails(&session, "SELECT sum(n * n) FROM t", "checksum").await;
    }
}
