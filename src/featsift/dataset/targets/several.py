"""Several targets that one selection must serve. Each is a number or a yes/no label."""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.base import Target
from featsift.dataset.targets.classes import Binomial, Classes
from featsift.dataset.targets.loss import Loss
from featsift.dataset.targets.number import Number, SquaredError
from featsift.errors import quoted
from featsift.schemas.manifest import TargetRecord


class SumOfLosses(Loss):
    """One output for each target."""

    def __init__(self, losses: Sequence[Loss]) -> None:
        self.losses, self.shares = losses, losses[0].shares

    def baseline(self) -> Floats:
        return np.concatenate([loss.baseline() for loss in self.losses])

    def by_row(self, predictor: Floats) -> Floats:
        return np.asarray(sum(loss.by_row(predictor[..., [at], :]) for at, loss in enumerate(self.losses)))

    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        pairs = [loss.derivatives(predictor[..., [at], :]) for at, loss in enumerate(self.losses)]
        gradient, curvature = (np.concatenate(side, axis=-2) for side in zip(*pairs, strict=True))
        return gradient, curvature


class Several(Target):
    """The values have one column for each target. A label is 1 for its second class, and 0 for its first."""

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        parts = [(Classes if one.classes else Number).read(one, frame) for one in record.parts or ()]
        return cls(np.column_stack([part.values for part in parts]).astype(np.float64), record)

    @property
    def parts(self) -> Sequence[Target]:
        # Streamed values stay unread until a part's are asked for.
        columns = [partial(self._column, index) for index in range(self.width)]
        return [
            (Classes if one.classes else Number)(column if callable(self.source) else column(), one)
            for one, column in zip(self._records, columns, strict=True)
        ]

    @property
    def _records(self) -> list[TargetRecord]:
        assert self.record and self.record.parts
        return self.record.parts

    def _column(self, index: int) -> Floats | Ints:
        return self.values[:, index].astype(np.intp) if self._records[index].classes else self.values[:, index]

    @property
    def default_metric(self) -> str:  # type: ignore[override]
        return " and ".join(dict.fromkeys(part.default_metric for part in self.parts))

    @property
    def output_names(self) -> Sequence[str]:
        return [record.name for record in self._records]

    def described_means(self) -> dict[int, str]:
        return {
            at: f"share of {quoted(one.name)} = {quoted(one.classes[-1])}"
            if one.classes
            else f"mean of {quoted(one.name)}"
            for at, one in enumerate(self._records)
        }

    @property
    def strata(self) -> Ints | None:
        """The rarest label, which is the one that a fold could most easily lack."""
        labels = [part.values for part in self.parts if part.classes]
        return min(labels, key=lambda codes: np.bincount(codes, minlength=2).min(), default=None)

    @property
    def width(self) -> int:
        return len(self._records)

    def matrix(self) -> Floats:
        return np.array(self.values, order="F")

    def loss(self, weights: Floats | None) -> Loss:
        # Not by way of `parts`, whose labels are whole numbers. Those that `with_moments` makes up are not.
        kinds = [Binomial if one.classes else SquaredError for one in self._records]
        return SumOfLosses([kind(values, weights) for kind, values in zip(kinds, self.values.T, strict=True)])

    def standardised(self) -> Self:
        return self.with_values(np.column_stack([part.standardised().values * 1.0 for part in self.parts]))

    def ranked(self, weights: Floats | None) -> Self:
        return self.with_values(np.column_stack([part.ranked(weights).values * 1.0 for part in self.parts]))
