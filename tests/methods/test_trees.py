from itertools import product

import numpy as np
import polars as pl
import pytest
from mlxtend.data import boston_housing_data
from sklearn.datasets import load_iris, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, log_loss, r2_score
from support import dataset, fit, folds, messy, table

from featsift import InputError
from featsift.scoring.held_out import Trained
from featsift.scoring.measures import BalancedAccuracy, RSquared
from featsift.scoring.shuffling import decreases as shuffling

TREES = ["random_forest", "extra_trees", "gbdt"]
MODELS = ["linear", "forest", "gbdt", "knn"]


def leaders(found, count):
    return set(found.scores.sort("rank")["feature"][:count])


def test_extra_trees_keeps_the_petals_of_iris():
    assert fit(table(*load_iris(return_X_y=True)), "extra_trees").op.columns == ["x02", "x03"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "params"), [("random_forest", {}), ("gbdt", {}), ("permutation", {"repeats": 1})])
def test_boston_is_led_by_rooms_and_status(name, params):
    assert leaders(fit(table(*boston_housing_data()), name, **params), 2) == {"x05", "x12"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "params"), [("gbdt", {"k": 20}), ("boruta", {})])
def test_interacting_columns_of_madelons_kind_are_found(name, params):
    x, y = make_classification(
        2000, 150, n_informative=5, n_redundant=15, n_clusters_per_class=16, class_sep=2, shuffle=False, random_state=0
    )
    kept = fit(table(x, y), name, **params).scores["kept"]
    assert kept[:20].sum() >= 19
    assert kept[20:].sum() <= 1


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_forest_importances_agree_with_scikit_learn(criterion):
    x, y = make_classification(200, 6, n_informative=3, n_classes=3, random_state=0)
    theirs = RandomForestClassifier(210, criterion=criterion, random_state=0).fit(x, y).feature_importances_
    ours = fit(table(x, y), "random_forest", criterion=criterion, importance="impurity", trees=210).scores["score"]
    np.testing.assert_allclose(ours, theirs, atol=0.04)
    assert ours.sum() == pytest.approx(1)


def test_entropy_is_refused_for_a_number():
    with pytest.raises(InputError, match="criterion entropy is for classes"):
        fit(messy("regression"), "random_forest", criterion="entropy")


@pytest.mark.parametrize("name", [*TREES, "boruta"])
def test_offsets_units_and_informative_gaps_hide_nothing(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 8))
    y = x[:, 0] + x[:, 1] + 2 * (x[:, 2] > 0)
    x[:, 0], x[:, 1], x[:, 2] = x[:, 0] + 1e12, x[:, 1] * 1e-20, np.where(x[:, 2] > 0, np.nan, 7.0)
    assert fit(table(x, y * 1e-3 + 1e9), name, trees=40).op.columns == ["x00", "x01", "x02"]


@pytest.mark.parametrize("name", TREES)
def test_many_levels_win_nothing_by_chance_but_count_where_they_matter(name):
    rng = np.random.default_rng(0)
    x, (useless, useful) = rng.normal(size=(600, 4)), rng.integers(0, 50, (2, 600))
    frame = table(x, x[:, 0] + rng.normal(size=50)[useful] + rng.normal(size=600))
    frame = frame.with_columns(useless="a" + useless.astype(str), useful="b" + useful.astype(str))
    found = fit(dataset(frame, columns={"known": ["useful"]}), name, trees=40)
    score = dict(found.scores["feature", "score"].rows())
    assert found.op.columns == ["useful", "x00"]
    assert abs(score["useless"]) < 0.06


@pytest.mark.parametrize("name", [*TREES, "boruta"])
def test_thirty_rows_and_forty_classes(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 6))
    assert leaders(fit(table(x, x[:, 3]), name, trees=20), 1) == {"x03"}
    x, y = rng.normal(size=(200, 6)), np.arange(200) % 40
    x[:, 2] += 5 * y
    assert leaders(fit(table(x, y), name, trees=10), 1) == {"x02"}


@pytest.mark.parametrize("name", [*TREES, "boruta"])
def test_weights_decide_which_rows_count(name):
    x, heavy = np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) < 100
    frame = table(x, np.where(heavy, x[:, 0], x[:, 1])).with_columns(w=np.where(heavy, 100, 1))
    assert leaders(fit(frame.drop("w"), name, trees=20), 1) == {"x01"}
    assert leaders(fit(dataset(frame, columns={"weight": "w"}), name, trees=20), 1) == {"x00"}


@pytest.mark.slow
def test_boruta_seldom_confirms_noise():
    confirming = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        found = fit(table(rng.normal(size=(200, 20)), rng.normal(size=200)), "boruta")
        confirming += "confirmed" in found.scores["status"]
    assert confirming <= 1


def test_boruta_keeps_copies_and_settles_what_is_tentative():
    frame = messy("regression").with_columns(twin=pl.col("strong"))
    found = fit(frame, "boruta")
    assert found.op.columns == ["colour", "strong", "twin", "weak"]
    assert set(found.scores.filter("kept")["status"]) == {"confirmed"}
    hurried = fit(frame, "boruta", rounds=3)
    assert hurried.op.columns == found.op.columns
    assert set(hurried.scores.filter("kept")["status"]) == {"tentative"}
    assert [warning.code for warning in hurried.warnings] == ["tentative"]


