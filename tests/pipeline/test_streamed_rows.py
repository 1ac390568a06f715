"""A table too long for its rows' targets, weights and folds to be held. The limit is lowered to make one."""

import numpy as np
import polars as pl
import pytest
from support import artifact, dataset, messy, method

from featsift.dataset import gather
from featsift.dataset.folds import leave_each_out
from featsift.dataset.streamed.rows import StreamedRows
from featsift.methods.registry import METHODS
from featsift.models.solvers import row_problem
from featsift.validation import streaming

ROWS = 1200
TASKS = ("regression", "classification")
ONE_EACH = {name: task for task in TASKS for name, kind in METHODS.items() if task in kind.serves}
ROLES = {"weight": "weight", "group": "site"}


@pytest.fixture(autouse=True)
def long_table(monkeypatch):
    monkeypatch.setattr(streaming, "MOST_HELD_ROWS", 500)
    monkeypatch.setattr(gather, "batch_rows", lambda _: 500)


@pytest.fixture
def nothing_held(monkeypatch):
    monkeypatch.setattr(row_problem, "FEWEST_ROWS_TO_SAMPLE", 200)
    monkeypatch.setattr(row_problem, "MOST_HELD_VALUES", 0)
    monkeypatch.setattr(StreamedRows, "held", property(lambda _: pytest.fail("all rows were read into memory")))


def with_roles(frame):
    """Adds weights, some of them zero, and groups, and takes some rows' targets away."""
    rng = np.random.default_rng(1)
    return frame.with_columns(
        y=pl.when(pl.int_range(pl.len()) % 17 > 0).then("y"),
        weight=pl.Series(rng.integers(0, 4, frame.height)),
        site=pl.Series(rng.integers(0, 200, frame.height)),
    )


def both_ways(frame, monkeypatch, **spec):
    """The streamed dataset, and the held one with the same folds."""
    streamed = dataset(frame, **spec)
    assert streamed.rows.is_streamed
    parts = dataset(frame, **spec).folds.part
    monkeypatch.setattr(streaming, "MOST_HELD_ROWS", frame.height)
    monkeypatch.setattr(streaming, "make_folds", lambda rows, count, seed: leave_each_out(parts, count))
    return streamed, dataset(frame, **spec)


def assert_same(one, other):
    assert one.op.produces == other.op.produces
    np.testing.assert_allclose(one.scores["score"], other.scores["score"], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(("name", "task"), ONE_EACH.items())
def test_every_method_selects_as_it_does_from_held_rows(name, task, monkeypatch):
    frame = messy(task, ROWS, classes=2).select("weak", "strong", "echo", "colour", "noise", "y")
    step = method(name, **METHODS[name].example)
    assert_same(*map(step.fit, both_ways(frame, monkeypatch)))


@pytest.mark.parametrize(("name", "task"), [("lasso", "regression"), ("logistic", "classification")])
def test_weights_groups_and_missing_targets_count_as_they_do_in_held_rows(name, task, monkeypatch):
    frame = with_roles(messy(task, ROWS))
    streamed, held = both_ways(frame, monkeypatch, columns=ROLES)
    assert_same(method(name).fit(streamed), method(name).fit(held))
    assert len(streamed.rows) == len(held.rows) < ROWS
    np.testing.assert_array_equal(streamed.rows.index, held.rows.index)
    sites = pl.DataFrame({"site": frame["site"][streamed.rows.index], "part": streamed.folds.part})
    assert sites.n_unique() == sites["site"].n_unique()


@pytest.mark.parametrize("task", TASKS)
def test_the_linear_pipeline_holds_nothing_for_each_row(task, run, nothing_held):
    model = {"method": "lasso" if task == "regression" else "logistic"}
    steps = [{"method": "variance"}, {"method": "correlation"}, model, {"method": "pca", "components": 3}, model]
    manifest = run(with_roles(messy(task, ROWS)), *steps, columns=ROLES)
    assert {"strong", "weak", "colour"} <= set(manifest.selected)
    assert [warning.code for warning in manifest.warnings] == ["missing_target"]


def test_quarantined_rows_are_left_out(run, nothing_held):
    frame = messy("regression", ROWS)
    rules = {"columns": {"count": {"max": 4}}, "on_failure": "quarantine", "max_quarantined": 0.5}
    manifest = run(frame, {"method": "lasso"}, validation=rules)
    assert artifact(manifest, "features").height == (frame["count"] <= 4).sum() < ROWS


@pytest.mark.parametrize("task", TASKS)
def test_a_leak_is_named_and_a_sound_table_is_not_warned_of(task, run, nothing_held):
    frame = messy(task, ROWS)
    assert run(frame, {"method": "anova", "k": 3}).warnings == []
    leaky = run(frame.with_columns(outcome=pl.col("y")), {"method": "anova", "k": 3})
    assert [(warning.code, warning.column) for warning in leaky.warnings] == [("leak", "outcome")]


def test_rows_are_held_where_a_hash_would_make_unsound_folds():
    frame = messy("classification", ROWS)
    rare = frame.with_columns(y=pl.when(pl.int_range(pl.len()) < 10).then(pl.lit("rare")).otherwise("y"))
    assert not dataset(rare).rows.is_streamed
    assert not dataset(frame.with_columns(site=pl.int_range(pl.len()) % 5), columns={"group": "site"}).rows.is_streamed
    assert not dataset(frame.with_columns(day=pl.int_range(pl.len())), columns={"time": "day"}).rows.is_streamed
