//! Parquet that the device decodes, streamed and cached. The pages themselves are tested in `gpu-ops`.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use crate::runtimes::interpreting;
use crate::runtimes::{eventually, isolated};
use arrow::array::{ArrayRef, Int32Array, RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::object_store::memory::InMemory;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::basic::{Compression, Encoding};
use datafusion::parquet::file::metadata::{ParquetMetaDataReader, ParquetMetaDataWriter};
use datafusion::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};
use datafusion::prelude::SessionConfig;
use lanesql::{Mode, ParquetDecoding, Session, SessionBuilder};
use tempfile::TempDir;

use crate::program::{lanesql, output};
use crate::results::{assert_contains, assert_fails, metric, prepare, run, try_run};

/// A column of each kind, with NULLs, and with words that only some row groups have.
const COLUMNS: &str = "value AS id,
    CAST(nullif(value % 11, 3) - 5 AS SMALLINT) AS small,
    CAST(value * 7919 % 1000 AS DECIMAL(15, 2)) AS price,
    CAST(value AS DECIMAL(30, 4)) * 1000000000000 AS vast,
    nullif(value % 13, 0) / 8.0 AS ratio,
    nullif(value % 3, 2) = 1 AS flag,
    CAST(CAST(9000 + value % 400 AS INT) AS DATE) AS day,
    to_timestamp_micros(value * 1000003) AS moment,
    'wörd ' || nullif(value / 700 + value % 3, 2) AS word,
    'a note that is about number ' || (value * 31) AS note";

/// A folder of files that are one table, in row groups of 500 rows.
struct Table {
    name: &'static str,
    session: Session,
    folder: TempDir,
}

impl Table {
    /// The process has one cache, so each test has a name of its own.
    fn new(name: &'static str) -> Self {
        Self::in_session(name, interpreting())
    }

    fn in_session(name: &'static str, builder: SessionBuilder) -> Self {
        // A stream's first chunk then has three row groups.
        let config = SessionConfig::new().with_batch_size(2).with_target_partitions(3);
        let session = builder.with_config(config).with_mode(Mode::Require).build();
        Self { name, session, folder: TempDir::new().unwrap() }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// Writes `columns` of the numbers from 0 to `rows`, which are called `value`.
    async fn write(&self, file: &str, columns: &str, rows: usize, how: WriterPropertiesBuilder) {
        let sql = format!("SELECT {columns} FROM range({rows}) ORDER BY value");
        let maker = Session::builder().with_mode(Mode::Off).build();
        let batches: Vec<RecordBatch> = maker.sql(&sql).await.unwrap().collect().await.unwrap();
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        let how = how.set_max_row_group_row_count(Some(500)).build();
        let file = fs::File::create(self.path(file)).unwrap();
        let mut writer = ArrowWriter::try_new(file, batches[0].schema(), Some(how)).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.close().unwrap();
        self.register().await;
    }

    /// A table keeps the columns, and the settings for Parquet, that it was made with.
    async fn register(&self) {
        self.session.context().deregister_table(self.name).unwrap();
        self.session.register_file(self.name, self.path("").to_str().unwrap()).await.unwrap();
    }

    /// Makes the files the external table `declared`.
    async fn declare(&self, columns: &str) {
        let place = format!("STORED AS PARQUET LOCATION '{}'", self.path("").display());
        run(&self.session, &format!("CREATE EXTERNAL TABLE declared ({columns}) {place}")).await;
    }

    async fn set(&self, setting: &str) {
        run(&self.session, &format!("SET {setting}")).await;
    }

    /// Checks the rows against DataFusion's, first streamed and then cached. It gives what
    /// EXPLAIN ANALYZE says of the streamed scan.
    async fn check(&self, sql: &str) -> String {
        self.set("gpu.mode = 'off'").await;
        let expected = run(&self.session, sql).await;
        self.set("gpu.mode = 'require'").await;
        for cache in [true, false] {
            self.set(&format!("gpu.cache = {cache}")).await;
            assert!(run(&self.session, sql).await == expected, "{sql}, with gpu.cache = {cache}");
        }
        self.account(&format!("EXPLAIN ANALYZE {sql}")).await
    }

    async fn account(&self, explain: &str) -> String {
        let plan = run(&self.session, explain).await.concat();
        let start = format!("parquet {}: ", self.name);
        let line = plan.lines().find_map(|line| line.trim_start().strip_prefix(&start));
        let line = line.unwrap_or_else(|| panic!("no {start:?} in {plan}"));
        line.split(", metrics=").next().unwrap().to_owned()
    }
}

fn compressed(codec: Compression) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_compression(codec)
}

