"""The cursor of the DB-API."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator
from types import FrameType

from ._parameters import Parameters
from ._result import Result, Row
from .errors import InterfaceError, ProgrammingError

Run = Callable[[str, Parameters, FrameType], tuple[Result, int | None]]
"""Gives a statement's result and, if it has changed rows, their number."""


class Cursor:
    """Runs statements and fetches their rows, as PEP 249 says."""

    def __init__(self, run: Run) -> None:
        self._run: Run | None = run
        self._result: Result | None = None
        self._is_drained = False
        self.rowcount = -1
        """How many rows the last statement has changed, or -1."""
        self.arraysize = 1
        """How many rows `fetchmany` gives by default."""

    @property
    def description(self) -> list[tuple[str, str, None, None, None, None, None]] | None:
        """Each column's name and SQL type, or None if the last statement gave no rows."""
        if self._result is None:
            return None
        columns = zip(self._result.columns, self._result.types)
        return [(name, sql_type, None, None, None, None, None) for name, sql_type in columns]

    def execute(self, query: str, params: Parameters = None) -> Cursor:
        """Runs a statement, and a query up to its first rows."""
        return self._execute(query, params, sys._getframe(1))

    def executemany(self, query: str, all_params: Iterable[Parameters]) -> Cursor:
        """Runs a statement once for each set of values. Inserting from a frame is far faster."""
        caller = sys._getframe(1)
        counts = [self._execute(query, params, caller).rowcount for params in all_params]
        self.rowcount = -1 if -1 in counts else sum(counts)
        return self

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """The next `size` rows, or as many as are left."""
        result = self._rows()
        return (
            [] if self._is_drained else result.fetchmany(self.arraysize if size is None else size)
        )

    def fetchall(self) -> list[Row]:
        """The rows that are left."""
        result, was_drained, self._is_drained = self._rows(), self._is_drained, True
        return [] if was_drained else result.fetchall()

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetchone, None)

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as the DB-API allows."""

    def setoutputsize(self, size: object, column: object = None) -> None:
        """Does nothing, as the DB-API allows."""

    def close(self) -> None:
        """Stops the last query."""
        self._forget_result()
        self._run = None

    def __enter__(self) -> Cursor:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _execute(self, query: str, params: Parameters, caller: FrameType) -> Cursor:
        if self._run is None:
            raise InterfaceError("the cursor is closed")
        self._forget_result()
        result, count = self._run(query, params, caller)
        if count is not None:
            self.rowcount = count
        elif result.columns:
            result._wait_for(1)
            self._result = result
        return self

    def _rows(self) -> Result:
        if self._result is None:
            raise ProgrammingError("the last statement gave no rows to fetch")
        return self._result

    def _forget_result(self) -> None:
        if self._result is not None:
            self._result.close()
        self._result, self._is_drained, self.rowcount = None, False, -1
