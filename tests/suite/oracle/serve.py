"""Runs a statement in DuckDB for each line of JSON that it reads, and prints its error or null."""

import json
import sys
import threading

import duckdb

# DuckDB takes many minutes over a rare random statement. That one then has no answer to compare with.
PATIENCE_SECONDS = 20


def connect():
    database = duckdb.connect(config={"threads": 1})
    database.execute("SET enable_progress_bar = false")
    return database


database = connect()
for line in sys.stdin:
    watchdog = threading.Timer(PATIENCE_SECONDS, database.interrupt)
    watchdog.start()
    try:
        database.execute(json.loads(line))
        failure = None
    except duckdb.Error as error:
        failure = str(error)
        if isinstance(error, duckdb.FatalException | duckdb.InternalException):
            database = connect()
    watchdog.cancel()
    print(json.dumps(failure), flush=True)
