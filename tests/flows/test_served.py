"""On a running server."""

import json
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import polars as pl
import pytest
from buckets import Bucket, moto_server
from support import messy

import featsift

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("prefect")]

ROOT = Path(__file__).parents[2]


def of_run(workspace, what, flow_run):
    return workspace.ask(
        f"{what}/filter", **{what: {"id" if what == "flow_runs" else "flow_run_id": {"any_": [flow_run]}}}
    )


def ended_tasks(workspace, flow_run, last):
    def ended():
        tasks = {task["name"]: task for task in of_run(workspace, "task_runs", flow_run)}
        return tasks if tasks.get(last, {}).get("end_time") else None

    return workspace.until(ended)


def events(workspace, name):
    wanted = {"event": {"name": ["featsift.published"]}, "resource": {"id": [f"featsift.selection.{name}"]}}
    return workspace.ask("events/filter", filter=wanted)["events"]


@pytest.fixture
def alerts(served):
    """The recipe in the docs, set up to call a webhook on loopback. Gives the requests' bodies as they come."""
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        (recipe,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/reference/scheduling.md").read_text(), re.DOTALL)
        assert "127.0.0.1:9000" in recipe
        status, _, err = served.call("python", "-c", recipe.replace(":9000", f":{hook.server_port}"))
        assert status == 0, err
        yield received
        for automation in served.ask("automations/filter"):
            httpx.delete(f"{served.api}/automations/{automation['id']}", trust_env=False)
        hook.shutdown()


def test_a_held_run_has_its_own_state_raises_an_alert_and_is_announced_once_accepted(served, alerts):
    name = "<b>held</b>|*"
    status, _, err = served.call(
        "featsift", "run", served.spec(gates={"min_features": 5}), "--set", f"name={json.dumps(name)}"
    )
    assert status == 3
    assert "gates.min_features is 5" in err
    assert "Traceback" not in err
    (path,) = served.folder.glob("out/runs/*/manifest.json")
    flow_run = featsift.read_manifest(path).provenance.flow_run_id
    (found,) = of_run(served, "flow_runs", flow_run)
    assert (found["state"]["type"], found["state"]["name"]) == ("FAILED", "Held")
    assert "gates.min_features is 5" in found["state"]["message"]

    tasks = ended_tasks(served, flow_run, "publish")
    assert (tasks["publish"]["state_name"], tasks["publish"]["run_count"]) == ("Held", 1)
    logs = of_run(served, "logs", flow_run)
    assert {task["id"] for task in tasks.values()} <= {log["task_run_id"] for log in logs}
    assert any("columns in" in log["message"] for log in logs if log["task_run_id"] == tasks["sparse"]["id"])
    assert not any("Traceback" in log["message"] for log in logs)
    (artifact,) = [one for one in of_run(served, "artifacts", flow_run) if one["type"] == "markdown"]
    assert artifact["data"].startswith("# \\<b\\>held\\</b\\>\\|\\*\n\nHeld back")
    assert "| pca |" in artifact["data"]

    (alert,) = served.until(lambda: alerts)
    assert (alert["name"], alert["manifest"]) == (name, str(path))
    assert "gates.min_features is 5" in alert["reasons"][0]

    assert served.call("featsift", "publish", path, "--reason", "two will do")[::2] == (0, "")
    (payload,) = [event["payload"] for event in served.until(lambda: events(served, name))]
    assert (payload["manifest"], payload["kind"], payload["reason"]) == (str(path), "override", "two will do")


def test_only_io_is_retried_and_a_flow_called_from_python_raises(served):
    script = """
import errno, pytest, featsift
from featsift.flows.selection import select
from featsift.tasks import stages

def flaky(name, error):
    real, calls = getattr(stages, name), []
    def once(*given):
        calls.append(real(*given))
        if len(calls) == 1:
            raise error
        return calls[-1]
    setattr(stages, name, once)
    return calls

unreadable = featsift.InputError("cannot be read")
unreadable.__cause__ = OSError(errno.EIO, "Input/output error")
loads, publishes = flaky("load_run", unreadable), flaky("publish_run", TimeoutError("blip"))
select("retried.yaml")
assert (len(loads), len(publishes)) == (2, 2)
for name, error in ("validate_run", OSError("blip")), ("load_run", featsift.InputError("bad")):
    calls = flaky(name, error)
    with pytest.raises(type(error)):
        select("retried.yaml")
    assert len(calls) == 1

# A spec that is too large for Prefect to record still runs, and a held run still raises.
large = {"input": "table.parquet", "target": "y", "steps": [], "gates": {"min_features": 99}}
with pytest.raises(featsift.GateError):
    select(large | {"validation": {"columns": {"count": {"allowed": list(range(100_000))}}}})
"""
    served.spec("retried")
    status, _, err = served.call("python", "-c", script)
    assert status == 0, err
    assert served.call("featsift", "verify", "out/manifest.json")[0] == 0
    assert len(served.until(lambda: events(served, "retried"))) == 1


def test_a_question_holds_the_flow_before_its_steps(served):
    script = """
from dataclasses import replace
from featsift.findings import Answer, Finding
from featsift.flows.selection import select
from featsift.tasks import stages

answer = Answer(when="If it is known", changes={"columns.known": ["echo"]})
question = Finding(code="asked", kind="question", column="echo", message="It may leak.", answers=[answer])
validate = stages.validate_run
stages.validate_run = lambda *given: replace(found := validate(*given), builder=found.builder.plus([question]))
state = select("tiny.yaml", return_state=True)
print(state.name, state.state_details.flow_run_id)
"""
    served.spec()
    _, out, err = served.call("python", "-c", script)
    assert out.startswith("Held "), err
    flow_run = out.split()[1]
    assert ended_tasks(served, flow_run, "publish").keys() == {"load", "validate", "publish"}
    (artifact,) = [one for one in of_run(served, "artifacts", flow_run) if one["type"] == "markdown"]
    assert "**Question** ` asked ` It may leak.\n  - If it is known: ` --known echo `" in artifact["data"]


def test_a_subflow_reads_the_day_that_its_root_was_due(served):
    script = """
from datetime import datetime
from prefect import flow, get_client
from prefect.flow_engine import run_flow
from prefect.states import Scheduled
from featsift.flows.selection import select

@flow
def middle():
    select("tiny.yaml", {"input": "{date}.parquet", "steps": []})

@flow
def backfill():
    middle()

due = Scheduled(scheduled_time=datetime(2020, 3, 2, 12).astimezone())
run_flow(backfill, flow_run=get_client(sync_client=True).create_flow_run(backfill, state=due))
"""
    served.spec()
    (served.folder / "table.parquet").rename(served.folder / "2020-03-02.parquet")
    status, _, err = served.call("python", "-c", script)
    assert status == 0, err
    assert featsift.read_manifest(served.folder / "out").input.date == "2020-03-02"


def test_a_flow_run_from_a_bucket_to_a_bucket(served):
    with moto_server(served.folder) as client:
        served.env |= {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        for name in "AWS_PROFILE", "AWS_SESSION_TOKEN":
            served.env.pop(name, None)
        bucket = Bucket(client)
        spec = served.spec("lake", input=bucket.put("table.parquet", messy("regression")), output=bucket.out)
        status, _, err = served.call("featsift", "run", spec)
        assert status == 0, err
        (event,) = served.until(lambda: events(served, "lake"))
        assert (event["resource"]["featsift.output"], event["payload"]["kind"]) == (bucket.out, "publish")
        assert featsift.read_manifest(event["payload"]["manifest"]).run_id == featsift.read_manifest(bucket.out).run_id


def test_the_shipped_deployments_work_from_any_folder(served):
    project, elsewhere = served.folder / "my project", served.folder / "elsewhere"
    for folder in project / "data", project / "flows", elsewhere:
        folder.mkdir(parents=True)
    (project / "flows/__init__.py").write_text("raise SystemExit('the wrong flows')")
    shutil.copy(ROOT / "data/breast_cancer.yaml", project / "data")
    shutil.copy(ROOT / "data/breast_cancer.csv", project / "data")
    shutil.copy(ROOT / "data/breast_cancer.csv", project / "data/2020-03-02.csv")
    shipped = (ROOT / "prefect.yaml").read_text().replace("timezone: UTC", "timezone: Asia/Tokyo")
    cheap = "{seed: 7, evaluate: false, report: false, steps: [{method: anova, k: 2}]}"
    standing = f"spec: data/breast_cancer.yaml\n      overrides: {cheap}"
    (project / "prefect.yaml").write_text(shipped.replace("spec: data/breast_cancer.yaml", standing))

    served.start("prefect", "worker", "start", "--pool", "featsift", "--type", "process", cwd=elsewhere)
    served.until(lambda: served.ask("work_pools/filter"))
    status, out, err = served.call("prefect", "deploy", "--all", cwd=project)
    assert (status, out.count("successfully created")) == (0, 3), out + err

    # Long overdue, and on the next day in the schedule's time zone.
    due = ["--start-at", "2020-03-01 20:00 UTC", "--watch", "--watch-interval", 1]
    change = 'overrides={"input": "{date}.csv"}'
    status, out, err = served.call(
        "prefect", "deployment", "run", "featsift-select/my-project-nightly", "-p", change, *due
    )
    assert status == 0, out + err
    manifest = featsift.read_manifest(project / "runs/breast_cancer")
    assert (Path(manifest.input.path).name, manifest.provenance.seed) == ("2020-03-02.csv", 7)

    change = "data=data/{date}.csv"
    status, out, err = served.call(
        "prefect", "deployment", "run", "featsift-apply/my-project-daily", "-p", change, *due
    )
    assert status == 0, out + err
    features = pl.read_parquet(project / "runs/breast_cancer" / manifest.artifacts["features"].path)
    for name in "2020-03-02", manifest.run_id:
        file = project / f"runs/breast_cancer_features/{name}.parquet"
        served.until(file.exists)
        assert pl.read_parquet(file).equals(features.drop("diagnosis"))
    assert list(elsewhere.iterdir()) == []
