"""Counts of events, over an exposure such as years insured, by Poisson loss."""

from typing import Self

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.base import WithResiduals, refuse_rows
from featsift.dataset.targets.loss import Loss
from featsift.replay.encoding import as_floats
from featsift.schemas.manifest import TargetRecord

# A model's log of the expected count is capped here, so that a wild row cannot overflow.
LARGEST_LOG = 200.0


class Poisson(Loss):
    """Half the Poisson deviance. The predictor is the log of the rate, and the exposure is an offset."""

    def __init__(self, counts: Floats, exposure: Floats, weights: Floats | None) -> None:
        super().__init__(len(counts), weights)
        self.truth, self.offset = counts[None], np.log(exposure)
        self._saturated = counts * np.log(np.where(counts > 0, counts, 1.0)) - counts

    def baseline(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.truth @ self.shares, 1e-9) / (np.exp(self.offset) @ self.shares)))

    def by_row(self, predictor: Floats) -> Floats:
        return self.with_gradient(predictor.astype(np.float64))[0]

    def with_gradient(self, predictor: Floats) -> tuple[Floats, Floats]:
        predictor += self.offset
        log_mean = np.minimum(predictor, LARGEST_LOG, out=predictor)
        mean = np.exp(log_mean)
        log_mean *= self.truth
        losses = np.subtract(mean, log_mean, out=log_mean)[..., 0, :]
        losses += self._saturated
        mean -= self.truth
        return losses, mean

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(np.minimum(predictor + self.offset, LARGEST_LOG))
        return mean - self.truth, mean


class Count(WithResiduals):
    """The values are each row's count, its exposure, and its count less what the overall rate would give."""

    default_metric = "d2_poisson"
    estimator_type = "regressor"

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        counts = as_floats(frame[record.name])
        refuse_rows(counts < 0, frame[record.name], "is a count, so it cannot be negative")
        exposure: Floats = np.ones(len(counts))
        if record.exposure is not None:
            exposure = as_floats(frame[record.exposure])
            usable = (exposure > 0) & np.isfinite(exposure)
            refuse_rows(~usable, frame[record.exposure], "is the exposure, so it must be a number above 0")
        return cls(np.column_stack([counts, exposure, counts]), record)

    @property
    def is_constant(self) -> bool:
        return bool(np.ptp(self.values[:, 0] / self.values[:, 1]) == 0)

    @property
    def strata(self) -> Ints:
        """Whether anything happened, since most counts are often 0."""
        return np.asarray(self.values[:, 0] > 0, dtype=np.intp)

    @staticmethod
    def rarest_stratum(distinct: pl.Series, sizes: Ints) -> float:
        """Only the rows with an event count, as a fold needs no row without one."""
        return float(sizes[as_floats(distinct) > 0].sum())

    def for_estimator(self, weights: Floats | None) -> tuple[Floats, Floats | None]:
        """The rate, weighted by the exposure. Under Poisson loss that equals an offset."""
        counts, exposure, _ = self.values.T
        if np.ptp(exposure):
            weights = exposure if weights is None else exposure * weights
        return counts / exposure, weights

    def for_scorer(self, outputs: Floats) -> tuple[Floats, Floats]:
        counts, exposure, _ = self.values.T
        return counts, np.exp(outputs[:, 0]) * exposure

    def measured_from(self, baseline: Floats) -> Self:
        counts, exposure, _ = self.values.T
        return self.with_values(np.column_stack([counts, exposure, counts - np.exp(baseline) * exposure]))

    def with_moments(self, mean: Floats, covariance: Floats) -> Self:
        """Of values as they were read. Every row gets the mean exposure, since a made-up one could be negative."""
        mix = np.array([[1, 0, 0], [0, 0, 0], [1, -mean[0] / mean[1], 0]])
        return super().with_moments(np.array([mean[0], mean[1], 0.0]), mix @ covariance @ mix.T)

    def loss(self, weights: Floats | None) -> Loss:
        return Poisson(self.values[:, 0], self.values[:, 1], weights)
