"""The metric and the models that judge a set of columns."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.rows import Rows
from featsift.errors import InputError, quoted
from featsift.findings import Finding
from featsift.models.estimators import Model, check_model, check_probabilities, check_weights
from featsift.models.own_estimator import OwnEstimator
from featsift.models.own_fit import check_parameter_values
from featsift.models.quiet import quiet_solvers
from featsift.schemas.spec import Evaluate
from featsift.scoring.held_out import by_target
from featsift.scoring.metrics import ONE_CLASS_METRICS, check_metric, marked_yes, positive_class

# Where one class has more than this share of the rows, a model seldom predicts any other, and accuracy would hide how
# well it ranks them.
RULING_SHARE = 0.8


@dataclass(frozen=True)
class Evaluator:
    metrics: tuple[str, ...]  # one for each single target
    models: tuple[Model, ...]  # a set of columns is judged by whichever of these does best with it

    @property
    def metric(self) -> str:
        return " and ".join(dict.fromkeys(self.metrics))


def evaluator_for(settings: Evaluate, data: Dataset) -> Evaluator:
    """Refuses a metric or a model that cannot serve this target, so that no step is run in vain."""
    models: tuple[Model, ...] = ("linear", "gbdt") if settings.model == "auto" else (settings.model,)
    parts = by_target(data.rows)
    metrics = tuple(settings.metric or _suitable_metric(rows) for rows in parts)
    try:
        for model in models:
            check_model(model, data.target.record)
            check_weights(model, data.rows.weights)
            check_probabilities(model, data.target.record)
        if isinstance(settings.model, OwnEstimator):
            with quiet_solvers():
                for rows in parts:
                    check_parameter_values(settings.model, rows.target)
        for rows in parts if settings.metric else ():
            check_metric(metrics[0], rows)
    except InputError as error:
        raise InputError(f"evaluate: {error}") from None
    return Evaluator(metrics, models)


def _suitable_metric(rows: Rows) -> str:
    target = rows.target
    if target.codes is None or np.bincount(target.codes, rows.shares).max() <= RULING_SHARE:
        return target.default_metric
    return "roc_auc" if target.classes == 2 else "roc_auc_ovr"


def judged_classes(evaluator: Evaluator, every: Rows) -> list[Finding]:
    """Says which class a metric such as `f1` judges, unless that is the one labelled 1, true or yes."""
    return [
        Finding(
            code="positive_class",
            kind="handled",
            column=rows.target.record.name,
            message=f"{metric} is given for {quoted(rows.target.class_names[code])}, the rarer class of "
            f"{quoted(rows.target.record.name)}, which has {rows.target.rarest_share(rows.weights):.0%} of the rows.",
        )
        for metric, rows in zip(evaluator.metrics, by_target(every), strict=True)
        if metric in ONE_CLASS_METRICS and rows.target.classes == 2 and rows.target.record
        if (code := positive_class(rows)) != marked_yes(rows)
    ]
