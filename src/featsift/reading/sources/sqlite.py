"""The rows of a query on an SQLite file.

An SQLite column can mix types. The driver goes by the first rows, and fails on a later value of another type, or rounds
it. So the result goes to a temporary table, which is surveyed, and then read with each column cast to one type.
"""

import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import adbc_driver_sqlite.dbapi as driver
import polars as pl

from featsift.errors import InputError, quoted
from featsift.reading.request import cause
from featsift.reading.source import block_rows
from featsift.reading.sources.query import check_names, statement, uses_date

WAIT_MILLISECONDS = 10_000
_RESULT, _DECLARED = "temp.featsift_result", "featsift_declared"
# A column has the highest rank that any of its values has.
_RANK = "max(CASE typeof({0}) WHEN 'integer' THEN 1 + ({0} NOT IN (0, 1)) WHEN 'real' THEN 3 WHEN 'text' THEN 4 \
WHEN 'blob' THEN 5 ELSE 0 END)"
_ONLY_ZERO_AND_ONE = 1
# For each rank, a value of its type and the way to that type. `quote` writes a float with all its digits.
_TEXT = "''", "CASE typeof({0}) WHEN 'real' THEN quote({0}) ELSE CAST({0} AS TEXT) END"
_CASTS = [_TEXT, ("0", "{0}"), ("0", "{0}"), ("0.0", "CAST({0} AS REAL)"), _TEXT, ("x'00'", "CAST({0} AS BLOB)")]


def sqlite_rows(file: Path, name: str, query: str, day: str) -> Generator[pl.DataFrame, None, None]:
    """`name` is the URL as messages show it."""
    if not file.is_file():
        raise InputError(
            f"{quoted(name)}: there is no file {quoted(file)}. A relative path follows three slashes, and an absolute "
            "one four."
        )
    try:
        url = f"{file.absolute().as_uri()}?mode=ro"
        with driver.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute(f"PRAGMA busy_timeout = {WAIT_MILLISECONDS}")
            # This one statement is the snapshot.
            cursor.execute(f"CREATE TABLE {_RESULT} AS {statement(query, '?1')}", (day,) if uses_date(query) else None)
            yield from _result(cursor, _declared_types(cursor, query))
    except (driver.Error, OSError) as error:
        why = re.sub(r"^.*\[SQLite\] (Failed to [^:]*: )?", "", cause(error))
        if "locked" in why:
            raise TimeoutError(f"{quoted(name)} is locked by a program that is writing to it. Run again.") from None
        advice = (
            "Check the file" if re.search("not a database|malformed|unable to open", why) else "Correct input.query"
        )
        raise InputError(f"the query failed on {quoted(name)}: {why}. {advice}.") from None


def _declared_types(cursor: Any, query: str) -> dict[str, str]:
    """A view keeps the types that its columns were declared with, which a table made from a query does not."""
    cursor.execute(f"CREATE TEMP VIEW {_DECLARED} AS {statement(query, 'NULL')}")
    cursor.execute(f"SELECT type FROM pragma_table_info('{_DECLARED}')")
    types = [row[0].upper() for row in cursor.fetchall()]
    cursor.execute(f"SELECT * FROM {_RESULT} LIMIT 0")
    names = [column[0] for column in cursor.description]
    # SQLite calls a second column of the same name NAME:1.
    check_names([*names, *(name[:-2] for name in names if name.endswith(":1"))])
    return dict(zip(names, types, strict=True))


def _result(cursor: Any, declared: dict[str, str]) -> Iterator[pl.DataFrame]:
    columns = ['"' + name.replace('"', '""') + '"' for name in declared]
    cursor.execute(f"SELECT {', '.join(map(_RANK.format, columns))} FROM {_RESULT}")
    ranks = [rank or 0 for rank in cursor.fetchone()]
    examples = ", ".join(f"{_CASTS[rank][0]} AS {column}" for column, rank in zip(columns, ranks, strict=True))
    casts = ", ".join(_CASTS[rank][1].format(column) for column, rank in zip(columns, ranks, strict=True))
    booleans = {
        name
        for (name, kind), rank in zip(declared.items(), ranks, strict=True)
        if kind.startswith("BOOL") and rank == _ONLY_ZERO_AND_ONE
    }
    cursor.adbc_statement.set_options(**{"adbc.sqlite.query.batch_rows": str(min(block_rows(len(columns)), 8192))})
    # The row of examples shows the driver each column's type.
    cursor.execute(f"SELECT {examples} UNION ALL SELECT {casts} FROM {_RESULT}")
    for index, batch in enumerate(cursor.fetch_record_batch()):
        frame = pl.DataFrame(batch.slice(1) if index == 0 else batch)
        yield pl.DataFrame({one.name: one.alias("") != 0 if one.name in booleans else one for one in frame})
