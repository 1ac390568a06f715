"""Scores of predictions on held-out rows. Higher is better, and 1 is perfect."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows
from featsift.scoring.concordance import ComparablePairs
from featsift.statistics.centred import ratio


class Measure(ABC):
    """A score that is a ceiling less a loss. The last two axes of predictions are rows and outputs."""

    label: ClassVar[str]
    ceiling = 1.0
    chance = 0.0  # the score of a model that knows nothing
    # False where these rows leave the score undefined. A search then goes on with a stand-in, and `evaluate` has none.
    is_defined = True

    @abstractmethod
    def loss(self, predicted: Floats) -> Floats: ...

    def score(self, predicted: Floats, predicted_classes: Ints | None = None) -> float:
        """`predicted_classes` are a classifier's own choices, for a metric that counts those."""
        return self.ceiling - float(self.loss(predicted))


class SumOverRows(Measure):
    """A measure whose loss can be worked out a few rows at a time."""

    @abstractmethod
    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats: ...


class RSquared(SumOverRows):
    """scikit-learn's R squared; for classes, its mean over their indicators."""

    label = "R squared"

    def __init__(self, held_out: Rows, every: Rows) -> None:
        self._truth, self._shares = held_out.target.matrix(), held_out.shares
        variance = _variance(held_out)
        self.is_defined = bool(variance.any())
        if not self.is_defined:
            # Rows that all agree have no variance of their own to explain.
            variance = _variance(every)
        self.ceiling = float(np.mean(variance > 0))
        self.costs = ratio(np.ones(len(variance)), variance * len(variance))  # of each target's mean squared error

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        return np.asarray((predicted - self._truth[rows]) ** 2 @ self.costs @ self._shares[rows])


def _variance(rows: Rows) -> Floats:
    targets, shares = rows.target.matrix(), rows.shares
    targets -= targets[0].copy()
    return np.asarray(shares @ (targets - shares @ targets) ** 2)


class BalancedAccuracy(SumOverRows):
    """The class named is the one whose probability most exceeds its share of the training rows."""

    label = "balanced accuracy"

    def __init__(self, held_out: Rows, training: Rows) -> None:
        self._truth, shares = held_out.target.values, held_out.shares
        sizes = np.bincount(self._truth, shares)
        self.chance = 1 / int(np.count_nonzero(sizes))
        self._costs = shares / sizes[self._truth] / np.count_nonzero(sizes)
        self._prior = np.bincount(training.target.values, training.shares, training.target.classes).astype(float)

    def loss(self, predicted: Floats, rows: slice = slice(None)) -> Floats:
        # Rounded, so that the order in which votes were added cannot settle a draw.
        named = ratio(predicted, self._prior).round(9).argmax(axis=-1)
        return np.asarray((named != self._truth[rows]) @ self._costs[rows])


class DevianceExplained(Measure):
    """1 less the model's deviance over that of the best constant for the held-out rows, as R squared is for numbers."""

    label = "share of the deviance explained"

    def __init__(self, held_out: Rows, every: Rows) -> None:
        self._loss, self.is_defined = held_out.loss(), not held_out.target.is_constant
        # Rows that all agree have no deviance of their own to explain.
        reference = self._loss if self.is_defined else every.loss()
        self._null = float(reference.value(reference.constant())) or 1.0

    def loss(self, predicted: Floats) -> Floats:
        return self._loss.value(np.swapaxes(predicted, -1, -2)) / self._null


class Concordance(Measure):
    label = "concordance"
    chance = 0.5

    def __init__(self, held_out: Rows, every: Rows) -> None:
        time, event = held_out.target.values.T[:2]
        self._pairs = ComparablePairs(time, event, held_out.weights_or_ones)
        self.is_defined = self._pairs.weight > 0

    def loss(self, predicted: Floats) -> Floats:
        if not self.is_defined:
            return np.full(predicted.shape[:-2], self.chance)
        return np.asarray(1 - np.apply_along_axis(self._pairs.concordance, -1, predicted[..., 0]))


# The metrics that scikit-learn has no scorer for, by the name that a target gives as its `default_metric`.
OWN_METRICS: dict[str, type[DevianceExplained | Concordance]] = {
    "d2_poisson": DevianceExplained,
    "concordance": Concordance,
}


def measure_for(held_out: Rows, every: Rows) -> Measure:
    """What a search goes by, for a single target. For classes, R squared moves more smoothly than accuracy does."""
    kind = OWN_METRICS.get(held_out.target.default_metric)
    return RSquared(held_out, every) if kind is None else kind(held_out, every)
