"""Fit a user's own estimator to each kind of target, in the way that its library documents."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
import sklearn
import sklearn.pipeline
import sklearn.utils
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.registry import TARGETS
from featsift.errors import InputError, counted, listed, quoted
from featsift.models.inputs import FoldInputs, Inputs
from featsift.models.own_estimator import OwnEstimator, is_set, library_of
from featsift.models.own_frame import Presentation, presentations
from featsift.schemas.manifest import TargetRecord

# A predicted rate of 0 or less has no finite deviance, so it is raised to this share of the overall rate.
LOWEST_RATE = 1e-3
TRIAL_ROWS = 30
# The parameters by which LightGBM, XGBoost and CatBoost are told to stop early.
STOPS_EARLY = {"early_stopping_rounds", "early_stopping_round", "early_stopping", "n_iter_no_change"}
STOPS_EARLY |= {"callbacks", "od_wait", "od_type", "od_pval", "use_best_model"}


def check_kind(own: OwnEstimator, estimator: Any, target: TargetRecord) -> None:
    """Refuse an estimator of the wrong kind for this single target."""
    with own.reporting("is not a scikit-learn estimator"):
        kind, needed = sklearn.utils.get_tags(estimator).estimator_type, TARGETS[target.kind].estimator_type
    if kind != needed or not hasattr(estimator, "predict"):
        found = f"a {kind}" if kind else "neither a classifier nor a regressor"
        wanted = f"a {needed}" if needed else "an estimator that predicts risk, as scikit-survival's do"
        raise InputError(
            f"model {own} is {found}, but the task of target {quoted(target.name)} is {target.task}, which needs "
            f"{wanted}. Choose another estimator, or set `task`."
        )
    if target.exposure is not None and not _takes_weights(estimator):
        raise InputError(
            f"model {own} takes no sample_weight, which is how it would be given the exposure. Choose another "
            'estimator, such as "sklearn.linear_model:PoissonRegressor".'
        )


def check_takes_weights(own: OwnEstimator, estimator: Any) -> None:
    if not _takes_weights(estimator):
        raise InputError(
            f"model {own} cannot weigh rows, as its `fit` takes no sample_weight. Choose another estimator, or "
            "remove columns.weight."
        )


def check_parameter_values(own: OwnEstimator, target: Target) -> None:
    """scikit-learn checks these only as it fits, so fit a few rows of noise. Any other failure may be due to those."""
    if own.needs_names or library_of(_last_step(estimator := own.build(0))):
        return
    rows = target.take(np.resize(np.unique(target.values, axis=0, return_index=True)[1], TRIAL_ROWS))
    try:
        with own.reporting("failed to fit"):
            estimator.fit(np.random.default_rng(0).normal(size=(TRIAL_ROWS, 2)), _labelled(estimator, rows, None)[0])
    except InputError as error:
        # Its error for a bad parameter has no public name, but it is both of these.
        if isinstance(error.__cause__, ValueError) and isinstance(error.__cause__, TypeError):
            raise


def fit_own(own: OwnEstimator, fold: FoldInputs, rows: Rows, seed: int) -> tuple["OwnModel", Inputs]:
    """In the first form of the columns that the estimator takes. If it takes none, the first failure is reported."""
    assert rows.target.record
    estimator = own.build(seed, fold.data.in_table_order(fold.data.columns[column] for column in fold.columns))
    check_kind(own, estimator, rows.target.record)
    if rows.is_weighted:
        check_takes_weights(own, estimator)
    takes_frame = bool(
        own.needs_names
        or isinstance(estimator, sklearn.pipeline.Pipeline)
        or library_of(estimator)
        or sklearn.utils.get_tags(estimator).input_tags.allow_nan
    )
    failures = []
    # A function has made the estimator for just these columns, so no others need stand in.
    for presentation in presentations(fold, takes_frame, None if own.needs_names else estimator):
        try:
            with own.reporting("failed to fit"):
                model = OwnModel(own.build(seed, presentation.given_names), presentation, fold, rows)
                if np.isnan(presentation.inputs.held_out).any() or presentation.inputs.categorical:
                    # The held-out rows may have a gap or a level that the training rows lack.
                    model.predict(presentation.inputs.held_out)
            return model, presentation.inputs
        except InputError as error:
            failures.append(error)
    raise failures[0]


class OwnModel:
    """A fitted estimator that takes and gives what featsift's own models do: class codes, log rates or risks."""

    def __init__(self, estimator: Any, presentation: Presentation, fold: FoldInputs, rows: Rows) -> None:
        self._estimator, self._presentation, self._target = estimator, presentation, rows.target
        y, weights = _labelled(estimator, rows.target, rows.weights)
        x = self._given(presentation.inputs.training)
        if library_of(estimator) == "catboost":
            named = [
                x.columns[one] if isinstance(one, int) else one for one in estimator.get_param("cat_features") or ()
            ]
            text = list(x.select_dtypes("category")) if presentation.is_frame else []
            estimator.set_params(cat_features=list(dict.fromkeys([*named, *text])))
        if library_of(estimator) == "lightgbm" and presentation.is_frame:
            _check_constraints(x, estimator.get_params().get("monotone_constraints"))
        last = _last_step(estimator)
        stops_early = library_of(last) and any(is_set(last.get_params().get(name)) for name in STOPS_EARLY)
        scaled = None if weights is None else weights / weights.mean()
        if stops_early:
            every = np.arange(len(y))
            _fit_stopping_early(estimator, x, y, scaled, *(fold.stopping_split(rows) or (every, every)))
        else:
            _fit(estimator, x, y, scaled)
        if rows.target.codes is not None:
            self._code_of = dict(zip(y.tolist(), rows.target.codes.tolist(), strict=True))
            self.classes_ = self._codes(estimator.classes_)
        self._lowest_rate = LOWEST_RATE * np.average(y, weights=weights) if self._predicts_rates else 0.0

    @property
    def _predicts_rates(self) -> bool:
        return self._target.estimator_type == "regressor" and not self._target.fits_least_squares

    def _given(self, x: Floats) -> Any:
        given = self._presentation(x)
        if library_of(self._estimator) == "catboost" and self._presentation.is_frame:
            # CatBoost takes no gap in a category, but any other value can stand for it.
            for name in given.select_dtypes("category"):
                given[name] = given[name].astype(object).fillna("").astype(str).astype("category")
        return given

    def _codes(self, labels: Any) -> Ints:
        return np.array([self._code_of[label] for label in np.ravel(labels).tolist()], dtype=np.intp)

    def predict(self, x: Floats) -> NDArray[Any]:
        predicted = np.ravel(self._estimator.predict(self._given(x)))
        if self._target.has_indicators:
            return self._codes(predicted)
        return np.asarray(np.log(np.maximum(predicted, self._lowest_rate)) if self._predicts_rates else predicted)

    @property
    def predict_proba(self) -> Callable[[Floats], Floats]:
        """A property, as are those below, so that it is absent where the estimator lacks it."""
        method = self._estimator.predict_proba
        return lambda x: np.asarray(method(self._given(x)), dtype=np.float64)

    @property
    def decision_function(self) -> Callable[[Floats], Floats]:
        method = self._estimator.decision_function
        return lambda x: np.asarray(method(self._given(x)), dtype=np.float64)

    @property
    def feature_importances_(self) -> Floats:
        if library_of(self._estimator) == "lightgbm":
            # By default it counts splits, of which noise with many values gets more than a real category does.
            return self._for_inputs(self._estimator.booster_.feature_importance("gain"))
        return self._for_inputs(self._estimator.feature_importances_)

    @property
    def coef_(self) -> Floats:
        return self._for_inputs(self._estimator.coef_)

    def _for_inputs(self, by_given_column: Any) -> Floats:
        given, values = pd.Index(self._presentation.given_names), np.asarray(by_given_column, dtype=np.float64)
        if values.shape[-1:] != given.shape:
            raise AttributeError("the estimator has no value for each column")
        return np.asarray(values[..., given.get_indexer(self._presentation.names)])


