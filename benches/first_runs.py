#!/usr/bin/env python3
"""Runs each query of a workload once on lanesql and once on DuckDB, and compares the answers.

lanesql has its default settings, one new session, and a kernel cache that holds only the fixed
programs. Both engines load the columns that the queries name beforehand, untimed. With --files they
load nothing, and their set-up counts: for lanesql, the driver's start too.
"""

import argparse
import itertools
import json
import math
import shutil
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import duckdb
from versus_duckdb import (
    is_acceptable,
    judge,
    load_duckdb,
    main,
    print_cells,
    run_duckdb,
    total,
    with_kernel_cache,
    workload_parser,
)
from workloads import WORKLOADS, Workload, made_once, read_table

# The options that the timer has too.
FLAGS = ["fifth", "no-pause", "kernels"]

# The figures of each of the timer's stages, with their headings.
STAGES = {
    "first": {"first_ms": "First ms", "compile_ms": "Compiling ms"},
    "fifth": {"fifth_ms": "Fifth ms", "auto_ms": "Hot ms, auto", "force_ms": "Hot ms, force"},
    "kernels": {"interpreted_ms": "Interpreted ms", "compiled_ms": "Compiled ms"},
}


def parse_arguments() -> argparse.Namespace:
    parser = workload_parser(__doc__)
    add = parser.add_argument
    add("--programs", type=Path, help="a kernel cache to start from; it is made if it is missing")
    add("--calibrate", action="store_true", help="put measured rates in a new kernel cache too")
    add("--fifth", action="store_true", help="also time fifth runs, and hot ones in force mode")
    add("--no-pause", action="store_true", help="leave no time for compiling before fifth runs")
    add("--kernels", action="store_true", help="also time the kernels, interpreted and compiled")
    add("--timeout", default="20", help="the seconds after which lanesql gives a query up")
    return parser.parse_args()


def fresh_kernel_cache(arguments: argparse.Namespace, folder: Path) -> Path:
    """Other processes fill it."""

    def prepare(cache: Path) -> None:
        # The second loads what the first has compiled, as a session will.
        for options in [["--calibrate"] if arguments.calibrate else [], []]:
            command = [*arguments.bench, "prepare", *options]
            subprocess.run(command, env=with_kernel_cache(cache.absolute()), check=True)

    programs = made_once(arguments.programs or folder / "programs", prepare)
    return Path(shutil.copytree(programs, folder / "kernels"))


def cache_statements(workload: Workload) -> Iterator[str]:
    database = duckdb.connect()
    for table in sorted(workload.tables.iterdir()):
        columns = workload.named_columns(read_table(database, table))
        yield f"CACHE TABLE {table.stem} ({', '.join(columns)})"


def print_heading(*names: str) -> None:
    print()
    print_cells("Query", *names)
    print("|---" * (1 + len(names)) + "|")


def remark(line: Any) -> str:
    where = [line.get("error") or line.get("ran_on", ""), *dict.fromkeys(line.get("reasons", []))]
    return "; ".join(where)


def print_stage(stage: str, lines: Iterable[Any]) -> list[Any]:
    """Prints each line as it comes, and gives them all."""
    figures, seen = STAGES[stage], []
    print_heading(*figures.values(), "")
    for line in lines:
        seen.append(line)
        print_cells(line["name"], *(line.get(name, math.nan) for name in figures), remark(line))
    ran = [line for line in seen if "error" not in line]
    print_cells("Total", *(total(ran, name) for name in figures), summary(stage, ran))
    return seen


def summary(stage: str, lines: list[Any]) -> str:
    def near_force(figure: str) -> int:
        return sum(line[figure] <= 1.15 * line["force_ms"] + 1 for line in lines)

    if stage == "kernels":
        ratio = total(lines, "interpreted_ms") / (total(lines, "compiled_ms") or math.nan)
        return f"{ratio:.2f} x"
    if stage == "fifth":
        counts = f"{near_force('fifth_ms')} fifth and {near_force('auto_ms')} hot runs"
        return f"{counts} of {len(lines)} within 15% + 1 ms of force"
    return f"{sum(line['ran_on'] == 'device' for line in lines)} of {len(lines)} on the device"


def run_lanesql(arguments: argparse.Namespace, workload: Workload, folder: Path) -> dict[str, Any]:
    """The timer's lines, by stage. The answers are left beside the queries."""
    command = [*arguments.bench, "first-runs", workload.tables, folder]
    command += ["--timeout", arguments.timeout]
    command += [f"--{flag}" for flag in FLAGS if getattr(arguments, flag.replace("-", "_"))]
    loading = [] if arguments.files else cache_statements(workload)
    for statement in [*workload.setup, *arguments.setup, *loading]:
        command += ["--setup", statement]
    environment = with_kernel_cache(fresh_kernel_cache(arguments, folder))
    stages = {}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        all_lines = map(json.loads, process.stdout or [])
        for stage, lines in itertools.groupby(all_lines, lambda line: line["stage"]):
            if stage == "setup":
                stages[stage] = [next(lines)]
                print(
                    f"lanesql was set up in {total(stages[stage], 'setup_ms'):.0f} ms", flush=True
                )
            else:
                stages[stage] = print_stage(stage, lines)
    if process.returncode != 0:
        sys.exit("lanesql failed")
    return stages


def print_comparison(name: str, lines: list[Any], *remarks: str) -> None:
    ours, theirs = total(lines, "first_ms"), total(lines, "duckdb_ms")
    print_cells(name, ours, theirs, f"{theirs / (ours or math.nan):.2f}", *remarks)


def compare_with_duckdb(
    arguments: argparse.Namespace, workload: Workload, folder: Path, stages: dict[str, Any]
) -> None:
    """Adds DuckDB's time and a verdict to each first run."""
    start = time.perf_counter()
    database = load_duckdb(arguments, workload)
    setup = {"first_ms": stages["setup"][0]["setup_ms"]}
    setup["duckdb_ms"] = 1e3 * (time.perf_counter() - start)
    print_heading("lanesql ms", "DuckDB ms", "Speed-up", "Ran on", "Answer")
    if arguments.files:
        print_comparison("Set-up", [setup], "", "")
    ran = [line for line in stages["first"] if "error" not in line]
    for line in ran:
        line["duckdb_ms"], theirs = run_duckdb(database, workload, line["name"])
        line["answer"] = judge(database, workload, folder, line["name"], theirs)
        print_comparison(line["name"], [line], line["ran_on"], line["answer"])
    slower = sum(line["first_ms"] > line["duckdb_ms"] for line in ran)
    counted = [setup, *ran] if arguments.files else ran
    print_comparison("Total", counted, "", f"{slower} of {len(ran)} slower")


def compare(arguments: argparse.Namespace, folder: Path) -> bool:
    """Whether every query ran, and gave DuckDB's answer where it must."""
    workload = WORKLOADS[arguments.workload](arguments)
    workload.write_queries(folder)
    stages = run_lanesql(arguments, workload, folder)
    if not arguments.no_duckdb:
        compare_with_duckdb(arguments, workload, folder, stages)
    if arguments.json:
        arguments.json.write_text(json.dumps(stages, indent=1))
    lines = itertools.chain.from_iterable(stages.values())
    verdicts = ["FAILED" if "error" in line else line.get("answer", "unchecked") for line in lines]
    return all(is_acceptable(verdict, workload) for verdict in verdicts)


if __name__ == "__main__":
    main(parse_arguments(), compare)
