"""The tables and queries that the benchmarks run. Tables are made once, and kept as Parquet."""

import json
import math
import multiprocessing
import re
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

ROOT = Path(__file__).parent.parent

TPCH_TABLES = 8

# What ends a run with a message rather than a traceback.
FAILURES = (OSError, subprocess.CalledProcessError, duckdb.Error)


@dataclass
class Workload:
    # Has a file or a folder for each table.
    tables: Path
    queries: dict[str, str]
    # Whether SQL leaves both engines the same answers, but for rounding.
    has_one_answer: bool = True
    # Statements that both engines run first, and those for DuckDB alone.
    setup: list[str] = field(default_factory=list)
    duckdb_setup: list[str] = field(default_factory=list)
    # By query: what DuckDB is asked, untimed, for the answer that lanesql's dialect should give.
    references: dict[str, str] = field(default_factory=dict)
    # By query: the fraction by which numbers may differ, where it is more than for any float.
    tolerances: dict[str, float] = field(default_factory=dict)
    # By query, for those whose rows become the table `answer`: an untimed query that sums it up.
    summaries: dict[str, str] = field(default_factory=dict)

    def write_queries(self, folder: Path) -> None:
        for name, sql in self.queries.items():
            (folder / f"{name}.sql").write_text(sql)
        for name, sql in self.summaries.items():
            (folder / f"{name}.summary").write_text(sql)

    def named_columns(self, table: duckdb.DuckDBPyRelation) -> list[str]:
        """The columns that some query names, or else all of them."""
        words = set(re.findall(r"\w+", " ".join(self.queries.values()).lower()))
        return [column for column in table.columns if column.lower() in words] or table.columns


def in_own_process(work: Callable[[], object]) -> None:
    """Linux would count this process's peak memory as that of lanesql, which it starts later."""

    def attempt() -> None:
        try:
            work()
        except FAILURES as error:
            sys.exit(str(error))

    process = multiprocessing.get_context("fork").Process(target=attempt)
    process.start()
    process.join()
    if process.exitcode != 0:
        sys.exit("The files could not be written.")


