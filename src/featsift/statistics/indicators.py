"""Columns that are mostly 0: which values are missing, and which level of a category each row has."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints, Mask, Sparse

# A sparse product pays where no more than this share of the entries is not 0, and the dense one would take so many
# multiplications that converting is worth its cost.
SPARSE_SHARE, SPARSE_WORK = 0.15, 50_000_000


class Indicators:
    """Weighted sums over the rows. Each result has a row for each indicator."""

    def __init__(self, values: NDArray[np.int8], root: Floats, other_columns: int) -> None:
        """`values` are rows x indicators, and each is 0, 1 or -1. `root` is the square root of each row's weight."""
        self._root, self._is_weighted = root, bool((root != 1).any())
        is_large = values.size * (other_columns + values.shape[1]) > SPARSE_WORK
        self._is_sparse = is_large and np.count_nonzero(values) <= SPARSE_SHARE * values.size
        self._matrix: Sparse = _sparse(values.T) if self._is_sparse else values.T

    def sums_and_squares(self, values: Floats, squared: slice) -> tuple[Floats, Floats]:
        """Of `values`, whose rows are already multiplied by `root`. Only some indicators get the sums of squares."""
        if not self._matrix.shape[0]:
            return np.empty((0, values.shape[1])), np.empty((0, values.shape[1]))
        by_row = np.array(values, order="C")
        sums = self._weighted() @ by_row
        by_row *= by_row
        return sums, self._matrix[squared].astype(np.float64) @ by_row

    def overlaps(self) -> Floats:
        """Of the products of each indicator with every other."""
        height = len(self._root)
        if self._is_weighted or height > 2**24:
            own = self._weighted()
        else:
            # These are counts of rows, for which the shortest type that is exact is the fastest.
            own = self._matrix.astype(np.int16 if self._is_sparse and height < 2**15 else np.float32)
        return np.asarray(own @ (own.T.toarray(order="C") if self._is_sparse else own.T), dtype=np.float64)

    def _weighted(self) -> Sparse:
        return self._matrix * self._root if self._is_weighted else self._matrix.astype(np.float64)


def _sparse(values: NDArray[np.int8]) -> Sparse:
    """Stored by column, so that a product visits each row of the other matrix once, while it is in the cache."""
    entries = np.flatnonzero(values != 0)
    starts = np.searchsorted(entries, values.shape[1] * np.arange(len(values) + 1))
    by_row = scipy.sparse.csr_array((values.ravel()[entries], entries % values.shape[1], starts), values.shape)
    return by_row.tocsc()


@dataclass(frozen=True)
class Levels:
    """The levels of the categorical columns on a block of rows.

    Each is measured from its commoner value. That leaves it mostly 0, and exactly 0 if it is constant.
    """

    differences: NDArray[np.int8]  # rows x levels
    commoner: Mask
    count: Ints  # the rows that have the level
    mean_difference: Floats
    squares: Floats  # of deviations from the mean

    @staticmethod
    def of(has_level: Mask, root: Floats) -> "Levels":
        count, weights = np.count_nonzero(has_level, axis=0), root * root
        with_level = 1.0 * count if (root == 1).all() else weights @ has_level
        commoner = with_level > weights.sum() / 2
        rarer = with_level.copy()
        rarer[commoner] = weights @ ~has_level[:, commoner]
        share = rarer / weights.sum()
        differences = has_level.view(np.int8) - commoner.view(np.int8)
        return Levels(differences, commoner, count, np.where(commoner, -share, share), rarer * (1 - share))

    @property
    def mean(self) -> Floats:
        return self.commoner + self.mean_difference
