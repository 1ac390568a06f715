"""With no server configured."""

import json
import signal
import socket
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

import featsift

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]

TASKS = ["load", "validate", "variance", "sparse", "pca", "publish"]
# The table's own contract is the only point at which a user's code runs, and so can hold a run still.
STALLING = "import pathlib, time\npathlib.Path('stalled').touch()\ntime.sleep(600)\n"


def query(workspace, sql, *values):
    with closing(sqlite3.connect(workspace.home / "prefect.db", timeout=60)) as database:
        return database.execute(sql, values).fetchall()


def tasks_of(workspace, manifest):
    sql = "select name, state_type from task_run where flow_run_id = ? order by start_time"
    return query(workspace, sql, json.loads(manifest.read_text())["provenance"]["flow_run_id"])


def test_two_first_runs_at_once_are_all_recorded(alone):
    alone.home = alone.folder / "new home"
    alone.env["PREFECT_HOME"] = str(alone.home)
    spec = alone.spec()
    results = [alone.finish(process) for process in [alone.start("featsift", "run", spec) for _ in range(2)]]
    for status, out, err in results:
        assert status == 0, err
        assert "selected" in out
        assert [line for line in err.splitlines() if "Traceback" in line or " | " in line] == []
    assert alone.processes() == []
    manifests = list(alone.folder.glob("out/runs/*/manifest.json"))
    assert [tasks_of(alone, manifest) for manifest in manifests] == [[(task, "COMPLETED") for task in TASKS]] * 2
    published = sum(count for (count,) in query(alone, "select count(*) from events where event like 'featsift.%'"))
    assert 1 <= published <= 2

    flowed = featsift.read_manifest(alone.folder / "out")
    direct = featsift.run(spec, {"output": str(alone.folder / "direct")})
    assert (flowed.selected, flowed.dropped.keys()) == (direct.selected, direct.dropped.keys())
    files = [
        sorted(path.relative_to(run) for path in run.rglob("*.*") if path.suffix in (".json", ".parquet"))
        for run in (alone.folder / "out/runs" / flowed.run_id, alone.folder / "direct/runs" / direct.run_id)
    ]
    assert files[0] == files[1]


def test_a_flow_called_from_python_gets_the_same_server_with_its_password_and_uses_dask(alone):
    script = (
        "import pathlib, psutil; from featsift.flows.selection import select\n"
        "print(select(pathlib.Path('tiny.yaml'), ['dask=1']))\n"
        "assert not any('server_process' in ' '.join(child.cmdline()) for child in psutil.Process().children())"
    )
    alone.spec()
    alone.env["PREFECT_SERVER_API_AUTH_STRING"] = "me:dummy"
    status, out, err = alone.call("python", "-c", script)
    assert status == 0, err
    assert "Connecting to an existing Dask cluster at tcp://127.0.0.1" in err
    assert tasks_of(alone, alone.folder / out.strip()) == [(task, "COMPLETED") for task in TASKS]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_run_leaves_no_server(alone, stop):
    (alone.folder / "contract.py").write_text(STALLING)
    spec = alone.spec(validation={"schema": "contract.py:schema"})
    process = alone.start("featsift", "run", spec)
    alone.until((alone.folder / "stalled").exists)
    (server,) = [one for one in alone.processes() if one.pid != process.pid]
    assert {link.laddr.ip for link in server.net_connections()} == {"127.0.0.1"}
    process.send_signal(stop)
    status, _, err = alone.finish(process)
    if stop == signal.SIGKILL:
        alone.until(lambda: not alone.processes())
        return
    assert (status, err.splitlines()[-1], alone.processes()) == (1, "stopped: interrupted", [])
    assert "Traceback" not in err
    assert query(alone, "select state_type from flow_run where parameters like ?", f"%{spec}%") == [("CRASHED",)]