def made_once(folder: Path, make: Callable[[Path], object]) -> Path:
    """The folder gets its name last, so an interrupted run leaves nothing that would be reused."""
    if not folder.exists():
        print(f"Writing {folder}", file=sys.stderr)
        unfinished = folder.with_name(folder.name + ".unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        in_own_process(lambda: make(unfinished))
        unfinished.rename(folder)
    return folder


def read_table(database: duckdb.DuckDBPyConnection, path: Path) -> duckdb.DuckDBPyRelation:
    if path.is_dir():
        return database.read_parquet(str(path / "**/*.parquet"), hive_partitioning=True)
    return database.read_parquet(str(path))


def numbered(folder: Path, count: int) -> dict[str, str]:
    return {f"{n:02}": (folder / f"q{n}.sql").read_text() for n in range(1, count + 1)}


def tpch(arguments: Namespace) -> Workload:
    command = [*arguments.lanesql, "tpch", "--sf", str(arguments.sf), "--dir", arguments.dir]
    least = ["--queries", "22", "--runs", "1", "--mode", "off", "--baseline", "none"]
    tables = arguments.dir / f"sf{arguments.sf:g}"
    if len(list(tables.glob("*.parquet"))) < TPCH_TABLES:
        subprocess.run([*command, *least], stdout=subprocess.DEVNULL, check=True)
    queries = numbered(ROOT / "sql/src/bin/lanesql/tpch/queries", 22)
    queries["11"] = queries["11"].replace("{fraction}", f"{0.0001 / arguments.sf:.10f}")
    return Workload(tables, queries)


def tpcds_queries() -> Path:
    """Those that come with a crate that the tests name."""
    command = ["cargo", "metadata", "--format-version=1", "--locked"]
    packages = json.loads(subprocess.check_output(command, cwd=ROOT))["packages"]
    [crate] = [package for package in packages if package["name"] == "datafusion-distributed"]
    return Path(crate["manifest_path"]).parent / "testdata/tpcds/queries"


def tpcds(arguments: Namespace) -> Workload:
    def write(folder: Path) -> None:
        subprocess.run([*arguments.bench, "tpcds", folder, "--sf", str(arguments.sf)], check=True)

    tables = made_once(arguments.dir / f"tpcds-sf{arguments.sf:g}", write)
    # Many cut ties with LIMIT, or divide integers, which only DataFusion truncates.
    queries = numbered(arguments.tpcds_queries or tpcds_queries(), 99)
    return Workload(tables, queries, has_one_answer=False)


def weblog(arguments: Namespace) -> Workload:
    rows = round(1e7 * arguments.sf)

    def write(folder: Path) -> None:
        script = (ROOT / "benches/weblog/table.sql").read_text().replace("$rows", str(rows))
        duckdb.connect().sql(script).write_parquet(str(folder / "hits.parquet"))

    lines = (ROOT / "benches/weblog/queries.sql").read_text().splitlines()
    queries = {f"{number:02}": sql for number, sql in enumerate(lines, 1)}
    tables = made_once(arguments.dir / f"weblog-{rows}", write)
    macro = "CREATE MACRO to_timestamp_seconds(s) AS make_timestamp(s * 1000000)"
    return Workload(tables, queries, duckdb_setup=[macro])


def analyst(arguments: Namespace) -> Workload:
    rows, source = round(1e7 * arguments.sf), ROOT / "benches/analyst"

    def write(folder: Path) -> None:
        subprocess.run([sys.executable, source / "make.py", folder, str(rows)], check=True)

    found = re.findall(r"-- (\w+)\n(.*)", (source / "queries.sql").read_text())
    names = {name: f"{number:02}_{name}" for number, (name, _) in enumerate(found, 1)}
    queries = {names[name]: sql for name, sql in found}
    bands = names["customers_age_bands"]
    tolerances = {
        # Six standard deviations of the difference between the sizes of two samples of 10%.
        "taxi_tablesample": 6 * math.sqrt(18 / rows),
        # A price can be within rounding of the band that it is compared with.
        "ticks_bollinger": 1e-3,
        # DuckDB's distances are 32-bit floats.
        "docs_nearest_l2": 1e-6,
    }
    return Workload(
        made_once(arguments.dir / f"analyst-{rows}", write),
        queries,
        setup=["SET TimeZone = 'America/New_York'"],
        references={bands: queries[bands].replace("Age / 10", "Age // 10")},
        tolerances={names[name]: tolerance for name, tolerance in tolerances.items()},
    )


def summary(answer: duckdb.DuckDBPyRelation) -> str:
    """Sums of the products of neighbouring columns, which show a value that is in the wrong row."""
    numbers = [
        f"substr({name}, 3)::DOUBLE" if sql_type == "VARCHAR" else f"{name}::DOUBLE"
        for name, sql_type in zip(answer.columns, answer.types)
    ]
    sums = [f"sum({a} * {b})" for a, b in zip(numbers, numbers[1:] + numbers[:1])]
    figures = ["count(*)", *(f"count({name})" for name in answer.columns), *sums]
    return ", ".join(f"{figure} AS figure_{number}" for number, figure in enumerate(figures))


def h2o(arguments: Namespace) -> Workload:
    rows, source, database = round(1e7 * arguments.sf), ROOT / "benches/h2o", duckdb.connect()

    def write(folder: Path) -> None:
        generator = duckdb.connect()
        generator.execute((source / "tables.sql").read_text().replace("$rows", str(rows)))
        for table in ["x", "medium"]:
            generator.view(table).write_parquet(str(folder / f"{table}.parquet"))

    tables = made_once(arguments.dir / f"h2o-{rows}", write)
    for table in tables.iterdir():
        read_table(database, table).create_view(table.stem)
    lines = (source / "queries.sql").read_text().splitlines()
    queries = {f"{number:02}": sql for number, sql in enumerate(lines, 1)}
    middle = f", (SELECT sum(v3) FROM (FROM answer LIMIT 1000 OFFSET {rows // 2})) AS middle"
    summaries = {
        name: f"SELECT {summary(database.sql(sql))}{middle * sql.endswith('by v3')} FROM answer"
        for name, sql in queries.items()
    }
    return Workload(tables, queries, summaries=summaries)


def shuffled(tables: Path) -> Path:
    """The same tables, with their rows in a random order."""

    def write(folder: Path) -> None:
        database = duckdb.connect()
        for table in tables.iterdir():
            rows = read_table(database, table).order("random()")
            rows.write_parquet(str(folder / f"{table.stem}.parquet"))

    return made_once(tables.with_name(tables.name + "-shuffled"), write)


WORKLOADS = {"tpch": tpch, "tpcds": tpcds, "weblog": weblog, "analyst": analyst, "h2o": h2o}
