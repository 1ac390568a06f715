"""How rows are divided: a fixed split, a gap, blocks, counted rows and any splitter's pairs."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LassoCV
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit
from support import dataset, fit, folds, messy, table

from featsift import InputError
from featsift.dataset import gather
from featsift.dataset.folds import Folds
from featsift.validation import fitting_rows

X = np.random.default_rng(0).normal(size=(300, 5))
FRAME = table(X[:, 1:], X[:, 0] + X[:, 1])
PART = np.array(["train", "Train ", "train", "validation", "test"] * 32)


def test_test_rows_change_nothing_and_validation_rows_are_the_one_split():
    frame = messy("regression").with_columns(part=PART)
    is_test = pl.col("part") == "test"
    spoilt = frame.with_columns(
        colour=pl.when(is_test).then(pl.lit("pink")).otherwise("colour"),
        noise=pl.when(is_test).then(100 * pl.col("y")).otherwise("noise"),
    )
    one, other = (dataset(table, columns={"split": "part"}) for table in (spoilt, frame.filter(~is_test)))
    assert_frame_equal(fit(one, "lasso").scores, fit(other, "lasso").scores)
    ((_, held_out),) = folds(one)
    assert set(PART[one.rows.index[held_out]]) == {"validation"}
    whole = one.with_test_rows()
    ((train, test),) = folds(whole)
    assert (whole.rows.index[train].tolist(), set(PART[test])) == (one.rows.index.tolist(), {"test"})
    np.testing.assert_array_equal(whole.target.values, frame["y"])


@pytest.mark.parametrize(("labels", "words"), [(["train", "tset"], '"tset"'), (["test", "val"], "0 usable rows")])
def test_a_split_that_cannot_be_is_refused(labels, words):
    with pytest.raises(InputError, match=words):
        dataset(FRAME.with_columns(part=np.array(labels * 150)), columns={"split": "part"})


@pytest.mark.parametrize(
    ("start", "step", "gap"),
    [
        (0, 1, 7),
        (0.5, 0.5, 3.5),
        (date(2024, 1, 1), timedelta(1), 7),
        (date(2024, 1, 1), timedelta(1), "1w"),
        (datetime(2024, 1, 1), timedelta(hours=1), "7h"),
    ],
)
def test_a_gap_is_that_of_scikit_learn(start, step, gap):
    frame = FRAME.with_columns(at=pl.Series([start + row * step for row in range(300)]))
    found = folds(dataset(frame, columns={"time": "at"}, cv={"gap": gap}))
    assert [[side.tolist() for side in pair] for pair in found] == [
        [side.tolist() for side in pair] for pair in TimeSeriesSplit(5, gap=7).split(X)
    ]


def test_a_refusal_names_the_column_and_its_count():
    frame = FRAME.with_columns(site=1, day=np.arange(300) // 30)
    with pytest.raises(InputError, match='"site" has 1 group'):
        fit(dataset(frame, columns={"group": "site"}), "lasso")
    with pytest.raises(InputError, match=r'"day" has 10 distinct times, and cv\.gap is 20'):
        fit(dataset(frame, columns={"time": "day"}, cv={"gap": 20}), "lasso")
    with pytest.raises(InputError, match="holds no dates"):
        dataset(frame, columns={"time": "day"}, cv={"gap": "3d"})


def test_blocks_hold_out_neighbouring_rows_in_inner_folds_too():
    data = dataset(FRAME).in_blocks()
    assert [test.tolist() for _, test in folds(data)] == np.arange(300).reshape(5, 60).tolist()
    assert folds(data.subset(np.arange(100, 300)))[0][1].tolist() == list(range(40))


@pytest.mark.parametrize(
    "splitter", [TimeSeriesSplit(3), ShuffleSplit(1, random_state=0), RepeatedKFold(n_repeats=5, random_state=0)]
)
def test_any_splitters_pairs_give_scikit_learns_errors(splitter):
    pairs = list(splitter.split(X))
    data = dataset(FRAME).changed(folds=Folds.of(pairs, 300, 5))
    path = fit(data, "lasso", standardize=False).tables["path"]
    reference = LassoCV(alphas=path["alpha"].to_numpy(), cv=pairs).fit(X[:, 1:], FRAME["y"])
    np.testing.assert_allclose(path["error"], reference.mse_path_.reshape(len(path), -1).mean(axis=1), rtol=5e-3)


def test_counted_rows_select_as_their_cases_do(monkeypatch):
    monkeypatch.setattr(gather, "BATCH_CELLS", 1)
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, (5000, 3))
    cases = table(x, rng.random(5000) < 0.4 + 0.1 * x[:, 0])
    counted = cases.group_by(pl.all()).len("cases")
    expected = fit(cases, "anova", fdr=0.01)
    found = fit(dataset(counted, columns={"frequency": "cases"}), "anova", fdr=0.01)
    assert found.op.columns == expected.op.columns == ["x00"]
    np.testing.assert_allclose(found.scores["p_value"], expected.scores["p_value"])
    monkeypatch.setattr(fitting_rows, "MOST_CASES", 1000)
    capped = dataset(counted, columns={"frequency": "cases"})
    assert len(capped.rows) <= 1016
    np.testing.assert_allclose(capped.profile.mean, x.mean(axis=0))
    with pytest.raises(InputError, match="whole number"):
        dataset(counted.with_columns(pl.col("cases") / 7), columns={"frequency": "cases"})
