"""Every method honours weights, groups and time, or says that it cannot."""

import sys

import numpy as np
import polars as pl
import pytest
from support import dataset, messy, method, table

from featsift import InputError
from featsift.dataset import folds
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds
from featsift.methods.registry import METHODS

pytestmark = pytest.mark.slow

TASKS = {name: "regression" if "regression" in kind.serves else "classification" for name, kind in METHODS.items()}
# These draw rows at random, or count them, so a repeated row is not quite the same as a heavier one.
BY_ROWS = {"drift", "chi2", "mutual_info", "jmi", "mrmr", "anova", "maxent", "autoencoder", "neural", "auto"}
BY_ROWS |= {
    "random_forest",
    "extra_trees",
    "gbdt",
    "boruta",
    "permutation",
    "stability",
    "knockoffs",
    "linear_svc",
    "vote",
    "information_value",
}
ADJUSTED = {"correlation", "pearson", "spearman"}
# Methods that keep only what they take for significant, with the parameters that ask for that.
TESTS = {name: {"fdr": 0.01} for name in ("pearson", "spearman", "anova", "chi2", "mutual_info")}
TESTS |= {"boruta": {"trees": 30}, "stability": {"subsamples": 20, "false_picks": 0.5}, "knockoffs": {"fdr": 0.2}}
TESTS["information_value"] = {"fdr": 0.01}


def cases(names):
    return pytest.mark.parametrize("name", list(names))


def table_for(name):
    return messy(TASKS[name], classes=2 if name == "information_value" else 3)


def fitted(name, data, params=None):
    return method(name, **(METHODS[name].example if params is None else params)).fit(data)


def as_task(name, y):
    return y if TASKS[name] == "regression" else y > np.median(y)


@cases(sorted(METHODS.keys() - BY_ROWS))
def test_a_weight_of_two_equals_a_repeated_row(name):
    # Without the columns whose correlations are adjusted by their count of rows: text, and those with gaps.
    frame = table_for(name).drop(["colour", "shape", "gappy", "weak"] * (name in ADJUSTED))
    times = np.random.default_rng(1).integers(1, 3, 160)
    copies = np.repeat(np.arange(160), times)
    weighted = dataset(frame.with_columns(w=times), columns={"weight": "w"})
    same_folds = Folds(weighted.folds.part[copies], weighted.folds.splits, 5)
    one, other = (fitted(name, data) for data in (weighted, dataset(frame[copies]).changed(folds=same_folds)))
    assert one.op.produces == other.op.produces
    np.testing.assert_allclose(one.scores["score"], other.scores["score"], rtol=1e-4, atol=1e-7)


@cases(sorted(BY_ROWS - {"drift", "autoencoder", "knockoffs"}))
def test_heavy_rows_decide_the_ranking(name):
    x, first = np.random.default_rng(0).poisson(4, size=(400, 4)), np.arange(400) % 2 == 0
    frame = table(x, as_task(name, np.where(first, x[:, 0], x[:, 1]) + 0.0))
    for heavy, best in (first, "x00"), (~first, "x01"):
        data = dataset(frame.with_columns(w=np.where(heavy, 1, 1e-3)), columns={"weight": "w"}, task=TASKS[name])
        assert fitted(name, data).scores.filter(rank=1)["feature"].item() == best


@pytest.mark.parametrize("role", ["weight", "group"])
def test_knockoffs_refuses_weights_and_groups(role):
    data = dataset(table_for("knockoffs").with_columns(label=np.arange(160) % 40 + 1), columns={role: "label"})
    with pytest.raises(InputError, match=f"columns.{role}"):
        fitted("knockoffs", data)


def test_heavy_rows_decide_what_has_drifted_and_what_is_rebuilt():
    rng, moved = np.random.default_rng(0), (np.arange(2000) >= 1000) & (np.arange(2000) % 2 == 0)
    frame = table(rng.normal(size=(2000, 2)) + 5 * moved[:, None])
    plain, weighted = dataset(frame), dataset(frame.with_columns(w=np.where(moved, 1e-6, 1)), columns={"weight": "w"})
    assert [len(method("drift").fit(data).op.columns) for data in (plain, weighted)] == [0, 2]
    assert np.abs(fitted("autoencoder", weighted).op.centre).max() < 0.1


@pytest.mark.parametrize(
    ("name", "role"),
    [(name, role) for name in METHODS for role in ("group", "time") if (name, role) != ("knockoffs", "group")],
)
def test_no_fold_splits_a_group_or_trains_within_the_gap(name, role, monkeypatch):
    labels = np.random.default_rng(1).integers(0, 40, 160)
    data = dataset(
        table_for(name).with_columns(label=labels), columns={role: "label"}, cv={"gap": 2} if role == "time" else {}
    )
    assert len(data.splits) == 5
    made, subsets, make_folds, subset = [(data.rows, data.folds)], [], folds.make_folds, Dataset.subset

    def noting_folds(rows, *rest):
        made.append((rows, make_folds(rows, *rest)))
        return made[-1][1]

    def noting_subset(self, indices, *rest):
        subsets.append(self.rows.index[indices])
        return subset(self, indices, *rest)

    for module in list(sys.modules.values()):
        if module.__name__.startswith("featsift") and vars(module).get("make_folds") is make_folds:
            monkeypatch.setattr(module, "make_folds", noting_folds)
    monkeypatch.setattr(Dataset, "subset", noting_subset)
    fitted(name, data)
    for rows, divided in made:
        for train, test in (map(labels[rows.index].take, divided.indices(split)) for split in divided.splits):
            assert not set(train) & set(test) if role == "group" else train.max() + 2 < test.min()
    for rows in subsets if role == "group" else ():
        assert not set(labels[rows]) & set(np.delete(labels, rows))


@cases(sorted(TESTS.keys() - {"knockoffs"}))
def test_what_only_tells_groups_apart_is_not_significant(name):
    rng, person = np.random.default_rng(0), np.repeat(np.arange(30), 30)
    x = rng.poisson(20, size=(30, 20))[person] + rng.poisson(1, size=(900, 20))
    frame = table(x, as_task(name, rng.normal(size=30)[person])).with_columns(person=person)
    assert len(fitted(name, dataset(frame, columns={"group": "person"}), TESTS[name]).op.columns) <= 1
    frame = frame.with_columns(true=rng.poisson(20 + 20 * (frame["y"].to_numpy() > frame["y"].mean())))
    assert "true" in fitted(name, dataset(frame, columns={"group": "person"}), TESTS[name]).op.columns


@cases(sorted(TESTS.keys() - {"boruta"}))
def test_no_rate_is_promised_for_unrelated_random_walks(name):
    walks = np.random.default_rng(0).choice([-1, 1], size=(900, 21)).cumsum(axis=0) + 200
    frame = table(walks[:, 1:], as_task(name, walks[:, 0] + 0.5)).with_columns(day=pl.int_range(900))
    with pytest.raises(InputError, match=r"cannot be held.*moves with time"):
        fitted(name, dataset(frame, columns={"time": "day"}), TESTS[name])


@cases(METHODS)
def test_a_single_split_is_enough(name):
    part = np.where(np.arange(160) % 4 == 0, "validation", "train")
    data = dataset(table_for(name).with_columns(part=part), columns={"split": "part"})
    assert len(data.splits) == 1
    assert fitted(name, data).scores.filter(feature="strong")["kept"].item()
