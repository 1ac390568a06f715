"""A table too long for its rows' targets, weights and folds to be held. The limit is lowered to make one."""

import numpy as np
import polars as pl
import pytest
from support import TARGET_SPECS, artifact, dataset, messy, method

from featsift import GateError
from featsift.dataset import gather
from featsift.dataset.folds import leave_each_out
from featsift.dataset.streamed import parts
from featsift.dataset.streamed.rows import StreamedRows
from featsift.errors import InputError
from featsift.methods.registry import METHODS
from featsift.models.solvers import row_problem
from featsift.validation import streaming

pytestmark = pytest.mark.slow

ROWS = 1200
TASKS = ("regression", "classification")
OTHER_TASKS = ("count", "several")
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
    part = dataset(frame, **spec).folds.part
    monkeypatch.setattr(streaming, "MOST_HELD_ROWS", frame.height)
    monkeypatch.setattr(streaming, "make_folds", lambda rows, count, seed: leave_each_out(part, count))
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
    with pytest.raises(GateError) as held:
        run(frame.with_columns(outcome=pl.col("y")), {"method": "anova", "k": 3})
    assert [(warning.code, warning.column) for warning in held.value.manifest.warnings] == [("leak", "outcome")]


def test_rows_are_held_where_a_hash_would_make_unsound_folds():
    frame = messy("classification", ROWS)
    rare = frame.with_columns(y=pl.when(pl.int_range(pl.len()) < 10).then(pl.lit("rare")).otherwise("y"))
    assert not dataset(rare).rows.is_streamed
    assert not dataset(frame.with_columns(site=pl.int_range(pl.len()) % 5), columns={"group": "site"}).rows.is_streamed
    events = frame.with_columns(y=pl.int_range(pl.len()) // (ROWS - 10))
    assert not dataset(events, task="count").rows.is_streamed
    assert not dataset(events.with_columns(z="strong"), target=["z", "y"]).rows.is_streamed


def spec_with_roles(task):
    spec = TARGET_SPECS[task]
    return spec | {"columns": spec.get("columns", {}) | ROLES}


@pytest.mark.parametrize("task", OTHER_TASKS)
@pytest.mark.parametrize("name", ["correlation", "lasso", "elastic_net", "gbdt"])
def test_counts_and_several_targets_select_as_they_do_from_held_rows(name, task, monkeypatch):
    spec = spec_with_roles(task)
    # Streamed groups are numbered otherwise than held ones, so a method that draws some of them draws others.
    del spec["columns"]["group"]
    step = method(name, **METHODS[name].example)
    assert_same(*map(step.fit, both_ways(with_roles(messy(task, ROWS)), monkeypatch, **spec)))


@pytest.mark.parametrize("task", OTHER_TASKS)
def test_condensed_rows_have_the_moments_and_the_constant_model_of_all_rows(task, monkeypatch):
    streamed, held = both_ways(with_roles(messy(task, ROWS)), monkeypatch, **spec_with_roles(task))
    found, expected = (
        [
            rows.weight,
            rows.loss().baseline(),
            rows.shares @ rows.target.matrix(),
            np.cov(rows.target.matrix().T, aweights=rows.weights, ddof=0),
        ]
        for rows in (streamed.rows.condensed, held.rows)
    )
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-10)


@pytest.mark.parametrize("task", OTHER_TASKS)
def test_counts_and_several_targets_hold_nothing_and_a_leak_is_named(task, run, nothing_held):
    frame, steps = messy(task, ROWS), [{"method": name} for name in ("variance", "correlation", "lasso")]
    manifest = run(with_roles(frame), *steps, **spec_with_roles(task))
    assert {"strong", "weak", "colour"} <= set(manifest.selected)
    assert [warning.code for warning in manifest.warnings] == ["missing_target"]
    with pytest.raises(GateError) as held:
        run(frame.with_columns(outcome=pl.col("y")), steps[-1], **TARGET_SPECS[task])
    assert [(warning.code, warning.column) for warning in held.value.manifest.warnings] == [("leak", "outcome")]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"y": pl.when(pl.int_range(ROWS) % 100 == 0).then(-1).otherwise("y")}, "negative, but 12 rows"),
        ({"y": pl.col("count") * 2 + 2, "years": pl.col("count") + 1}, "is constant"),
    ],
)
def test_counts_that_cannot_be_are_refused_as_held_ones_are(change, words):
    with pytest.raises(InputError, match=words):
        dataset(messy("count", ROWS).with_columns(**change), **TARGET_SPECS["count"])


TIMES = {
    "integers": pl.col("day"),
    "unsigned": (pl.col("day") + 200).cast(pl.UInt32),
    "floats around 0": pl.col("day") / 7,
    "dates": pl.col("day").cast(pl.Date),
    "nanoseconds": (pl.col("day") + 17 * 10**17).cast(pl.Datetime("ns")),
    "three moments": pl.col("day") % 3,
}


def with_days(frame):
    return frame.with_columns(day=np.random.default_rng(2).integers(-150, 150, frame.height))


@pytest.mark.parametrize("kind", TIMES)
def test_time_gives_the_folds_of_held_rows_where_all_times_are_sampled(kind, monkeypatch):
    frame = with_roles(with_days(messy("regression", ROWS))).with_columns(day=TIMES[kind])
    roles = {"time": "day", "weight": "weight"}
    streamed = dataset(frame, columns=roles)
    monkeypatch.setattr(streaming, "MOST_HELD_ROWS", ROWS)
    held = dataset(frame, columns=roles)
    assert (streamed.rows.is_streamed, held.rows.is_streamed) == (True, False)
    assert streamed.splits == held.splits
    np.testing.assert_array_equal(streamed.folds.part, held.folds.part)
    assert_same(method("lasso").fit(streamed), method("lasso").fit(held))


@pytest.mark.parametrize("roles", [{"time": "day"}, {"time": "day", "group": "site"}])
def test_periods_from_a_sample_train_on_the_past_and_on_other_groups(roles, monkeypatch):
    monkeypatch.setattr(parts, "SAMPLED_TIMES", 300)
    frame = with_roles(with_days(messy("regression", ROWS)))
    data = dataset(frame, columns=roles)
    used = frame[data.rows.index]
    assert data.rows.is_streamed
    assert len(data.splits) == 5
    for train, test in ((used[side] for side in data.folds.indices(split)) for split in data.splits):
        assert train["day"].max() < test["day"].min()
        assert set(train["site"]).isdisjoint(test["site"]) == ("group" in roles)


@pytest.mark.parametrize("task", TASKS)
def test_rows_in_time_order_are_not_held(task, run, nothing_held):
    model = {"method": "lasso" if task == "regression" else "logistic"}
    manifest = run(with_days(messy(task, ROWS)), {"method": "correlation"}, model, columns={"time": "day"})
    assert {"strong", "weak", "colour"} <= set(manifest.selected)
    assert manifest.warnings == []
