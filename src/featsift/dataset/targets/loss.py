"""What a model minimises. Solvers and boosted trees know a target only through this."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from featsift.arrays import Floats

# The Hessian's diagonal, and what multiplies steps of the predictor by the whole Hessian, perhaps in place.
Hessian = tuple[Floats, Callable[[Floats], Floats]]


class Loss(ABC):
    """The loss on one set of rows.

    A predictor is a model's raw output, before any link function: a number, a logit or a log rate. Its last two axes
    are outputs and rows, so that several models can be stacked in front of them.
    """

    # Whether a row's loss depends on that row alone, so that batches of rows can be summed.
    is_separable: ClassVar[bool] = True
    # Whether this is least squares, whose curvature is the same everywhere.
    is_quadratic: ClassVar[bool] = False

    def __init__(self, rows: int, weights: Floats | None) -> None:
        self.shares = np.full(rows, 1 / rows) if weights is None else weights / weights.sum()

    @abstractmethod
    def baseline(self) -> Floats:
        """The best constant predictor, with one entry for each output."""

    @abstractmethod
    def by_row(self, predictor: Floats) -> Floats:
        """Each row's loss, before weighting."""

    @abstractmethod
    def derivatives(self, predictor: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature (the Hessian's diagonal) for each row, before weighting."""

    def with_gradient(self, predictor: Floats) -> tuple[Floats, Floats]:
        """Each row's loss and gradient, before weighting. May overwrite `predictor`."""
        return self.by_row(predictor), self.derivatives(predictor)[0]

    def hessian(self, predictor: Floats) -> Hessian:
        """Of `value`, at one model's predictor. A loss whose Hessian is more than a diagonal overrides this."""
        diagonal = self.derivatives(predictor)[1] * self.shares
        return diagonal, partial(np.multiply, diagonal)

    def value(self, predictor: Floats) -> Floats:
        """The weighted mean over the rows."""
        return np.asarray(self.by_row(predictor) @ self.shares)

    def constant(self) -> Floats:
        """The baseline as a predictor for every row."""
        return np.repeat(self.baseline()[:, None], len(self.shares), axis=1)