@pytest.mark.parametrize(("model", "task"), [*product(MODELS, ["classification", "regression"]), ("gbdt", "binary")])
def test_batched_shuffles_equal_plain_ones(model, task, monkeypatch):
    monkeypatch.setattr(shuffling, "BATCH", 20_000 if model in ("forest", "gbdt") else 2000)
    roles = {} if model == "knn" else {"weight": "w"}
    frame = messy("regression").with_columns(pl.col("y") > 0) if task == "binary" else messy(task)
    data = dataset(frame.with_columns(w=pl.col("count") + 1), columns=roles)
    train, test = folds(data)[0]
    (trained,) = Trained.of(data, model, np.arange(len(data.columns)), train, test, 0)
    owner, donors = trained.inputs.owner, np.random.default_rng(0).random((2, len(test))).argsort()
    weights = data.rows.take(test).weights

    def score(x):
        if task == "regression":
            return r2_score(data.target.values[test], trained.fitted.predict(x), sample_weight=weights)
        lift = trained.fitted.predict_proba(x) / np.bincount(data.target.values[train], data.rows.take(train).weights)
        return balanced_accuracy_score(data.target.values[test], lift.round(12).argmax(axis=1), sample_weight=weights)

    shuffled = [
        np.mean([score(np.where(owner == column, trained.x[one], trained.x)) for one in donors])
        for column in range(len(data.columns))
    ]
    measure = (
        RSquared(trained.held_out, data.rows)
        if task == "regression"
        else BalancedAccuracy(trained.held_out, trained.training)
    )
    assert trained.score(measure) == pytest.approx(score(trained.x))
    found = shuffling.decreases(trained, measure, np.arange(len(data.columns)), donors)
    np.testing.assert_allclose(found, score(trained.x) - np.array(shuffled), atol=1e-9)


def test_permutation_gives_the_shares_that_theory_does():
    """Shuffling a column costs twice the variance that it explains: here of 5 explained, out of 10."""
    x = np.random.default_rng(0).normal(size=(4000, 4))
    found = fit(table(x[:, :3], x @ [2, 1, 0, 5**0.5]), "permutation", model="linear")
    np.testing.assert_allclose(found.scores["score"], [2 * 4 / 5, 2 * 1 / 5, 0], atol=0.06)
    assert 0 < found.scores["spread"][0] < 0.2
    assert not found.warnings


def test_copies_shuffled_together_show_their_joint_worth():
    x = np.random.default_rng(0).normal(size=(1000, 5))
    x[:, 1:4] = x[:, :1]
    frame = table(x, 1.5 * x[:, 0] + x[:, 4])
    assert leaders(fit(frame, "permutation", model="linear"), 1) == {"x04"}
    found = fit(frame, "permutation", model="linear", together=0.9)
    assert leaders(found, 4) == {"x00", "x01", "x02", "x03"}
    assert found.scores["related"].to_list() == ["x01", "x00", "x00", "x00", None]


def test_permutation_gives_no_credit_for_recognising_a_group_and_warns_of_a_poor_model():
    rng = np.random.default_rng(0)
    site = np.arange(400) % 40
    frame = pl.DataFrame({"tag": rng.normal(size=40)[site], "site": site, "y": rng.normal(size=40)[site]})
    assert fit(frame.drop("site"), "permutation", model="knn").scores["score"].item() > 1.5
    found = fit(dataset(frame, columns={"group": "site"}), "permutation", model="knn")
    assert abs(found.scores["score"].item()) < 1
    assert "plain decreases" in found.warnings[0].message


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS)
def test_every_model_learns_numbers_at_any_offset_and_classes(model):
    x, sides = np.random.default_rng(0).normal(size=(200, 2)), (np.arange(150), np.arange(150, 200))
    (trained,) = Trained.of(dataset(table(x, x[:, 0] * 1e-3 + 1e9)), model, [0, 1], *sides, 0)
    assert r2_score(trained.held_out.target.values, trained.predictions) > 0.85
    data = dataset(table(x, x[:, 0] > 0))
    (trained,), (constant,) = (Trained.of(data, model, columns, *sides, 0) for columns in ([0, 1], []))
    truth = trained.held_out.target.values
    assert np.mean(trained.fitted.predict(trained.x) == truth) > 0.9
    assert trained.row_losses().mean() == pytest.approx(log_loss(truth, trained.predictions), abs=1e-4)
    np.testing.assert_allclose(constant.predictions[:, 1], np.mean(x[:150, 0] > 0))


@pytest.mark.parametrize("model", ["linear", "gbdt", "forest"])
@pytest.mark.parametrize("as_text", [True, False])
def test_models_count_every_level_of_a_column_and_learn_nothing_from_noise(model, as_text):
    rng = np.random.default_rng(0)
    seller, noise = rng.integers(0, 300, (2, 2400))
    frame = pl.DataFrame({"a": seller, "b": noise, "y": 2 * rng.normal(size=300)[seller] + rng.normal(size=2400)})
    frame = frame.with_columns(a="s" + seller.astype(str), b="s" + noise.astype(str)) if as_text else frame
    data = dataset(frame, columns={"known": ["a"]})
    real, chance = (Trained.of(data, model, [column], *folds(data)[0], 0)[0] for column in (0, 1))
    assert r2_score(real.held_out.target.values, real.predictions) > 0.6
    assert r2_score(chance.held_out.target.values, chance.predictions) < 0.01
