"""What every method must do. Adding one to the union adds it here."""

import functools
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import TARGET_SPECS, artifact, dataset, messy, method

import featsift
from featsift.dataset import gather
from featsift.methods.registry import METHODS
from featsift.replay.chain import Replay
from featsift.replay.ops import Project
from featsift.schemas.manifest import location_of

pytestmark = pytest.mark.slow

CASES = [(name, task) for name, kind in METHODS.items() for task in TARGET_SPECS if task in kind.serves]
# One kind of target for each method: a number if it serves that.
ONE_EACH = dict(reversed(CASES))
every_case = pytest.mark.parametrize(("name", "task"), CASES)
every_method = pytest.mark.parametrize(("name", "task"), ONE_EACH.items())
every_selecting_method = pytest.mark.parametrize(
    ("name", "task"), [(name, task) for name, task in ONE_EACH.items() if METHODS[name].family != "reduce"]
)
# `vote` serves what its members do, and its example has one that serves only a number or classes.
ANY_TARGET_VOTE = {"methods": ["anova", "spearman", "lasso"], "k": 3}
SETS = {"sensor": ["strong", "noise", "flat"], "spare": ["gappy", "shape"]}


def example(name):
    return ANY_TARGET_VOTE if name == "vote" else METHODS[name].example


def table_for(name, task, rows=160):
    return messy(task, rows, classes=2 if name == "information_value" else 3)


def fitted(name, frame, **spec):
    return method(name, **example(name)).fit(dataset(frame, **spec))


@functools.cache
def plain(name, task):
    return fitted(name, table_for(name, task), **TARGET_SPECS[task])


def assert_same(one, other, frame):
    assert one.op.produces == other.op.produces
    assert one.scores["rank"].to_list() == other.scores["rank"].to_list()
    np.testing.assert_allclose(one.scores["score"], other.scores["score"], rtol=1e-5, atol=1e-7)
    made = [Replay([fit.op], fit.op.produces).bind(frame) for fit in (one, other)]
    assert_frame_equal(*made, rel_tol=1e-5, abs_tol=1e-6)


@every_case
def test_every_column_has_a_rank_and_a_reason(name, task):
    scores = plain(name, task).scores
    assert sorted(scores["rank"]) == list(range(1, scores.height + 1))
    assert all(scores["reason"])


# A whole run is slow, so only a few methods make one for every kind of target.
@pytest.mark.parametrize(
    ("name", "task"),
    [(name, task) for name, task in CASES if task == ONE_EACH[name] or name in ("anova", "lasso", "auto", "pca")],
)
def test_every_column_has_a_reason_and_replay_equals_the_run(name, task, run):
    frame = table_for(name, task)
    manifest = run(frame, {"method": name, **example(name)}, **TARGET_SPECS[task])
    candidates = sorted(set(frame.columns) - {"y", "years", "event", "passed"})

    assert sorted([*manifest.selected, *manifest.dropped]) == candidates
    scores = artifact(manifest, "scores", step=0)
    assert scores.columns[:6] == ["feature", "kept", "score", "rank", "reason", "related"]
    assert sorted(scores["feature"]) == candidates
    assert scores["rank"].to_list() == list(range(1, len(candidates) + 1))
    assert all(scores["reason"])
    assert set(scores.filter("kept")["feature"]) == set(manifest.selected)
    assert_frame_equal(scores.sort("feature"), plain(name, task).scores)

    with open(location_of(manifest)) as file:  # noqa: PTH123
        json.load(file, parse_constant=pytest.fail)
    stored = featsift.read_manifest(location_of(manifest))
    assert stored.model_dump() == manifest.model_dump()
    written = artifact(manifest, "features").drop(manifest.target.columns)
    assert_frame_equal(stored.apply(frame), written, check_exact=True)
    assert_frame_equal(stored.apply(frame.lazy()).collect(), written, check_exact=True)
    assert_frame_equal(stored.apply(frame[7:8]), written[7:8], check_exact=True)


@every_case
def test_column_order_batch_size_and_threads_change_nothing(name, task, monkeypatch):
    expected, frame = plain(name, task), table_for(name, task)
    monkeypatch.setattr(gather, "BATCH_CELLS", 1)
    monkeypatch.setattr(gather, "FEWEST_BATCH_ROWS", 23)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_same(fitted(name, frame[frame.columns[::-1]], **TARGET_SPECS[task]), expected, frame)


@every_method
def test_a_listed_column_is_kept_unchanged(name, task):
    found = fitted(name, table_for(name, task), columns={"keep": ["count"]})
    assert "count" in found.op.produces
    assert not isinstance(found.op, Project) or "count" not in found.op.inputs


@every_selecting_method
def test_a_set_is_kept_or_dropped_whole_and_counts_as_one(name, task):
    data = dataset(table_for(name, task), columns={"sets": SETS})
    found = method(name, **example(name)).fit(data)
    for label, members in SETS.items():
        rows = found.scores.filter(pl.col("feature").is_in(members))
        assert rows["kept"].n_unique() == 1
        assert all(f'its set "{label}"' in reason for reason in rows["reason"])
    assert "strong" in found.op.columns
    if "k" in METHODS[name].model_fields:
        found = method(name, **{**example(name), "k": 2}).fit(data)
        assert len(found.op.columns) == 4
        assert "k_not_met" not in [warning.code for warning in found.warnings]


@every_method
def test_names_like_patterns_are_text(name, task):
    frame = table_for(name, task)
    frame.columns = [f"^{column}.+$" for column in frame.columns]
    found = method(name, **example(name)).fit(dataset(frame, target="^y.+$"))
    assert found.scores["rank"].to_list() == plain(name, task).scores["rank"].to_list()


@every_method
def test_columns_with_nothing_in_them_are_no_crash(name, task):
    frame = table_for(name, task, rows=60).select("flat", "void", "y", same=pl.lit("a"))
    found = fitted(name, frame)
    assert found.scores["feature"].to_list() == ["flat", "same", "void"]
    assert all(found.scores["reason"])


@every_method
@pytest.mark.parametrize("column", ["strong", "colour"])
def test_one_column_is_enough(name, task, column):
    assert fitted(name, table_for(name, task).select(column, "y")).scores["kept"].to_list() == [True]


@every_case
def test_the_strongest_column_survives(name, task):
    assert plain(name, task).scores.filter(feature="strong")["kept"].item()


@pytest.mark.parametrize("name", [name for name, kind in METHODS.items() if None in kind.serves])
def test_no_target_is_needed_where_none_is_claimed(name):
    assert fitted(name, messy("regression").drop("y")).op.produces