fn snappy() -> WriterPropertiesBuilder {
    compressed(Compression::SNAPPY)
}

#[tokio::test]
async fn files_of_every_codec_are_one_table() {
    let table = Table::new("codecs");
    let zstd = compressed(Compression::ZSTD(Default::default()));
    table.write("a.parquet", COLUMNS, 3100, snappy()).await;
    table.write("b.parquet", COLUMNS, 700, zstd.set_dictionary_enabled(false)).await;
    table.write("c.parquet", COLUMNS, 1200, compressed(Compression::LZ4_RAW)).await;
    table.write("d.parquet", COLUMNS, 1, compressed(Compression::GZIP(Default::default()))).await;
    assert_eq!(
        table.check("SELECT * FROM codecs ORDER BY id").await,
        "row_groups=13 of 13, device=[day, flag, id, moment, note, price, ratio, small, vast, word]"
    );
    table.check("SELECT word, count(*), sum(price) FROM codecs GROUP BY 1 ORDER BY 1").await;
    table.check("SELECT count(*) FROM codecs a JOIN codecs b ON a.note = b.note AND a.flag").await;
}

#[tokio::test]
async fn statistics_rule_out_row_groups() {
    let table = Table::new("pruned");
    table.write("a.parquet", COLUMNS, 4000, snappy()).await;
    for (condition, row_groups) in [
        ("id BETWEEN 900 AND 1000", "2 of 8"),
        ("id = 1 OR id = 3999", "2 of 8"),
        ("word = 'wörd 7'", "1 of 8"),
        ("id < 0", "0 of 8"),
        ("id % 500 = 7", "8 of 8"),
    ] {
        let sql = format!("SELECT count(*), sum(price) FROM pruned WHERE {condition}");
        let account = table.check(&sql).await;
        assert!(account.starts_with(&format!("row_groups={row_groups}")), "{condition}: {account}");
    }
    table.set("datafusion.execution.parquet.pruning = false").await;
    table.register().await;
    assert_contains(&table.check("SELECT sum(price) FROM pruned WHERE id = 1").await, "8 of 8");
}

#[tokio::test]
async fn the_cpu_decodes_only_the_columns_that_the_device_cannot() {
    let table = Table::new("mixed");
    let how = snappy()
        .set_column_compression("price".into(), Compression::BROTLI(Default::default()))
        .set_column_dictionary_enabled("note".into(), false)
        .set_column_encoding("note".into(), Encoding::DELTA_BYTE_ARRAY);
    table.write("a.parquet", COLUMNS, 2100, how).await;
    let sql = "SELECT id, price, note FROM mixed WHERE id % 3 = 0 ORDER BY id";
    let sides = "device=[id], cpu=[price] (codec BROTLI has no kernel), \
                 cpu=[note] (encoding DELTA_BYTE_ARRAY has no kernel)";
    assert_eq!(table.check(sql).await, format!("row_groups=5 of 5, {sides}"));
    assert_eq!(table.account(&format!("EXPLAIN {sql}")).await, sides);
    assert_eq!(
        table.check("SELECT sum(price) FROM mixed").await,
        "cpu=[price] (codec BROTLI has no kernel)"
    );
}

#[tokio::test]
async fn nested_columns_are_decoded_by_the_cpu_beside_the_others() {
    let table = Table::new("nested");
    let point =
        "CASE WHEN value % 5 > 0 THEN {'x': value % 7, 'y': 'z', 'at': {'ids': [value]}} END";
    let columns = format!("[value, 1] AS list, {point} AS point, value AS id");
    table.write("a.parquet", &columns, 1100, snappy()).await;
    for (sql, on_cpu) in [
        ("SELECT * FROM nested ORDER BY id DESC", "cpu=[list]"),
        ("SELECT sum(point.x * id) FROM nested", "point.x]"),
        ("SELECT id, point.at FROM nested WHERE id % 3 = 0 ORDER BY id", "point.at.ids]"),
        ("SELECT sum(list[1] * id) FROM nested", "cpu=[list]"),
    ] {
        let account = table.check(sql).await;
        assert_contains(&account, "device=[id]");
        assert_contains(&account, on_cpu);
    }
}

