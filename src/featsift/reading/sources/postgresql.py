"""The rows of a query on PostgreSQL."""

import os
import re
from collections.abc import Collection, Generator
from typing import Any

import adbc_driver_postgresql.dbapi as driver
import numpy as np
import polars as pl
import pyarrow
import pyarrow.types

from featsift.errors import InputError, printable, quoted
from featsift.passwords import split_passwords
from featsift.reading.database_url import POSTGRESQL, with_parameter
from featsift.reading.inference.cells import TRAILING_ZEROS
from featsift.reading.sources.query import DATE, check_names, statement, uses_date

CONNECT_SECONDS = 30
_BATCH_BYTES = 1 << 22
_MOST_DECIMAL_DIGITS = 38
# The driver holds the whole result of a query that has parameters in memory. So the date is bound in a statement of
# its own, to a setting that lasts for the transaction, and the query reads that setting.
_BIND_DATE, _READ_DATE = "SELECT set_config('featsift.date', $1, true)", "(current_setting('featsift.date')::date)"
# Reasons for a failed connection that another attempt would not change.
_REFUSALS = re.compile(r"password|authentication|does not exist|pg_hba|permission denied|invalid|URI")


def postgresql_rows(
    url: str, name: str, query: str, day: str, labels: Collection[str]
) -> Generator[pl.DataFrame, None, None]:
    """`name` is the URL as messages show it. The columns in `labels` keep all their digits."""
    sql = statement(query, _READ_DATE)
    try:
        with _connect(url, name) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            cursor.execute(_BIND_DATE, (day,))
            cursor.adbc_statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)})
            cursor.execute(sql)
            batches = cursor.fetch_record_batch()
            check_names(batches.schema.names)
            for batch in batches:
                columns = zip(batch.schema, batch.columns, strict=True)
                yield pl.DataFrame({field.name: _column(field, array, labels) for field, array in columns})
    except (InputError, ConnectionError):
        raise
    except (driver.Error, pyarrow.ArrowException, OSError) as error:
        why = _reason(error)
        # An error in the query is an ERROR. The server ends a connection with FATAL, and a network says nothing.
        if "ERROR:" in str(error) or isinstance(error, pyarrow.ArrowInvalid):
            is_date = uses_date(query) and "operator does not exist" in why
            advice = f"{DATE} is a date; for text, write {DATE}::text" if is_date else "Correct input.query"
            raise InputError(f"the query failed on {quoted(name)}: {why}. {advice}.") from None
        raise ConnectionError(f"the connection to {quoted(name)} was lost during the read: {why}. Run again.") from None


def _connect(url: str, name: str) -> Any:
    url = POSTGRESQL.sub("postgresql://", url, count=1)
    if "connect_timeout=" not in url and "PGCONNECT_TIMEOUT" not in os.environ:
        url = with_parameter(url, "connect_timeout", str(CONNECT_SECONDS))
    try:
        return driver.connect(url)
    except driver.Error as error:
        # The driver quotes a URL that it cannot parse.
        why = _reason(str(error).replace(url, split_passwords(url)[0]))
    # Raised out here, so that the driver's error is not attached to ours.
    if "no password supplied" in why:
        raise InputError(f"{quoted(name)} needs a password. Set PGPASSWORD, or write USER:${{NAME}}@ in the URL.")
    if _REFUSALS.search(why):
        raise InputError(f"{quoted(name)} cannot be opened: {why}. Check the URL, the user and the password.")
    raise ConnectionError(f"{quoted(name)} cannot be reached: {why}. Check the host and the port.")


def _reason(error: object) -> str:
    """The server's own words, without the driver's around them."""
    line = str(error).strip().partition("\n")[0]
    return printable(re.sub(r"^.*?(ERROR|FATAL):\s+|^.*\[libpq\] (?!.*(ERROR|FATAL):)[^:]*: ", "", line).rstrip(". "))


def _column(field: Any, array: Any, labels: Collection[str]) -> pl.Series:
    about = field.metadata or {}
    kind = about.get(b"POSTGRESQL:type", b"").decode()
    if kind == "money":
        raise InputError(
            f"column {quoted(field.name)} is of the type money, whose scale depends on the server's locale. "
            "Cast it in the query, with ::numeric."
        )
    if pyarrow.types.is_interval(array.type):
        return _duration(array)
    column = pl.Series(array.cast(_storage_type(array.type)))
    if getattr(array.type, "type_name", None) == "numeric":
        return _numbers(column, int(about.get(b"POSTGRESQL:typmod", -1)), field.name in labels)
    if array.type == pyarrow.uuid():
        return column.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")
    if kind == "bpchar":
        return column.str.strip_chars_end(" ")  # char(n) is padded with spaces that mean nothing.
    if column.dtype in (pl.Date, pl.Datetime):
        # `infinity` arrives as one of the largest numbers that the type holds.
        limit = 2 * 10**9 if column.dtype == pl.Date else 9 * 10**18
        return column.set(column.to_physical().is_between(-limit, limit).not_().fill_null(False), None)
    return column


def _storage_type(kind: Any) -> Any:
    if pyarrow.types.is_list(kind):
        return pyarrow.list_(_storage_type(kind.value_type))
    return getattr(kind, "storage_type", kind)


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
