"""`history`, the log, and a run's status."""

import getpass
import json
import shutil

import pytest

import featsift
from featsift import GateError
from featsift.inspection.history import history, status_of


def held_run(job, k=None, **changes):
    with pytest.raises(GateError) as held:
        job.run(k, **changes)
    return held.value.manifest


def statuses(location):
    return [run.status.status for run in history(str(location)).runs]


def test_every_run_is_listed_with_what_became_of_it(job, cli):
    first = job.run(1, evaluate=True)
    slow, _ = job.fitted(2), job.begun()
    job.run(3)
    slow.publish()
    held = held_run(job, 4, gates={"max_change": 0.1})
    listed = json.loads(cli("history", job.out, "--json")[1])
    assert [run["status"] for run in listed] == ["superseded", "overtaken", "unfinished", "published", "held"]
    assert listed[0] == {
        "run_id": first.run_id,
        "status": "superseded",
        "selected": ["x00"],
        "score": first.evaluation.score,
    }
    said = cli("history", job.out)[1]
    assert said.splitlines()[5].split() == [held.run_id, "held", "4", "+1", "-0"]
    assert "gates.max_change is 0.1" in said
    assert status_of(held).status == "held" and "gates.max_change" in status_of(held).reasons[0]
    assert status_of(job.published).status == "published"
    assert status_of(featsift.read_manifest(shutil.copy(job.out / "manifest.json", job.home / "copy.json"))) is None


def test_the_log_tells_a_publish_from_an_override_and_a_roll_back(job, cli):
    first, held = job.run(1), held_run(job, 2, gates={"min_features": 3})
    assert cli("publish", job.folder(held), "--reason", "checked \x1b[2J")[0] == 0
    assert cli("publish", job.folder(first), "--reason", "worse in production")[0] == 0
    assert statuses(job.out) == ["published", "superseded"]
    assert cli("publish", job.folder(held))[0] == cli("prune", job.out, "--keep", 0)[0] == 0
    log = history(str(job.out)).log
    assert [(entry.kind, entry.run_id, entry.replaced, entry.reason) for entry in log] == [
        ("publish", first.run_id, None, None),
        ("override", held.run_id, first.run_id, "checked \x1b[2J"),
        ("rollback", first.run_id, held.run_id, "worse in production"),
        ("publish", held.run_id, first.run_id, None),
    ]
    said = cli("history", job.out)[1]
    assert f'{getpass.getuser()}, by hand: "worse in production"' in said and "\x1b" not in said


def test_a_publish_that_is_retried_is_logged_once_even_if_it_was_replaced_meanwhile(job):
    run = job.fitted()
    run.publish()
    job.run(3)
    run.publish()
    assert statuses(job.out) == ["superseded", "published"]
    assert len(history(str(job.out)).log) == 2


def test_a_run_that_was_killed_before_it_could_publish_is_unfinished(job, monkeypatch):
    job.run()
    run = job.fitted()
    monkeypatch.setattr(run.output, "swap", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run.publish()
    assert statuses(job.out) == ["published", "unfinished"]


def test_runs_that_left_no_records_are_judged_by_their_gates(job, cli):
    job.run(1)
    held_run(job, 2, gates={"min_features": 3})
    held = held_run(job, 4, gates={"max_change": 0.5})
    job.run(2, gates={"max_change": 0.5})
    shutil.rmtree(job.out / "log")
    for file in job.out.rglob("status.json"):
        file.unlink()
    for file in job.out.rglob("manifest.json"):
        document = json.loads(file.read_text())
        del document["provenance"]["spec"]["gates"]["warnings"]
        file.write_text(json.dumps(document))
    assert statuses(job.out) == ["superseded", "held", "held", "published"]
    assert cli("publish", job.folder(held))[0] == 0
    assert statuses(job.out) == ["superseded", "held", "published", "superseded"]
    assert [entry.kind for entry in history(str(job.out)).log] == ["override"]


def test_damaged_files_are_named_and_the_rest_is_listed(job, cli):
    old, _ = job.run(1), job.run(2)
    for file in job.folder(old) / "manifest.json", job.out / f"log/{old.run_id}.json":
        file.write_text("{")
    status, said, errors = cli("history", job.out, "--json")
    assert (status, errors.count("warning: ")) == (0, 2)
    assert [run["status"] for run in json.loads(said)] == ["superseded", "published"]
    assert cli("history", job.home)[0] == 2
