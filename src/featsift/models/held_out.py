"""The one way to fit a model on some rows and score it on others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import completed
from featsift.dataset.rows import Rows
from featsift.models.estimators import ModelName, fit_model
from featsift.replay.encoding import Floats, Ints
from featsift.statistics.centred import ratio


class Measure(ABC):
    """A score that is a ceiling less a sum over the rows, so that it can be worked out a few rows at a time."""

    ceiling: float

    @abstractmethod
    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        """These rows' part of the loss, from predictions whose last two axes are rows and targets."""

    def __call__(self, trained: "Trained") -> float:
        return self.ceiling - float(self.loss(trained.predict(trained.x)))


class RSquared(Measure):
    """scikit-learn's R squared; for classes, its mean over their indicators."""

    def __init__(self, data: Dataset, indices: Ints) -> None:
        rows = data.rows.take(indices)
        self._truth, self._shares = rows.target.matrix(), rows.shares
        variance = _variance(rows)
        if not variance.any():
            # Rows that all agree have no variance of their own to explain.
            variance = _variance(data.rows)
        self.ceiling = float(np.mean(variance > 0))
        self.costs = ratio(np.ones(len(variance)), variance * len(variance))  # of each target's mean squared error

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        return np.asarray((predicted - self._truth[rows]) ** 2 @ self.costs @ self._shares[rows])


class BalancedAccuracy(Measure):
    """The class named is the one whose probability most exceeds its share of the training rows."""

    ceiling = 1.0

    def __init__(self, data: Dataset, train: Ints, indices: Ints) -> None:
        self._truth, shares = data.target.values[indices], data.rows.take(indices).shares
        sizes = np.bincount(self._truth, shares)
        self._costs = shares / sizes[self._truth] / np.count_nonzero(sizes)
        self._prior = np.bincount(data.target.values[train], data.rows.take(train).shares, data.target.classes).astype(
            float
        )

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        # Rounded, so that the order in which votes were added cannot settle a draw.
        named = ratio(predicted, self._prior).round(9).argmax(axis=-1)
        return np.asarray((named != self._truth[rows]) @ self._costs[rows])


def _variance(rows: Rows) -> Floats:
    targets, shares = rows.target.matrix(), rows.shares
    targets -= targets[0].copy()
    return np.asarray(shares @ (targets - shares @ targets) ** 2)


@dataclass(frozen=True)
class Trained:
    model: Any
    x: Floats  # the held-out rows, filled and scaled as the training rows were
    held_out: Rows

    @staticmethod
    def on(name: ModelName, sides: Sequence[Rows], matrices: list[Floats], seed: int) -> "Trained":
        """From the training and the held-out rows, and their encoded matrices, which are overwritten."""
        train, test = sides
        x, held = completed(matrices, train.weights, standardize=True) if matrices[0].size else matrices
        return Trained(fit_model(name, x, train.target, train.weights, seed), held, test)

    @staticmethod
    def of(data: Dataset, name: ModelName, columns: Ints, train: Ints, test: Ints, seed: int) -> "Trained":
        encoded = data.layout.encoded_indices(columns)
        matrices = [data.matrix.T[np.ix_(encoded, side)].T for side in (train, test)]
        return Trained.on(name, [data.rows.take(train), data.rows.take(test)], matrices, seed)

    @property
    def classes(self) -> int:
        return self.held_out.target.classes

    def predict(self, x: Floats) -> Floats:
        """Rows x targets: the number, or each class's probability."""
        return self.widened(self.model.predict_proba(x)) if self.classes else self.model.predict(x)[:, None]

    def widened(self, probabilities: Floats) -> Floats:
        """With 0 for the classes that the training rows lack."""
        every = np.zeros((len(probabilities), self.classes))
        every[:, self.model.classes_] = probabilities
        return every

    def score(self, measure: Callable[["Trained"], float]) -> float:
        return measure(self)
