"""What is to be predicted. Methods ask the target what they need, and do not branch on its kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.targets.loss import Loss
from featsift.errors import InputError, counted, quoted
from featsift.replay.encoding import column_type, unnamed
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.centred import ratio
from featsift.statistics.edges import edges_of
from featsift.statistics.ties import ranks

EstimatorType = Literal["classifier", "regressor"] | None


@dataclass(frozen=True, eq=False)
class Target:
    """The base class stands for a table with no target, and is false in a condition."""

    default_metric: ClassVar[str]
    # The scikit-learn estimators that can fit it, as their tags say. Look a class up by this, in place of branching.
    estimator_type: ClassVar[EstimatorType] = None
    # False where `matrix` holds only residuals. Those serve to screen columns, but a model must fit the loss.
    fits_least_squares: ClassVar[bool] = True
    # Whether the columns of `matrix` are 0 or 1, with a single 1 on each row.
    has_indicators: ClassVar[bool] = False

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
    def class_names(self) -> Sequence[Any]:
        return (self.record and self.record.classes) or ()

    @property
    def classes(self) -> int:
        """How many classes there are, or 0 for any other kind of target."""
        return len(self.class_names)

    @property
    def codes(self) -> Ints | None:
        """With `has_indicators`, the column of `matrix` that is 1 on each row."""
        return None

    def bins(self, count: int) -> Ints:
        """A label from 0 for each row, for a table of counts. Amounts get about this many equally full bins."""
        values = self.matrix()[:, 0]
        return np.searchsorted(edges_of(values, count), values, side="right")

    def rank_series(self) -> list[Floats]:
        """One or more ranks for each row. If any of them follows the order of the rows, so does the target."""
        return [ranks(column) for column in self.matrix().T]

    def rarest_share(self, weights: Floats | None) -> float:
        """The share of the smallest class. Any other kind of target has nothing rare, and gives 1."""
        return 1.0

    def for_estimator(self, weights: Floats | None) -> tuple[NDArray[Any], Floats | None]:
        """The `y` and the `sample_weight` for an estimator of `estimator_type`."""
        return self.values, weights

    def for_scorer(self, outputs: Floats) -> tuple[Floats, Floats]:
        """The truth and the prediction that a scorer of amounts compares, from a model's rows x outputs."""
        return self.values, outputs[:, 0]

    @property
    def output_names(self) -> Sequence[str]:
        """What tells a model's outputs apart: the classes, or several targets. Empty where there is nothing to tell."""
        return ()

    def described_means(self) -> dict[int, str]:
        """The columns of `matrix` that are worth showing, each with what its mean is called."""
        assert self.record
        return {0: f"mean of {quoted(self.record.name)}"}

    @property
    def parts(self) -> Sequence["Target"]:
        """The single targets within, for a model that can predict only one."""
        return [self]

    @property
    def strata(self) -> Ints | None:
        """Codes that every fold and every sample should hold in the same proportions."""
        return None

    @staticmethod
    def rarest_stratum(distinct: pl.Series, sizes: Ints) -> float:
        """How many rows the scarcest of the `strata` has, given how many rows have each value of the target."""
        return np.inf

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

    def described_means(self) -> dict[int, str]:
        assert self.record
        return {0: f"excess of {quoted(self.record.columns[-1])} over the average row"}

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
