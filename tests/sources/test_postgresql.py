"""Against a real server on loopback."""

import signal
import subprocess
import sys
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import polars as pl
import pytest

import featsift
from featsift import InputError
from featsift.pipeline.load import load
from featsift.pipeline.run import start_run
from featsift.spec.read import read_spec

pytestmark = pytest.mark.slow

TABLE = (
    "select g as id, sin(g * g) as a, cos(7 * g * g) as b, sin(g * g) + cos(3 * g * g) as y "
    "from generate_series(1, 200) g"
)
STEPS = [{"method": "pearson", "k": 1}]


@pytest.fixture
def query(postgres):
    return lambda text: {"database": postgres.url, "query": text}


def test_types(rows, query):
    uuid = "c0366888-2b02-4b19-94ae-eb96f4e6e761"
    cases = {
        "1.500::numeric(9, 3)": Decimal("1.5"),
        "1.234::numeric": 1.234,
        "1e-30::numeric(60, 40)": 1e-30,
        "'NaN'::numeric": None,
        "'NaN'::numeric(9, 2)": None,
        "1200::numeric(5, -2)": 1200.0,
        "9007199254740993::numeric(20)": 9007199254740993,
        "true": True,
        "date '2024-02-29'": date(2024, 2, 29),
        "'infinity'::date": None,
        "'-infinity'::timestamp": None,
        "timestamptz '2024-01-01 02:00+02'": datetime(2024, 1, 1, tzinfo=UTC),
        f"'{uuid}'::uuid": uuid,
        "interval '1 year 2 months 3 days 4.5 seconds'": (365.25 + 63) * 86400 + 4.5,
        "'ab'::char(5)": "ab",
        "'{}'::jsonb": "{}",
        "array[1.5]": ["1.5"],
        "array[interval '1 day', null]": [timedelta(days=1), None],
        "/* a /* nested; */ comment's end */ (array[7])[1]": 7,
        "null": None,
        "null::uuid": None,
        "null::interval": None,
    }
    columns = ", ".join(f"{sql} as c{index}" for index, sql in enumerate(cases))
    found = rows(query(f"select t.* from generate_series(1, 2) g left join (select {columns}) t on g = 1 order by g"))
    assert dict(zip(cases, found.row(0), strict=True)) == cases
    assert set(found.row(1)) == {None}
    assert (found.schema["c6"], found.schema["c7"]) == (pl.Int64, pl.Boolean)


def test_text_means_the_same_in_a_latin1_database(rows, postgres, monkeypatch):
    postgres.execute("create database latin encoding 'LATIN1' template template0")
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    cities = "(values ('Z' || chr(252) || 'rich'), ('Gen' || chr(232) || 've')) t(city)"
    url = postgres.url.removesuffix("postgres") + "latin"
    assert rows({"database": url, "query": f"select * from {cities} where city <> 'Zürich'"}).rows() == [("Genève",)]


@pytest.mark.parametrize(
    ("code", "kind"), [("40001", OSError), ("40P01", OSError), ("57P01", ConnectionError), ("22012", InputError)]
)
def test_the_sqlstate_decides_what_is_tried_again(rows, query, postgres, code, kind):
    postgres.execute(
        f"create or replace function fails(g int) returns int language plpgsql as $$ begin if g > 5 then "
        f"raise 'kaputt' using errcode = '{code}'; end if; return g; end $$"
    )
    with pytest.raises(kind, match=r": kaputt\. ") as raised:
        rows(query("select fails(g) from generate_series(1, 9) g"))
    assert type(raised.value) is kind


def test_a_german_server_is_understood(rows, query, postgres):
    postgres.execute("alter system set lc_messages = 'C.UTF-8'", "select pg_reload_conf()")
    try:
        until(lambda: postgres.execute("select current_setting('lc_messages')") == [("C.UTF-8",)])
        with pytest.raises(InputError, match=r"nope.*Correct input.query") as raised:
            rows(query("select nope"))
        if "Spalte" not in str(raised.value):
            pytest.skip("this PostgreSQL has no German messages")
        with pytest.raises(InputError, match="cannot be opened: Passwort"):
            rows({"database": postgres.url.replace(postgres.password, "wrong"), "query": TABLE})
    finally:
        postgres.execute("alter system reset lc_messages", "select pg_reload_conf()")
        until(lambda: postgres.execute("select current_setting('lc_messages')") == [("C",)])


