"""Fit a user's own estimator to each kind of target, in the way that its library documents."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any

import numpy as np
import sklearn.linear_model
import sklearn.pipeline
import sklearn.utils

from featsift.arrays import Floats
from featsift.dataset.targets.base import Target
from featsift.errors import InputError, quoted
from featsift.models.labels import Relabelled, class_labels
from featsift.models.own_estimator import OwnEstimator
from featsift.schemas.manifest import Kind, TargetRecord

# A predicted rate of 0 or less has no finite deviance, so it is raised to this share of the overall rate.
LOWEST_RATE = 1e-3
TRIAL_ROWS = 30


def check_kind(own: OwnEstimator, target: TargetRecord) -> None:
    """Refuse an estimator that cannot be built, or is of the wrong kind for this single target."""
    estimator, use = own.build(0), _USES[target.kind]
    with own.reporting("is not a scikit-learn estimator"):
        kind = sklearn.utils.get_tags(estimator).estimator_type
    if kind != use.estimator_type or not hasattr(estimator, "predict"):
        found = f"a {kind}" if kind else "neither a classifier nor a regressor"
        raise InputError(
            f"model {own} is {found}, but the task of target {quoted(target.name)} is {target.task}, which needs "
            f"{use.description}. Choose another estimator, or set `task`."
        )
    if target.exposure is not None and weight_parameter(estimator) is None:
        raise InputError(
            f"model {own} takes no sample_weight, which is how it would be given the exposure. Choose another "
            'estimator, such as "sklearn.linear_model:PoissonRegressor".'
        )


def check_parameter_values(own: OwnEstimator, target: Target) -> None:
    """scikit-learn checks these only as it fits, so fit a few rows of noise. Any other failure may be due to those."""
    rows = target.take(np.resize(np.unique(target.values, axis=0, return_index=True)[1], TRIAL_ROWS))
    try:
        fit_own(own, np.random.default_rng(0).normal(size=(TRIAL_ROWS, 2)), rows, None, 0)
    except InputError as error:
        # Its error for a bad parameter has no public name, but it is both of these.
        if isinstance(error.__cause__, ValueError) and isinstance(error.__cause__, TypeError):
            raise


def weight_parameter(estimator: Any) -> str | None:
    """The argument of `fit` that takes the rows' weights. A pipeline gives them to its last step."""
    if isinstance(estimator, sklearn.pipeline.Pipeline):
        name, last = estimator.steps[-1]
        inner = weight_parameter(last)
        return inner and f"{name}__{inner}"
    parameters = signature(estimator.fit).parameters
    passes_on = any(one.kind is Parameter.VAR_KEYWORD for one in parameters.values())
    return "sample_weight" if "sample_weight" in parameters or passes_on else None


def fit_own(own: OwnEstimator, x: Floats, target: Target, weights: Floats | None, seed: int) -> Any:
    """The fitted model takes and gives what featsift's own models do: class codes, log rates or risks."""
    assert target.record
    estimator = own.build(seed)
    with own.reporting("failed to fit"):
        return _USES[target.record.kind].fit(estimator, x, target, weights)


def _fit(estimator: Any, x: Floats, y: Any, weights: Floats | None) -> Any:
    weighted = {} if weights is None else {str(weight_parameter(estimator)): weights / weights.mean()}
    # A copy, since some estimators overwrite what they are given.
    estimator.fit(x.copy(), y, **weighted)
    return estimator


def _fit_numbers(estimator: Any, x: Floats, target: Target, weights: Floats | None) -> Any:
    return _fit(estimator, x, target.values, weights)


def _fit_classes(estimator: Any, x: Floats, target: Target, weights: Floats | None) -> Any:
    # It sees the labels, because parameters such as `class_weight` name them.
    labels = class_labels(target)
    return Relabelled(_fit(estimator, x, labels[target.values], weights), labels, np.arange(len(labels)))


class _RateModel:
    """Fitted to count over exposure, weighted by the exposure. Under Poisson loss that equals an offset."""

    def __init__(self, estimator: Any, x: Floats, target: Target, weights: Floats | None) -> None:
        counts, exposure = target.values.T[:2]
        if np.ptp(exposure):
            weights = exposure if weights is None else exposure * weights
        self._estimator = _fit(estimator, x, counts / exposure, weights)
        self._lowest = LOWEST_RATE * np.average(counts / exposure, weights=weights)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._estimator, name)

    def predict(self, x: Floats) -> Floats:
        return np.asarray(np.log(np.maximum(self._estimator.predict(x), self._lowest)))


def _fit_survival(estimator: Any, x: Floats, target: Target, weights: Floats | None) -> Any:
    time, event = target.values.T[:2]
    return _fit(estimator, x, np.rec.fromarrays([event > 0, time], dtype=[("event", bool), ("time", float)]), weights)


@dataclass(frozen=True)
class _Use:
    estimator_type: str | None  # as scikit-learn's tags give it
    description: str
    fit: Callable[[Any, Floats, Target, Floats | None], Any]


_USES: dict[Kind, _Use] = {
    "regression": _Use("regressor", "a regressor", _fit_numbers),
    "classification": _Use("classifier", "a classifier", _fit_classes),
    "count": _Use("regressor", "a regressor", _RateModel),
    "survival": _Use(None, "an estimator that predicts risk, as scikit-survival's do", _fit_survival),
}
