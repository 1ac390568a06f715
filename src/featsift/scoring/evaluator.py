"""The model and metric that score a selection on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sklearn.dummy
import sklearn.metrics
import sklearn.utils

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset, require_memory
from featsift.dataset.design import least_squares_fold
from featsift.dataset.folds import Split
from featsift.dataset.gather import batch_rows, batches
from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.count import Count
from featsift.errors import InputError, quoted
from featsift.findings import Finding
from featsift.models.estimators import Model, check_model, check_weights, estimator
from featsift.models.labels import Relabelled, labels_for_scorer, positive_class_warnings
from featsift.models.own_estimator import OwnEstimator
from featsift.models.own_fit import check_parameter_values
from featsift.models.quiet import quiet_solvers
from featsift.replay.chain import Replay
from featsift.replay.encoding import Layout
from featsift.scoring.class_metrics import CLASS_METRICS
from featsift.scoring.held_out import Trained, by_target
from featsift.scoring.measures import OWN_METRICS, RSquared

# Enough for one row of every class.
MOST_TRIED_ROWS = 1000


@dataclass(frozen=True)
class Evaluator:
    metric: str
    model: Model

    @staticmethod
    def of(metric: str | None, model: Model, data: Dataset) -> "Evaluator":
        """Refuses a metric or a model that cannot serve this target, so that no step is run in vain."""
        evaluator = Evaluator(metric or data.target.default_metric, model)
        try:
            check_model(model, data.target.record)
            check_weights(model, data.rows.weights)
            with quiet_solvers():
                for rows in by_target(data.rows):
                    if isinstance(model, OwnEstimator):
                        check_parameter_values(model, rows.target)
                    if evaluator.metric_for(rows.target) != rows.target.default_metric:
                        _try_metric(evaluator.metric, rows)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"evaluate cannot score this target by {quoted(evaluator.metric)}: {error}") from None
        return evaluator

    def metric_for(self, part: Target) -> str:
        """The default for a mix of numbers and labels names two metrics, and each target takes its own."""
        return part.default_metric if part.default_metric in self.metric.split(" and ") else self.metric

    def warnings(self, target: Target) -> list[Finding]:
        return [warning for part in target.parts for warning in positive_class_warnings(part, self.metric)]

    def score(self, data: Dataset, split: Split, replay: Replay, fitted: Dataset) -> float | None:
        return mean_score(self.scores(data, split, replay, fitted))

    def baseline(self, data: Dataset, split: Split, train: Dataset) -> float | None:
        return mean_score(self.baselines(data, split, train))

    def scores(self, data: Dataset, split: Split, replay: Replay, fitted: Dataset) -> list[float | None]:
        """Each target's score, or None where it is undefined on this fold.

        `fitted` is the training side as the steps left it: it alone decides how text is encoded.
        """
        sides = [data.rows.take(indices) for indices in data.folds.indices(split)]
        # An estimator of the user's own may not take a sparse matrix.
        inputs = None if replay.projections or isinstance(self.model, OwnEstimator) else data.only(replay.inputs).sparse
        if inputs is None:
            matrices = _dense_sides(data, sides, replay, fitted.layout)
        else:
            matrices = [inputs[indices] for indices in data.folds.indices(split)]
        # The judge's settings never change, so that a score can be compared with those of stored runs.
        trained = Trained.on(self.model, sides, matrices, data.seed, fixed_leaves=True)
        return [_score_if_defined(self.metric_for(one.held_out.target), one) for one in trained]

    def baselines(self, data: Dataset, split: Split, train: Dataset) -> list[float | None]:
        """Each target's score from the same model on all columns. Linear regression needs no rows for that."""
        all_numbers = all(part.fits_least_squares and not part.classes for part in data.target.parts)
        from_statistics = all_numbers and (self.model, self.metric) == ("linear", "r2")
        if not (from_statistics and data.columns and data.full_form and train.layout == data.layout):
            return self.scores(data, split, Replay([], train.columns), train)
        fitting, held_out = least_squares_fold(data, split, standardize=True)
        penalty = estimator("linear", False, data.seed, fitting.count).alpha / fitting.count * np.eye(len(fitting.xy))
        slopes = np.linalg.solve(fitting.gram() + penalty, fitting.xy)
        errors = np.diag(held_out.yy) + (slopes * (held_out.times(slopes) - 2 * held_out.xy)).sum(axis=0)
        measures = [RSquared(rows, rows) for rows in by_target(data.rows.take(data.folds.indices(split)[1]))]
        return [
            float(1 - error * measure.costs[0]) if measure.is_defined else None
            for error, measure in zip(errors, measures, strict=True)
        ]


