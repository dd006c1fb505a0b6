"""Runs a statement in DuckDB for each line of JSON that it reads, and prints its error or null."""

import json
import sys

import duckdb

database = duckdb.connect(config={"threads": 1})
for line in sys.stdin:
    try:
        database.execute(json.loads(line))
        failure = None
    except duckdb.Error as error:
        failure = str(error)
        if isinstance(error, duckdb.FatalException | duckdb.InternalException):
            database = duckdb.connect(config={"threads": 1})
    print(json.dumps(failure), flush=True)
