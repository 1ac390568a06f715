"""The rows of a query on an SQLite file.

An SQLite column can mix types, so its type is known only after the last row. Until then the rows wait in a temporary
file.
"""

import marshal
import sqlite3
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from types import NoneType
from typing import Any

import polars as pl

from featsift.errors import InputError, quoted
from featsift.reading.request import cause
from featsift.reading.sources.interrupting import interruptibly
from featsift.reading.sources.query import check_names, statement

WAIT_SECONDS = 10
_BLOCK_CELLS = 100_000
# A column gets the first of these types that any of its values has.
_TYPES = {bytes: pl.Binary, str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean, NoneType: pl.String}


def sqlite_rows(file: Path, name: str, query: str, day: str) -> Generator[pl.DataFrame, None, None]:
    """`name` is the URL as messages show it."""
    if not file.is_file():
        raise InputError(
            f"{quoted(name)}: there is no file {quoted(file)}. A relative path follows three slashes, and an absolute "
            "one four."
        )
    try:
        url = f"{file.absolute().as_uri()}?mode=ro"
        with closing(sqlite3.connect(url, timeout=WAIT_SECONDS, uri=True, check_same_thread=False)) as connection:
            yield from _frames(connection, query, day)
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # The higher bits only add detail.
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise TimeoutError(f"{quoted(name)} is locked by a program that is writing to it. Run again.") from None
        is_damaged = code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_CANTOPEN)
        advice = "Check the file" if is_damaged else "Correct input.query"
        raise InputError(f"the query failed on {quoted(name)}: {cause(error)}. {advice}.") from None


def _frames(connection: sqlite3.Connection, query: str, day: str) -> Iterator[pl.DataFrame]:
    # Only a SELECT can be a view, and a view tells the types that its columns were declared with.
    connection.execute(f"CREATE TEMP VIEW featsift_query AS {statement(query, 'sqlite', 'NULL')}")
    declared = [kind.upper() for (kind,) in connection.execute("SELECT type FROM pragma_table_info('featsift_query')")]
    sql = statement(query, "sqlite", ":date")
    cursor = interruptibly(lambda: connection.execute(sql, {"date": day}), connection.interrupt)
    names = [column[0] for column in cursor.description]
    check_names(names)
    seen: list[set[type]] = [set() for _ in names]
    with tempfile.TemporaryFile() as waiting:
        sizes = []
        while rows := interruptibly(lambda: cursor.fetchmany(_BLOCK_CELLS // len(names) + 1), connection.interrupt):
            columns = list(zip(*rows, strict=True))
            for types, kind, values in zip(seen, declared, columns, strict=True):
                is_boolean = kind.startswith("BOOL") and set(values) <= {0, 1, None}
                types.update([bool] if is_boolean else map(type, values))
            # Later versions of the format look for repeated objects, which makes them several times as slow.
            sizes.append(waiting.write(marshal.dumps(columns, 2)))
        waiting.seek(0)
        for size in sizes:
            columns = marshal.loads(waiting.read(size))
            yield pl.DataFrame(dict(zip(names, map(_column, columns, seen), strict=True)))


def _column(values: Sequence[Any], types: set[type]) -> pl.Series:
    kind = next(kind for kind in _TYPES if kind in types)
    if kind in (bytes, str) and types - {kind, NoneType}:
        values = [value if value is None or isinstance(value, bytes) else str(value) for value in values]
        if kind is bytes:
            values = [value.encode() if isinstance(value, str) else value for value in values]
    return pl.Series(values, dtype=pl.Int64 if kind is bool else _TYPES[kind]).cast(_TYPES[kind])