#[tokio::test]
async fn unnesting_a_null_struct_gives_nulls_for_fields_that_are_required() {
    let table = Table::new("required");
    let field = Field::new("x", DataType::Int32, false);
    let values: ArrayRef = Arc::new(Int32Array::from(vec![1, 2]));
    let points = StructArray::new(vec![field].into(), vec![values], Some(vec![true, false].into()));
    let batch = RecordBatch::try_from_iter([("point", Arc::new(points) as ArrayRef)]).unwrap();
    let file = fs::File::create(table.path("a.parquet")).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.close().unwrap();
    table.register().await;
    let sql = "SELECT * FROM (SELECT unnest(point) FROM required) ORDER BY 1";
    table.check(sql).await;
    assert_eq!(run(&table.session, sql).await, ["1", "NULL"]);
}

#[tokio::test]
async fn a_struct_may_start_with_a_map() {
    let table = Table::new("maps");
    let tags = "MAP {'k': value}";
    let columns = format!("{{'tags': {tags}, 'n': value}} AS mixed, {{'tags': {tags}}} AS alone");
    table.write("a.parquet", &columns, 600, snappy()).await;
    table.check("SELECT * FROM maps ORDER BY mixed.n DESC").await;
}

#[tokio::test]
async fn files_may_differ_in_their_columns_and_their_folders() {
    let table = Table::new("uneven");
    let (old, new) = (
        "value AS id, CAST(value * 3 AS INT) AS amount",
        "'w' || (value % 5) AS word, value * 5000000000 AS amount, value + 2000 AS id",
    );
    table.write("year=2023/a.parquet", old, 1700, snappy()).await;
    table.write("year=2024/b.parquet", new, 1700, snappy()).await;
    let account = table.check("SELECT * FROM uneven ORDER BY id").await;
    for part in [
        "cpu=[amount] (a file has it as Int32)",
        "cpu=[word] (a file lacks it)",
        "cpu=[year] (it is in the files' paths)",
        "device=[id]",
    ] {
        assert_contains(&account, part);
    }
    // Statistics count only for a column that the file has as the table does.
    for (condition, row_groups) in [
        ("word IS NULL", "4 of 8"),
        ("word = 'w9'", "4 of 8"),
        ("amount < 0", "4 of 8"),
        ("amount > 4000 AND id < 2100", "5 of 8"),
        ("year = 2024 OR id < 9", "8 of 8"),
    ] {
        let sql = format!("SELECT count(*), sum(id) FROM uneven WHERE {condition}");
        let account = table.check(&sql).await;
        assert!(account.starts_with(&format!("row_groups={row_groups}")), "{condition}: {account}");
    }
}

#[tokio::test]
async fn a_file_that_is_shared_among_partitions_is_read_once() {
    let table = Table::new("ranges");
    table.write("a.parquet", COLUMNS, 4000, snappy()).await;
    table.set("datafusion.optimizer.repartition_file_min_size = 1").await;
    let sql = "SELECT count(note), sum(id) FROM ranges";
    assert_contains(&table.check(sql).await, "row_groups=8 of 8");
    table.set("gpu.mode = 'off'").await;
    assert_contains(&run(&table.session, &format!("EXPLAIN {sql}")).await.concat(), "{3 groups:");
}

#[tokio::test]
async fn a_store_that_is_not_a_disk_is_read_too() {
    let table = Table::new("stored");
    let url = ObjectStoreUrl::parse("memory://bucket").unwrap();
    table.session.context().register_object_store(url.as_ref(), Arc::new(InMemory::new()));
    let location = "'memory://bucket/a.parquet'";
    let statements = [
        format!("COPY (SELECT {COLUMNS} FROM range(900)) TO {location} (ROW_GROUP_SIZE 300)"),
        format!("CREATE EXTERNAL TABLE stored STORED AS PARQUET LOCATION {location}"),
    ];
    prepare(&table.session, &statements.each_ref().map(String::as_str)).await;
    let account = table.check("SELECT id, word, note FROM stored ORDER BY note").await;
    assert_eq!(account, "row_groups=3 of 3, device=[id, note, word]");
}