@pytest.mark.parametrize(("chosen", "expected"), [(None, "false"), ("true", "true")])
def test_telemetry_is_off_unless_chosen(monkeypatch, tmp_path, chosen, expected):
    from prefect.settings import Settings

    from featsift.flows import server

    def refuse(command, env, **_):
        raise LookupError(env["PREFECT_SERVER_ANALYTICS_ENABLED"].lower())

    monkeypatch.delenv("PREFECT_SERVER_ANALYTICS_ENABLED")
    monkeypatch.setattr(server.subprocess, "Popen", refuse)
    monkeypatch.setattr(server, "get_current_settings", Settings)
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    if chosen:
        (tmp_path / "prefect.toml").write_text(f"[server]\nanalytics_enabled = {chosen}\n")
    with pytest.raises(LookupError, match=expected), server.own_server(scheduling=False):
        pass


def test_a_bad_spec_starts_no_server(alone):
    alone.env["PREFECT_HOME"] = str(alone.folder / "home")
    status, _, err = alone.call("featsift", "run", alone.spec(stepz=[]))
    assert status == 2
    assert 'Did you mean "steps"' in err
    assert not (alone.folder / "home").exists()


def test_an_unreachable_server_is_named(alone):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}/api"
        alone.env["PREFECT_API_URL"] = f"http://me:secret@{address}"
        status, _, err = alone.call("featsift", "run", alone.spec())
    assert status == 1
    assert err.startswith(f'error: the Prefect server at "http://{address}" cannot be used')
    assert not (alone.folder / "out").exists()


def test_a_server_that_wants_a_password_says_where_it_goes(alone):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(401)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        alone.env["PREFECT_API_URL"] = f"http://127.0.0.1:{server.server_port}/api"
        status, _, err = alone.call("featsift", "run", alone.spec())
        server.shutdown()
    assert (status, "Traceback" in err, "Set PREFECT_API_AUTH_STRING" in err) == (1, False, True), err


def test_serve_runs_two_specs_on_schedule_and_stops_its_server(alone):
    (alone.folder / "elsewhere").mkdir()
    alone.env["PREFECT_SERVER_API_AUTH_STRING"] = "me:dummy"
    specs = alone.spec(), alone.spec("strict", output="other", gates={"min_features": 5})
    arguments = [*specs, "--name", "first", "--name", "second", "--interval", 10, "--set", "seed=7"]
    process = alone.start("featsift", "serve", *arguments, cwd=alone.folder / "elsewhere")
    manifest = alone.folder / "out/manifest.json"
    alone.until(lambda: (manifest.exists() and "state Held(" in process.err.read_text()) or process.poll() is not None)
    assert featsift.read_manifest(manifest).provenance.seed == 7
    lines = [line.split(maxsplit=1) for line in process.out.read_text().splitlines()]
    assert [name for key, name in lines if key == "deployment"] == ["featsift-select/first", "featsift-select/second"]
    told = dict(lines)
    assert told["UI"].startswith("http://127.0.0.1:")
    assert "<html" in httpx.get(told["UI"], follow_redirects=True, timeout=60, trust_env=False).text
    process.terminate()
    status, _, err = alone.finish(process)
    assert status == 0, err
    assert "Traceback" not in err and "unexpected exception" not in err
    alone.until(lambda: not alone.processes())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--cron", "61 * * * *"], "is not a cron expression"),
        (["--interval", "9", "--name", "a/b"], "should be at most 100 letters"),
        (["--interval", "9", "--name", "a", "--name", "b"], "2 names for 1 spec"),
        (["tiny.yaml", "--interval", "9"], "two of the specs have the output"),
        (["--interval", "9", "--set", f"name={'n' * 600_000}"], "more than Prefect stores"),
        (["--interval", "0"], "--interval should be from 1"),
        (["--interval", "nan"], "--interval should be from 1"),
        (["--cron", "0 2 * * *", "--timezone", "Europe/Pariss"], 'Did you mean "Europe/Paris"'),
        (["--cron", "0 2 * * *", "--set", "sed=1"], 'Did you mean "seed"'),
    ],
)
def test_serve_refuses_bad_input(cli, alone, arguments, message):
    status, _, err = cli("serve", alone.spec(), *arguments)
    assert status == 2
    assert message in err
