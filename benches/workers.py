#!/usr/bin/env python3
"""Runs `lanesql tpch` with so many workers on this machine, and prints a Markdown table.

The client has no OpenCL driver, and a count of 0 is a run without workers. Arguments that are not
listed here go to `lanesql tpch`, such as `--sf 10 --mode require`.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("counts", type=int, nargs="+", help="the workers of each run")
    add("--dir", type=Path, default=Path("tpch-data"), help="for the Parquet files")
    add("--worker", type=shlex.split, default="", help="more options for each worker")
    add("--lanesql", type=shlex.split, default="cargo run -q --release --", help="the program")
    return parser.parse_known_args()


@contextmanager
def worker(arguments: argparse.Namespace) -> Iterator[str]:
    """Its URL, for as long as it runs."""
    command = [*arguments.lanesql, "worker", "--listen", "127.0.0.1:0", *arguments.worker]
    command += ["--allow-dir", arguments.dir]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or []:
                print(line, end="", file=sys.stderr)
                if line.startswith("Listening on "):
                    yield line.split()[-1]
                    # A query goes on without a lost worker, so its figures would be those of fewer.
                    if process.poll() is not None:
                        sys.exit(f"a worker died: {process.communicate()[1]}")
                    return
            sys.exit("a worker did not start")
        finally:
            process.kill()


def run(arguments: argparse.Namespace, options: list[str], count: int) -> list[Any]:
    """A report on each query."""
    with ExitStack() as stack:
        report = Path(stack.enter_context(tempfile.TemporaryDirectory()), "report.json")
        command = [*arguments.lanesql, "tpch", "--dir", arguments.dir, "--json", report, *options]
        environment = dict(os.environ)
        if urls := [stack.enter_context(worker(arguments)) for _ in range(count)]:
            command += ["--workers", ",".join(urls)]
            environment["OCL_ICD_VENDORS"] = "/nonexistent/"
            environment.pop("OCL_ICD_FILENAMES", None)
        if subprocess.call(command, env=environment, stdout=sys.stderr) != 0:
            sys.exit(f"lanesql failed with {count} workers")
        return list(json.loads(report.read_text())["queries"])


def main() -> None:
    arguments, options = parse_arguments()
    arguments.dir.mkdir(parents=True, exist_ok=True)
    columns = {}
    for count in arguments.counts:
        queries = run(arguments, options, count)
        columns[f"Hot with {count}, ms"] = [query["hot_ms"] for query in queries]
        if count > 1:
            shuffled = [query["shuffled_bytes"] / 1e6 for query in queries]
            columns[f"Shuffled among {count}, MB"] = shuffled
    print("| Query |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    names = [query["query"] for query in queries] + ["Total"]
    totalled = ([*column, sum(column)] for column in columns.values())
    for name, *figures in zip(names, *totalled, strict=True):
        print(f"| {name} |", " | ".join(f"{figure:.2f}" for figure in figures), "|")


if __name__ == "__main__":
    main()
