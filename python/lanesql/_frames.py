"""Finds frames among a caller's variables, and exports their columns as Arrow streams."""

import itertools
import re
import sys
import weakref
from collections.abc import Iterable
from datetime import datetime
from types import FrameType
from typing import Any

from ._lanesql import Imported
from .errors import ProgrammingError


def read_all(stream: object) -> Any:
    """A pyarrow table. `pyarrow.table` would first import pandas, which takes half a second."""
    import pyarrow

    return pyarrow.RecordBatchReader.from_stream(stream).read_all()


class Source:
    """Any object that has `__arrow_c_stream__`. The native table calls these methods."""

    def __init__(self, frame: Any, imported: Imported) -> None:
        self.frame = frame
        self.imported = imported

    def heading(self) -> object:
        """A stream that has the frame's columns. Its rows are not read."""
        return self.frame

    def export(self, columns: list[int]) -> object:
        """A stream of the present values of the columns at these positions."""
        return read_all(self.frame).select(columns)

    def size(self) -> int:
        """Roughly its bytes."""
        return int(getattr(self.frame, "nbytes", 0))


class PolarsSource(Source):
    def heading(self) -> object:
        return self._plain(sys.modules["polars"].DataFrame(schema=self.frame.collect_schema()))

    def export(self, columns: list[int]) -> object:
        if _is_a(self.frame, "polars", "DataFrame"):
            return self._plain(self.frame.to_series(position) for position in columns)
        return self._plain(self.frame.select(sys.modules["polars"].nth(columns)).collect())

    def size(self) -> int:
        return int(self.frame.estimated_size()) if _is_a(self.frame, "polars", "DataFrame") else 0

    @staticmethod
    def _plain(columns: Iterable[Any]) -> object:
        """A frame without the types that only Polars has, or that it exports in a form of its own."""
        polars = sys.modules["polars"]
        wide = polars.Decimal(38, 0)
        stand_ins = {"Null": polars.String, "List(Null)": polars.List(polars.String)}
        stand_ins |= {"Int128": wide, "UInt128": wide}

        def plain(column: Any) -> Any:
            if column.dtype == polars.Object:
                return polars.Series([it if it is None else str(it) for it in column], dtype=str)
            return column.cast(stand_ins.get(str(column.dtype), column.dtype))

        return polars.DataFrame({column.name: plain(column) for column in columns})


class PandasSource(Source):
    """It converts only the columns that are read, and leaves out the index."""

    def heading(self) -> object:
        # The type of a column of objects depends on its values.
        columns = (column for _, column in self.frame.items())
        arrays = [_array(it if it.dtype == object else it.iloc[:0])[:0] for it in columns]
        return self._table(arrays, range(len(arrays)))

    def export(self, columns: list[int]) -> object:
        return self._table([_array(self.frame.iloc[:, position]) for position in columns], columns)

    def size(self) -> int:
        return int(self.frame.memory_usage(index=False).sum())

    def _table(self, arrays: list[Any], columns: Iterable[int]) -> object:
        """As in SQL, the second column that is called `id` becomes `id_1`."""
        import pyarrow

        names: dict[str, None] = {}
        for name in map(str, self.frame.columns):
            numbered = (f"{name}_{number}" if number else name for number in itertools.count())
            names[next(it for it in numbered if it not in names)] = None
        in_order = list(names)
        return pyarrow.table(arrays, names=[in_order[position] for position in columns])


def _array(column: Any) -> Any:
    """A pandas column in Arrow's form. One that has no type in SQL becomes text."""
    import pyarrow

    pandas = sys.modules["pandas"]
    if isinstance(column.dtype, pandas.SparseDtype):
        column = column.sparse.to_dense()
    try:
        array = pyarrow.array(column)
    except (pyarrow.ArrowException, OverflowError):
        array = None
    if array is None or isinstance(column.dtype, pandas.PeriodDtype):
        return pyarrow.array(column.astype("string"))
    is_date = column.dtype == object and pyarrow.types.is_date32(array.type)
    if is_date and any(isinstance(it, datetime) and it is not pandas.NaT for it in column):
        return pyarrow.array(pandas.to_datetime(column))
    if pyarrow.types.is_dictionary(array.type):
        # Codes of eight bits would overflow where columns are put together.
        return array.cast(pyarrow.dictionary(pyarrow.int32(), array.type.value_type))
    return array


def _is_a(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_polars(value: object) -> bool:
    return _is_a(value, "polars", "DataFrame") or _is_a(value, "polars", "LazyFrame")


def is_frame(value: object) -> bool:
    if _is_a(value, "pandas", "Series") or _is_a(value, "polars", "Series"):
        return False
    return hasattr(type(value), "__arrow_c_stream__") or _is_polars(value)


class Frames:
    """Remembers what has been read of each frame, for as long as that frame lives."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Any], Imported, Any]] = {}

    def source(self, frame: Any, is_immutable: bool) -> Source:
        _, imported, rows = self._known.get(id(frame)) or self._learn(frame)
        if is_immutable:
            imported = Imported(is_immutable=True)
        if _is_polars(frame):
            return PolarsSource(frame, imported)
        if _is_a(frame, "pandas", "DataFrame"):
            return PandasSource(frame, imported)
        return Source(frame if rows is None else rows, imported)

    def clear(self) -> None:
        self._known.clear()

    def _learn(self, frame: Any) -> tuple[object, Imported, Any]:
        rows, key, known = None, id(frame), self._known
        # A reader gives its rows only once, so they are kept.
        if hasattr(frame, "read_next_batch") or hasattr(frame, "__next__"):
            rows = read_all(frame)
        try:
            known[key] = (
                weakref.ref(frame, lambda _: known.pop(key, None)),
                Imported(is_immutable=False),
                rows,
            )
        except TypeError:
            return (None, Imported(is_immutable=False), rows)
        return known[key]


def variable(caller: FrameType, name: str, sql: str) -> object:
    """The frame that `sql` calls `name`, which has been put in lower case unless it was quoted."""
    # Before Python 3.12 a comprehension has a frame of its own, without its function's variables.
    while caller.f_code.co_name in ("<listcomp>", "<setcomp>", "<dictcomp>") and caller.f_back:
        caller = caller.f_back
    variables = {**caller.f_globals, **caller.f_locals}
    namesakes = [
        it for it in variables if str(it).lower() == name.lower() and is_frame(variables[it])
    ]
    as_written = [it for it in namesakes if re.search(rf"\b{re.escape(it)}\b", sql)]
    found = as_written or namesakes
    if len(found) > 1:
        raise ProgrammingError(
            f"{name} may be {' or '.join(found)}; register one under another name"
        )
    return variables[found[0]] if found else None
