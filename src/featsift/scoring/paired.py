"""The paired difference between two models on the same held-out rows, and how far chance could move it."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows

CONFIDENCE = 0.95
# What is left of two equal losses after rounding is no evidence.
ROUNDING = 1e-12


@dataclass(frozen=True)
class Difference:
    value: float
    standard_error: float
    degrees_of_freedom: int

    @property
    def noise(self) -> float:
        """Half the width of the 95% interval."""
        return float(scipy.special.stdtrit(self.degrees_of_freedom, (1 + CONFIDENCE) / 2) * self.standard_error)

    @property
    def low(self) -> float:
        return self.value - self.noise

    @property
    def high(self) -> float:
        return self.value + self.noise

    @property
    def z(self) -> float:
        """The value in standard errors, on the normal scale however few the clusters are."""
        if abs(self.value) < ROUNDING:
            return 0.0
        tail = scipy.special.stdtr(self.degrees_of_freedom, -abs(self.value) / max(self.standard_error, 1e-300))
        return float(np.sign(self.value) * critical_z(max(tail, 1e-300)))

    def scaled(self, factor: float) -> "Difference":
        """In another unit, such as a share of a constant's loss."""
        return Difference(self.value * factor, self.standard_error * abs(factor), self.degrees_of_freedom)


def critical_z(risk: float) -> float:
    """The value that a standard normal variable exceeds with this probability."""
    return -float(scipy.special.ndtri(risk))


@dataclass(frozen=True)
class Pairing:
    """How held-out rows are weighted, and which of them may depend on each other."""

    weights: Floats  # averaging 1
    clusters: Ints  # numbered from 0; the rows of one cluster may depend on each other
    in_time_order: bool  # then a cluster may also depend on the one before it

    @staticmethod
    def of(rows: Rows, fewest_groups: int = 2) -> "Pairing":
        """A cluster is a group, the copies of a row, or a run of neighbours in time.

        With under `fewest_groups` groups, each row counts by itself.
        """
        weights = rows.weights_or_ones / rows.weights_or_ones.mean()
        if rows.time is not None and rows.groups is None:
            # There are about as many runs as there are rows in a run.
            runs = np.searchsorted(np.sort(rows.time), rows.time) // int(np.sqrt(len(rows)))
            if runs.any():
                return Pairing(weights, np.unique(runs, return_inverse=True)[1], True)
        if rows.units is None or len(np.unique(rows.units)) < fewest_groups:
            return Pairing(weights, np.arange(len(rows)), False)
        return Pairing(weights, np.unique(rows.units, return_inverse=True)[1], False)

    def mean(self, amounts: Floats) -> float:
        return float(np.mean(amounts * self.weights))

    def difference(self, amounts: Floats) -> Difference:
        """The weighted mean of an amount for each row, such as one model's loss less another's."""
        mean = self.mean(amounts)
        totals = np.asarray(np.bincount(self.clusters, (amounts - mean) * self.weights), dtype=np.float64)
        freedom = max(len(totals) - 1, 1)
        return Difference(mean, float(np.sqrt(self.variance(totals) * len(totals) / freedom) / len(amounts)), freedom)

    def in_blocks(self, count: int) -> "Pairing":
        """With the clusters joined into at most this many: neighbours under time order, and otherwise at random."""
        clusters = int(self.clusters.max()) + 1
        order = np.arange(clusters) if self.in_time_order else np.random.default_rng(0).permutation(clusters)
        return replace(self, clusters=(order * min(count, clusters) // clusters)[self.clusters])

    def jackknife(self, value: float, without_each: Floats) -> Difference:
        """For a figure that is no mean over rows, such as ROC AUC, from what it is without each cluster in turn."""
        count = len(without_each)
        variance = self.variance(without_each - without_each.mean()) * (count - 1) / count
        return Difference(value, float(np.sqrt(variance)), max(count - 1, 1))

    def variance(self, totals: Floats) -> Floats:
        """Of the sum of the clusters' totals, which run along the first axis and are expected to be 0."""
        variance = np.asarray((totals**2).sum(axis=0))
        if not self.in_time_order:
            return variance
        # As for a first-order autoregression. Without it, two unrelated series that both wander would seem related.
        centred = totals - totals.mean(axis=0)
        lagged = np.maximum((centred[1:] * centred[:-1]).sum(axis=0), 0.0) / ((centred**2).sum(axis=0) + 1e-300)
        return np.asarray(variance * (1 + lagged) / (1 - lagged))