def until(found):
    deadline = time.monotonic() + 120
    while not found():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_run_stops_its_query(postgres, tmp_path, stop):
    sleeping = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
    # A shell's background job, as the tests may be, would hand on its deafness to Ctrl-C.
    program = "import signal, featsift.cli; signal.signal(2, signal.default_int_handler); featsift.cli.program()"
    command = [sys.executable, "-c", program, "select", postgres.url]
    flags = ["--target", "y", "--set", "input.query=select pg_sleep(600)::text as y"]
    with subprocess.Popen([*command, *flags], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(lambda: postgres.execute(sleeping))
            process.send_signal(stop)
            said = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    if stop != signal.SIGKILL:
        assert (process.returncode, said.splitlines()[-1]) == (1, "stopped: interrupted")
        assert not postgres.execute(sleeping)
    until(lambda: not postgres.execute(sleeping))


def test_a_long_numeric_id_keeps_its_digits(rows, query):
    assert rows(query("select 10::numeric ^ 40 + 1 as id"), columns={"ids": ["i*"]}).item() == str(10**40 + 1)


def test_the_date_is_a_parameter_in_one_read_only_snapshot(query, tmp_path):
    text = """select {date} - 1 as before, date '{date}' as day, current_query() as sent, -- it's {date};
        current_setting('transaction_isolation') as level, current_setting('transaction_read_only') as locked; -- end"""
    with start_run(read_spec({"input": query(text), "output": tmp_path}), scheduled=date(2031, 3, 1)) as run:
        source = load(run)
        before, day, sent, *snapshot = source.table.read(list(source.table.schema)).row(0)
    assert (before, day, snapshot) == (date(2031, 2, 28), date(2031, 3, 1), ["repeatable read", "on"])
    assert "2031" not in sent and source.builder.source.date == "2031-03-01"


def test_steps_are_reused_for_the_same_rows_only(run, query):
    same, other = f"{TABLE} order by id", f"{TABLE} where g > 1"
    assert [run(query(text), *STEPS).steps[0].cached for text in (TABLE, TABLE, other)] == [False, True, False]
    assert run(query(same), *STEPS).input.fingerprint == run(query(TABLE), *STEPS).input.fingerprint


@pytest.mark.parametrize(
    ("text", "status", "said"),
    [
        ("select nope", 2, ': column "nope" does not exist. Correct input.query.'),
        (f"{TABLE} where false", 2, "gave no rows"),
        ("select 1 as y, 2 as y", 2, 'more than one column the name "y"'),
        ("create table made (y int)", 2, "read-only transaction"),
        ("commit; create table made (y int)", 2, "more than one statement"),
        ("select 'day {date}' as y", 2, "is a parameter"),
        ("select 'a'::text = {date} as y", 2, "{date}::text"),
        ("select 1 as y /* open /* */", 2, "unterminated /* comment"),
        ("select 1::money as y", 2, "::numeric"),
        ("select 1 / (150000 - g) as y from generate_series(1, 150000) g", 2, ": division by zero."),
        (
            "select g as y, repeat('x', 99), g = 150000 and pg_terminate_backend(pg_backend_pid()) as stop "
            "from generate_series(1, 200000) g",
            1,
            "was lost during the read: terminating connection",
        ),
    ],
)
def test_a_failed_read_publishes_nothing(cli, postgres, tmp_path, text, status, said):
    result = cli("select", postgres.url, "--target", "y", "--output", "out", "--set", f"input.query={text}")
    assert result[0] == status and said in result[2] and postgres.password not in result[2]
    assert [file.name for file in tmp_path.rglob("*") if file.is_file()] == [".lock"]


# Passes on 6 MB of each connection.
PROXY = """
import socket, sys, threading
def forward(source, target, most=6_000_000):
    while most > 0 and (data := source.recv(1 << 16)):
        target.sendall(data)
        most -= len(data)
    target.shutdown(socket.SHUT_RDWR)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
while True:
    ends = listener.accept()[0], socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    for pair in ends, ends[::-1]:
        threading.Thread(target=forward, args=pair).start()
"""


def test_a_network_that_fails_midway_and_then_refuses(run, postgres, tmp_path):
    with subprocess.Popen([sys.executable, "-c", PROXY, str(postgres.port)], stdout=subprocess.PIPE) as proxy:
        try:
            url = postgres.url.replace(f":{postgres.port}/", f":{int(proxy.stdout.readline())}/")
            source = {"database": url, "query": "select g as y, repeat('x', 99) from generate_series(1, 100000) g"}
            with pytest.raises(ConnectionError, match="lost during the read"):
                run(source, *STEPS, target="y")
        finally:
            proxy.kill()
    with pytest.raises(ConnectionError, match=r"cannot be reached: .*Connection refused"):
        run(source, *STEPS)
    assert not (tmp_path / "out" / "manifest.json").exists()


PEAK = """
import pathlib, sys
from featsift.pipeline.load import open_input
from featsift.spec.read import read_spec
for rows in 150_000, 1_500_000:
    query = f"select g, repeat('x', 300) from generate_series(1, {rows}) g where {{date}} is not null"
    spec = read_spec({"input": {"database": sys.argv[1], "query": query}, "columns": {"ignore": ["repeat"]}})
    assert open_input(spec, pathlib.Path(sys.argv[2])).table.rows == rows
    print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_memory_is_flat_at_ten_times_the_rows(postgres, tmp_path):
    few, many = map(int, subprocess.check_output([sys.executable, "-c", PEAK, postgres.url, tmp_path]).split())
    assert many - few < 200_000  # In kB. The added rows are 405,000.


def test_select_then_run_and_apply(cli, postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", postgres.password)
    url, flags = postgres.url.replace(postgres.password, "${SECRET}"), ["--set", f"input.query={TABLE}"]
    assert cli("select", url, "--target", "y", "--set", "columns.ids=[id]", "--set", f"steps={STEPS}", *flags)[0] == 0
    assert cli("run", "runs/postgres/spec.yaml", "--direct")[0] == 0
    manifest = featsift.read_manifest("runs/postgres")
    assert (manifest.input.path, manifest.input.reading["query"], manifest.selected) == (url, TABLE, ["a"])
    assert cli("apply", "runs/postgres", url, "--output", "new.parquet", *flags)[0] == 0
    features = pl.read_parquet(tmp_path / "runs/postgres" / manifest.artifacts["features"].path)
    assert pl.read_parquet("new.parquet").equals(features.drop("y"))
    monkeypatch.delenv("SECRET")
    with pytest.raises(InputError, match=r"\$\{SECRET\}, but the environment"):
        featsift.run("runs/postgres/spec.yaml")
