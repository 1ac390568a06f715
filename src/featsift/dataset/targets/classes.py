"""Classes to predict, by log loss."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.loss import Hessian, Loss
from featsift.errors import quoted
from featsift.replay.encoding import unnamed
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.ties import ranks

# A class that the rows lack gets this share, so that its logit stays finite.
SMALLEST_SHARE = 1e-9
# Beyond this, `exp` would soon overflow, and a row's log loss is the logit itself.
LARGEST_LOGIT = 700.0


class Binomial(Loss):
    """For two classes. The one output is the logit of the second."""

    def __init__(self, codes: Ints | Floats, weights: Floats | None) -> None:
        super().__init__(len(codes), weights)
        self.truth = codes[None] * 1.0
        # Turns the logit into that of the class which the row does not have.
        self._against = 1 - 2 * self.truth

    def baseline(self) -> Floats:
        share = np.clip(self.truth @ self.shares, SMALLEST_SHARE, 1 - SMALLEST_SHARE)
        return np.asarray(np.log(share / (1 - share)))

    def by_row(self, predictor: Floats) -> Floats:
        return self.with_gradient(predictor.astype(np.float64))[0]

    def with_gradient(self, predictor: Floats) -> tuple[Floats, Floats]:
        predictor *= self._against
        odds = np.exp(np.minimum(predictor, LARGEST_LOGIT))
        total = odds + 1
        odds /= total
        odds *= self._against
        return np.maximum(np.log(total, out=total), predictor, out=total)[..., 0, :], odds

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        # The logistic function, in a form that cannot overflow.
        probability = (1 + np.tanh(predictor / 2)) / 2
        return probability - self.truth, probability * (1 - probability)


class Multinomial(Loss):
    """For more classes, with one logit for each."""

    def __init__(self, codes: Ints, classes: int, weights: Floats | None) -> None:
        super().__init__(len(codes), weights)
        self._codes, self._classes, self._rows = codes, classes, np.arange(len(codes))

    def baseline(self) -> Floats:
        return np.asarray(np.log(np.maximum(np.bincount(self._codes, self.shares, self._classes), SMALLEST_SHARE)))

    def by_row(self, predictor: Floats) -> Floats:
        return self._with_probabilities(predictor.astype(np.float64))[0]

    def with_gradient(self, predictor: Floats) -> tuple[Floats, Floats]:
        losses, gradient = self._with_probabilities(predictor)
        gradient[..., self._codes, self._rows] -= 1
        return losses, gradient

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        _, gradient = self._with_probabilities(predictor.astype(np.float64))
        curvature = gradient * (1 - gradient)
        gradient[..., self._codes, self._rows] -= 1
        return gradient, curvature

    def hessian(self, predictor: Floats) -> Hessian:
        _, probability = self._with_probabilities(predictor.copy())
        shares = self.shares.astype(predictor.dtype)

        def times(step: Floats) -> Floats:
            step -= np.einsum("...kr,kr->...r", step, probability)[..., None, :]
            step *= probability
            step *= shares
            return step

        diagonal = 1 - probability
        diagonal *= probability
        diagonal *= shares
        return diagonal, times

    def _with_probabilities(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each row's loss, and the probabilities, which overwrite `predictor`."""
        predictor -= predictor.max(axis=-2, keepdims=True)
        own = predictor[..., self._codes, self._rows]
        odds = np.exp(predictor, out=predictor)
        total = odds.sum(axis=-2)
        odds *= (1 / total)[..., None, :]
        return np.log(total) - own, odds


class Classes(Target):
    """The values are codes from 0, in the order of the record's classes."""

    default_metric = "balanced_accuracy"
    estimator_type = "classifier"
    has_indicators = True

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        labels = pl.Series(record.classes)
        labels = labels.cast(pl.Int8) if labels.dtype == pl.Boolean else labels
        codes = labels.search_sorted(unnamed(frame[record.name]).cast(labels.dtype))
        return cls(codes.to_numpy().astype(np.intp), record)

    @property
    def codes(self) -> Ints:
        return self.values

    def bins(self, count: int) -> Ints:
        return self.values

    def rank_series(self) -> list[Floats]:
        """The classes have no order, so each has a series of its own."""
        return [ranks(column) for column in self.matrix()[:, self.fitted_columns].T]

    def rarest_share(self, weights: Floats | None) -> float:
        sizes = np.bincount(self.values, weights)
        return float(sizes[sizes > 0].min() / sizes.sum())

    @property
    def output_names(self) -> Sequence[str]:
        return [str(name) for name in self.class_names]

    def described_means(self) -> dict[int, str]:
        assert self.record
        name, shown = quoted(self.record.name), range(self.classes)[self.fitted_columns]
        return {at: f"share of {name} = {quoted(self.class_names[at])}" for at in shown}

    @property
    def strata(self) -> Ints:
        return self.values

    @staticmethod
    def rarest_stratum(distinct: pl.Series, sizes: Ints) -> float:
        return float(sizes.min())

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
