"""The Hessian of a loss over a few columns' coefficients, in the form that is cheapest to work with."""

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.loss import Loss
from featsift.lazy import lazy
from featsift.statistics.centred import block, ratio

# An intercept may have no curvature: Cox's loss ignores it, and that of a class which the rows lack has no optimum.
# This share of the outputs' mean curvature is added, to keep such an intercept where it is.
INTERCEPT_DAMPING = 1e-6
# Beyond this many coefficients, no matrix is made over all of them.
MOST_SOLVED_COEFFICIENTS = 2500


class Curvature(ABC):
    diagonal: Floats  # outputs x columns. It sets the scale of steps, so a rough one will do.
    product_cost: float  # of `times`, in floating-point operations
    matrix_cost: float = 0.0  # of the first call of `block`

    @abstractmethod
    def times(self, step: Floats) -> Floats:
        """How much this step changes the gradient."""

    @abstractmethod
    def block(self, outputs: Ints, columns: Ints) -> Floats:
        """The Hessian over these coefficients, as a new matrix."""


class Gram(Curvature):
    """One matrix, which holds for each output by itself."""

    def __init__(self, gram: Floats, outputs: int = 1) -> None:
        self._gram, self._outputs = gram, outputs
        self.diagonal = np.tile(np.diag(gram), (outputs, 1))
        # With few outputs, reading the matrix takes longer than the arithmetic.
        self.product_cost = 2.0 * gram.size * max(outputs, 8)

    def times(self, step: Floats) -> Floats:
        return step @ self._gram

    def block(self, outputs: Ints, columns: Ints) -> Floats:
        square = block(self._gram, columns, columns)
        return square if self._outputs == 1 else square * (outputs[:, None] == outputs)


class ThroughRows(Curvature):
    """Multiplies through the rows. With many outputs or sparse rows, that is far cheaper than the whole matrix."""

    def __init__(self, x: Floats, loss: Loss, predictor: Floats) -> None:
        by_row, self._hessian = loss.hessian(predictor)
        mass = by_row.sum(axis=1, keepdims=True).astype(np.float64)
        self.centres = ratio(by_row @ x.T, mass)
        self.centres[:, -1] = 0.0
        self._x, self._damping = x, INTERCEPT_DAMPING * mass.mean()
        squares = by_row @ (x * x).T
        self.diagonal = np.maximum(squares - mass * self.centres**2, 1e-6 * squares.mean(axis=0))
        self.product_cost = 4.0 * predictor.size * (_cost_of_row(x) + 10)
        self.matrix_cost = self.diagonal.size * self.product_cost

    def times(self, step: Floats) -> Floats:
        of_predictor = _product(uncentred(step, self.centres).astype(self._x.dtype), self._x)
        change = centred(_product(self._hessian(of_predictor), self._x.T), self.centres)
        change[..., -1] += self._damping * step[..., -1]
        return change

    @lazy
    def _matrix(self) -> Floats:
        size = self.diagonal.size
        units = np.eye(size).reshape(size, *self.diagonal.shape)
        batches = np.array_split(units, min(int(self.matrix_cost // 2e8) + 1, size))
        return np.concatenate([self.times(some) for some in batches]).reshape(size, size)

    def block(self, outputs: Ints, columns: Ints) -> Floats:
        indices = outputs * self._x.shape[0] + columns
        return block(self._matrix, indices, indices)


def _cost_of_row(x: Floats) -> float:
    """A sparse matrix's `size` counts its stored values, and each takes several times as long as a dense one."""
    return float(x.size / x.shape[1] * (8 if scipy.sparse.issparse(x) else 1))


def _product(stack: Floats, x: Floats) -> Floats:
    """`stack @ x`, in a form that SciPy takes too."""
    return np.reshape(stack.reshape(-1, x.shape[0]) @ x, (*stack.shape[:-1], -1))


def of_rows(x: Floats, loss: Loss, coefficients: Floats) -> tuple[Curvature, Floats]:
    """The curvature at these coefficients, and the centres from which it measures the columns, for each output.

    `x` is columns x rows, ends in the intercept's ones, and is overwritten. A column is measured from its mean over
    the rows that have curvature, so that a step in its slope needs no step in the intercept to go with it.
    """
    if len(coefficients) > 1 or scipy.sparse.issparse(x):
        # Single precision is twice as fast, and steers as well unless linear systems are solved with it.
        kind = np.float32 if coefficients.size > MOST_SOLVED_COEFFICIENTS else np.float64
        x = x.astype(kind, copy=False)
        curvature = ThroughRows(x, loss, coefficients.astype(x.dtype) @ x)
        return curvature, curvature.centres
    gram, centres = gram_of_rows(x, loss, coefficients)
    return Gram(gram), centres


def gram_of_rows(x: Floats, loss: Loss, coefficients: Floats) -> tuple[Floats, Floats]:
    """`of_rows` for one output, as a matrix. The products are made in the precision of `x`."""
    by_row, hessian = loss.hessian((coefficients.astype(x.dtype) @ x).astype(np.float64))
    centres = ratio(by_row.astype(x.dtype) @ x.T, by_row.sum())
    centres[:, -1] = 0.0
    x -= centres.T.astype(x.dtype)
    if loss.is_separable:
        x *= np.sqrt(by_row).astype(x.dtype)
        gram = (x @ x.T).astype(np.float64)
    else:
        # A few columns at a time stay in the processor's cache.
        runs = np.array_split(x, x.size // 100_000 + 1)
        gram = (np.concatenate([hessian(run.astype(np.float64)).astype(x.dtype) for run in runs]) @ x.T).astype(
            np.float64
        )
        gram = (gram + gram.T) / 2
    gram[-1, -1] += INTERCEPT_DAMPING * by_row.sum()
    return gram, centres


def centred(gradient: Floats, centres: Floats) -> Floats:
    """The gradient for columns that are measured from these centres."""
    return gradient - centres * gradient[..., -1:]


def uncentred(step: Floats, centres: Floats) -> Floats:
    """A step that was found for columns measured from these centres, as a step for the columns themselves."""
    moved = step.copy()
    moved[..., -1] -= np.vecdot(step, centres)
    return moved