def _dense_sides(data: Dataset, sides: Sequence[Rows], replay: Replay, layout: Layout) -> list[Floats]:
    if data.table.is_sparse:
        require_memory(len(data.rows), layout.width, "the sparse table made dense, with ")
    matrices: list[Floats] = [np.empty((len(rows), layout.width), order="F") for rows in sides]
    if replay.inputs:
        for rows, matrix in zip(sides, matrices, strict=True):
            for batch in batches(data.table, replay.inputs, rows, batch_rows(len(replay.inputs))):
                layout.encode(replay.bind(batch.frame), out=matrix[batch.indices])
    return matrices


def mean_score(scores: Sequence[float | None]) -> float | None:
    """Over the targets. None if any is undefined, as the mean of the rest could not be compared with other folds'."""
    defined = [score for score in scores if score is not None]
    return float(np.mean(defined)) if len(defined) == len(scores) else None


def _try_metric(metric: str, rows: Rows) -> None:
    """Raises what the metric raises on a few rows of this target."""
    if metric in OWN_METRICS or not (rows.target.fits_least_squares or isinstance(rows.target, Count)):
        raise ValueError(f"it is for another task. Leave `metric` out, which gives {rows.target.default_metric}.")
    rows = rows.take(np.unique(rows.target.values, axis=0, return_index=True)[1][:MOST_TRIED_ROWS])
    x = np.arange(len(rows), dtype=np.float64)[:, None]
    _score(metric, Trained.on("linear", [rows, rows], [x, x.copy()], 0)[0])


def _score_if_defined(metric: str, trained: Trained) -> float | None:
    try:
        score = _score(metric, trained)
    except InputError:
        raise
    except AttributeError as error:
        # Such as a metric that needs probabilities, of an estimator that gives none.
        raise InputError(f"model {trained.model} cannot be scored by {quoted(metric)}: {error}") from None
    except ValueError:
        # Such as a class that this fold lacks.
        return None
    return score if np.isfinite(score) else None


def _score(metric: str, trained: Trained) -> float:
    rows, target = trained.held_out, trained.held_out.target
    if metric in OWN_METRICS:
        measure = OWN_METRICS[metric](rows, rows)
        return trained.score(measure) if measure.is_defined else np.nan
    if metric in CLASS_METRICS and target.classes:
        return CLASS_METRICS[metric](trained)
    model, truth = trained.fitted, target.values
    if target.classes:
        labels = labels_for_scorer(target, metric)
        model, truth = Relabelled(model, np.arange(len(labels)), labels), labels[truth]
    elif isinstance(target, Count):
        model, truth = _ExpectedCounts(trained), truth[:, 0]
    weights = {} if rows.weights is None else {"sample_weight": rows.weights}
    return float(sklearn.metrics.get_scorer(metric)(model, trained.x, truth, **weights))


@dataclass(frozen=True)
class _ExpectedCounts:
    """A model of the rate, as a regressor of the held-out rows' counts, which scikit-learn's scorers can judge."""

    trained: Trained

    def predict(self, x: Floats) -> Floats:
        return np.asarray(np.exp(self.trained.predict(x)[:, 0]) * self.trained.held_out.target.values[:, 1])

    def __sklearn_tags__(self) -> Any:
        return sklearn.utils.get_tags(sklearn.dummy.DummyRegressor())
