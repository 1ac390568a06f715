"""The rows of a query on PostgreSQL. Importing this module needs the `postgres` extra."""

import os
import re
from collections.abc import Collection, Generator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import adbc_driver_postgresql.dbapi as driver  # type: ignore[import-untyped]
import numpy as np
import polars as pl
import pyarrow
import pyarrow.types

from featsift.errors import InputError, printable, quoted
from featsift.passwords import split_passwords
from featsift.reading.database_url import POSTGRESQL, with_parameter
from featsift.reading.sources.interrupting import interruptibly
from featsift.reading.sources.query import DATE, check_names, statement, uses_date
from featsift.replay.conversion.values import TRAILING_ZEROS

CONNECT_SECONDS = 30
_BATCH_BYTES = 1 << 22
_MOST_DECIMAL_DIGITS = 38
# The driver holds the whole result of a query that has parameters in memory. So the date is bound in a statement of
# its own, to a setting that lasts for the transaction, and the query reads that setting.
_BIND_DATE, _READ_DATE = "SELECT set_config('featsift.date', $1, true)", "(current_setting('featsift.date')::date)"
# With this, a server on Linux ends the query by itself if our process is killed. Versions before 14 lack it.
_END_WITH_US = """SELECT set_config(name, '1000', true) FROM pg_settings
    WHERE name = 'client_connection_check_interval' AND version() LIKE '%linux%'"""
# The SQLSTATE codes, or their starts, that are no fault of the query.
_LOST = ("08", "57P", "25P03")  # the connection failed, or the server ended it
_PASSING = ("40", "53", "55P03", "58", "72000")  # a conflict or deadlock, no room, a lock, I/O, too old a snapshot
_NO_SUCH_OPERATOR = "42883"
# A failure to connect comes with no SQLSTATE. In any language, a server's lasting refusal names the user, database or
# setting in quotes, and a passing one, as while it starts, does not. The driver's own words are always English.
_REFUSAL = re.compile(r'failed: \S+ ?: {1,2}(?!too many).*["«»“„]|Failed to connect: .*(invalid|URI)')


def postgresql_rows(
    url: str, name: str, query: str, day: str, labels: Collection[str]
) -> Generator[pl.DataFrame, None, None]:
    """`name` is the URL as messages show it. The columns in `labels` keep all their digits."""
    sql = statement(query, "postgresql", _READ_DATE)
    try:
        with _connect(url, name) as connection, connection.cursor() as cursor:
            batches = interruptibly(partial(_start, cursor, sql, day), cursor.adbc_cancel)
            check_names(batches.schema.names)
            with suppress(StopIteration):
                while True:
                    batch = interruptibly(batches.read_next_batch, cursor.adbc_cancel)
                    columns = zip(batch.schema, batch.columns, strict=True)
                    yield pl.DataFrame({field.name: _column(field, array, labels) for field, array in columns})
    except (driver.Error, pyarrow.ArrowException) as error:
        raise _failure(error, name, query) from None


def _start(cursor: Any, sql: str, day: str) -> Any:
    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
    cursor.execute(_END_WITH_US)
    cursor.execute(_BIND_DATE, (day,))
    cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
    cursor.execute(sql)
    # The public `fetch_record_batch` unwraps this reader, and its errors then lose their SQLSTATE.
    return cursor._results.reader


def _failure(error: Exception, name: str, query: str) -> Exception:
    """A flow tries again after an OSError, and not after an InputError."""
    code, why = getattr(error, "sqlstate", None) or "", _reason(error)
    if code.startswith(_LOST) or (not code and isinstance(error, driver.OperationalError)):
        return ConnectionError(f"the connection to {quoted(name)} was lost during the read: {why}. Run again.")
    if code.startswith(_PASSING):
        return OSError(f"{quoted(name)} could not finish the query just now: {why}. Run again.")
    is_date = code == _NO_SUCH_OPERATOR and uses_date(query) and re.search(r"\bdate\b", why)
    advice = f"{DATE} is a date; for text, write {DATE}::text" if is_date else "Correct input.query"
    return InputError(f"the query failed on {quoted(name)}: {why}. {advice}.")


