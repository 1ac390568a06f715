"""Searches, `permutation` and `gbdt` on counts, survival, several targets and sets of columns."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from models.judging import COUNT, SURVIVAL
from sklearn.feature_selection import RFE
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from support import dataset, fit, folds, method, table

from featsift import InputError
from featsift.dataset.folds import Folds
from featsift.models.inputs import FoldInputs

SLOPES = np.array([0.3, 0, -0.7, 0, 0.5, 0])
TRUE = ["x00", "x02", "x04"]


def planted(kind, rows=700):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 6))
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    if kind == "count":
        # x01 sets the exposure, and so the count, but not the rate.
        years = np.exp(x[:, 1])
        frame, spec = table(x, rng.poisson(years * np.exp(x @ SLOPES))).with_columns(years=years), COUNT
    elif kind == "survival":
        # x01 decides who is censored, but not the hazard.
        event, end = rng.exponential(np.exp(-x @ SLOPES)), rng.exponential(3 * np.exp(x[:, 1]))
        frame, spec = table(x).with_columns(days=np.minimum(event, end), died=event <= end), SURVIVAL
    else:
        a, b, c = x.T[[0, 2, 4]] + rng.normal(size=(3, rows))
        frame, spec = table(x).with_columns(a=1e6 * a, b=1e-3 * b, c=c > 0), {"target": ["a", "b", "c"]}
    return x, frame, dataset(frame, **spec)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["count", "survival", "several"])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("gbdt", {"k": 3, "trees": 60}),
        ("gbdt", {"k": 3, "trees": 40, "importance": "shap"}),
        ("rfe", {"rule": "best", "step": 3}),
        ("rfe", {"k": 3, "step": 3, "model": "gbdt"}),
        ("forward", {"k": 3}),
        ("permutation", {"k": 3, "repeats": 1, "model": "linear"}),
    ],
)
def test_the_planted_columns_are_found(kind, name, params):
    assert fit(planted(kind)[2], name, **params).op.columns == TRUE


def test_rfe_goes_by_the_poisson_and_cox_coefficients():
    x, frame, data = planted("count")
    theirs = sm.GLM(frame["y"].to_numpy(), sm.add_constant(x[:, ::2]), sm.families.Poisson(), exposure=np.exp(x[:, 1]))
    np.testing.assert_allclose(fit(data, "rfe", k=3).scores["score"][::2], abs(theirs.fit().params[1:]), atol=3e-3)
    x, frame, data = planted("survival")
    y = Surv.from_arrays(frame["died"].to_numpy(), frame["days"].to_numpy())
    theirs = RFE(CoxPHSurvivalAnalysis(alpha=1), n_features_to_select=1).fit(x, y).ranking_
    assert fit(data, "rfe", k=1).scores["rank"].to_list() == theirs.tolist()


def test_permutation_takes_boosted_trees_where_a_forest_cannot_serve():
    data = planted("survival")[2]
    found = fit(data, "permutation", k=3, repeats=1)
    assert (found.op.columns, found.chosen) == (TRUE, {"model": "gbdt"})
    with pytest.raises(InputError, match="model forest does not serve survival"):
        method("permutation", model="forest").check(data.target.record)


def with_a_set():
    """Each column of the set is weaker than x01, and together they are stronger. They are not neighbours by name."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 6))
    y = x @ [1, 1.3, 1, 0.5, 1, 0] + rng.normal(size=300)
    return x, y, dataset(table(x, y), columns={"sets": {"sensor": TRUE}})


@pytest.mark.parametrize(
    ("name", "model"),
    [*((name, "linear") for name in ("forward", "backward", "rfe", "permutation")), ("rfe", "gbdt"), ("rfe", "knn")],
)
def test_a_set_moves_whole_and_counts_as_one(name, model):
    data = with_a_set()[2]
    found = fit(data, name, k=1, model=model)
    assert (found.op.columns, found.warnings) == (TRUE, [])
    assert found.scores["score"][::2].n_unique() == 1


def test_the_path_scores_a_set_as_scikit_learn_scores_its_columns():
    x, y, data = with_a_set()
    path = fit(data, "forward", k=2).tables["path"].filter(pl.col("round") > 0)
    assert path["round", "feature", "size"].rows() == [(1, "x00", 1), (1, "x02", 1), (1, "x04", 1), (2, "x01", 2)]
    theirs = [cross_val_score(LinearRegression(), x[:, some], y, cv=folds(data)) for some in ([0, 2, 4], [0, 1, 2, 4])]
    np.testing.assert_allclose(path["inner_score"][2:], np.mean(theirs, axis=1), atol=1e-6)


def test_sets_and_correlations_both_join_columns_for_a_shuffle():
    x, y, _ = with_a_set()
    data = dataset(table(x, y).with_columns(twin=x[:, 4]), columns={"sets": {"sensor": TRUE}})
    found = fit(data, "permutation", model="linear", together=0.9, repeats=1).scores
    assert found.filter(pl.col("score") == pl.col("score").max())["feature"].to_list() == ["twin", *TRUE]


def test_a_search_goes_by_the_metric_that_it_is_given():
    """One column orders the rows well, and the other accounts for a few huge values."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=400), rng.random(400) < 0.05, rng.normal(size=400)])
    data = dataset(table(x, 3 * x[:, 0] + 20 * x[:, 1] + 0.1 * rng.normal(size=400)))
    assert fit(data, "forward", k=1).op.columns == ["x01"]
    found = fit(data, "forward", k=1, metric="neg_median_absolute_error")
    assert found.op.columns == ["x00"]
    model, y = make_pipeline(StandardScaler(), Ridge()), data.target.values
    theirs = cross_val_score(model, x[:, :1], y, cv=folds(data), scoring="neg_median_absolute_error")
    assert found.tables["path"]["inner_score"][-1] == pytest.approx(theirs.mean())
    with pytest.raises(InputError, match='cannot score this target by "roc_auc"'):
        fit(data, "rfe", metric="roc_auc")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("forward", {}),
        ("backward", {}),
        ("rfe", {"model": "gbdt", "step": 4}),
        ("permutation", {"model": "linear"}),
        ("gbdt", {"importance": "shap", "trees": 20}),
    ],
)
def test_a_single_split_is_enough(name, params):
    x = np.random.default_rng(0).normal(size=(400, 11))
    data = dataset(table(x[:, :10], x[:, 0] + x[:, 1] + x[:, 10]))
    data = data.changed(folds=Folds.of([(np.arange(300), np.arange(300, 400))], 400, 5))
    assert fit(data, name, **params).op.columns == ["x00", "x01"]


def test_the_rows_that_stop_boosting_lie_a_gap_after_those_that_grow_it():
    x = np.random.default_rng(0).normal(size=(300, 2))
    data = dataset(table(x, x[:, 0]).with_columns(day=np.arange(300)), columns={"time": "day"}, cv={"gap": 10})
    fold = FoldInputs(data, np.arange(2), *folds(data)[-1])
    growing, stopping = (fold.train[side] for side in fold.stopping_split(fold.rows))
    assert stopping.min() - growing.max() >= 10


def test_a_least_squares_search_counts_every_level_of_a_column():
    rng = np.random.default_rng(0)
    x, seller = rng.normal(size=(3000, 2)), rng.integers(0, 600, 3000)
    frame = table(x, 0.7 * x[:, 0] + rng.normal(size=600)[seller]).with_columns(seller="s" + seller.astype(str))
    assert fit(dataset(frame, columns={"known": ["seller"]}), "forward", k=1).op.columns == ["seller"]
