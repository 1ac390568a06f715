"""Models of a target's own loss, with the methods of a fitted scikit-learn estimator."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy.special
import scipy.stats

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.rows import Rows
from featsift.models.boosted_trees import BoostedTrees, Boosting, boost
from featsift.models.inputs import Inputs

# Beyond this many rows, those that said when to stop would add too little to be worth a second fit.
MOST_ROWS_TO_REFIT = 3000
# A few rows say little about when to stop, so they are weighed against a usual count that is worth this many rows.
USUAL_ROUNDS, USUAL_ROUNDS_IN_ROWS = 60, 30


class LossModel:
    def __init__(
        self,
        rows: Rows,
        predictor: Callable[[Floats], Floats],
        trees: BoostedTrees | None = None,
        slopes: Floats | None = None,
    ) -> None:
        """`predictor` gives outputs by rows."""
        self._predictor, self._has_classes, self.trees = predictor, rows.target.has_indicators, trees
        self.classes_, self.coef_ = np.arange(rows.target.classes), slopes
        self.feature_importances_ = None if trees is None else trees.gains()

    def from_predictor(self, predictor: Floats) -> Floats:
        """Rows by outputs: the number, the log rate, the log hazard ratio, or each class's probability."""
        if not self._has_classes:
            return predictor.T
        logits = predictor if len(predictor) > 1 else np.vstack([np.zeros_like(predictor), predictor])
        return np.asarray(scipy.special.softmax(logits, axis=0).T)

    def predict_proba(self, x: Floats) -> Floats:
        return self.from_predictor(self._predictor(x))

    def predict(self, x: Floats) -> Floats | Ints:
        outputs = self.from_predictor(self._predictor(x))
        return np.asarray(outputs.argmax(axis=1)) if self._has_classes else outputs[:, 0]


def constant_model(rows: Rows) -> LossModel:
    baseline = rows.loss().baseline()[:, None]
    return LossModel(rows, lambda x: np.repeat(baseline, x.shape[0], axis=1))


def boosted_model(inputs: Inputs, rows: Rows, stopping_split: tuple[Ints, Ints] | None, seed: int) -> LossModel:
    """Some of the training rows say how many rounds to grow."""
    x: Floats | Sparse = inputs.training
    settings, rounds = Boosting(), USUAL_ROUNDS
    if stopping_split is not None:
        growing, stopping = ((x[side], rows.take(side).loss()) for side in stopping_split)
        trees = boost(*growing, seed, settings, stopping, inputs.categorical)
        # Under time order those rows are the latest, and the model must not go without them.
        if len(rows) > MOST_ROWS_TO_REFIT and rows.time is None:
            return LossModel(rows, trees.predictor, trees)
        found = max(trees.rounds, 1) * len(rows) / len(stopping_split[0])
        weights = [len(stopping_split[1]), USUAL_ROUNDS_IN_ROWS]
        rounds = round(scipy.stats.gmean([found, USUAL_ROUNDS], weights=weights))
    trees = boost(
        x, rows.loss(), seed, replace(settings, rounds=min(rounds, settings.rounds)), None, inputs.categorical
    )
    return LossModel(rows, trees.predictor, trees)
