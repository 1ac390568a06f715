"""The warning that a false discovery rate or a bound does not hold, and the early check of memory."""

import numpy as np
import polars as pl
import pytest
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


def doubts(frame, *steps):
    last = fit_steps(checked(steps), dataset(frame)).steps[-1]
    return [warning for warning in last.fit.warnings if warning.code == "error_not_controlled"]


@pytest.mark.parametrize(
    "step",
    [
        FDR,
        {"method": "knockoffs", "fdr": 0.2},
        {"method": "boruta", "trees": 8, "rounds": 2},
        {"method": "stability", "subsamples": 2},
        {"method": "stability", "subsamples": 2, "threshold": 0.5, "base": FDR},
        {"method": "vote", "methods": ["variance", FDR]},
    ],
)
def test_a_guarantee_is_doubted_only_after_a_step_that_chose_by_the_target(step):
    (warning,) = doubts(FRAME, PEEK, {"method": "variance"}, step)
    assert '"pearson"' in warning.message
    assert warning.fix == {"steps.pearson": None}
    frame = FRAME.with_columns(copy=pl.col("x01") + 0.1 * pl.col("x02"), flat=1)
    assert not doubts(frame, {"method": "variance"}, {"method": "correlation"}, {**PEEK, "k": 99}, step)


def test_a_step_that_promises_nothing_is_not_doubted():
    assert not doubts(FRAME, PEEK, {"method": "anova", "k": 2})


def test_correlation_counts_where_it_picks_the_luckiest_of_many_loose_copies():
    copies = table(np.repeat(X[:, :4], 6, axis=1) + 0.5 * X, FRAME["y"])
    assert doubts(copies, {"method": "correlation", "threshold": 0.6}, FDR)
    assert not doubts(table(np.repeat(X[:, :4], 6, axis=1), FRAME["y"]), {"method": "correlation"}, FDR)


def test_time_is_doubted_only_where_the_target_depends_on_it():
    rng, day = np.random.default_rng(0), np.arange(4000) // 8
    frame = table(rng.normal(size=(4000, 2)), rng.normal(size=4000)).with_columns(day=day)

    def codes(frame):
        return [one.code for one in fit(dataset(frame, columns={"time": "day"}), "anova", fdr=0.1).warnings]

    assert codes(frame) == codes(frame.sort("y")) == []
    assert codes(frame.with_columns(y=pl.col("y") + rng.normal(size=500)[day])) == ["error_not_controlled"]
    assert codes(frame.with_columns(y=pl.col("y") + day / 1000)) == ["error_not_controlled"]


def test_rows_that_cannot_fit_are_refused_before_any_pass(monkeypatch):
    data, boruta = dataset(FRAME).changed(), {"method": "boruta"}
    monkeypatch.setattr(memory, "memory_limit", lambda: 4 * 8 * 200 * 10)
    monkeypatch.setattr(Dataset, "gather", lambda *_: pytest.fail("it read the rows"))
    for steps in [boruta], [{**PEEK, "k": 11}, boruta], [{"method": "vote", "methods": [boruta, "variance"]}]:
        with pytest.raises(InputError, match=r"do not fit.*k: 10\}"):
            fit_steps(checked(steps), data)
    for earlier in PEEK, FDR, {"method": "variance"}:
        check_memory(checked([earlier, boruta]), data)
