"""A connection: tables, settings, and the means to query them."""

from __future__ import annotations

import re
import sys
import weakref
from collections.abc import Sequence
from types import FrameType

from . import _frames, _lanesql
from ._cursor import Cursor
from ._parameters import Parameters, to_values
from ._reporter import Reporter
from ._result import Result
from .errors import Error, InterfaceError, NotSupportedError, ProgrammingError

GPU_SETTINGS = ("cache", "device", "kernels", "mode", "parquet", "profile")

# These, and any name with dots in it, are as in SQL.
OWN_SETTINGS = ("memory_limit", "threads", "timezone")


def connect(
    *,
    progress: bool | None = None,
    workers: Sequence[str] = (),
    token: str | None = None,
    **settings: str | int | bool,
) -> Connection:
    """A new connection, with tables of its own. It starts no driver until it meets large data.

    The `settings` are those of `SET`, such as `threads=8` or `memory_limit="8GB"`. Write
    `gpu.memory_limit` as `gpu_memory_limit`, and `gpu.mode` as `gpu_mode` or just `mode`.

    `progress` says whether long work shows a bar. By default it does on a terminal and in a
    notebook. With `workers`, and their `token`, queries run in those processes.
    """
    connection = Connection(_lanesql.Session(Reporter(progress), list(workers), token))
    for keyword, value in settings.items():
        name = f"gpu.{keyword}" if keyword in GPU_SETTINGS else re.sub("^gpu_", "gpu.", keyword)
        if name.lower() not in OWN_SETTINGS and not re.fullmatch(r"\w+(\.\w+)+", name):
            raise ProgrammingError(f"there is no setting {keyword}")
        connection.sql(f"SET {name} = ?", [value])
    return connection


class Connection:
    """What `connect` returns. Threads may share it."""

    def __init__(self, session: _lanesql.Session) -> None:
        self._open_session: _lanesql.Session | None = session
        self._frames = _frames.Frames()
        self._results: weakref.WeakSet[Result] = weakref.WeakSet()
        self._has_uncommitted_changes = False

    def sql(self, query: str, params: Parameters = None) -> Result:
        """Plans a query, which runs when its rows are asked for. Any other statement runs at once.

        `params` are the values of `?` or `$1` in a list, or of `$name` in a dict. A name that no
        table has may be that of a variable which holds a frame or a result. Of several
        statements, the last gets the parameters and gives the result.
        """
        return self._run(query, params, sys._getframe(1))

    def register(self, name: str, frame: object, *, immutable: bool = False) -> None:
        """Makes a table of anything that has `__arrow_c_stream__`, without a copy.

        Each query sees the frame as it is then. Any table of this name is replaced.

        `immutable` is a promise that nothing will write to the frame's memory, which saves checking
        that for each query. Polars and Arrow never do, but a NumPy array under them may.
        """
        if not _frames.is_frame(frame):
            raise TypeError(
                f"{type(frame).__name__} is no frame, which is a table with __arrow_c_stream__"
            )
        self._session.register(name, self._source(frame, immutable))

    def unregister(self, name: str) -> None:
        """Drops the table of this name, if there is one."""
        self._session.register(name, None)

    def prepare_device(self) -> None:
        """Starts the GPU now. The first time on a machine, it also compiles and measures for a while.

        No query needs this: the CPU answers until the device is ready.
        """
        self._session.prepare_device()

    def wait_for_background_work(self) -> None:
        """Waits until no column is being loaded and no kernel compiled, as a benchmark should."""
        self._session.wait_for_background_work()

    def cursor(self) -> Cursor:
        """A cursor of the DB-API."""
        return Cursor(self._run_for_cursor)

    def execute(self, query: str, params: Parameters = None) -> Cursor:
        """Runs a statement on a new cursor, and returns that."""
        return self.cursor()._execute(query, params, sys._getframe(1))

    def commit(self) -> None:
        """There are no transactions: each statement has taken effect already."""
        self._has_uncommitted_changes = False

    def rollback(self) -> None:
        """Fails if a cursor has changed rows since the last `commit`, since those stay."""
        if self._has_uncommitted_changes:
            self.commit()
            raise NotSupportedError("there are no transactions, so the changed rows stay")

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._open_session is None

    def close(self) -> None:
        """Drops its tables and results, and frees the device's memory.

        All connections share the device's cache, so the others load their columns again.
        """
        session, self._open_session = self._open_session, None
        for result in list(self._results):
            result.close()
        self._frames.clear()
        if session is not None:
            session.release_memory()

    def __enter__(self) -> Connection:  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def _session(self) -> _lanesql.Session:
        if self._open_session is None:
            raise InterfaceError("the connection is closed")
        return self._open_session

    def _source(self, frame: object, is_immutable: bool = False) -> object:
        if isinstance(frame, Result):
            return frame._query
        source = self._frames.source(frame, is_immutable)
        self._session.expect(source.size())
        return source

    def _run(self, text: str, params: Parameters, caller: FrameType) -> Result:
        def find(name: str) -> object:
            frame = _frames.variable(caller, name, text)
            return None if frame is None else self._source(frame)

        statements = (";" in text and _lanesql.split(text)) or [(text, 1)]
        start = 0
        for number, (statement, line) in enumerate(statements, 1):
            start, is_last = text.index(statement, start), number == len(statements)
            try:
                values = to_values(params if is_last else None)
                result = Result(self._session.execute(statement, line, values, find))
            except Error as error:
                _locate(error, text, start)
                raise
            start += len(statement)
        self._results.add(result)
        return result

    def _run_for_cursor(
        self, text: str, params: Parameters, caller: FrameType
    ) -> tuple[Result, int | None]:
        result = self._run(text, params, caller)
        if result.columns != ["count"] or not _lanesql.gives_count(text):
            return result, None
        self._has_uncommitted_changes = True
        return result, result.fetchall()[0][0]


def _locate(error: Error, text: str, start: int) -> None:
    """Turns its position in the statement at `start` into its place in the whole `text`."""
    if error.position is not None:
        error.position += start
        *earlier, own = text[: error.position].split("\n")
        error.line, error.column = len(earlier) + 1, len(own) + 1
