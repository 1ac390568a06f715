"""The model and metric that score a selection on held-out rows."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import least_squares_fold
from featsift.dataset.folds import Split
from featsift.dataset.gather import batch_rows, batches
from featsift.deferred import sklearn
from featsift.errors import InputError, quoted
from featsift.models.estimators import ModelName, check_weights, estimator
from featsift.models.held_out import Trained
from featsift.models.quiet import quiet_solvers
from featsift.replay.chain import Replay
from featsift.replay.encoding import Floats

# Enough for one row of every class.
MOST_TRIED_ROWS = 1000


@dataclass(frozen=True)
class Evaluator:
    metric: str
    model: ModelName

    @staticmethod
    def of(metric: str | None, model: ModelName, data: Dataset) -> "Evaluator":
        """Tries the metric on a few rows, so that one that cannot serve this target is refused before any step."""
        evaluator = Evaluator(metric or data.target.default_metric, model)
        try:
            check_weights(model, data.rows.weights)
            if metric is not None:
                rows = data.rows.take(np.unique(data.target.values, axis=0, return_index=True)[1][:MOST_TRIED_ROWS])
                x = np.arange(len(rows), dtype=np.float64)[:, None]
                with quiet_solvers():
                    Trained.on("linear", [rows, rows], [x, x.copy()], data.seed).score(evaluator._measure)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"evaluate cannot score this target by {quoted(evaluator.metric)}: {error}") from None
        return evaluator

    def score(self, data: Dataset, split: Split, replay: Replay, fitted: Dataset) -> float | None:
        """`fitted` is the training side as the steps left it: it alone decides how text is encoded."""
        sides = [data.rows.take(indices) for indices in data.folds.indices(split)]
        matrices: list[Floats] = [np.empty((len(rows), fitted.layout.width), order="F") for rows in sides]
        if replay.inputs:
            for rows, matrix in zip(sides, matrices, strict=True):
                for batch in batches(data.table, replay.inputs, rows, batch_rows(len(replay.inputs))):
                    fitted.layout.encode(replay.bind(batch.frame), out=matrix[batch.indices])
        trained = Trained.on(self.model, sides, matrices, data.seed)
        try:
            score = trained.score(self._measure)
        except ValueError:
            # Such as a class that this fold lacks.
            return None
        return score if np.isfinite(score) else None

    def baseline(self, data: Dataset, split: Split, train: Dataset) -> float | None:
        """The same model on all columns. Linear regression needs no rows for that."""
        from_statistics = (self.model, self.metric, data.target.classes) == ("linear", "r2", 0)
        if not (from_statistics and data.columns and data.full_form and train.layout == data.layout):
            return self.score(data, split, Replay([], train.columns), train)
        fitting, held_out = least_squares_fold(data, split, standardize=True)
        penalty = estimator("linear", False, data.seed, fitting.count).alpha / fitting.count * np.eye(len(fitting.xy))
        error = held_out.error(np.linalg.solve(fitting.gram() + penalty, fitting.xy))
        test = data.folds.indices(split)[1]
        y, weights = data.target.values[test], data.rows.take(test).weights
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return float(1 - error / variance) if variance > 0 else None

    def _measure(self, trained: Trained) -> float:
        rows = trained.held_out
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        return float(sklearn.metrics.get_scorer(self.metric)(trained.model, trained.x, rows.target.values, **weights))
