"""What the solver asks of the data: the loss and its gradient for many models at once, and a curvature for one.

A problem holds every fit of a cross-validation. Fold `i` trains on one side of split `i` and is scored on the other,
and the last fold, `ALL_ROWS`, trains on every row. The intercept is the last column.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.lazy import lazy
from featsift.models.solvers.curvature import Curvature

ALL_ROWS = -1


@dataclass(frozen=True)
class Model:
    fold: int
    columns: Ints  # ascending, so the intercept comes last. Any other column has coefficients of 0.
    coefficients: Floats  # outputs x these columns

    def on(self, columns: Ints) -> Floats:
        """The coefficients for other columns, in ascending order and with the intercept."""
        spread_out = np.zeros((len(self.coefficients), len(columns)))
        indices = np.searchsorted(columns, self.columns)
        shared = columns[indices] == self.columns
        spread_out[:, indices[shared]] = self.coefficients[:, shared]
        return spread_out

    def sparse(self) -> "Model":
        """Without the columns that it does not use."""
        used = np.append(np.flatnonzero(self.coefficients[:, :-1].any(axis=0)), -1)
        return Model(self.fold, self.columns[used], self.coefficients[:, used])


def mean_model(fold: int, models: Sequence[Model], weights: Sequence[float] | None = None) -> Model:
    columns = columns_of(models)
    return Model(fold, columns, np.average([model.on(columns) for model in models], axis=0, weights=weights))


def columns_of(models: Sequence[Model]) -> Ints:
    return np.unique(np.concatenate([model.columns for model in models]))


@dataclass(frozen=True)
class Point:
    """A model, with what the rows say of it."""

    model: Model
    loss: float  # the mean over the training rows, give or take a constant
    gradient: Floats  # for the model's columns
    noise: float  # the standard error of the gradient, for a column of unit variance
    held_out: float = 0.0  # the mean loss on the held-out rows
    held_out_variance: float = 0.0  # of that mean, where the rows' losses are known


class Objective(ABC):
    """All that Newton steps need."""

    # Folds x columns: the standard deviations, in the unit of the coefficients. 0 for a constant, 1 for the intercept.
    spreads: Floats
    # Whether the loss is least squares, whose curvature is the same everywhere.
    is_quadratic: bool
    # Whether `evaluate` spends its time reading rows. It is then best called seldom, with many models at once.
    is_long = False

    @lazy
    def columns(self) -> Ints:
        return np.arange(self.spreads.shape[1])

    @lazy
    def origin(self) -> Point:
        """The best model of all rows that uses no column, with the gradient for every column."""
        raise NotImplementedError

    @abstractmethod
    def evaluate(self, models: Sequence[Model], columns: Ints) -> list[Point]:
        """With the gradient for these columns, which include all that the models use."""

    @abstractmethod
    def curvature(self, model: Model, exact: bool) -> tuple[Curvature, Floats]:
        """Over the model's columns, with the centres that it measures them from. Unless `exact`, it may be rough."""

    def shared_curvature(self, model: Model, working: Ints) -> tuple[Curvature, Floats] | None:
        """One made for a model like this one, over its columns at these indices. None where that saves nothing."""
        return None


class Problem(Objective):
    """With what a path of penalties needs too."""

    folds: int  # not counting ALL_ROWS
    count: int  # of all the rows
    weight: float
    is_cheap = False  # whether `evaluate` needs no rows at all

    @abstractmethod
    def constant(self, fold: int) -> Model:
        """The best model that uses no column."""

    def preview(self) -> Objective | None:
        """The same problem on a sample of a long table's rows, whose solutions are cheap starts."""
        return None

    @abstractmethod
    def fingerprints(self) -> Floats:
        """2 x columns: the products of each column with two arbitrary vectors, on the scale of its spread."""
