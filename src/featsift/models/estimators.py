"""The predictive models that searches, `permutation` and the evaluation fit."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import numpy as np
import scipy.sparse
from pydantic import BeforeValidator
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import StandardScaler

from featsift.arrays import Floats
from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import EstimatorType, Target
from featsift.dataset.targets.registry import TARGETS
from featsift.errors import InputError, quoted, suggestion
from featsift.models.inputs import FoldInputs, Inputs
from featsift.models.loss_models import LossModel, boosted_model, constant_model
from featsift.models.own_estimator import EXAMPLE, OwnEstimator, is_estimator
from featsift.models.own_fit import check_kind, check_takes_weights, fit_own
from featsift.models.rare_flags import leaf_for_rare_flags
from featsift.models.ridge import ridge_fit
from featsift.schemas.manifest import TargetRecord

ModelName = Literal["linear", "forest", "gbdt", "knn"]
MODEL_NAMES: tuple[str, ...] = get_args(ModelName)


def as_model(given: object, *, names: tuple[str, ...] = MODEL_NAMES) -> object:
    """Settles which of the two forms was meant, so that a mistake gets one message and not one for each form."""
    if isinstance(given, Mapping):
        return OwnEstimator.model_validate(given)
    if is_estimator(given) or callable(given):
        return OwnEstimator(estimator=given)
    if isinstance(given, OwnEstimator) or given in names:
        return given
    raise ValueError(
        f"there is no model {quoted(given)}. {suggestion(str(given), names)} "
        f"An estimator of your own is written as in {EXAMPLE}."
    )


Model = Annotated[ModelName | OwnEstimator, BeforeValidator(as_model)]

TREES, NEIGHBOURS = 100, 5
FORESTS: dict[EstimatorType, Any] = {"classifier": RandomForestClassifier, "regressor": RandomForestRegressor}
NEAREST: dict[EstimatorType, Any] = {"classifier": KNeighborsClassifier, "regressor": KNeighborsRegressor}
COLUMNS_FOR_A_SPLIT: dict[EstimatorType, str | float] = {"classifier": "sqrt", "regressor": 1 / 3}
# Logits range several times as widely as a standardised number does, so they are penalised less.
LOGIT_VARIANCE = 16


def check_model(model: Model, target: TargetRecord | None) -> None:
    """Refuse a model that cannot serve this target."""
    for part in (target.parts or [target]) if target else ():
        if isinstance(model, OwnEstimator) and not model.needs_names:
            check_kind(model, model.build(0), part)
        elif model in ("forest", "knn") and not TARGETS[part.kind].fits_least_squares:
            raise InputError(
                f"model {model} does not serve {part.task}, which is the task of target {quoted(part.name)}. "
                "Choose the model linear or gbdt."
            )


def check_weights(model: Model, weights: Floats | None) -> None:
    if weights is None:
        return
    if isinstance(model, OwnEstimator) and not model.needs_names:
        check_takes_weights(model, model.build(0))
    if model == "knn":
        raise InputError("model knn cannot weigh rows. Choose another model, or remove columns.weight.")


def check_probabilities(model: Model, target: TargetRecord | None) -> None:
    """For the methods that score classes by their probabilities."""
    has_classes = target is not None and any(TARGETS[part.kind].has_indicators for part in target.parts or [target])
    if has_classes and isinstance(model, OwnEstimator) and not model.needs_names:
        classifier = model.build(0)
        if not (hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")):
            raise InputError(
                f"model {model} has no predict_proba and no decision_function, and this method scores classes by "
                "their probabilities. Choose another estimator."
            )


def fit_model(model: Model, fold: FoldInputs, rows: Rows, seed: int) -> tuple[Any, Inputs]:
    """A model fitted to the fold's training `rows`, which have a single target, and the matrices that it takes."""
    if not len(fold.columns) or rows.target.is_constant:
        return constant_model(rows), fold.without_columns
    if isinstance(model, OwnEstimator):
        return fit_own(model, fold, rows, seed)
    check_model(model, rows.target.record)
    check_weights(model, rows.weights)
    if model == "gbdt":
        return boosted_model(fold.for_boosting, rows, fold.stopping_split(rows), seed), fold.for_boosting
    x = fold.standardised.training
    if model == "linear":
        return linear_model(x, rows), fold.standardised
    nearest = NEAREST[rows.target.estimator_type](min(NEIGHBOURS, len(rows)))
    return _fitted(nearest if model == "knn" else _forest(x, rows, seed), x, rows), fold.standardised


def linear_model(x: Floats, rows: Rows) -> Any:
    """With scikit-learn's default penalty, which is raised as the columns near the rows in number."""
    height, width = x.shape
    alpha = float(np.clip(width * (width / height) ** 2, 1, width))
    if not rows.target.fits_least_squares:
        fit = ridge_fit(x, rows.loss(), alpha / height)
        return LossModel(rows, fit.predictor, slopes=fit.slopes.T)
    if rows.target.has_indicators:
        return _fitted(LogisticRegression(C=min(LOGIT_VARIANCE / alpha, 1.0), max_iter=1000), x, rows)
    if alpha > 1 and not scipy.sparse.issparse(x):
        return _fitted(RidgeCV(np.geomspace(1, 10 * width, 9)), x, rows)
    return _fitted(Ridge(alpha), x, rows)


def forest_settings(target: Target, rows: int, leaf_for_flags: int | None) -> dict[str, Any]:
    """For scikit-learn's forests. On many rows the smallest leaves cost most of the time and hold only noise."""
    leaf = min(max(rows // 500, 1), 20, leaf_for_flags or 20)
    return {"max_features": COLUMNS_FOR_A_SPLIT[target.estimator_type], "min_samples_leaf": leaf}


def _forest(x: Floats, rows: Rows, seed: int) -> Any:
    settings = forest_settings(rows.target, len(rows), leaf_for_rare_flags(x, rows.loss()))
    # One thread: more would add up the trees' predictions in whatever order they finish.
    forest = FORESTS[rows.target.estimator_type](TREES, random_state=seed, **settings)
    if rows.target.has_indicators:
        return forest
    # Trees lose a target with a large offset or a tiny unit to rounding.
    return TransformedTargetRegressor(forest, transformer=StandardScaler(), check_inverse=False)


def _fitted(estimator: Any, x: Floats, rows: Rows) -> Any:
    y, weights = rows.target.for_estimator(rows.weights)
    # Penalties are set for weights that average 1.
    return estimator.fit(x, y) if weights is None else estimator.fit(x, y, sample_weight=weights / weights.mean())


def importances(fitted: Any) -> Floats | None:
    """Each input's share of a tree model's gain: 0 where it is never used. None for other models."""
    gains = getattr(getattr(fitted, "regressor_", fitted), "feature_importances_", None)
    return None if gains is None else shares(gains)


def shares(gains: Floats) -> Floats:
    """Scaled to sum to 1, unless all are 0."""
    return np.asarray(gains / (gains.sum() or 1.0), dtype=np.float64)
