"""The calls into LightGBM's C API, against LightGBM's own Python package."""

import lightgbm
import numpy as np
import pytest
import scipy.sparse

from featsift.models.booster import Booster
from featsift.models.boosting import lightgbm_settings
from featsift.models.estimators import estimator

SETTINGS = lightgbm_settings(0, 300) | {"objective": "regression"}
LAYOUTS = {
    "rows": lambda x: x,
    "columns": np.asfortranarray,
    "single precision": lambda x: x.astype(np.float32),
    "every other column of a wider matrix": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "sparse rows": scipy.sparse.csr_matrix,
    "sparse columns": scipy.sparse.csc_matrix,
}


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 4)) * (rng.random((300, 4)) < 0.6)
    x[:, 3], x[::7, 1] = rng.integers(6, size=300), np.nan
    return x, x[:, 0] + np.isnan(x[:, 1]) + x[:, 3] % 2, rng.random(300) + 0.5


def grown(booster, rounds):
    for _ in range(rounds):
        booster.add_round()
    return booster


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_it_grows_the_trees_that_the_python_package_does(rows, layout):
    x, y, weights = layout(rows[0]), *rows[1:]
    ours = grown(Booster(x, SETTINGS, text=[3], fields={"label": y, "weight": weights}), 10)
    table = lightgbm.Dataset(x.copy(), y, weight=weights, categorical_feature=[3])
    theirs = lightgbm.train(SETTINGS, table, 10, keep_training_booster=True)
    np.testing.assert_array_equal(ours.scores(x)[0], theirs.predict(x.copy()))
    np.testing.assert_array_equal(ours.scores(x, 3, 4)[0], theirs.predict(x.copy(), 3, 4))
    np.testing.assert_array_equal(ours.gains(5), theirs.feature_importance("gain", 5))


def test_derivatives_for_several_outputs_give_the_packages_scores_and_shap_values(rows):
    x, y, _ = rows
    truth, settings = np.array([y, x[:, 2], -y]), SETTINGS | {"objective": "none", "num_class": 3}
    ours = Booster(x, settings, bins_from=x[:50])
    table = lightgbm.Dataset(x, reference=lightgbm.Dataset(x[:50], params=settings), params=settings)
    theirs = lightgbm.Booster(settings, table)
    for _ in range(5):
        ours.add_round((ours.training_scores() - truth, np.ones_like(truth)))
        theirs.update(fobj=lambda scores, _: (scores - truth.T, np.ones_like(scores)))
    np.testing.assert_array_equal(ours.scores(x).T, theirs.predict(x))
    np.testing.assert_array_equal(ours.shap_values(x), theirs.predict(x, pred_contrib=True).reshape(-1, 3, 5)[..., :4])


def test_a_removed_round_no_longer_counts(rows):
    x, y, _ = rows
    booster = grown(Booster(x, SETTINGS, fields={"label": y}), 3)
    earlier = booster.scores(x, rounds=2)
    booster.remove_round()
    assert booster.rounds == 2
    np.testing.assert_array_equal(booster.scores(x), earlier)


def test_a_failure_raises_with_lightgbms_reason(rows):
    x, y, _ = rows
    with pytest.raises(RuntimeError, match="number of features"):
        grown(Booster(x, SETTINGS, fields={"label": y}), 1).scores(x[:, :2])


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_the_model_gbdt_predicts_as_lightgbms_own_estimators_do(rows, classes):
    x, y, weights = rows
    y = 3 * np.digitize(y, np.quantile(y, np.arange(1, classes) / classes)) if classes else (y - y.mean()) / y.std()
    ours = estimator("gbdt", bool(classes), 0, len(x)).fit(x, y, weights)
    theirs = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(**lightgbm_settings(0, len(x)))
    theirs.fit(x, y, sample_weight=weights)
    for method in ["predict", *["predict_proba", "decision_function"] * bool(classes)]:
        np.testing.assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), atol=1e-9)
    assert len(ours.booster.trees()) == theirs.booster_.num_trees()
