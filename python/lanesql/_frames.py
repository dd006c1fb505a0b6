"""Finds frames among a caller's variables, and exports their columns as Arrow streams."""

import sys
import weakref
from types import FrameType
from typing import Any

from ._lanesql import Imported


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
        import pyarrow

        return pyarrow.table(self.frame).select(columns)

    def size(self) -> int:
        """Roughly its bytes."""
        return int(getattr(self.frame, "nbytes", 0))


class PolarsSource(Source):
    def heading(self) -> object:
        return sys.modules["polars"].DataFrame(schema=self.frame.collect_schema())

    def export(self, columns: list[int]) -> object:
        if _is_a(self.frame, "polars", "DataFrame"):
            return self.frame[:, columns]
        return self.frame.select(sys.modules["polars"].nth(columns)).collect()

    def size(self) -> int:
        return int(self.frame.estimated_size()) if _is_a(self.frame, "polars", "DataFrame") else 0


class PandasSource(Source):
    """It converts only the columns that are read, and leaves out the index."""

    def heading(self) -> object:
        # The type of a column of objects depends on its values.
        columns = (column for _, column in self.frame.items())
        return self._table([it if it.dtype == object else it.iloc[:0] for it in columns])

    def export(self, columns: list[int]) -> object:
        return self._table([self.frame.iloc[:, position] for position in columns])

    def size(self) -> int:
        return int(self.frame.memory_usage(index=False).sum())

    def _table(self, columns: list[Any]) -> object:
        import pyarrow

        arrays = [self._array(column) for column in columns]
        rows = min(map(len, arrays), default=0)
        names = [str(column.name) for column in columns]
        return pyarrow.table([array[:rows] for array in arrays], names=names)

    @staticmethod
    def _array(column: Any) -> Any:
        import pyarrow

        try:
            array = pyarrow.array(column)
        except (pyarrow.ArrowInvalid, pyarrow.ArrowTypeError):
            # Its objects are of mixed types.
            array = pyarrow.array(column.astype("string"))
        if pyarrow.types.is_dictionary(array.type):
            # Codes of eight bits would overflow where columns are put together.
            return array.cast(pyarrow.dictionary(pyarrow.int32(), array.type.value_type))
        return array


def _is_a(value: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_polars(value: object) -> bool:
    return _is_a(value, "polars", "DataFrame") or _is_a(value, "polars", "LazyFrame")


def is_frame(value: object) -> bool:
    return hasattr(type(value), "__arrow_c_stream__") or _is_polars(value)


class Frames:
    """Remembers what has been read of each frame, for as long as that frame lives."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[weakref.ref[Any], Imported, Any]] = {}

    def source(self, frame: Any) -> Source:
        _, imported, rows = self._known.get(id(frame)) or self._learn(frame)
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
            import pyarrow

            rows = pyarrow.table(frame)
        try:
            known[key] = (weakref.ref(frame, lambda _: known.pop(key, None)), Imported(), rows)
        except TypeError:
            return (None, Imported(), rows)
        return known[key]


def variable(caller: FrameType, name: str) -> object:
    """The frame that has this name. SQL puts names in lower case, so it may differ in case alone."""
    # Before Python 3.12 a comprehension has a frame of its own, without its function's variables.
    while caller.f_code.co_name in ("<listcomp>", "<setcomp>", "<dictcomp>") and caller.f_back:
        caller = caller.f_back
    for scope in (caller.f_locals, caller.f_globals):
        names = [name] if name in scope else [it for it in list(scope) if str(it).lower() == name]
        if len(names) == 1:
            return scope[names[0]] if is_frame(scope[names[0]]) else None
    return None
