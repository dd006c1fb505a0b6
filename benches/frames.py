#!/usr/bin/env python3
"""Times queries over a Polars frame, on lanesql with its default settings and on DuckDB.

Each query gets a new frame, which is registered with both engines, and runs a few times in a row.
"""

import argparse
import sys
import time
from collections.abc import Callable
from typing import Any

import duckdb
import numpy
import polars
from versus_duckdb import is_same_answer, print_cells

import lanesql

QUERIES = {
    "Group-by": "SELECT store, sum(amount), count(*) FROM sales GROUP BY store",
    "Join": "SELECT brand, sum(amount) FROM sales JOIN products USING (product) GROUP BY brand",
}
RUNS = 4


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=10**8)
    add("--queries", nargs="+", choices=QUERIES, default=list(QUERIES))
    add("--cold", action="store_true", help="leave the driver's start to the first query")
    add("--immutable", action="store_true", help="promise lanesql that the frames do not change")
    return parser.parse_args()


def times(run: Callable[[], Any]) -> tuple[list[float], list[Any]]:
    """Each run's milliseconds, and its answer."""
    spent, answers = [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        answers.append(run())
        spent.append(1e3 * (time.perf_counter() - start))
    return spent, answers


def compare(name: str, arguments: argparse.Namespace, ours: lanesql.Connection) -> bool:
    rows = arguments.rows
    random, count = numpy.random.default_rng(rows), max(rows // 100, 1)
    products = polars.DataFrame({"product": range(count), "brand": random.integers(0, 500, count)})
    columns = {"store": random.integers(0, 10_000, rows), "amount": random.random(rows)}
    sales = polars.DataFrame(columns | {"product": random.integers(0, count, rows)})
    theirs = duckdb.connect()
    for table, frame in {"sales": sales, "products": products}.items():
        ours.register(table, frame, immutable=arguments.immutable)
        theirs.register(table, frame)
    our_times, answers = times(lambda: ours.sql(QUERIES[name]).to_arrow())
    their_times, wanted = times(lambda: theirs.sql(QUERIES[name]).to_arrow_table())
    for number, (our_ms, their_ms) in enumerate(zip(our_times, their_times), 1):
        print_cells(name, str(number), our_ms, their_ms, their_ms / our_ms)
    return all(is_same_answer(answer, wanted[0], 0) for answer in answers)


if __name__ == "__main__":
    arguments, connection = parse_arguments(), lanesql.connect()
    if not arguments.cold:
        connection.prepare_device()
    print("| Query | Run | lanesql ms | DuckDB ms | Speed-up |\n|---|--:|--:|--:|--:|")
    results = [compare(name, arguments, connection) for name in arguments.queries]
    sys.exit(None if all(results) else "an answer differs from DuckDB's")
