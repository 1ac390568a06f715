import hashlib
import os
import shutil
import signal
import threading

import polars as pl
import pytest
import yaml
from support import messy

import featsift
from featsift.pipeline.input import fingerprint
from featsift.pipeline.input.fingerprint import Watch
from featsift.pipeline.load import load
from featsift.pipeline.resuming.journal import FileJournal
from featsift.store.prune import prune
from featsift.store.verify import verify


def cached(manifest):
    return [step.cached for step in manifest.steps]


def decided(manifest):
    timing = {"__all__": {"cached", "seconds"}}
    return manifest.model_dump(exclude={"run_id": True, "provenance": {"started"}, "steps": timing})


@pytest.mark.parametrize("task", ["regression", "classification"])
def test_a_reused_run_has_the_same_manifest(run, task):
    model = {"method": "lasso" if task == "regression" else "logistic"}
    steps = {"method": "variance"}, {"method": "anova", "k": 50}, model, {"method": "pca", "components": 2}
    first, second = run(messy(task), *steps), run(messy(task), *steps)
    assert (cached(first), cached(second)) == ([False] * 4, [True] * 4)
    assert any(warning.step == "anova" for warning in second.warnings)
    assert second.steps[2].params["alpha" if task == "regression" else "C"] > 0
    assert decided(first) == decided(second)


@pytest.mark.parametrize(
    ("change", "reused"),
    [
        ({"steps.pearson.k": 3}, [True, False]),
        ({"steps.variance.threshold": 0.01}, [False, False]),
        ({"seed": 1}, [False, False]),
        ({"cv.folds": 3}, [False, False]),
        ({"columns.keep": ["x05"]}, [False, False]),
        ({"columns.ignore": ["x00"]}, [False, False]),
        ({"input.null_values": [7]}, [False, False]),
        ({"prefer_published": True}, [False, False]),
        ({"name": "other", "gates.allow": "other_selection", "steps.variance.materialize": True}, [True, True]),
        ({"input": "copy.parquet"}, [True, True]),
    ],
)
def test_what_a_key_covers(job, change, reused):
    job.run()
    shutil.copy(job.data, job.home / "copy.parquet")
    assert cached(job.run(**change)) == reused


def test_steps_see_the_published_columns_only_where_the_spec_prefers_them(job):
    job.run(3)
    assert job.fitted().validated.data.published == frozenset()
    run = job.fitted(prefer_published=True)
    assert run.validated.data.published == {"x00", "x01", "x02"}
    assert cached(job.run(prefer_published=True)) == [True, True]
    assert cached(job.run(prefer_published=True)) == [False, False]


def test_a_step_is_not_reused_where_a_later_one_changes_what_validation_does(job):
    job.frame.with_columns(x01=pl.when(pl.col("id") == 7).then(1e7).otherwise("x01")).write_parquet(job.data)
    job.run(steps=[{"method": "variance"}])
    linear = job.run(steps=[{"method": "variance"}, {"method": "lasso"}])
    assert ([one.code for one in linear.warnings], cached(linear)) == (["outlier"], [False, False])


def test_other_code_reuses_nothing(job, monkeypatch):
    job.run()
    monkeypatch.setattr("featsift.pipeline.resuming.steps.code_version", lambda: "other")
    assert cached(job.run()) == [False, False]


