"""A number to predict, by squared error."""

from typing import Self

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.loss import Loss
from featsift.replay.encoding import as_floats
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.ties import ranks


class SquaredError(Loss):
    """Half the squared error, as in scikit-learn's Lasso."""

    is_quadratic = True

    def __init__(self, truth: Floats, weights: Floats | None) -> None:
        """`truth` is a number for each row, or rows x outputs."""
        super().__init__(len(truth), weights)
        self.truth = np.atleast_2d(truth.T)

    def baseline(self) -> Floats:
        return np.asarray(self.truth @ self.shares)

    def by_row(self, predictor: Floats) -> Floats:
        return np.asarray(((predictor - self.truth) ** 2).sum(axis=-2) / 2)

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        return predictor - self.truth, np.ones_like(predictor)


class Number(Target):
    default_metric = "r2"
    estimator_type = "regressor"
    width = 1

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        return cls(as_floats(frame[record.name]), record)

    def matrix(self) -> Floats:
        return np.array(self.values[:, None], dtype=np.float64, order="F")

    def loss(self, weights: Floats | None) -> Loss:
        return SquaredError(self.values, weights)

    def standardised(self) -> Self:
        return self.with_values((self.values - self.values.mean()) / (self.values.std() or 1.0))

    def ranked(self, weights: Floats | None) -> Self:
        return self.with_values(ranks(self.values, weights))
