"""Scores on held-out rows, in a form that adds up row by row, and a model fitted to be scored so."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import completed
from featsift.dataset.rows import Rows
from featsift.models.estimators import ModelName, fit_model
from featsift.replay.encoding import Floats, Ints
from featsift.statistics.centred import ratio


class Measure(Protocol):
    """A score is the ceiling less the loss."""

    ceiling: float

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        """These rows' part of the loss, from predictions whose last two axes are rows and targets."""


class RSquared:
    """scikit-learn's R squared; for classes, its mean over their indicators."""

    def __init__(self, data: Dataset, indices: Ints) -> None:
        rows = data.rows.take(indices)
        self._truth, self._shares = rows.target_matrix(), _shares(rows)
        variance = _variance(rows)
        if not variance.any():
            # Rows that all agree have no variance of their own to explain.
            variance = _variance(data.rows)
        self.ceiling = float(np.mean(variance > 0))
        self.costs = ratio(np.ones(len(variance)), variance * len(variance))  # of each target's mean squared error

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        return np.asarray((predicted - self._truth[rows]) ** 2 @ self.costs @ self._shares[rows])


class BalancedAccuracy:
    """The class named is the one whose probability most exceeds its share of the training rows."""

    ceiling = 1.0

    def __init__(self, data: Dataset, train: Ints, indices: Ints) -> None:
        self._truth, shares = data.y[indices], _shares(data.rows.take(indices))
        sizes = np.bincount(self._truth, shares)
        self._costs = shares / sizes[self._truth] / np.count_nonzero(sizes)
        self._prior = np.bincount(data.y[train], _shares(data.rows.take(train)), data.rows.classes).astype(float)

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        # Rounded, so that the order in which votes were added cannot settle a draw.
        named = ratio(predicted, self._prior).round(9).argmax(axis=-1)
        return np.asarray((named != self._truth[rows]) @ self._costs[rows])


def _shares(rows: Rows) -> Floats:
    return (np.ones(len(rows)) if rows.weights is None else rows.weights) / rows.weight


def _variance(rows: Rows) -> Floats:
    targets, shares = rows.target_matrix(), _shares(rows)
    targets -= targets[0].copy()
    return np.asarray(shares @ (targets - shares @ targets) ** 2)


@dataclass(frozen=True)
class Trained:
    model: Any
    x: Floats  # the held-out rows, completed by the training rows
    classes: int

    @staticmethod
    def of(data: Dataset, name: ModelName, columns: Ints, train: Ints, test: Ints, seed: int) -> "Trained":
        rows, encoded = data.rows.take(train), data.layout.encoded_indices(columns)
        sides = [data.matrix.T[np.ix_(encoded, indices)].T for indices in (train, test)]
        x, held = completed(sides, rows.weights, standardize=True)
        return Trained(fit_model(name, rows.classes > 0, seed, x, data.y[train], rows.weights), held, rows.classes)

    def predict(self, x: Floats) -> Floats:
        """Rows x targets: the number, or each class's probability."""
        return self.widened(self.model.predict_proba(x)) if self.classes else self.model.predict(x)[:, None]

    def widened(self, probabilities: Floats) -> Floats:
        """With 0 for the classes that the training rows lack."""
        every = np.zeros((len(probabilities), self.classes))
        every[:, self.model.classes_] = probabilities
        return every

    def score(self, measure: Measure) -> float:
        return measure.ceiling - float(measure.loss(self.predict(self.x)))
