"""The predictive models that searches, `permutation` and the evaluation fit."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, get_args

import numpy as np
import sklearn.compose
import sklearn.dummy
import sklearn.ensemble
import sklearn.linear_model
import sklearn.neighbors
import sklearn.preprocessing
from pydantic import BeforeValidator

from featsift.arrays import Floats
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.registry import TARGETS
from featsift.errors import InputError, quoted, suggestion
from featsift.models.boosting import lightgbm_settings
from featsift.models.classifiers import ConstantClassifier, LogisticClassifier
from featsift.models.gbdt import GbdtClassifier, GbdtRegressor
from featsift.models.loss_models import TREES, BoostedModel, ConstantModel, LinearModel
from featsift.models.own_estimator import EXAMPLE, OwnEstimator, is_estimator
from featsift.models.own_fit import check_kind, fit_own, weight_parameter
from featsift.models.rare_flags import leaf_for_rare_flags, with_smaller_leaves
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.sparse import is_sparse

ModelName = Literal["linear", "forest", "gbdt", "knn"]
MODEL_NAMES: tuple[str, ...] = get_args(ModelName)


def as_model(given: object, *, names: tuple[str, ...] = MODEL_NAMES) -> object:
    """Settles which of the two forms was meant, so that a mistake gets one message and not one for each form."""
    if isinstance(given, Mapping):
        return OwnEstimator.model_validate(given)
    if is_estimator(given):
        return OwnEstimator(estimator=given)
    if isinstance(given, OwnEstimator) or given in names:
        return given
    raise ValueError(
        f"there is no model {quoted(given)}. {suggestion(str(given), names)} "
        f"An estimator of your own is written as in {EXAMPLE}."
    )


Model = Annotated[ModelName | OwnEstimator, BeforeValidator(as_model)]

NEIGHBOURS = 5


def forest_settings(classification: bool, rows: int) -> dict[str, Any]:
    """For scikit-learn's forests. On many rows the smallest leaves cost most of the time and hold only noise."""
    return {"max_features": "sqrt" if classification else 1 / 3, "min_samples_leaf": min(max(rows // 500, 1), 20)}


def estimator(
    name: ModelName, classification: bool, seed: int, rows: int, leaf: int | None = None, sparse: bool = False
) -> Any:
    """An unfitted estimator, in scikit-learn's manner, for a complete, standardised matrix of `rows` training rows."""
    if name == "linear":
        return LogisticClassifier() if classification else sklearn.linear_model.Ridge(alpha=1.0)
    if name == "knn":
        return (sklearn.neighbors.KNeighborsClassifier if classification else sklearn.neighbors.KNeighborsRegressor)(
            min(NEIGHBOURS, rows)
        )
    if name == "gbdt":
        settings = with_smaller_leaves(lightgbm_settings(seed, rows, sparse), leaf)
        return (GbdtClassifier if classification else GbdtRegressor)(TREES, settings)
    # One thread: more would add up the trees' predictions in whatever order they finish.
    forest = sklearn.ensemble.RandomForestClassifier if classification else sklearn.ensemble.RandomForestRegressor
    trees = forest(TREES, random_state=seed, **with_smaller_leaves(forest_settings(classification, rows), leaf))
    if classification:
        return trees

    # Trees lose a target with a large offset or a tiny unit to rounding.
    return sklearn.compose.TransformedTargetRegressor(
        trees, transformer=sklearn.preprocessing.StandardScaler(), check_inverse=False
    )


def check_model(model: Model, target: TargetRecord | None) -> None:
    """Refuse a model that cannot serve this target."""
    for part in (target.parts or [target]) if target else ():
        if isinstance(model, OwnEstimator):
            check_kind(model, part)
        elif model in ("forest", "knn") and not TARGETS[part.kind].fits_least_squares:
            raise InputError(
                f"model {model} does not serve {part.task}, which is the task of target {quoted(part.name)}. "
                "Choose the model linear or gbdt."
            )


def check_weights(model: Model, weights: Floats | None) -> None:
    if weights is None:
        return
    if isinstance(model, OwnEstimator) and weight_parameter(model.build(0)) is None:
        raise InputError(
            f"model {model} cannot weigh rows, as its `fit` takes no sample_weight. Choose another estimator, or "
            "remove columns.weight."
        )
    if model == "knn":
        raise InputError("model knn cannot weigh rows. Choose another model, or remove columns.weight.")


def check_probabilities(model: Model, target: TargetRecord | None) -> None:
    """For the methods that score classes by their probabilities."""
    has_classes = target is not None and any(part.classes for part in target.parts or [target])
    if has_classes and isinstance(model, OwnEstimator):
        classifier = model.build(0)
        if not (hasattr(classifier, "predict_proba") or hasattr(classifier, "decision_function")):
            raise InputError(
                f"model {model} has no predict_proba and no decision_function, and this method scores classes by "
                "their probabilities. Choose another estimator."
            )


def fit_model(
    model: Model, x: Floats, target: Target, weights: Floats | None, seed: int, fixed_leaves: bool = False
) -> Any:
    """A fitted model of a single target. With no column or a target that never varies, it predicts a constant.

    With `fixed_leaves`, the trees for numbers and classes keep their usual leaf size, even where there is a rare flag.
    """
    check_weights(model, weights)
    classification, y = target.classes > 0, target.values
    has_nothing_to_learn = x.shape[1] == 0 or target.is_constant
    if has_nothing_to_learn and not target.fits_least_squares:
        return ConstantModel(target.loss(weights))
    if has_nothing_to_learn:
        unfitted = ConstantClassifier() if classification else sklearn.dummy.DummyRegressor()
    elif isinstance(model, OwnEstimator):
        return fit_own(model, x, target, weights, seed)
    elif target.fits_least_squares:
        adapts = model in ("forest", "gbdt") and not fixed_leaves
        leaf = leaf_for_rare_flags(x, target.standardised().loss(weights)) if adapts else None
        unfitted = estimator(model, classification, seed, x.shape[0], leaf, is_sparse(x))
    else:
        check_model(model, target.record)
        loss = target.loss(weights)
        return LinearModel(x, loss) if model == "linear" else BoostedModel(x, loss, seed)
    # Penalties are set for weights that average 1.
    return unfitted.fit(x, y) if weights is None else unfitted.fit(x, y, sample_weight=weights / weights.mean())


def importances(fitted: Any, width: int) -> Floats | None:
    """Each encoded column's share of a tree model's gain: 0 where it is never used. None for other models."""
    if isinstance(fitted, ConstantClassifier | sklearn.dummy.DummyRegressor | ConstantModel):
        return np.zeros(width)
    gains = getattr(getattr(fitted, "regressor_", fitted), "feature_importances_", None)
    return None if gains is None or len(gains) != width else shares(gains)


def shares(gains: Floats) -> Floats:
    """Scaled to sum to 1, unless all are 0."""
    return np.asarray(gains / (gains.sum() or 1.0), dtype=np.float64)
