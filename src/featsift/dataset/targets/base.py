"""What is to be predicted. Methods ask the target what they need, and do not branch on its kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.targets.loss import Loss
from featsift.errors import InputError, counted, quoted
from featsift.replay.encoding import column_type, unnamed
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.centred import ratio


@dataclass(frozen=True, eq=False)
class Target:
    """The base class stands for a table with no target, and is false in a condition."""

    default_metric: ClassVar[str]
    # False where `matrix` holds only residuals. Those serve to screen columns, but a model must fit the loss.
    fits_least_squares: ClassVar[bool] = True

    source: NDArray[Any] | Callable[[], NDArray[Any]]  # the values, or how to read them when they are needed
    record: TargetRecord | None = None

    @property
    def values(self) -> NDArray[Any]:
        """The first axis is the rows."""
        return self.source() if callable(self.source) else self.source

    def with_values(self, values: NDArray[Any]) -> Self:
        return replace(self, source=values)

    @classmethod
    def read(cls, record: TargetRecord, frame: pl.DataFrame) -> Self:
        """From the target's columns, on rows where none of them is missing."""
        raise NotImplementedError

    def __bool__(self) -> bool:
        return type(self) is not Target

    def take(self, indices: Ints | slice) -> Self:
        return self.with_values(self.values[indices]) if self else self

    @property
    def is_constant(self) -> bool:
        return bool((self.values == self.values[0]).all())

    @property
    def classes(self) -> int:
        """How many classes there are, or 0 for any other kind of target."""
        return 0

    @property
    def parts(self) -> Sequence["Target"]:
        """The single targets within, for a model that can predict only one."""
        return [self]

    @property
    def strata(self) -> Ints | None:
        """Codes that every fold and every sample should hold in the same proportions."""
        return None

    @property
    def width(self) -> int:
        """How many columns `matrix` has."""
        return 0

    def matrix(self) -> Floats:
        """The target as columns of numbers, which the statistics pass multiplies with the features."""
        return np.empty((1, 0))  # One row broadcasts to any number of rows.

    @property
    def fitted_columns(self) -> slice:
        """The columns of `matrix` that a least-squares model predicts."""
        return slice(None)

    def refitted(self, weights: Floats | None) -> Self:
        """With any residuals in `matrix` worked out afresh, from these rows alone."""
        return self

    def measured_from(self, baseline: Floats) -> Self:
        """With any residuals in `matrix` worked out from this constant model, which other rows helped to fit."""
        return self

    def with_moments(self, mean: Floats, covariance: Floats) -> Self:
        """With a few made-up rows of equal weight, whose values have this mean and covariance."""
        spread = np.sqrt(np.maximum(np.diag(covariance), 0.0))
        # From the correlations, so that a column in a small unit is not lost beside one in a large unit.
        variances, axes = np.linalg.eigh(ratio(covariance, np.outer(spread, spread)))
        steps = (axes * np.sqrt(len(mean) * np.maximum(variances, 0.0))).T * spread
        return self.with_values(np.squeeze(np.vstack([mean - steps, mean + steps])))

    def loss(self, weights: Floats | None) -> Loss:
        raise NotImplementedError

    def standardised(self) -> Self:
        """With amounts centred and scaled to unit variance. Trees would lose a large offset or a tiny unit."""
        return self

    def ranked(self, weights: Floats | None) -> Self:
        """With amounts replaced by their ranks."""
        return self


class WithResiduals(Target):
    """A target that least squares cannot fit. The last column of its values is the constant model's residuals."""

    fits_least_squares = False
    width = 1

    def matrix(self) -> Floats:
        return np.array(self.values[:, -1:], order="F")

    def refitted(self, weights: Floats | None) -> Self:
        loss = self.loss(weights)
        return self.with_values(np.column_stack([self.values[:, :-1], -loss.derivatives(loss.constant())[0][0]]))


NO_TARGET = Target(np.empty(0))


def sorted_codes(column: pl.Series) -> Ints:
    """Each value's index among the sorted distinct values."""
    comparable = column.cast(pl.String) if column_type(column.dtype) == "text" else column
    return unnamed(comparable).rank("dense").to_numpy().astype(np.intp) - 1


def refuse_rows(bad: Mask, column: pl.Series, rule: str) -> None:
    if bad.any():
        first = column[int(bad.argmax())]
        raise InputError(
            f"{quoted(column.name)} {rule}, but {counted(int(bad.sum()), 'row')} of it break that; the first is "
            f"{'missing' if first is None else quoted(first)}. Fix the data, or set those rows aside with a rule in "
            "`validation` and `on_failure: quarantine`."
        )
