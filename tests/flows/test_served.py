"""On a running server."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import featsift

pytestmark = pytest.mark.xdist_group("prefect")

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


def test_a_gated_run_fails_with_its_cause_and_is_announced_once_accepted(served):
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
    assert found["state"]["type"] == "FAILED"
    assert "gates.min_features is 5" in found["state"]["message"]

    tasks = ended_tasks(served, flow_run, "publish")
    assert (tasks["publish"]["state_type"], tasks["publish"]["run_count"]) == ("FAILED", 1)
    logs = of_run(served, "logs", flow_run)
    assert {task["id"] for task in tasks.values()} <= {log["task_run_id"] for log in logs}
    assert any("columns in" in log["message"] for log in logs if log["task_run_id"] == tasks["sparse"]["id"])
    assert not any("Traceback" in log["message"] for log in logs)
    (artifact,) = [one for one in of_run(served, "artifacts", flow_run) if one["type"] == "markdown"]
    assert artifact["data"].startswith("# \\<b\\>held\\</b\\>\\|\\*\n\nHeld back")
    assert "| pca |" in artifact["data"]

    assert served.call("featsift", "publish", path)[0] == 0
    assert [event["payload"]["manifest"] for event in served.until(lambda: events(served, name))] == [str(path)]


def test_only_io_is_retried(served):
    script = """
import pytest, featsift
from featsift.flows.selection import select
from featsift.tasks import stages

def flaky(name, error):
    real, calls = getattr(stages, name), []
    def once(run):
        calls.append(real(run))
        if len(calls) == 1:
            raise error
        return calls[-1]
    setattr(stages, name, once)
    return calls

loads, publishes = flaky("load_run", OSError("blip")), flaky("publish_run", TimeoutError("blip"))
select("retried.yaml")
assert (len(loads), len(publishes)) == (2, 2)
for name, error in ("validate_run", OSError("blip")), ("load_run", featsift.InputError("bad")):
    calls = flaky(name, error)
    with pytest.raises(type(error)):
        select("retried.yaml")
    assert len(calls) == 1
"""
    served.spec("retried")
    status, _, err = served.call("python", "-c", script)
    assert status == 0, err
    assert served.call("featsift", "verify", "out/manifest.json")[0] == 0
    assert len(served.until(lambda: events(served, "retried"))) == 1


def test_the_shipped_deployments_work_from_any_folder(served):
    project, elsewhere = served.folder / "my project", served.folder / "elsewhere"
    for folder in project / "data", project / "flows", elsewhere:
        folder.mkdir(parents=True)
    (project / "flows/__init__.py").write_text("raise SystemExit('the wrong flows')")
    shutil.copy(ROOT / "data/breast_cancer.yaml", project / "data")
    shutil.copy(ROOT / "data/breast_cancer.csv", project / "data")
    shutil.copy(ROOT / "data/breast_cancer.csv", project / "data/2020-03-02.csv")
    shipped = (ROOT / "prefect.yaml").read_text().replace("timezone: UTC", "timezone: Asia/Tokyo")
    standing = "spec: data/breast_cancer.yaml\n      overrides: {seed: 7, evaluate: false, report: false}"
    (project / "prefect.yaml").write_text(shipped.replace("spec: data/breast_cancer.yaml", standing))

    served.start("prefect", "worker", "start", "--pool", "featsift", "--type", "process", cwd=elsewhere)
    served.until(lambda: served.ask("work_pools/filter"))
    # Users have copies of the released file, which must still deploy. Today's then replaces its deployments.
    shutil.copy(Path(__file__).with_name("prefect-0.1.0.yaml"), project / "released.yaml")
    for file in "released.yaml", "prefect.yaml":
        status, out, err = served.call("prefect", "deploy", "--all", "--prefect-file", file, cwd=project)
        assert (status, out.count("successfully created")) == (0, 3), out + err

    # Long overdue, and on the next day in the schedule's time zone.
    due = ["--start-at", "2020-03-01 20:00 UTC", "--watch", "--watch-interval", 1]
    change = 'overrides={"input": "{date}.csv"}'
    status, out, err = served.call("prefect", "deployment", "run", "featsift-select/nightly", "-p", change, *due)
    assert status == 0, out + err
    manifest = featsift.read_manifest(project / "runs/breast_cancer")
    assert (Path(manifest.input.path).name, manifest.provenance.seed) == ("2020-03-02.csv", 7)

    change = "data=data/{date}.csv"
    status, out, err = served.call("prefect", "deployment", "run", "featsift-apply/daily", "-p", change, *due)
    assert status == 0, out + err
    features = pl.read_parquet(project / "runs/breast_cancer" / manifest.artifacts["features"].path)
    for name in "2020-03-02", manifest.run_id:
        file = project / f"runs/breast_cancer_features/{name}.parquet"
        served.until(file.exists)
        assert pl.read_parquet(file).equals(features.drop("diagnosis"))
    assert list(elsewhere.iterdir()) == []
