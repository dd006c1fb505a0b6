#!/usr/bin/env python3
"""Runs TPC-H on lanesql and then on DuckDB, over the same rows, and prints a Markdown table.

DuckDB gets the tables in its own storage, in memory, and all the cores. Its times are hot medians
from SQL text to an Arrow result on the host, as lanesql's are.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb

QUERIES = Path(__file__).parent.parent / "sql/src/bin/lanesql/tpch/queries"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lanesql", default="target/release/lanesql", help="the program")
    parser.add_argument("--sf", type=float, default=10, help="the scale factor")
    parser.add_argument("--dir", type=Path, default=Path("tpch-data"), help="for the Parquet files")
    parser.add_argument("--runs", type=int, default=5, help="hot runs of each query")
    parser.add_argument("--mode", default="require", help="lanesql's gpu.mode")
    parser.add_argument("--baseline", default="datafusion", choices=["datafusion", "none"])
    parser.add_argument("--compress", action="store_true", help="compress DuckDB's tables")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    return parser.parse_args()


def run_lanesql(arguments: argparse.Namespace) -> Any:
    """The report of `lanesql tpch`, whose own table goes to stderr."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = [arguments.lanesql, "tpch", "--json", str(report)]
        for name in ["sf", "dir", "runs", "mode", "baseline"]:
            command += [f"--{name}", str(getattr(arguments, name))]
        try:
            subprocess.run(command, stdout=sys.stderr, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"lanesql failed: {error}")
        return json.loads(report.read_text())


def load_duckdb(folder: Path, compress: bool) -> duckdb.DuckDBPyConnection:
    database = duckdb.connect()
    if compress:
        database.execute("ATTACH ':memory:' AS compressed (COMPRESS); USE compressed")
    for file in sorted(folder.glob("*.parquet")):
        print(f"Loading {file.stem} into DuckDB", file=sys.stderr)
        database.read_parquet(str(file)).create(file.stem)
        database.execute("CHECKPOINT")
    return database


def time_duckdb(database: duckdb.DuckDBPyConnection, sql: str, runs: int) -> tuple[float, int]:
    """The hot median in milliseconds, and the number of rows."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        rows = database.sql(sql).to_arrow_table().num_rows
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:]), rows


def print_row(name: str, queries: list[Any]) -> None:
    ours = sum(query["hot_ms"] for query in queries)
    cells = [name, f"{ours:.1f}"]
    peers = [[query["duckdb_ms"] for query in queries]]
    peers += [[query["baseline"]["hot_ms"] for query in queries if query["baseline"]]]
    for times in peers:
        cells += [f"{sum(times):.1f}", f"{sum(times) / ours:.1f}"] if times else ["-", "-"]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    arguments = parse_arguments()
    report = run_lanesql(arguments)
    database = load_duckdb(arguments.dir / f"sf{arguments.sf:g}", arguments.compress)
    [(threads,)] = database.sql("SELECT current_setting('threads')").fetchall()
    device = report["device"] or "the CPU"
    print(
        f"SF{arguments.sf:g}: lanesql on {device}; DuckDB {duckdb.__version__}, {threads} threads"
    )
    print("\n| Query | lanesql ms | DuckDB ms | Speed-up | DataFusion ms | Speed-up |")
    print("|---|--:|--:|--:|--:|--:|")
    for query in report["queries"]:
        number = query["query"]
        sql = (QUERIES / f"q{number}.sql").read_text()
        sql = sql.replace("{fraction}", f"{0.0001 / arguments.sf:.10f}")
        query["duckdb_ms"], rows = time_duckdb(database, sql, arguments.runs)
        if rows != query["rows"]:
            sys.exit(f"Q{number}: DuckDB gave {rows} rows, and lanesql {query['rows']}")
        print_row(str(number), [query])
    print_row("Total", report["queries"])
    if arguments.json:
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
