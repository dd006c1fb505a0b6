"""SQL on the GPU, over files and over pandas, Polars and Arrow frames.

>>> import lanesql
>>> lanesql.sql("SELECT sum(value) FROM range(10) WHERE value > ?", params=[7]).fetchall()
[(17,)]

The package is also a DB-API 2.0 module, so `pandas.read_sql` takes its connections.
"""

import atexit
import functools
import sys

from . import _lanesql
from ._connection import Connection, connect
from ._cursor import Cursor
from ._parameters import Parameters
from ._result import Result
from .errors import (
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    OutOfMemoryError,
    ParserError,
    ProgrammingError,
    Warning,
)

__all__ = [
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Error",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "OutOfMemoryError",
    "ParserError",
    "ProgrammingError",
    "Result",
    "Warning",
    "connect",
    "default_connection",
    "sql",
]
__version__ = _lanesql.VERSION

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

atexit.register(_lanesql.shut_down)

_default = functools.cache(connect)


def default_connection() -> Connection:
    """The connection that `sql` uses. If that has been closed, it is a new one."""
    if _default().closed:
        _default.cache_clear()
    return _default()


def sql(query: str, params: Parameters = None) -> Result:
    """As `Connection.sql`, on the default connection."""
    return default_connection()._run(query, params, sys._getframe(1))
