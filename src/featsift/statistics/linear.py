"""A least-squares problem: centred columns, missing values filled by the training mean, averages over rows.

It has two forms behind one interface. `Full` holds the cross-products; `Dual` holds the rows, which are the
smaller of the two in a wide table.
"""

from abc import ABC, abstractmethod

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.statistics.centred import Centred, block
from featsift.statistics.moments import Moments


class Linear(ABC):
    count: int
    weight: float
    centre: Floats  # of the raw columns
    scale: Floats  # what each centred column was divided by; 1 for a constant
    variance: Floats  # after scaling
    xy: Floats  # encoded columns x targets. Two classes make one target, more make one each.
    yy: Floats  # targets x targets

    @abstractmethod
    def gram(self, encoded: Ints | None = None, others: Ints | None = None) -> Floats:
        """The covariance of `encoded` (default: all) with `others` (default: the same). Do not write to it."""

    @abstractmethod
    def times(self, coefficients: Floats) -> Floats:
        """`gram() @ coefficients`."""

    @abstractmethod
    def spectrum(self) -> tuple[Floats, Floats]:
        """The covariance's eigenvalues above rounding noise, largest first, and its eigenvectors as columns."""

    def error(self, coefficients: Floats) -> float:
        """The mean squared error, summed over the targets, of coefficients shaped like `xy`."""
        return float(np.trace(self.yy) + np.vdot(coefficients, self.times(coefficients) - 2 * self.xy))


def unit_scale(variance: Floats, standardize: bool) -> Floats:
    return np.sqrt(np.where(variance > 0, variance, 1.0)) if standardize else np.ones(len(variance))


def eigen(matrix: Floats) -> tuple[Floats, Floats]:
    """Of a covariance matrix: the eigenvalues above rounding noise, largest first, and their vectors."""
    # LAPACK keeps the small eigenvalues of a matrix in mixed units accurate when the large entries come first.
    order = np.argsort(-np.diag(matrix), kind="stable")
    values, vectors = np.linalg.eigh(matrix[np.ix_(order, order)])
    values, vectors = values[::-1], vectors[np.argsort(order), ::-1]
    noise = 4 * len(matrix) * np.finfo(float).eps * (np.sqrt(np.abs(np.diag(matrix))) @ np.abs(vectors)) ** 2
    real = values > np.maximum(noise, 1e-28 * values[:1].max(initial=0.0))
    return values[real], vectors[:, real]


class Full(Linear):
    def __init__(self, moments: Moments, width: int, targets: slice, scale: Floats) -> None:
        self.count, self.weight, self.centre, self.scale = moments.count, moments.weight, moments.centre[:width], scale
        average = moments.products / moments.weight
        self._gram = average[:width, :width] / np.outer(scale, scale)
        self.variance = np.diag(self._gram)
        self.xy = average[:width, width:][:, targets] / scale[:, None]
        self.yy = average[width:, width:][targets, targets].copy()

    @staticmethod
    def of(train: Moments, test: Moments | None, width: int, targets: slice, standardize: bool) -> list[Linear]:
        scale = unit_scale(np.diag(train.products)[:width] / train.weight, standardize)
        sides = [train] if test is None else [train, test.about(train.centre)]
        return [Full(side, width, targets, scale) for side in sides]

    def gram(self, encoded: Ints | None = None, others: Ints | None = None) -> Floats:
        if encoded is None:
            return self._gram if others is None else self._gram[:, others]
        return block(self._gram, encoded, encoded if others is None else others)

    def times(self, coefficients: Floats) -> Floats:
        return self._gram @ coefficients

    def spectrum(self) -> tuple[Floats, Floats]:
        return eigen(self._gram)


class Dual(Linear):
    def __init__(self, x: Floats, y: Floats, weight: float, centre: Floats, scale: Floats) -> None:
        """Overwrites `x`: centred rows, each times the root of its weight, as are those of `y`."""
        self.count, self.weight, self.centre, self.scale = len(x), weight, centre, scale
        x /= scale * np.sqrt(weight)
        self.x, self.y = x, y / np.sqrt(weight)
        self.variance = np.einsum("ij,ij->j", x, x)
        self.xy, self.yy = x.T @ self.y, self.y.T @ self.y

    @staticmethod
    def of(sides: list[tuple[Floats, Floats, Floats | None]], standardize: bool) -> list[Linear]:
        """From the training side's, and perhaps the held-out side's, values (overwritten), targets and weights."""
        values, targets, weights = sides[0]
        x, y = Centred.of(values, weights), Centred.of(targets, weights)
        weight = float(x.root @ x.root)
        scale = unit_scale(np.einsum("ij,ij->j", x.values, x.values) / weight, standardize)
        systems: list[Linear] = [Dual(x.values, y.values, weight, x.mean, scale)]
        for values, targets, weights in sides[1:]:
            root = np.ones((len(values), 1)) if weights is None else np.sqrt(weights)[:, None]
            centred = np.nan_to_num(values - x.mean, copy=False) * root
            systems.append(Dual(centred, (targets - y.mean) * root, float(np.vdot(root, root)), x.mean, scale))
        return systems

    def gram(self, encoded: Ints | None = None, others: Ints | None = None) -> Floats:
        some = self.x if encoded is None else self.x[:, encoded]
        return some.T @ (some if others is None else self.x[:, others])

    def times(self, coefficients: Floats) -> Floats:
        used = np.flatnonzero(coefficients.reshape(len(coefficients), -1).any(axis=1))
        sparse = 2 * len(used) < len(coefficients)
        return self.x.T @ (self.x[:, used] @ coefficients[used] if sparse else self.x @ coefficients)

    def error(self, coefficients: Floats) -> float:
        used = np.flatnonzero(coefficients.any(axis=1))
        return float(np.square(self.x[:, used] @ coefficients[used] - self.y).sum())

    def spectrum(self) -> tuple[Floats, Floats]:
        if self.count >= self.x.shape[1]:
            return eigen(self.gram())
        values, vectors = eigen(self.x @ self.x.T)
        return values, self.x.T @ (vectors / np.sqrt(values))
