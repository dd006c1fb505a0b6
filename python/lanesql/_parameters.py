"""Python's values as a statement's parameters."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from .errors import ProgrammingError

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any] | None
"""A sequence for `?` or `$1`, or a mapping for `$name`."""


def to_arrays(params: Parameters) -> list[tuple[str, object]]:
    """Each parameter's name, with its value as an Arrow array of one row."""
    if params is None:
        return []
    if isinstance(params, str | bytes):
        raise ProgrammingError("params is a list or a dict of values, such as [value]")
    pairs = params.items() if isinstance(params, Mapping) else enumerate(params, 1)
    return [(str(name), _to_array(name, value)) for name, value in pairs]


def _to_array(name: object, value: Any) -> object:
    # It is slow to import, and a statement without parameters can do without.
    import pyarrow

    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        value = Decimal(value)
    try:
        return pyarrow.array([value])
    except (pyarrow.ArrowException, OverflowError, UnicodeError) as error:
        raise ProgrammingError(f"the parameter ${name} has no SQL type: {error}") from None
