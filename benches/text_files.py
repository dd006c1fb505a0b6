#!/usr/bin/env python3
"""Times lanesql and DuckDB on TPC-H's `orders` as CSV and as JSON lines, and prints a Markdown table.

Each engine has its default settings, and the file is in the page cache. A first query is the first
of a new session, and later ones follow it. Each time is a median, and answers are compared.
"""

import argparse
import csv
import re
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path

import duckdb

QUERIES = {
    "sum": "SELECT sum(o_custkey) AS n FROM '{file}'",
    "groups": (
        "SELECT o_orderpriority, count(*) AS n, max(o_totalprice) AS most FROM '{file}' "
        "WHERE o_orderdate >= DATE '1995-01-01' GROUP BY 1 ORDER BY 1"
    ),
}

# Each run's seconds, and the last one's rows.
Runs = tuple[list[float], list[list[str]]]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sf", type=float, default=10, help="the scale factor")
    add("--dir", type=Path, default=Path("tpch-data"), help="for the files")
    add("--runs", type=int, default=5, help="runs of each kind")
    add("--lanesql", type=shlex.split, default="cargo run -q --release --", help="the program")
    return parser.parse_args()


def run_lanesql(program: list[str], mode: str, sql: str, runs: int) -> Runs:
    command = [*program, "--mode", mode, "--format", "csv", "--timer", *["-c", sql] * runs]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    rows = list(csv.reader(done.stdout.splitlines()))
    times = [float(ms) / 1e3 for ms in re.findall(r"^Time: ([\d.]+) ms", done.stderr, re.MULTILINE)]
    return times, rows[1 - len(rows) // runs :]


def run_duckdb(sql: str, runs: int) -> Runs:
    database, times = duckdb.connect(), []
    database.execute("SET enable_progress_bar = false")
    for _ in range(runs):
        start = time.perf_counter()
        rows = database.execute(sql).fetchall()
        times.append(time.perf_counter() - start)
    return times, [[str(value) for value in row] for row in rows]


def text_files(arguments: argparse.Namespace) -> list[Path]:
    """They are written by DuckDB, from the Parquet that `lanesql tpch` generates."""
    generate = ["tpch", "--sf", f"{arguments.sf:g}", "--dir", arguments.dir, "--queries", "4"]
    generate += ["--mode", "off", "--baseline", "none", "--runs", "1"]
    subprocess.run([*arguments.lanesql, *generate], check=True, capture_output=True)
    orders = arguments.dir / f"sf{arguments.sf:g}" / "orders.parquet"
    files = [arguments.dir / f"orders{arguments.sf:g}.{ending}" for ending in ["csv", "jsonl"]]
    for file in files:
        if not file.exists():
            duckdb.execute(f"COPY (FROM '{orders}') TO '{file}'")
    return files


def print_row(what: str, ours: float, theirs: float) -> None:
    print(f"| {what} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f} |", flush=True)


def compare(arguments: argparse.Namespace, file: Path) -> None:
    program, runs = arguments.lanesql, arguments.runs
    label = f"{file.suffix[1:]}, {file.stat().st_size / 1e9:.1f} GB"
    for name, query in QUERIES.items():
        sql = query.format(file=file)
        theirs, answer = run_duckdb(sql, 1 + runs)
        later = statistics.median(theirs[1:])
        their_first = statistics.median(run_duckdb(sql, 1)[0][0] for _ in range(runs))
        firsts = [run_lanesql(program, "auto", sql, 1) for _ in range(runs)]
        off, on_device = (run_lanesql(program, mode, sql, 1 + runs) for mode in ["off", "require"])
        if any(rows != answer for _, rows in [*firsts, off, on_device]):
            sys.exit(f"The answers to {sql} differ.")
        first = statistics.median(times[0] for times, _ in firsts)
        print_row(f"{label}, {name}: first", first, their_first)
        print_row(f"{label}, {name}: later, `off`", statistics.median(off[0][1:]), later)
        print_row(f"{label}, {name}: on the device", statistics.median(on_device[0][1:]), later)

    copy = f"COPY (FROM '{file}') TO '{file}.parquet'"
    theirs = [run_duckdb(copy, 1)[0][0] for _ in range(runs)]
    ours = [run_lanesql(program, "auto", copy, 1)[0][0] for _ in range(runs)]
    # lanesql leaves out the spaces around a value of CSV that has no quotes.
    rows = "SELECT * REPLACE (trim(o_comment) AS o_comment) FROM"
    rest = duckdb.execute(f"{rows} '{file}' EXCEPT ALL {rows} '{file}.parquet' LIMIT 1").fetchall()
    if rest:
        sys.exit(f"The copy lacks {rest}.")
    print_row(f"{label}, COPY to Parquet", statistics.median(ours), statistics.median(theirs))


def main() -> None:
    arguments = parse_arguments()
    files = text_files(arguments)
    print("| Query | lanesql s | DuckDB s | Ratio |\n|---|--:|--:|--:|")
    for file in files:
        compare(arguments, file)


if __name__ == "__main__":
    main()
