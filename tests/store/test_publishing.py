"""Gates, the order of runs, and publishing by hand."""

import json
from datetime import date

import polars as pl
import pytest

import featsift
from featsift import GateError, InputError
from featsift.reading import table
from featsift.schemas.manifest import location_of
from featsift.store.verify import verify


def test_a_held_run_is_kept_and_can_be_accepted(job, cli):
    first = job.run(2, gates={"max_change": 0})
    status, _, errors = cli("run", job.spec, "--direct", "--set", "steps.pearson.k=4", "--set", "gates.max_change=0.4")
    assert status == 3
    assert 'by 0.5 (added "x02", "x03"), and gates.max_change is 0.4' in errors
    assert job.published.run_id == first.run_id
    held = job.out / "runs" / job.run_ids[-1] / "manifest.json"
    content = held.read_bytes()
    assert cli("publish", held)[:2] == (0, f"published run {held.parent.name} in place of {first.run_id}\n")
    assert len(job.published.selected) == 4
    assert held.read_bytes() == content
    assert cli("verify", job.out)[0] == 0


def test_a_change_of_exactly_the_limit_passes(job):
    job.run(2)
    assert job.run(4, gates={"max_change": 0.5}).run_id == job.published.run_id


def test_change_is_judged_against_what_is_published_at_that_moment(job):
    job.run(2)
    earlier, later = job.fitted(4), job.fitted(2, gates={"max_change": 0.1})
    earlier.publish()
    with pytest.raises(GateError, match='removed "x02", "x03"'):
        later.publish()
    assert not later.was_published


def test_an_overtaken_run_is_not_held_for_its_change(job):
    slow = job.fitted(1, gates={"max_change": 0})
    newer = job.run(4)
    slow.publish()
    assert not slow.was_published
    assert job.published.run_id == newer.run_id


def test_a_roll_back_stands_against_runs_under_way_but_not_later_ones(job, cli):
    good, older = job.run(1), job.fitted(3)
    job.run(2)
    newer = job.fitted(3)
    assert cli("publish", job.folder(good))[0] == 0
    for slow in older, newer:
        slow.publish()
        assert not slow.was_published
    assert job.published.run_id == good.run_id
    verify(job.published)
    assert job.run(4).run_id == job.published.run_id
    assert "rolled_back" not in json.loads((job.out / "manifest.json").read_text())


def test_accepting_a_held_run_does_not_stop_a_newer_one(job, cli):
    job.run(1)
    with pytest.raises(GateError):
        job.run(2, gates={"min_features": 3})
    held, newer = job.run_ids[-1], job.fitted(3)
    assert cli("publish", job.out / "runs" / held)[0] == 0
    newer.publish()
    assert job.published.run_id == newer.run_id


def test_a_late_run_for_an_earlier_date_is_not_published(job):
    for day in 1, 2, 3:
        job.frame.write_parquet(job.home / f"2030-01-0{day}.parquet")
    third, second, first = (job.fitted(input="{date}.parquet", scheduled=date(2030, 1, day)) for day in (3, 2, 1))
    for run in second, first, third:
        run.publish()
    assert [run.was_published for run in (second, first, third)] == [True, False, True]
    assert job.published.input.date == "2030-01-03"


def test_a_manifest_from_a_fast_clock_does_not_block_later_runs(job):
    run_id, file = job.run().run_id, job.out / "manifest.json"
    file.write_text(file.read_text().replace(run_id, "2999" + run_id[4:]))
    assert job.run().run_id == job.published.run_id


def test_a_damaged_published_manifest_holds_max_change_and_is_otherwise_set_aside(job, cli):
    job.run()
    (job.out / "manifest.json").write_text('{"format_ver')
    with pytest.raises(GateError, match="cannot be read"):
        job.run(gates={"max_change": 1})
    assert cli("prune", job.out, "--keep", 0)[0] == 2
    assert len(job.run_ids) == 2
    repaired = job.run()
    assert [warning.code for warning in repaired.warnings].count("published_unreadable") == 1
    assert job.published.run_id == repaired.run_id
    assert (job.out / f"manifest.json.before-{repaired.run_id}").read_text() == '{"format_ver'


def test_only_a_sound_finished_run_in_its_folder_is_published_by_hand(job, cli):
    old, new = job.run(1), job.run(2)
    assert "only a finished run" in cli("publish", job.folder(old) / "02-variance")[2]
    (job.folder(old) / "features.parquet").write_bytes(b"")
    assert "fails verification" in cli("publish", job.folder(old))[2]
    moved = job.folder(old).rename(job.home / "moved")
    assert "not in its run's folder" in cli("publish", moved)[2]
    assert job.published.run_id == new.run_id


@pytest.mark.parametrize("source", ["environment", None])
def test_publishing_by_hand_is_announced_only_to_a_configured_server(job, cli, monkeypatch, source):
    announced, manifest = [], job.run()
    monkeypatch.setattr("featsift.cli.launch.announce_published", lambda manifest, _: announced.append(manifest))
    if source:
        monkeypatch.setenv("PREFECT_API_URL", "http://127.0.0.1:9/api")
    assert cli("publish", job.out)[0] == 0
    assert [*map(location_of, announced)] == ([location_of(manifest)] if source else [])


def test_the_report_is_an_artifact(job):
    manifest = job.run(report=True)
    assert manifest.artifacts["report"].path == "report.html"
    assert "x00" in (job.folder(manifest) / "report.html").read_text()
    verify(job.published)


@pytest.mark.parametrize("moment", ["before a step", "before publishing"])
def test_a_streamed_input_that_changes_is_neither_published_nor_reused(job, monkeypatch, moment):
    monkeypatch.setattr(table, "RESIDENT_CELLS", 0)
    run = job.begun() if moment == "before a step" else job.fitted()
    job.frame.with_columns(x00=pl.col("x05")).write_parquet(job.data)
    with pytest.raises(InputError, match="changed while it was being read"):
        run.fit() if moment == "before a step" else run.publish()
    assert not (job.out / "manifest.json").exists()
    job.frame.write_parquet(job.data)
    assert job.run().steps[0].cached == (moment == "before publishing")


def test_an_input_that_is_in_memory_may_change(job):
    run = job.fitted()
    job.frame.reverse().write_parquet(job.data)
    manifest = run.publish()
    assert pl.read_parquet(job.folder(manifest) / "features.parquet").equals(job.frame[["id", "x00", "x01", "y"]])


def test_an_input_that_changes_while_it_is_loaded_is_refused(job, monkeypatch):
    load_file = featsift.pipeline.load.load_file

    def load_then_change(*arguments, **options):
        loaded = load_file(*arguments, **options)
        job.frame.head(100).write_csv(job.home / "data.csv")
        return loaded

    job.frame.write_csv(job.home / "data.csv")
    monkeypatch.setattr("featsift.pipeline.load.load_file", load_then_change)
    with pytest.raises(InputError, match="changed while it was being read"):
        job.run(input="data.csv")
    assert job.run_ids == []
