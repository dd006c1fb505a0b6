"""The exceptions that lanesql raises. They are those of the DB-API, and two more."""


class Warning(Exception):
    """The DB-API has this class, and lanesql never raises it."""


class Error(Exception):
    """The base of all the others. Where the place in the SQL is known, these three give it."""

    position: int | None = None
    """How many characters come before it."""
    line: int | None = None
    """Its line, counted from 1."""
    column: int | None = None
    """Its column, counted from 1."""


class InterfaceError(Error):
    """A connection or a result was used after it had been closed."""


class DatabaseError(Error):
    """A statement has failed."""


class ProgrammingError(DatabaseError):
    """A statement cannot be planned: a name is unknown, or a type or a setting does not fit."""


class ParserError(ProgrammingError):
    """The text is not SQL."""


class DataError(DatabaseError):
    """A value cannot be computed or stored, as after an overflow or with a duplicate key."""


class IntegrityError(DatabaseError):
    """The DB-API has this class. For a broken constraint, lanesql raises `DataError`."""


class NotSupportedError(DatabaseError):
    """It is SQL that lanesql does not have."""


class OperationalError(DatabaseError):
    """A file, a store or the process itself has failed."""


class OutOfMemoryError(OperationalError):
    """A statement needs more memory than its limit."""


class InternalError(DatabaseError):
    """It is a bug in lanesql or DataFusion."""
