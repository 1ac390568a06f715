"""The model and metric that score a selection on held-out rows."""

from dataclasses import dataclass

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import completed
from featsift.dataset.folds import Split
from featsift.dataset.gather import batch_rows, batches
from featsift.deferred import sklearn
from featsift.errors import InputError, quoted
from featsift.models.estimators import ModelName, check_weights, estimator, fit_model
from featsift.models.quiet import quiet_solvers
from featsift.replay.chain import Replay
from featsift.replay.encoding import Floats, Ints
from featsift.schemas.spec import Evaluate


@dataclass(frozen=True)
class Evaluator:
    metric: str
    model: ModelName

    @staticmethod
    def of(given: Evaluate | bool, data: Dataset) -> "Evaluator":
        """Tries the pair on a few made-up rows, so that a metric that cannot serve is refused before any fit."""
        settings = given if isinstance(given, Evaluate) else Evaluate()
        evaluator = Evaluator(settings.metric or ("balanced_accuracy" if data.rows.classes else "r2"), settings.model)
        y = np.arange(60 + data.rows.classes) % data.rows.classes if data.rows.classes else np.linspace(1.1, 2.1, 60)
        weights = None if data.rows.weights is None else np.ones(len(y))
        x = np.arange(len(y), dtype=np.float64)[:, None] / len(y)
        try:
            check_weights(evaluator.model, weights)
            if settings.metric is not None:
                evaluator._measure(fit_model("linear", data.rows.classes > 0, data.seed, x, y), x, y, weights)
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
            completed(matrices, sides[0].weights, standardize=True)
        (train, test), (x, held_out) = sides, matrices
        assert train.y is not None and test.y is not None
        model = fit_model(self.model, train.classes > 0, data.seed, x, train.y, train.weights)
        try:
            score = self._measure(model, held_out, test.y, test.weights)
        except ValueError:
            # Such as a class that this fold lacks.
            return None
        return score if np.isfinite(score) else None

    def baseline(self, data: Dataset, split: Split, train: Dataset) -> float | None:
        """The same model on all columns. Linear regression needs no rows for that."""
        from_statistics = (self.model, self.metric, data.rows.classes) == ("linear", "r2", 0)
        if not (from_statistics and data.columns and data.full_form and train.layout == data.layout):
            return self.score(data, split, Replay([], train.columns), train)
        fitting, held_out = data.linear_fold(split, standardize=True)
        penalty = estimator("linear", False, data.seed, fitting.count).alpha / fitting.count * np.eye(len(fitting.xy))
        error = held_out.error(np.linalg.solve(fitting.gram() + penalty, fitting.xy))
        test = data.folds.indices(split)[1]
        y, weights = data.y[test], data.rows.take(test).weights
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return float(1 - error / variance) if variance > 0 else None

    def _measure(self, model: object, x: Floats, y: Floats | Ints, weights: Floats | None) -> float:

        with quiet_solvers():
            return float(
                sklearn.metrics.get_scorer(self.metric)(
                    model, x, y, **({} if weights is None else {"sample_weight": weights})
                )
            )
