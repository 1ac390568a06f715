import signal
import sqlite3
import threading
from contextlib import closing
from datetime import date

import polars as pl
import pytest

import featsift
from featsift import InputError, extras
from featsift.reading.sources import sqlite


@pytest.fixture
def file(tmp_path):
    """Each column's last value is of another kind than the 9,000 before it."""
    with closing(sqlite3.connect(file := tmp_path / "my 100% #1.db")) as connection, connection:
        connection.execute('create table t (y, price numeric, late, mixed, ok boolean, day date, "no""ne")')
        early = [(number, 2, None, 0.1 + 0.2, True, "2024-01-01", None) for number in range(9000)]
        connection.executemany(
            "insert into t values (?, ?, ?, ?, ?, ?, ?)", [*early, (9000, 2.5, "x", "NA", False, "2999-01-01", None)]
        )
    return file


def test_types_suit_every_row_and_the_order_is_kept(rows, file):
    found = rows({"database": f"sqlite:///{file}", "query": "select * from t order by y desc;"})
    assert found["y"].to_list() == list(range(9000, -1, -1))
    assert found.head(2).rows() == [
        (9000, 2.5, "x", None, False, date(2999, 1, 1), None),
        (8999, 2.0, None, 0.1 + 0.2, True, date(2024, 1, 1), None),
    ]
    assert found.schema["ok"] == pl.Boolean


def test_a_relative_path_starts_at_the_spec_file(cli, file, tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/spec.yaml").write_text(
        f'input: {{database: "sqlite:///../{file.name}", query: "select y % 7 as week from t where day < {{date}}"}}\n'
        "steps: [{method: variance}]"
    )
    manifest = featsift.run("job/spec.yaml")
    assert (manifest.input.rows, manifest.input.path) == (9000, f"sqlite:///{file}")
    apply = [
        "apply",
        "job/runs/spec",
        f"sqlite:///{file.name}",
        "--set",
        "input.query=select y % 7 as week from t",
        "--output",
    ]
    assert "9,001 rows" in cli(*apply, "new.parquet")[1]
    assert "is the input" in cli(*apply, file.name)[2]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("select * from nope", ": no such table: nope. Correct"),
        ("select * from t where 0", "gave no rows"),
        ("select y, y from t", "more than one column"),
        ("delete from t returning y", "query failed"),
        ("select 1; delete from t", "more than one statement"),
        (None, "needs a query"),
    ],
)
def test_a_bad_query_changes_nothing(rows, file, query, said):
    before = file.read_bytes()
    with pytest.raises(InputError, match=said):
        rows({"database": f"sqlite:///{file}", "query": query})
    assert file.read_bytes() == before


def test_names_and_comments_are_read_as_sqlite_reads_them(rows, file):
    query = """select y as [it's; --], 2 as "true", 3 as [false], 4 as "a:1" /* no /* nesting */ from t limit 2 /* ;"""
    found = rows({"database": f"sqlite:///{file}", "query": query})
    assert found.to_dicts()[1] == {"it's; --": 1, "true": 2, "false": 3, "a:1": 4}


def test_mixed_values_keep_all_that_they_hold(tmp_path, file):
    query = "values (9007199254740993, 1, 0.1 + 0.2, x'ff'), (null, 2.5, 'a', 'é'), (1, null, 7, 7)"
    (found,) = sqlite.sqlite_rows(file, "db", query, "2024-01-01")
    assert found.rows() == [
        (9007199254740993, 1.0, "0.30000000000000004", b"\xff"),
        (None, 2.5, "a", "é".encode()),
        (1, None, "7", b"7"),
    ]


def test_a_locked_file_is_worth_another_try(rows, file, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0)
    with closing(sqlite3.connect(file)) as writer, pytest.raises(TimeoutError, match="is locked"):
        writer.execute("begin exclusive")
        rows({"database": f"sqlite:///{file}", "query": "select * from t"})


def test_a_signal_stops_an_endless_query(file):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n"
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, signal.raise_signal, [signal.SIGUSR1]).start()
            list(sqlite.sqlite_rows(file, "db", endless, "2024-01-01"))
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_the_bare_file_is_recognised(rows, file):
    with pytest.raises(InputError, match="Give it as sqlite:///FILE"):
        rows(str(file))


def test_a_missing_file_is_not_created(rows, tmp_path):
    source = {"database": f"sqlite:///{tmp_path}/a.db", "query": "select * from t"}
    with pytest.raises(InputError, match="there is no file"):
        rows(source)
    assert not (tmp_path / "a.db").exists()
    (tmp_path / "a.db").write_text("a,b\n1,2\n" * 99)
    with pytest.raises(InputError, match="not a database"):
        rows(source)


@pytest.mark.parametrize("extra", ["postgres", "delta"])
def test_a_missing_extra_is_named(rows, monkeypatch, tmp_path, extra):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match=rf"Install the extra featsift\[{extra}\]"):
        rows(str(tmp_path) if extra == "delta" else {"database": f"{extra}:///a", "query": "select 1"})