def test_new_content_is_noticed_at_equal_size_and_time(job):
    file = job.home / "data.csv"
    job.frame.write_csv(file)
    job.run(input="data.csv")
    before = file.stat()
    file.write_text(file.read_text().replace("x00,x01,x02", "x02,x01,x00"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert file.stat().st_size == before.st_size
    again = job.run(input="data.csv")
    assert (cached(again), again.selected) == ([False, False], ["x02", "x01"])


def test_another_table_in_memory_reuses_nothing(job, run):
    frames = job.frame, job.frame.clone(), job.frame.with_columns(x00="x01", x01="x00"), job.frame.reverse()
    assert [cached(run(frame, {"method": "variance"})) for frame in frames] == [[False], [True], [False], [False]]


@pytest.mark.parametrize("damage", ["changed table", "missing table", "changed note", "torn note"])
def test_a_damaged_step_is_computed_again(job, damage):
    first = job.run()
    scores = job.folder(first) / "03-pearson/scores.parquet"
    note = next(file for file in (job.out / ".cache").iterdir() if b"pearson" in file.read_bytes())
    {
        "changed table": lambda: pl.read_parquet(scores).reverse().write_parquet(scores),
        "missing table": scores.unlink,
        "changed note": lambda: note.write_bytes(note.read_bytes().replace(b"x01", b"x05")),
        "torn note": lambda: note.write_bytes(note.read_bytes()[:90]),
    }[damage]()
    second = job.run()
    assert cached(second) == [True, False]
    assert decided(first) == decided(second)


def test_reuse_outlives_the_run_that_did_the_work(job):
    job.run()
    second = job.run()
    prune(str(job.out), 0)
    verify(second)
    assert cached(job.run()) == [True, True]


def test_a_failed_runs_finished_steps_are_reused(job):
    job.frame.rename({"x05": "pca_1"}).write_parquet(job.home / "clash.parquet")
    with pytest.raises(featsift.InputError, match="pca_1"):
        job.run(input="clash.parquet", steps=[{"method": "variance"}, {"method": "pca", "components": 2}])
    assert cached(job.run(input="clash.parquet")) == [True, False]


def test_loading_can_be_repeated(job):
    job.frame.write_csv(job.home / "data.csv")
    run = job.begun(input="data.csv")
    assert load(run.run).builder.manifest() == load(run.run).builder.manifest()
    run.fit()
    assert run.builder.manifest().steps[0].op.columns == job.frame.columns[1:-1]


def test_a_journal_bears_a_torn_line_and_a_second_writer(tmp_path):
    def opened():
        return FileJournal(tmp_path / "journal", Watch({}))

    one, other = opened(), opened()
    for journal, entry in (one, "a"), (other, "a"), (other, {"b": float("-inf")}), (one, {"b": float("-inf")}):
        journal.record(entry)
    one.record("c")
    (tmp_path / "journal").write_bytes((tmp_path / "journal").read_bytes()[:-2])
    later = opened()
    later.record("d")
    assert opened().recall() == ["a", {"b": float("-inf")}, "d"]
    later.remove()
    other.record("c")
    assert opened().recall() == []


@pytest.mark.slow
def test_a_killed_search_goes_on_from_its_last_round(job, monkeypatch):
    spec = yaml.safe_load(job.spec.read_text())
    job.spec.write_text(yaml.safe_dump({**spec, "steps": [{"method": "forward", "model": "knn", "k": 4}]}))
    assert job.start("searching.py", job.spec, 2).wait() == -signal.SIGKILL
    spare = shutil.copytree(job.out, job.home / "spare")
    rounds, record = [], FileJournal.record
    monkeypatch.setattr(FileJournal, "record", lambda journal, entry: (rounds.append(entry), record(journal, entry)))
    resumed = job.run()
    after, rounds[:] = list(rounds), []
    whole = job.run(output="fresh")
    assert after == rounds[2:] != []
    assert decided(resumed)["steps"] == decided(whole)["steps"]
    prune(str(spare), 1)
    assert not [*(job.out / ".journals").iterdir(), *(spare / ".journals").iterdir()]


def test_a_fingerprint_is_made_as_the_manual_says(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "PIECE_BYTES", 8)
    monkeypatch.setattr(fingerprint, "BLOCK_BYTES", 4)
    pieces = (hashlib.sha256(b"12345678").hexdigest() + hashlib.sha256(b"9").hexdigest()).encode()
    for content, hashed in (b"12345678", b"12345678"), (b"123456789", pieces):
        (tmp_path / "table").write_bytes(content)
        found = fingerprint.file_fingerprint(tmp_path, [tmp_path / "table"], threading.Event())
        assert found == hashlib.sha256(hashed).hexdigest()


def test_every_byte_of_a_file_in_pieces_is_in_its_fingerprint(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "PIECE_BYTES", 8)
    monkeypatch.setattr(fingerprint, "BLOCK_BYTES", 4)
    file, found = tmp_path / "table", []
    for index in [*range(21), 0]:
        file.write_bytes(bytes(index) + b"x" + bytes(20 - index))
        found.append(fingerprint.file_fingerprint(tmp_path, [file], threading.Event()))
    assert len(set(found)) == 21
