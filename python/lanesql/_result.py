"""The result of a statement."""

from __future__ import annotations

import html
import itertools
import weakref
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ._frames import read_all
from ._lanesql import Batches, Query, Rows
from .errors import InterfaceError

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Row = tuple[Any, ...]

SHOWN_ROWS = 20
SHOWN_CHARACTERS = 60


class Plan(str):
    """Text that a prompt shows as it is, without quotes."""

    def __repr__(self) -> str:
        return self


class Result:
    """The rows of a query, which runs only when they are asked for, and again each time.

    `fetchone`, `fetchmany` and `fetchall` share one run, and each goes on where the last stopped.
    The result of any other statement is at hand already.
    """

    def __init__(self, query: Query) -> None:
        self._open_query: Query | None = query
        self._runs: weakref.WeakSet[Batches] = weakref.WeakSet()
        self._fetched: Batches | None = None
        self._waiting: deque[Row] = deque()

    @property
    def columns(self) -> list[str]:
        """The columns' names."""
        return [name for name, _ in self._query.columns]

    @property
    def types(self) -> list[str]:
        """The columns' types, as SQL names them."""
        return [sql_type for _, sql_type in self._query.columns]

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return next(iter(self.fetchmany(1)), None)

    def fetchmany(self, size: int = 1) -> list[Row]:
        """The next `size` rows, or as many as are left."""
        self._wait_for(size)
        return [self._waiting.popleft() for _ in range(min(size, len(self._waiting)))]

    def fetchall(self) -> list[Row]:
        """All the rows that `fetchone` and `fetchmany` have not given. The next fetch starts over."""
        run, self._fetched = self._fetched or self._start(), None
        waiting, self._waiting = self._waiting, deque()
        rows = run.take(None).tuples()
        return [*waiting, *rows] if waiting else rows

    def __iter__(self) -> Iterator[Row]:
        """The rows of a new run, which are computed as they are taken."""
        run = self._start()
        return itertools.chain.from_iterable(iter(lambda: run.take(1).tuples(), []))

    def to_arrow(self) -> pyarrow.Table:
        """All the rows as a pyarrow table."""
        return read_all(self._start().take(None))

    def to_pandas(self) -> pandas.DataFrame:
        """All the rows as a pandas frame. Decimals stay exact, as `decimal.Decimal`."""
        frame: pandas.DataFrame = self.to_arrow().to_pandas(date_as_object=False)
        return frame

    def to_polars(self) -> polars.DataFrame:
        """All the rows as a Polars frame."""
        import polars

        return polars.DataFrame(self._query.with_distinct_names().start().take(None))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """A new run as a stream of Arrow batches, for any library that reads those."""
        return self._start().export()

    def explain(self, analyze: bool = False) -> str:
        """The plan, which says what runs on the device and why the rest does not.

        With `analyze` the query runs, and the plan has its times and counts.
        """
        return Plan(self._query.explain(analyze).start().take(None).tuples()[-1][1])

    def close(self) -> None:
        """Stops its runs and lets their memory go."""
        for run in list(self._runs):
            run.close()
        self._open_query, self._fetched = None, None
        self._waiting.clear()

    def __repr__(self) -> str:
        if self._open_query is None or not self.columns:
            return "<lanesql.Result>"
        lines, summary = self._preview()
        widths = [max(map(len, cells)) for cells in zip(*lines)]
        lines.insert(2, ["-" * width for width in widths])
        rows = ("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in lines)
        return "\n".join([*rows, summary])

    def _repr_html_(self) -> str:
        if self._open_query is None or not self.columns:
            return ""
        (names, types, *rows), summary = self._preview()

        def line(tag: str, cells: list[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(it)}</{tag}>' for it in cells)}</tr>"

        head, body = line("th", names) + line("td", types), "".join(line("td", it) for it in rows)
        # The classes keep a notebook from taking text between dollar signs for a formula.
        table = '<table class="tex2jax_ignore mathjax_ignore">'
        return f"{table}<thead>{head}</thead><tbody>{body}</tbody></table><p>{summary}</p>"

    @property
    def _query(self) -> Query:
        if self._open_query is None:
            raise InterfaceError("the result or its connection is closed")
        return self._open_query

    def _start(self) -> Batches:
        run = self._query.start()
        self._runs.add(run)
        return run

    def _wait_for(self, rows: int) -> None:
        run = self._fetched = self._fetched or self._start()
        while len(self._waiting) < rows and (more := run.take(1).tuples()):
            self._waiting.extend(more)

    def _preview(self) -> tuple[list[list[str]], str]:
        """The names, the types and the first rows as text, and a line that counts those rows."""
        rows: Rows = self._query.limit(SHOWN_ROWS + 1).start().take(None)
        names, *texts = rows.texts()
        count = len(texts)
        summary = f"{count} row{'s' * (count != 1)}" if count <= SHOWN_ROWS else "and more rows"
        lines = [names, [sql_type.lower() for sql_type in self.types], *texts[:SHOWN_ROWS]]
        return [[_shortened(cell) for cell in cells] for cells in lines], summary


def _shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…"