def _check_constraints(x: pd.DataFrame, signs: object) -> None:
    """LightGBM ends the whole process where a constraint falls on a category."""
    if not isinstance(signs, list | tuple | np.ndarray):
        return
    if len(signs) != x.shape[1] or any(signs[x.columns.get_loc(name)] for name in x.select_dtypes("category")):
        raise InputError(
            f"model: monotone_constraints needs an entry for each of {counted(x.shape[1], 'column')}, with 0 for text: "
            f"{listed(x.columns)}. To set them by name, give a function from the column names to the estimator."
        )


def _labelled(estimator: Any, target: Target, weights: Floats | None) -> tuple[NDArray[Any], Floats | None]:
    """A classifier sees the classes' own labels, because parameters such as `class_weight` name them."""
    y, weights = target.for_estimator(weights)
    if not target.has_indicators:
        return y, weights
    labels = np.array(target.class_names)
    last = _last_step(estimator)
    # scikit-learn takes fractions for amounts. XGBoost takes only 0, 1, 2 and so on, as does LightGBM to stop early.
    if (labels.dtype.kind == "f" and (labels % 1).any()) or library_of(last) in ("xgboost", "lightgbm"):
        present, y = np.unique(y, return_inverse=True)
        if isinstance(by_label := last.get_params().get("class_weight"), dict):
            last.set_params(class_weight={at: by_label.get(one, 1) for at, one in enumerate(labels[present].tolist())})
        return y, weights
    return labels[y], weights


