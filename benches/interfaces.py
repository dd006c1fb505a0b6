#!/usr/bin/env python3
"""Times a workload's hot queries through Rust, the Python package and the server.

Each has a process of its own, in `require` mode with compiled kernels, and all must give Rust's
answers. Python's time ends with a pyarrow table, and the server's when psycopg has every row.
A machine's speed drifts, so the three take turns, and each query has its best round's median.
"""

import argparse
import contextlib
import os
import secrets
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psycopg
import pyarrow
from versus_duckdb import (
    is_same_answer,
    main,
    print_cells,
    run_lanesql,
    total,
    with_kernel_cache,
    workload_parser,
)
from workloads import WORKLOADS, Workload

import lanesql

# By interface, the milliseconds that it may add to 110% of Rust's time.
ALLOWANCES = {"python": 0.5, "server": 2.0}


def parse_arguments() -> argparse.Namespace:
    parser = workload_parser(__doc__)
    parser.add_argument("--runs", type=int, default=7, help="hot runs of each query in a round")
    parser.add_argument("--rounds", type=int, default=4, help="turns of each interface")
    parser.set_defaults(shuffle=False)
    return parser.parse_args()


def setup(workload: Workload) -> list[str]:
    tables = sorted(workload.tables.absolute().iterdir())
    views = [f"CREATE VIEW {table.stem} AS FROM '{table}'" for table in tables]
    return ["SET gpu.mode = 'require'", "SET gpu.kernels = 'compiled'", *views, *workload.setup]


def hot_ms(run: Callable[[str], Any], sql: str, runs: int) -> tuple[float, Any]:
    """The median of the runs after the first, and the last one's answer."""
    times = []
    for _ in range(1 + runs):
        start = time.perf_counter()
        answer = run(sql)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[1:]), answer


@contextlib.contextmanager
def server(arguments: argparse.Namespace, workload: Workload) -> Iterator[psycopg.Connection[Any]]:
    token = secrets.token_hex()
    command = [*arguments.lanesql, "serve", "--listen=127.0.0.1:0", "--allow-dir", workload.tables]
    environment = os.environ | {"LANESQL_TOKEN": token}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment, text=True) as process:
        try:
            url = next(line for line in process.stderr or [] if "Listening" in line).split()[-1]
            with psycopg.connect(url, user="bench", password=token, autocommit=True) as client:
                yield client
        finally:
            process.terminate()


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    workload = WORKLOADS[arguments.workload](arguments)
    workload.write_queries(folder)
    reports: list[Any] = [{"name": name} for name in workload.queries]
    os.environ.update(with_kernel_cache(folder / "kernels"))

    def note(report: Any, interface: str, ms: float) -> None:
        report[interface] = min(ms, report.get(interface, ms))

    def measure(interface: str, run: Callable[[str], Any], table: Callable[[Any], Any]) -> None:
        for statement in setup(workload):
            run(statement)
        for report in reports:
            name = report["name"]
            ms, answer = hot_ms(run, workload.queries[name], arguments.runs)
            note(report, interface, ms)
            wanted = pyarrow.ipc.open_file(folder / f"{name}.arrow").read_all()
            report["rows"] = wanted.num_rows
            report["differs"] = report.get("differs") or not is_same_answer(
                table(answer), wanted, 0
            )

    def fetched(cursor: psycopg.Cursor[Any]) -> Any:
        names = [column.name for column in cursor.description or []]
        return pyarrow.table(list(zip(*cursor.fetchall())) or [() for _ in names], names=names)

    for _ in range(arguments.rounds):
        for report, timed in zip(reports, run_lanesql(arguments, workload, folder)):
            note(report, "hot_ms", timed["hot_ms"])
        with lanesql.connect() as connection:
            measure("python", lambda sql: connection.sql(sql).to_arrow(), lambda table: table)
        with server(arguments, workload) as client:
            measure("server", client.execute, fetched)

    print("| Query | Rows | Rust ms | Python ms | Server ms | Over 110% and the allowance |")
    print("|---|--:|--:|--:|--:|---|")
    for it in reports:
        over = [name for name, ms in ALLOWANCES.items() if it[name] > 1.1 * it["hot_ms"] + ms]
        remark = ", ".join(over + ["differs"] * it["differs"])
        print_cells(it["name"], str(it["rows"]), it["hot_ms"], it["python"], it["server"], remark)
    print_cells("Total", "", *(total(reports, time) for time in ["hot_ms", *ALLOWANCES]), "")
    return not any(report["differs"] for report in reports)


if __name__ == "__main__":
    main(parse_arguments(), compare)
