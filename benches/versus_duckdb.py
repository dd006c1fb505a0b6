#!/usr/bin/env python3
"""Runs a workload on lanesql and then on DuckDB, compares the answers, and prints a Markdown table.

lanesql is in `require` mode, caches the columns that it reads, and starts with no compiled kernel.
DuckDB gets the tables in its own storage, in memory, and all the cores. With --files, both read the
Parquet files in every run instead. Times are hot medians from SQL text to an Arrow result on the host.
"""

import argparse
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow  # type: ignore[import-untyped]
from workloads import FAILURES, WORKLOADS, read_table, shuffled

TIMES = ["first_ms", "planning_ms", "kernel_ms", "hot_ms", "duckdb_ms"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("workload", choices=WORKLOADS)
    add("--sf", type=float, default=10, help="the scale factor; of the log, in 10^7 rows")
    add("--dir", type=Path, default=Path("tpch-data"), help="for the Parquet files")
    add("--runs", type=int, default=5, help="hot runs of each query")
    add("--files", action="store_true", help="make both engines read the files in every run")
    add("--shuffle", action="store_true", help="give lanesql the rows in a random order")
    add("--compress", action="store_true", help="compress DuckDB's tables")
    add("--no-duckdb", action="store_true", help="only time lanesql")
    add("--json", type=Path, help="a file for each query's figures, as side_by_side.py reads them")
    add("--tpcds-queries", type=Path, help="the folder of q1.sql to q99.sql")
    add("--lanesql", type=shlex.split, default="cargo run -q --release --", help="the program")
    add("--bench", type=shlex.split, default="cargo bench -q --bench engine --", help="its timer")
    return parser.parse_args()


def run_lanesql(arguments: argparse.Namespace, tables: Path, queries: Path) -> list[Any]:
    """A report on each query. Its answer is left beside its text."""
    command = [*arguments.bench, "queries", tables, queries, "--runs", str(arguments.runs)]
    command += ["--files"] if arguments.files else []
    # NVIDIA's driver has a cache of its own.
    caches = dict.fromkeys(["LANESQL_CACHE_DIR", "CUDA_CACHE_PATH"], str(queries / "kernels"))
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | caches)
    reports = []
    for line in process.stdout or []:
        reports.append(json.loads(line))
        print(reports[-1]["name"], reports[-1].get("error", "ran"), file=sys.stderr, flush=True)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("lanesql failed")
    compiling = sum(report.get("compile_ms", 0) for report in reports) / 1e3
    print(
        f"{tables.name} on {reports[-1]['device']}: {reports[-1]['cached_bytes'] / 1e9:.1f} GB of "
        f"columns, at most {usage.ru_maxrss / 1e6:.1f} GB on the host, {compiling:.1f} s compiling"
    )
    return reports


def load_duckdb(
    arguments: argparse.Namespace, tables: Path, queries: str
) -> duckdb.DuckDBPyConnection:
    """Without the columns that no query names."""
    database = duckdb.connect()
    # lanesql keeps the files' footers too.
    database.execute("SET parquet_metadata_cache = true")
    if arguments.compress:
        database.execute("ATTACH ':memory:' AS compressed (COMPRESS); USE compressed")
    words = set(re.findall(r"\w+", queries.lower()))
    for table in sorted(tables.iterdir()):
        rows = read_table(database, table)
        if arguments.files:
            rows.create_view(table.stem)
            continue
        print(f"Loading {table.stem} into DuckDB", file=sys.stderr, flush=True)
        named = [column for column in rows.columns if column in words]
        rows.select(*(named or rows.columns)).create(table.stem)
        database.execute("CHECKPOINT")
    [(threads,)] = database.sql("SELECT current_setting('threads')").fetchall()
    print(f"DuckDB {duckdb.__version__}, {threads} threads")
    return database


def time_duckdb(database: duckdb.DuckDBPyConnection, sql: str, runs: int) -> tuple[float, Any]:
    """The hot median in milliseconds, and the answer."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        answer = database.sql(sql).to_arrow_table()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:]), answer


def is_same_value(ours: Any, theirs: Any) -> bool:
    """DuckDB's quotients are floats, where DataFusion's decimals are cut off after a few places."""
    if ours is None or not isinstance(theirs, float):
        return bool(ours == theirs)
    last_place = 10.0 ** int(ours.as_tuple().exponent) if isinstance(ours, Decimal) else 0.0
    return math.isclose(ours, theirs, rel_tol=1e-9, abs_tol=last_place)


def is_same_answer(ours: Any, theirs: Any) -> bool:
    """In any order, since rows may tie. They are paired by the columns that are exact."""
    if ours.shape != theirs.shape:
        return False
    exact = [not pyarrow.types.is_floating(column.type) for column in theirs.columns]
    keys = sorted(range(len(exact)), key=lambda column: not exact[column])

    def rows(answer: Any) -> list[Any]:
        unsorted = zip(*(answer.column(key).to_pylist() for key in keys))
        return sorted(unsorted, key=lambda row: [(value is None, value) for value in row])

    return all(all(map(is_same_value, a, b)) for a, b in zip(rows(ours), rows(theirs)))


def print_row(name: str, reports: list[Any], remark: str) -> None:
    sums = {time: sum(report.get(time, math.nan) for report in reports) for time in TIMES}
    numbers = [*sums.values(), sums["duckdb_ms"] / (sums["hot_ms"] or math.nan)]
    cells = ["-" if math.isnan(number) else f"{number:.1f}" for number in numbers]
    print(f"| {' | '.join([name, *cells, remark])} |", flush=True)


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    """Whether every query ran, and gave DuckDB's answer where it must."""
    workload = WORKLOADS[arguments.workload](arguments)
    for name, sql in workload.queries.items():
        (folder / f"{name}.sql").write_text(sql)
    tables = shuffled(workload.tables) if arguments.shuffle else workload.tables
    reports = run_lanesql(arguments, tables, folder)
    texts = " ".join(workload.queries.values())
    peer = None if arguments.no_duckdb else load_duckdb(arguments, workload.tables, texts)

    print(
        "\n| Query | First ms | Planning ms | Kernels ms | Hot ms | DuckDB ms | Speed-up | Answer |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    is_right = True
    for report in reports:
        name, verdict = report["name"], "FAILED" if "error" in report else "unchecked"
        if peer and "error" not in report:
            report["duckdb_ms"], theirs = time_duckdb(peer, workload.queries[name], arguments.runs)
            ours = pyarrow.ipc.open_file(folder / f"{name}.arrow").read_all()
            verdict = "same" if is_same_answer(ours, theirs) else "differs"
        is_right &= verdict != "FAILED" and not (verdict == "differs" and workload.has_one_answer)
        report["answer"] = verdict
        print_row(name.lstrip("0"), [report], verdict)
    print_row("Total", [report for report in reports if "error" not in report], "")
    if arguments.json:
        arguments.json.write_text(json.dumps(reports, indent=1))
    return is_right


def main() -> None:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as folder:
            is_right = compare(arguments, Path(folder))
    except FAILURES as error:
        sys.exit(str(error))
    sys.exit(None if is_right else "A query failed, or its answer differs from DuckDB's.")


if __name__ == "__main__":
    main()
