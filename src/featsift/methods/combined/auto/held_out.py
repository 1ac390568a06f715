"""The held-out rows of a set of folds, and how clearly an amount differs from 0 on them."""

from dataclasses import dataclass

import numpy as np
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.dataset.folds import Folds
from featsift.dataset.rows import Rows

# A standard error from fewer groups could prove nothing, so their rows are counted. The folds still keep them whole.
FEWEST_CLUSTERS = 5


@dataclass(frozen=True)
class HeldOut:
    """The rows stand in the table's order, so amounts from different folds of one table can be paired."""

    index: Ints  # into the table's rows; under time order the first period is never held out
    weights: Floats  # averaging 1
    clusters: Ints  # the rows of one cluster may depend on each other
    in_time_order: bool  # then a cluster may also depend on the one before it

    @staticmethod
    def of(rows: Rows, folds: Folds) -> "HeldOut":
        index = np.flatnonzero(np.isin(folds.part, [part for split in folds.splits for part in split.test]))
        weights = rows.weights_or_ones[index]
        return HeldOut(index, weights / weights.mean(), _clusters(rows.take(index)), _by_time(rows))

    def variance(self, totals: Floats) -> Floats:
        """Of the sum of the clusters' totals, which run along the first axis and are expected to be 0."""
        variance = np.asarray((totals**2).sum(axis=0))
        if not self.in_time_order:
            return variance
        # As for a first-order autoregression. Without it, two unrelated series that both wander would seem related.
        centred = totals - totals.mean(axis=0)
        lagged = np.maximum((centred[1:] * centred[:-1]).sum(axis=0), 0.0) / ((centred**2).sum(axis=0) + 1e-300)
        return np.asarray(variance * (1 + lagged) / (1 - lagged))

    def mean(self, amounts: Floats) -> float:
        return float(np.mean(amounts * self.weights))

    def standard_error(self, amounts: Floats) -> float:
        """Of the mean."""
        totals = np.asarray(np.bincount(self.clusters, (amounts - self.mean(amounts)) * self.weights), dtype=float)
        return float(np.sqrt(self.variance(totals) * len(totals) / max(len(totals) - 1, 1)) / len(amounts))

    def z(self, amounts: Floats) -> float:
        """The mean in standard errors, on the normal scale however few the clusters are."""
        mean, error = self.mean(amounts), self.standard_error(amounts)
        # What is left of equal losses after rounding is no evidence.
        if abs(mean) < 1e-12:
            return 0.0
        tail = scipy.special.stdtr(max(int(self.clusters.max()), 1), -abs(mean) / max(error, 1e-300))
        return float(np.sign(mean) * critical_z(max(tail, 1e-300)))


def critical_z(risk: float) -> float:
    """The value that a standard normal variable exceeds with this probability."""
    return -float(scipy.special.ndtri(risk))


def _by_time(rows: Rows) -> bool:
    return rows.time is not None and rows.groups is None


def _clusters(rows: Rows) -> Ints:
    """The groups, or the copies of a row. Under time order, runs of neighbours: as many runs as rows in a run."""
    if rows.time is not None and _by_time(rows):
        earlier = np.searchsorted(np.sort(rows.time), rows.time)
        return np.unique(earlier // int(np.sqrt(len(rows))), return_inverse=True)[1]
    if rows.units is None or len(np.unique(rows.units)) < FEWEST_CLUSTERS:
        return np.arange(len(rows))
    return np.unique(rows.units, return_inverse=True)[1]