#[tokio::test]
async fn a_setting_chooses_the_side() {
    let table = Table::in_session("sides", interpreting().with_parquet(ParquetDecoding::Cpu));
    table.write("a.parquet", COLUMNS, 1600, snappy()).await;
    let sql = "SELECT word, sum(price) FROM sides GROUP BY 1 ORDER BY 1";
    assert_contains(&table.check(sql).await, "gpu.parquet is 'cpu'");
    let mut cached = Vec::new();
    for (setting, account) in [
        ("device", "row_groups=4 of 4, device=[price, word]"),
        ("cpu", "cpu=[price, word] (gpu.parquet is 'cpu')"),
    ] {
        table.set(&format!("gpu.parquet = '{setting}'")).await;
        assert_eq!(table.check(sql).await, account);
        prepare(&table.session, &["SET gpu.cache = true", "UNCACHE TABLE sides"]).await;
        run(&table.session, "CACHE TABLE sides").await;
        let mut columns = run(&table.session, "SHOW CACHE").await;
        columns.retain(|column| column.starts_with("sides|"));
        let encoding = |column: &String| Vec::from_iter(column.split('|').take(4)).join("|");
        cached.push(Vec::from_iter(columns.iter().map(encoding)));
    }
    // Columns are as narrow on either way.
    assert_eq!(cached[0].len(), 10);
    assert_eq!(cached[0], cached[1]);
    assert_fails(&table.session, "SET gpu.parquet = 'both'", "auto, device or cpu").await;
}

#[tokio::test]
async fn pages_cross_the_link_compressed() {
    let table = Table::new("squeezed");
    let columns = "repeat('the same few words ', 20) || value AS note";
    table.write("a.parquet", columns, 5000, snappy()).await;
    table.set("gpu.cache = false").await;
    // In one chunk, the strings are too many for a dictionary.
    table.set("datafusion.execution.batch_size = 8192").await;
    let sql = "EXPLAIN ANALYZE SELECT count(*) FROM squeezed WHERE note LIKE '%7'";
    let mut uploaded = Vec::new();
    for side in ["device", "cpu"] {
        table.set(&format!("gpu.parquet = '{side}'")).await;
        let plan = run(&table.session, sql).await.concat();
        let (number, unit) = metric(&plan, "uploaded_bytes").split_once(' ').unwrap();
        uploaded.push(number.parse::<f64>().unwrap() * if unit == "M" { 1e6 } else { 1e3 });
    }
    assert!(uploaded[0] * 5.0 < uploaded[1], "{uploaded:?}");
}

