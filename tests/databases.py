"""Run an exported query on DuckDB, SQLite or PostgreSQL."""

import sqlite3
from contextlib import closing

import duckdb
import polars as pl
import pytest
import sqlglot

from featsift.schemas.manifest import location_of

DIALECTS = ["duckdb", "sqlite", pytest.param("postgres", marks=pytest.mark.slow)]


def exported_query(cli, manifest, dialect):
    status, query, errors = cli("export", location_of(manifest), "--to", "sql", "--table", "rows", "--dialect", dialect)
    assert (status, errors) == (0, "")
    assert [type(statement) for statement in sqlglot.parse(query, dialect)] == [sqlglot.exp.Select]
    return query


class Database:
    def __init__(self, request, dialect):
        self.dialect = dialect
        self.server = request.getfixturevalue("postgres") if dialect == "postgres" else None

    def result(self, query, frame):
        """On a table `rows` with the frame's values."""
        if self.server is None:
            return (on_duckdb if self.dialect == "duckdb" else on_sqlite)(frame, query)
        with self.server.connect() as connection, connection.cursor() as cursor:
            cursor.execute("SET TIME ZONE 'Asia/Tokyo'")  # No result may depend on the session's zone.
            cursor.adbc_ingest("rows", frame.to_arrow(compat_level=pl.CompatLevel.oldest()), mode="replace")
            cursor.execute(query)
            return pl.DataFrame(cursor.fetch_arrow_table())


def on_duckdb(frame, query):
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
        connection.from_arrow(frame.to_arrow()).create("rows")
        return pl.DataFrame(connection.sql(query).to_arrow_table())


def on_sqlite(frame, query):
    with closing(sqlite3.connect(":memory:")) as connection:
        names = ", ".join('"' + name.replace('"', '""') + '"' for name in frame.columns)
        connection.execute(f"create table rows ({names})")
        rows = ([value.isoformat() if hasattr(value, "isoformat") else value for value in row] for row in frame.rows())
        connection.executemany(f"insert into rows values ({', '.join('?' * frame.width)})", rows)
        cursor = connection.execute(query)
        names = [column[0] for column in cursor.description]
        return pl.DataFrame(cursor.fetchall(), names, orient="row", infer_schema_length=None)
