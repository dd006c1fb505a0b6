#!/usr/bin/env python3
"""Runs a workload on lanesql and then on DuckDB, compares the answers, and prints a Markdown table.

lanesql is in `require` mode, caches the columns that it reads, and compiles each kernel at once.
DuckDB gets the tables in its own storage, in memory, and all the cores. With --files, both read the
Parquet files in every run instead. Times are hot medians from SQL text to an Arrow result on the host.
To let lanesql use the CPU where it must, give --setup "SET gpu.mode = 'force'".
"""

import argparse
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow
from workloads import FAILURES, WORKLOADS, Workload, read_table, shuffled

TIMES = ["first_ms", "planning_ms", "kernel_ms", "hot_ms", "duckdb_ms"]

# The fraction by which any two floats may differ.
ROUNDING = 1e-9

# A loss is counted where DuckDB takes longer than this.
SHORT_MS = 20


def workload_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("workload", choices=WORKLOADS)
    add("--sf", type=float, default=10, help="TPC's scale factor, or else the rows in 10^7")
    add("--dir", type=Path, default=Path("tpch-data"), help="for the Parquet files")
    add("--files", action="store_true", help="load no tables beforehand")
    add("--compress", action="store_true", help="compress DuckDB's tables")
    add("--no-duckdb", action="store_true", help="only time lanesql")
    add("--json", type=Path, help="a file for each query's figures")
    add("--setup", action="append", default=[], metavar="SQL", help="a statement for lanesql")
    add("--tpcds-queries", type=Path, help="the folder of q1.sql to q99.sql")
    add("--lanesql", type=shlex.split, default="cargo run -q --release --", help="the program")
    add("--bench", type=shlex.split, default="cargo bench -q --bench engine --", help="its timer")
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = workload_parser(__doc__)
    add = parser.add_argument
    add("--runs", type=int, default=5, help="hot runs of each query")
    add("--shuffle", action="store_true", help="give lanesql the rows in a random order")
    return parser.parse_args()


def with_kernel_cache(folder: Path) -> dict[str, str]:
    """An environment. NVIDIA's driver has a cache of its own."""
    return os.environ | dict.fromkeys(["LANESQL_CACHE_DIR", "CUDA_CACHE_PATH"], str(folder))


def run_lanesql(arguments: argparse.Namespace, workload: Workload, queries: Path) -> list[Any]:
    """A report on each query. Its answer is left beside its text."""
    # The timer runs its files in one session, in the order of their names.
    for number, statement in enumerate([*workload.setup, *arguments.setup]):
        (queries / f"00_setup_{number:02}.sql").write_text(statement)
    tables = shuffled(workload.tables) if arguments.shuffle else workload.tables
    command = [*arguments.bench, "queries", tables, queries, "--runs", str(arguments.runs)]
    command += ["--files"] if arguments.files else []
    environment = with_kernel_cache(queries / "kernels")
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
    reports = []
    for line in process.stdout or []:
        report = json.loads(line)
        if report["name"] in workload.queries:
            reports.append(report)
            print(report["name"], report.get("error", "ran"), file=sys.stderr, flush=True)
        elif "error" in report:
            process.kill()
            sys.exit(f"lanesql's set-up failed: {report['error']}")
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("lanesql failed")
    compiling = sum(report.get("compile_ms", 0) for report in reports) / 1e3
    print(
        f"{tables.name} on {reports[-1]['device']}: {reports[-1]['cached_bytes'] / 1e9:.1f} GB of "
        f"columns, at most {usage.ru_maxrss / 1e6:.1f} GB on the host, {compiling:.1f} s compiling"
    )
    return reports


def load_duckdb(arguments: argparse.Namespace, workload: Workload) -> duckdb.DuckDBPyConnection:
    """Without the columns that no query names."""
    database = duckdb.connect()
    # lanesql keeps the files' footers too.
    database.execute("SET parquet_metadata_cache = true")
    if arguments.compress:
        database.execute("ATTACH ':memory:' AS compressed (COMPRESS); USE compressed")
    for statement in [*workload.setup, *workload.duckdb_setup]:
        database.execute(statement)
    for table in sorted(workload.tables.iterdir()):
        rows = read_table(database, table)
        if arguments.files:
            rows.create_view(table.stem)
            continue
        print(f"Loading {table.stem} into DuckDB", file=sys.stderr, flush=True)
        rows.select(*workload.named_columns(rows)).create(table.stem)
        database.execute("CHECKPOINT")
    [(threads,)] = database.sql("SELECT current_setting('threads')").fetchall()
    print(f"DuckDB {duckdb.__version__}, {threads} threads")
    return database


def run_duckdb(
    database: duckdb.DuckDBPyConnection, workload: Workload, name: str
) -> tuple[float, Any]:
    """The milliseconds that one run of a query takes, and the answer or its summary."""
    sql, start = workload.queries[name], time.perf_counter()
    if name not in workload.summaries:
        answer = database.sql(sql).to_arrow_table()
        return 1e3 * (time.perf_counter() - start), answer
    database.execute(f"CREATE OR REPLACE TABLE answer AS {sql}")
    elapsed = 1e3 * (time.perf_counter() - start)
    return elapsed, database.sql(workload.summaries[name]).to_arrow_table()