def _connect(url: str, name: str) -> Any:
    url = POSTGRESQL.sub("postgresql://", url, count=1)
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        url = with_parameter(url, "connect_timeout", str(CONNECT_SECONDS))
    # The driver sends and reads text as UTF-8 whatever the database holds. Of two such parameters, the last counts.
    url = with_parameter(url, "client_encoding", "UTF8")
    try:
        return driver.connect(url)
    except driver.Error as error:
        # The driver quotes a URL that it cannot parse.
        said = str(error).replace(url, split_passwords(url)[0])
    why = _reason(said)
    # Raised out here, so that the driver's error is not attached to ours.
    if "no password supplied" in why:
        raise InputError(f"{quoted(name)} needs a password. Set PGPASSWORD, or write USER:${{NAME}}@ in the URL.")
    if _REFUSAL.search(said):
        raise InputError(f"{quoted(name)} cannot be opened: {why}. Check the URL, the user and the password.")
    raise ConnectionError(f"{quoted(name)} cannot be reached: {why}. Check the host and the port.")


def _reason(error: object) -> str:
    """The server's own words, without the driver's around them."""
    line = str(error).strip().partition("\n")[0]
    # The server's words follow its severity, such as ERROR in its own language, a colon and two spaces.
    words = line.partition(":  ")[2] or re.sub(r"^.*\[libpq\] [^:]*: ", "", line)
    return printable(words.rstrip(". "))


def _column(field: Any, array: Any, labels: Collection[str]) -> pl.Series:
    about = field.metadata or {}
    kind = about.get(b"POSTGRESQL:type", b"").decode()
    if kind == "money":
        raise InputError(
            f"column {quoted(field.name)} is of the type money, whose scale depends on the server's locale. "
            "Cast it in the query, with ::numeric."
        )
    column = pl.Series(_plain(array))
    if getattr(array.type, "type_name", None) == "numeric":
        is_label = field.name in labels or any(fnmatchcase(field.name, pattern) for pattern in labels)
        return _numbers(column, int(about.get(b"POSTGRESQL:typmod", -1)), is_label)
    if array.type == pyarrow.uuid():
        return column.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    if kind == "bpchar":
        return column.str.strip_chars_end(" ")  # char(n) is padded with spaces that mean nothing.
    if column.dtype in (pl.Date, pl.Datetime):
        # `infinity` arrives as one of the largest numbers that the type holds.
        limit = 2 * 10**9 if column.dtype == pl.Date else 9 * 10**18
        return column.set(column.to_physical().is_between(-limit, limit).not_().fill_null(False), None)
    return column


def _plain(array: Any) -> Any:
    """With no interval or extension type at any depth, since Polars takes neither."""
    if pyarrow.types.is_list(array.type):
        return pyarrow.ListArray.from_arrays(array.offsets, _plain(array.values), mask=array.is_null())
    if pyarrow.types.is_struct(array.type):
        fields, names = [_plain(field) for field in array.flatten()], [field.name for field in array.type]
        return pyarrow.StructArray.from_arrays(fields, names, mask=array.is_null())
    return _duration(array).to_arrow() if pyarrow.types.is_interval(array.type) else getattr(array, "storage", array)


def _numbers(digits: pl.Series, modifier: int, is_label: bool) -> pl.Series:
    """NUMERIC arrives as text. `modifier` packs its declared precision and scale, and is -1 if it has none."""
    precision, scale = divmod(modifier - 4, 1 << 16)
    digits = digits.replace("nan", None)
    if 0 <= scale <= precision <= _MOST_DECIMAL_DIGITS:
        return digits.cast(pl.Decimal(precision, scale))
    return digits.str.replace(TRAILING_ZEROS, "$1") if is_label else digits.cast(pl.Float64)


def _duration(intervals: Any) -> pl.Series:
    """As PostgreSQL's `extract(epoch ...)` counts: a year is 365.25 days, and a month 30."""
    layout = [("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")]
    parts = np.frombuffer(intervals.buffers()[1], layout, len(intervals), 16 * intervals.offset)
    months = np.fmod(parts["months"], 12)
    hours = (parts["months"] - months) // 12 * np.int64(8766) + (months * 30 + parts["days"].astype(np.int64)) * 24
    column = pl.Series(hours * 3_600_000_000 + parts["nanoseconds"] // 1000)
    return column.set(pl.Series(intervals.is_null()), None).cast(pl.Duration("us"))
