"""The predictive models that searches, `permutation` and the evaluation fit."""

from typing import Any, Literal

import numpy as np

from featsift.dataset.targets.base import Target
from featsift.deferred import lightgbm, sklearn
from featsift.errors import InputError
from featsift.models.boosting import lightgbm_settings
from featsift.replay.encoding import Floats

ModelName = Literal["linear", "forest", "gbdt", "knn"]

TREES = 100
NEIGHBOURS = 5


def forest_settings(classification: bool, rows: int) -> dict[str, Any]:
    """For scikit-learn's forests. On many rows the smallest leaves cost most of the time and hold only noise."""
    return {"max_features": "sqrt" if classification else 1 / 3, "min_samples_leaf": min(max(rows // 500, 1), 20)}


def estimator(name: ModelName, classification: bool, seed: int, rows: int) -> Any:
    """An unfitted scikit-learn estimator for a complete, standardised matrix of `rows` training rows."""
    if name == "linear":
        return (
            sklearn.linear_model.LogisticRegression(max_iter=1000)
            if classification
            else sklearn.linear_model.Ridge(alpha=1.0)
        )
    if name == "knn":
        return (sklearn.neighbors.KNeighborsClassifier if classification else sklearn.neighbors.KNeighborsRegressor)(
            min(NEIGHBOURS, rows)
        )
    if name == "forest":
        # One thread: more would add up the trees' predictions in whatever order they finish.
        forest = sklearn.ensemble.RandomForestClassifier if classification else sklearn.ensemble.RandomForestRegressor
        trees = forest(TREES, random_state=seed, **forest_settings(classification, rows))
    else:
        booster = lightgbm.LGBMClassifier if classification else lightgbm.LGBMRegressor
        trees = booster(n_estimators=TREES, importance_type="gain", **lightgbm_settings(seed, rows))
    if classification:
        return trees

    # Trees lose a target with a large offset or a tiny unit to rounding.
    return sklearn.compose.TransformedTargetRegressor(
        trees, transformer=sklearn.preprocessing.StandardScaler(), check_inverse=False
    )


def check_weights(name: ModelName, weights: Floats | None) -> None:
    if name == "knn" and weights is not None:
        raise InputError("model knn cannot weigh rows. Choose another model, or remove columns.weight.")


def fit_model(name: ModelName, x: Floats, target: Target, weights: Floats | None, seed: int) -> Any:
    """A fitted `estimator`. With no column or a target that never varies, it predicts the mean or the class shares."""

    check_weights(name, weights)
    classification, y = target.classes > 0, target.values
    if x.shape[1] == 0 or target.is_constant:
        model = sklearn.dummy.DummyClassifier() if classification else sklearn.dummy.DummyRegressor()
    else:
        model = estimator(name, classification, seed, len(x))
    # Penalties are set for weights that average 1.
    return model.fit(x, y) if weights is None else model.fit(x, y, sample_weight=weights / weights.mean())


def importances(model: Any, width: int) -> Floats | None:
    """Each encoded column's share of a tree model's gain: 0 where it is never used. None for other models."""

    if isinstance(model, sklearn.dummy.DummyClassifier | sklearn.dummy.DummyRegressor):
        return np.zeros(width)
    gains = getattr(getattr(model, "regressor_", model), "feature_importances_", None)
    return None if gains is None else shares(gains)


def shares(gains: Floats) -> Floats:
    """Scaled to sum to 1, unless all are 0."""
    return np.asarray(gains / (gains.sum() or 1.0), dtype=np.float64)