def time_duckdb(
    database: duckdb.DuckDBPyConnection, workload: Workload, name: str, runs: int
) -> tuple[float, Any]:
    """The hot median in milliseconds, and the answer."""
    _, answer = run_duckdb(database, workload, name)
    return statistics.median(run_duckdb(database, workload, name)[0] for _ in range(runs)), answer


def is_same_value(ours: Any, theirs: Any, tolerance: float) -> bool:
    """DuckDB's quotients are floats, where DataFusion's decimals are cut off after a few places."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return is_same_row(ours, theirs, tolerance)
    if ours is None or not isinstance(theirs, (float, int) if tolerance else float):
        return bool(ours == theirs)
    last_place = 10.0 ** int(ours.as_tuple().exponent) if isinstance(ours, Decimal) else 0.0
    return math.isclose(ours, theirs, rel_tol=tolerance or ROUNDING, abs_tol=last_place)


def is_same_row(ours: Sequence[Any], theirs: Sequence[Any], tolerance: float) -> bool:
    pairs = zip(ours, theirs)
    return len(ours) == len(theirs) and all(is_same_value(a, b, tolerance) for a, b in pairs)


def values(column: Any) -> list[Any]:
    """Instants are in UTC, whatever zone an engine gives them in."""
    if pyarrow.types.is_timestamp(column.type):
        column = column.cast(pyarrow.timestamp(column.type.unit))
    return list(column.to_pylist())


def is_same_answer(ours: Any, theirs: Any, tolerance: float) -> bool:
    """In any order, since rows may tie. They are paired by the columns that are exact."""
    if ours.shape != theirs.shape:
        return False
    exact = [not pyarrow.types.is_floating(column.type) for column in theirs.columns]
    keys = sorted(range(len(exact)), key=lambda column: not exact[column])

    def rows(answer: Any) -> list[Any]:
        unsorted = zip(*(values(answer.column(key)) for key in keys))
        return sorted(unsorted, key=lambda row: [(value is None, value) for value in row])

    return all(is_same_row(a, b, tolerance) for a, b in zip(rows(ours), rows(theirs)))


def judge(
    database: duckdb.DuckDBPyConnection, workload: Workload, folder: Path, name: str, theirs: Any
) -> str:
    """The verdict on the answer that lanesql has left in the folder."""
    ours = pyarrow.ipc.open_file(folder / f"{name}.arrow").read_all()
    if name in workload.references:
        theirs = database.sql(workload.references[name]).to_arrow_table()
    return "same" if is_same_answer(ours, theirs, workload.tolerances.get(name, 0)) else "differs"


def is_acceptable(verdict: str, workload: Workload) -> bool:
    return verdict != "FAILED" and not (verdict == "differs" and workload.has_one_answer)


def print_cells(*cells: str | float) -> None:
    def text(cell: str | float) -> str:
        return cell if isinstance(cell, str) else "-" if math.isnan(cell) else f"{cell:.1f}"

    print(f"| {' | '.join(map(text, cells))} |", flush=True)


def total(reports: list[Any], figure: str) -> float:
    return float(sum(report.get(figure, math.nan) for report in reports))


def print_row(name: str, reports: list[Any], remark: str) -> None:
    speed_up = total(reports, "duckdb_ms") / (total(reports, "hot_ms") or math.nan)
    print_cells(name, *(total(reports, time) for time in TIMES), speed_up, remark)


def losses(reports: list[Any]) -> str:
    long = [report for report in reports if report["duckdb_ms"] > SHORT_MS]
    slower = sum(report["hot_ms"] > report["duckdb_ms"] for report in long)
    return f"{slower} slower of the {len(long)} that take DuckDB over {SHORT_MS} ms"


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    """Whether every query ran, and gave DuckDB's answer where it must."""
    workload = WORKLOADS[arguments.workload](arguments)
    workload.write_queries(folder)
    reports = run_lanesql(arguments, workload, folder)
    peer = None if arguments.no_duckdb else load_duckdb(arguments, workload)

    print(
        "\n| Query | First ms | Planning ms | Kernels ms | Hot ms | DuckDB ms | Speed-up | Answer |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    is_right = True
    for report in reports:
        name, verdict = report["name"], "FAILED" if "error" in report else "unchecked"
        if peer and "error" not in report:
            report["duckdb_ms"], theirs = time_duckdb(peer, workload, name, arguments.runs)
            verdict = judge(peer, workload, folder, name, theirs)
        is_right &= is_acceptable(verdict, workload)
        report["answer"] = verdict
        print_row(name.lstrip("0"), [report], verdict)
    ran = [report for report in reports if "error" not in report]
    print_row("Total", ran, losses(ran) if peer else "")
    if arguments.json:
        arguments.json.write_text(json.dumps(reports, indent=1))
    return is_right


def main(arguments: argparse.Namespace, check: Callable[[argparse.Namespace, Path], bool]) -> None:
    """Runs a benchmark in a temporary folder, and exits with its verdict."""
    try:
        with tempfile.TemporaryDirectory() as folder:
            is_right = check(arguments, Path(folder))
    except FAILURES as error:
        sys.exit(str(error))
    sys.exit(None if is_right else "A query failed, or its answer differs from DuckDB's.")


if __name__ == "__main__":
    main(parse_arguments(), compare)