#[tokio::test]
async fn a_damaged_file_is_named_on_either_side() {
    let table = Table::new("damaged");
    table.write("sound.parquet", COLUMNS, 1600, snappy()).await;
    table.write("torn.parquet", COLUMNS, 1600, snappy()).await;
    let mut bytes = fs::read(table.path("torn.parquet")).unwrap();
    let file = fs::File::open(table.path("torn.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let (start, length) = footer.row_group(2).column(9).byte_range();
    bytes[(start + length / 4) as usize..][..100].fill(0xFF);
    fs::write(table.path("torn.parquet"), bytes).unwrap();

    let (sql, torn) = ("SELECT max(length(note)) FROM damaged", table.path("torn.parquet"));
    let torn = &format!(" {}: ", torn.display());
    for mode in ["force", "require"] {
        for (cache, side) in [(false, "device"), (true, "device"), (true, "cpu")] {
            table.set(&format!("gpu.mode = '{mode}'")).await;
            table.set(&format!("gpu.cache = {cache}")).await;
            table.set(&format!("gpu.parquet = '{side}'")).await;
            assert_fails(&table.session, sql, torn).await;
        }
    }
    table.set("gpu.parquet = 'device'").await;
    assert_fails(&table.session, "CACHE TABLE damaged", torn).await;
    table.check("SELECT word, count(*) FROM damaged GROUP BY 1 ORDER BY 1").await;

    // The program also finds out which file DataFusion's own reader has failed on.
    let sql = sql.replace("damaged", &format!("'{}'", table.path("").display()));
    assert_contains(&output(&mut lanesql(["--mode", "off", "-c", &sql]), 1).1, torn);
}

#[tokio::test]
async fn row_groups_are_read_though_the_footer_counts_no_rows() {
    let table = Table::new("miscounted");
    table.write("a.parquet", "value AS id", 7, snappy()).await;
    table.write("b.parquet", "value AS id", 7, snappy()).await;
    let mut bytes = fs::read(table.path("b.parquet")).unwrap();
    // The file's count of rows comes just before its list of one row group.
    let at = bytes.windows(4).position(|fields| fields == [0x16, 14, 0x19, 0x1C]).unwrap();
    bytes[at + 1] = 0;
    fs::write(table.path("b.parquet"), bytes).unwrap();
    assert_contains(&table.check("SELECT sum(id * id) FROM miscounted").await, "2 of 2");
    assert_eq!(run(&table.session, "SELECT count(*), sum(id) FROM miscounted").await, ["14|42"]);
}

#[tokio::test]
async fn a_file_that_is_cut_after_planning_is_named() {
    let table = Table::new("cut");
    for cache in [false, true] {
        table.write("short.parquet", COLUMNS, 1600, snappy()).await;
        table.set(&format!("gpu.cache = {cache}")).await;
        let rows = table.session.sql("SELECT max(length(note)) FROM cut").await.unwrap();
        let plan = rows.create_physical_plan().await.unwrap();
        let file = fs::File::options().write(true).open(table.path("short.parquet")).unwrap();
        file.set_len(file.metadata().unwrap().len() / 2).unwrap();
        let error = crate::answers::execute(&plan, table.session.context()).await.unwrap_err();
        assert_contains(&error.to_string(), "short.parquet");
    }
}

#[tokio::test]
async fn the_program_names_an_external_tables_file_that_has_no_footer() {
    let table = Table::new("footless");
    table.write("a.parquet", "value AS id", 7, snappy()).await;
    fs::write(table.path("b.parquet"), "PAR1 and then nothing of use").unwrap();
    let create = |columns| {
        let folder = table.path("");
        format!(
            "CREATE EXTERNAL TABLE t {columns} STORED AS PARQUET LOCATION '{}'",
            folder.display()
        )
    };
    let declared = create("(id BIGINT)");
    for sql in [create(""), format!("{declared}; FROM t"), format!("{declared}; CACHE TABLE t")] {
        assert_contains(&output(&mut lanesql(["-c", &sql]), 1).1, "b.parquet");
    }
}

#[tokio::test]
async fn a_null_in_a_column_that_is_declared_to_have_none_is_an_error() {
    let table = Table::new("undeclared");
    table.write("a.parquet", "nullif(value, 3) AS id", 7, snappy()).await;
    table.declare("id BIGINT NOT NULL").await;
    let sql = "SELECT count(*) FROM declared WHERE id <> 5";
    for setting in ["cache = false", "cache = true", "parquet = 'cpu'", "mode = 'off'"] {
        table.set(&format!("gpu.{setting}")).await;
        assert_fails(&table.session, sql, "non-nullable but contains null values").await;
    }
}

#[tokio::test]
async fn a_column_that_a_file_lacks_gets_no_memory_for_rows_that_it_only_claims() {
    let table = Table::new("boastful");
    table.write("a.parquet", "value AS id", 7, snappy()).await;
    let mut bytes = fs::read(table.path("a.parquet")).unwrap();
    let file = fs::File::open(table.path("a.parquet")).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let group = footer.row_group(0).clone().into_builder().set_num_rows(1 << 40).build().unwrap();
    // The last footer is the one that counts.
    let footer = footer.into_builder().set_row_groups(vec![group]).build();
    ParquetMetaDataWriter::new(&mut bytes, &footer).finish().unwrap();
    fs::write(table.path("a.parquet"), bytes).unwrap();
    table.declare("lacking BIGINT, id BIGINT").await;
    assert_fails(&table.session, "CACHE TABLE declared", "claims 1099511627776 rows").await;
}

#[tokio::test]
async fn a_file_larger_than_the_device_streams_through_it() {
    let runtime = RuntimeEnvBuilder::new().with_memory_limit(8 << 20, 1.0).build_arc().unwrap();
    let table = Table::in_session("large", isolated(Mode::Off).with_runtime(runtime.clone()));
    let columns = "value AS id, md5(CAST(value AS TEXT)) AS note";
    table.write("a.parquet", columns, 100_000, snappy()).await;
    table.set("gpu.memory_limit = '2M'").await;
    let sql = "SELECT count(*), sum(id) FROM large WHERE note LIKE '%00%'";
    let reason = "cpu=[id, note] (that is faster with so little device memory)";
    assert_eq!(table.check(sql).await, reason);
    table.set("gpu.parquet = 'device'").await;
    assert_eq!(table.check(sql).await, "row_groups=200 of 200, device=[id, note]");

    // A limit stops the reading, and gives its memory back.
    let (rows, _) =
        try_run(&table.session, "SELECT id FROM large WHERE note > '8' LIMIT 3").await.unwrap();
    assert_eq!(rows.len(), 3);
    eventually("all is returned", || runtime.memory_pool.reserved() == 0).await;
}
