"""Classes to predict, by log loss."""

from typing import Any, Self

import numpy as np
import polars as pl

from featsift.dataset.targets.base import Target, sorted_codes
from featsift.dataset.targets.loss import Loss
from featsift.replay.encoding import Floats, Ints
from featsift.schemas.manifest import TargetRecord

# A class that the rows lack gets this share, so that its logit stays finite.
SMALLEST_SHARE = 1e-9


class Binomial(Loss):
    """For two classes. The one output is the logit of the second."""

    def __init__(self, codes: Ints | Floats, weights: Floats | None) -> None:
        super().__init__(len(codes), weights)
        self.truth = codes[None] * 1.0

    def baseline(self) -> Floats:
        share = np.clip(self.truth @ self.shares, SMALLEST_SHARE, 1 - SMALLEST_SHARE)
        return np.asarray(np.log(share / (1 - share)))

    def by_row(self, predictor: Floats) -> Floats:
        return np.asarray((np.logaddexp(0.0, predictor) - predictor * self.truth).sum(axis=-2))

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        # The logistic function, in a form that cannot overflow.
        probability = (1 + np.tanh(predictor / 2)) / 2
        return probability - self.truth, probability * (1 - probability)

    def lightgbm_objective(self) -> tuple[dict[str, Any], Floats]:
        return {"objective": "binary"}, self.truth[0]


class Multinomial(Loss):
    """For more classes, with one logit for each."""

    def __init__(self, codes: Ints, classes: int, weights: Floats | None) -> None:
        super().__init__(len(codes), weights)
        self.truth = (codes == np.arange(classes)[:, None]) * 1.0

    def baseline(self) -> Floats:
        return np.asarray(np.log(np.maximum(self.truth @ self.shares, SMALLEST_SHARE)))

    def by_row(self, predictor: Floats) -> Floats:
        shifted = predictor - predictor.max(axis=-2, keepdims=True)
        return np.asarray(np.log(np.exp(shifted).sum(axis=-2)) - (shifted * self.truth).sum(axis=-2))

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        probability = np.exp(predictor - predictor.max(axis=-2, keepdims=True))
        probability /= probability.sum(axis=-2, keepdims=True)
        return probability - self.truth, probability * (1 - probability)

    def lightgbm_objective(self) -> tuple[dict[str, Any], Ints]:
        return {"objective": "multiclass", "num_class": len(self.truth)}, self.truth.argmax(axis=0)


class Classes(Target):
    """The values are codes from 0, in the order of the record's classes."""

    default_metric = "balanced_accuracy"

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        return cls(sorted_codes(frame[record.name]), record)

    @property
    def classes(self) -> int:
        assert self.record and self.record.classes
        return len(self.record.classes)

    @property
    def strata(self) -> Ints:
        return self.values

    @property
    def width(self) -> int:
        return self.classes

    def matrix(self) -> Floats:
        return np.array(self.values[:, None] == np.arange(self.classes), dtype=np.float64, order="F")

    @property
    def fitted_columns(self) -> slice:
        """Of two classes, the first indicator only mirrors the second."""
        return slice(int(self.classes == 2), None)

    def loss(self, weights: Floats | None) -> Loss:
        return Binomial(self.values, weights) if self.classes == 2 else Multinomial(self.values, self.classes, weights)