def _last_step(estimator: Any) -> Any:
    return _last_step(estimator[-1]) if isinstance(estimator, sklearn.pipeline.Pipeline) else estimator


def _takes_weights(estimator: Any) -> bool:
    parameters = signature(_last_step(estimator).fit).parameters
    return "sample_weight" in parameters or any(one.kind is Parameter.VAR_KEYWORD for one in parameters.values())


def _fit(estimator: Any, x: Any, y: NDArray[Any], weights: Floats | None) -> None:
    """Weights go to the steps that ask for them through metadata routing or, where none does, to the last step."""
    if weights is None:
        estimator.fit(x, y)
        return
    # The caller's own setting holds only on the caller's thread, so it is told from what the steps ask for.
    with sklearn.config_context(enable_metadata_routing=True):
        has_routing = hasattr(estimator, "get_metadata_routing")
        is_routed = has_routing and bool(estimator.get_metadata_routing().consumes("fit", ["sample_weight"]))
    path, step = "", estimator
    while not is_routed and isinstance(step, sklearn.pipeline.Pipeline):
        name, step = step.steps[-1]
        path += f"{name}__"
    with sklearn.config_context(enable_metadata_routing=is_routed):
        estimator.fit(x, y, **{f"{path}sample_weight": weights})


def _fit_stopping_early(
    estimator: Any, x: Any, y: NDArray[Any], weights: Floats | None, growing: Ints, stopping: Ints
) -> None:
    if sklearn.utils.get_tags(estimator).estimator_type == "classifier":
        # A class that only the stopping rows have would be unknown to the model.
        is_known = np.isin(y[stopping], y[growing])
        growing, stopping = np.union1d(growing, stopping[~is_known]), stopping[is_known]
    x, watched = x.take(growing, axis=0), x.take(stopping, axis=0)
    while isinstance(estimator, sklearn.pipeline.Pipeline):
        # A pipeline would pass the stopping rows to its last step as they came.
        for _, step in estimator.steps[:-1]:
            if step not in (None, "passthrough"):
                x, watched = step.fit_transform(x, y[growing]), step.transform(watched)
        estimator = estimator[-1]
    own, others = (None, None) if weights is None else (weights[growing], [weights[stopping]])
    pairs = [(watched, y[stopping])]
    arguments = {
        "lightgbm": {"eval_X": watched, "eval_y": y[stopping], "eval_sample_weight": others},
        "xgboost": {"eval_set": pairs, "sample_weight_eval_set": others, "verbose": False},
        "catboost": {"eval_set": pairs},
    }
    estimator.fit(x, y[growing], sample_weight=own, **arguments[library_of(estimator)])
