from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_predict
from support import dataset, folds, table

from featsift import InputError
from featsift.evaluation.compare import compare
from featsift.schemas.spec import Evaluate

LINEAR = Evaluate(model="linear")


def rows(seed=0, count=400, group_size=1):
    """x00 explains 4/9 of the target, x01 1/9 more, and x02 nothing. A group's rows share x01 and most of the noise."""
    rng, group = np.random.default_rng(seed), np.arange(count) // group_size
    x, shared = rng.normal(size=(count, 3)), rng.normal(size=(count, 2))[group]
    x[:, 1] = shared[:, 0]
    return table(x, x[:, 0] + 0.5 * x[:, 1] + 0.8 * shared[:, 1] + 0.6 * rng.normal(size=count)).with_columns(g=group)


def test_both_scores_are_those_of_the_users_model_on_the_same_folds():
    frame = rows().drop("g")
    data = dataset(frame)
    found = compare(data, ["x00"], ["x00", "x01"], Evaluate(model=LinearRegression()))
    base, changed = (
        r2_score(frame["y"], cross_val_predict(LinearRegression(), frame[names].to_numpy(), frame["y"], cv=folds(data)))
        for names in (["x00"], ["x00", "x01"])
    )
    assert (found.base, found.changed, found.difference) == pytest.approx((base, changed, changed - base))
    assert found.sentence.startswith(f'Adding "x01" takes R squared on held-out rows from {base:.3f} to {changed:.3f}')
    assert found.sentence.endswith("which is a gain beyond noise.")


@pytest.mark.slow
@pytest.mark.parametrize(("added", "truth", "group_size"), [("x01", 1 / 9, 1), ("x01", 1 / 9, 8), ("x02", 0, 1)])
def test_the_interval_covers_the_true_difference(added, truth, group_size):
    roles = {"group" if group_size > 1 else "ignore": "g" if group_size > 1 else ["g"]}
    first, covered = dataset(rows(0, 640, group_size), columns=roles), []
    for seed in range(40):
        found = compare(
            dataset(rows(seed, 640, group_size), columns=roles) if seed else first, ["x00"], ["x00", added], LINEAR
        )
        covered.append(found.low <= truth <= found.high)
    assert np.mean(covered) >= 0.875


def test_a_date_counts_by_its_parts():
    days = pl.Series([date(2020, 1, 1) + timedelta(int(day)) for day in np.random.default_rng(1).integers(0, 700, 400)])
    data = dataset(rows().drop("g").with_columns(at=days, y=pl.col("y") + days.dt.weekday()))
    found = compare(data, ["x00", "at"], ["x00"], LINEAR)
    assert found.high < -0.4
    assert found.sentence.startswith('Dropping "at"')


def test_test_rows_are_the_held_out_rows():
    frame = rows().drop("g").with_columns(part=np.where(np.arange(400) < 250, "train", "test"))
    frame = frame.with_columns(x01=pl.when(part="test").then(-pl.col("x01")).otherwise("x01"))
    found = compare(dataset(frame, columns={"split": "part"}), ["x00"], ["x00", "x01"], LINEAR)
    assert found.high < 0 and "on the test rows" in found.sentence


def test_an_empty_base_is_a_constant_and_an_unknown_column_is_refused():
    data = dataset(rows().drop("g"))
    assert compare(data, [], ["x00"], Evaluate()).base == pytest.approx(0, abs=0.02)
    with pytest.raises(InputError, match='cannot use "x09"'):
        compare(data, [], ["x09"], LINEAR)
