"""Python's values as a statement's parameters."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, TypeAlias

from .errors import ProgrammingError

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any] | None
"""A sequence for `?` or `$1`, or a mapping for `$name`."""


def to_values(params: Parameters) -> list[tuple[str, object]]:
    """Each parameter's name, with its value as it is or, if it is not plain, as an array of one row."""
    if params is None:
        return []
    if isinstance(params, str | bytes):
        raise ProgrammingError("params is a list or a dict of values, such as [value]")
    pairs = params.items() if isinstance(params, Mapping) else enumerate(params, 1)
    return [(str(name), _to_value(name, value)) for name, value in pairs]


def _to_value(name: object, value: Any) -> object:
    if value is None or type(_plain(value)) in (bool, int, float, str):
        return _plain(value)
    # It is slow to import.
    import pyarrow

    try:
        return pyarrow.array([_plain(value)])
    except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
        raise ProgrammingError(f"the parameter ${name} has no SQL type: {error}") from None


def _plain(value: Any) -> Any:
    """What pyarrow would refuse or misread, as a value that it takes."""
    if isinstance(value, list | tuple):
        return [_plain(element) for element in value]
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return Decimal(value)
    # By their names, pandas and NumPy need not be imported.
    match type(value).__name__:
        case "UUID":
            return str(value)
        case "NAType" | "NaTType":
            return None
        case "datetime64":
            return value.astype("datetime64[us]").item()
    return value
