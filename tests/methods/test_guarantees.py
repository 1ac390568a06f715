"""A false discovery rate is corrected or refused where it would not hold. Also the early check of memory."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.feature_selection import f_regression
from support import dataset, fit, table

from featsift import InputError
from featsift.dataset.dataset import Dataset
from featsift.execution import memory
from featsift.methods.selection import check_memory, fit_steps
from featsift.spec.read import check_spec

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 24))
FRAME = table(X, X[:, 0] + RNG.normal(size=200))
PEEK, FDR = {"method": "pearson", "k": 8}, {"method": "anova", "fdr": 0.1}


def checked(steps):
    return check_spec({"input": "memory", "target": "y", "steps": steps}).steps


def last_fit(frame, *steps):
    return fit_steps(checked(steps), dataset(frame)).steps[-1].fit


def test_an_fdr_after_a_choice_by_the_target_counts_all_the_columns_that_were_tried():
    x = np.random.default_rng(0).normal(size=(100, 500))
    frame = table(x[:, 1:], x[:, 0] + x[:, 1])
    expected = np.flatnonzero(stats.false_discovery_control(f_regression(x[:, 1:], frame["y"].to_numpy())[1]) <= 0.1)
    for step in FDR, {"method": "vote", "methods": ["variance", FDR]}:
        found = last_fit(frame, {**PEEK, "k": 20}, step)
        assert (found.op.columns, found.warnings) == ([frame.columns[index] for index in expected], [])


@pytest.mark.parametrize(
    "steps",
    [
        [{"method": "knockoffs", "fdr": 0.2}],
        [{"method": "stability", "subsamples": 2, "false_picks": 1}],
        [{"method": "pca"}, FDR],
    ],
)
def test_a_rate_that_cannot_be_corrected_is_refused_only_after_a_choice_by_the_target(steps):
    with pytest.raises(InputError, match=r'cannot be held.*"pearson"'):
        last_fit(FRAME, PEEK, {"method": "variance"}, *steps)
    frame = FRAME.with_columns(copy=pl.col("x01") + 0.1 * pl.col("x02"), flat=1)
    found = last_fit(frame, {"method": "variance"}, {"method": "correlation"}, {**PEEK, "k": 99}, *steps)
    assert "error_not_controlled" not in [warning.code for warning in found.warnings]


def test_a_bound_that_was_not_asked_for_is_taken_back():
    stability = {"method": "stability", "subsamples": 2}
    assert [warning.code for warning in last_fit(FRAME, PEEK, stability).warnings] == ["error_not_controlled"]
    assert not last_fit(FRAME, stability).warnings
    assert not last_fit(FRAME, PEEK, {"method": "anova", "k": 2}).warnings


def test_correlation_counts_where_it_picks_the_luckiest_of_many_loose_copies():
    def chosen_by_target(x, **params):
        steps = checked([{"method": "correlation", **params}])
        return fit_steps(steps, dataset(table(x, FRAME["y"]))).data.chosen_by_target

    assert chosen_by_target(np.repeat(X[:, :4], 6, axis=1) + 0.5 * X, threshold=0.6) == ("correlation",)
    assert not chosen_by_target(np.repeat(X[:, :4], 6, axis=1))


def test_an_fdr_is_refused_only_where_the_target_and_a_kept_column_both_move_with_time():
    rng, day = np.random.default_rng(0), np.arange(4000) // 8
    x = rng.normal(size=(4000, 2))
    frame = table(x, x[:, 0] + rng.normal(size=4000)).with_columns(day=day)
    drifting = frame.with_columns(y=pl.col("y") + day / 500)

    def kept(frame):
        return fit(dataset(frame, columns={"time": "day"}), "anova", fdr=0.01).op.columns

    assert kept(frame) == kept(frame.sort("y")) == kept(drifting) == ["x00"]
    with pytest.raises(InputError, match='"x01" moves with time'):
        kept(drifting.with_columns(x01=pl.col("x01") + day / 100))


def test_rows_that_cannot_fit_are_refused_before_any_pass(monkeypatch):
    data, boruta = dataset(FRAME).changed(), {"method": "boruta"}
    monkeypatch.setattr(memory, "memory_limit", lambda: 4 * 8 * 200 * 10)
    monkeypatch.setattr(Dataset, "gather", lambda *_: pytest.fail("it read the rows"))
    for steps in [boruta], [{**PEEK, "k": 11}, boruta], [{"method": "vote", "methods": [boruta, "variance"]}]:
        with pytest.raises(InputError, match=r"do not fit.*k: 10\}"):
            fit_steps(checked(steps), data)
    for earlier in PEEK, FDR, {"method": "variance"}:
        check_memory(checked([earlier, boruta]), data)
