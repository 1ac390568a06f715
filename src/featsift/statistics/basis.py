"""Encoded columns that are no linear combination of each other, gathered one at a time."""

import numpy as np

from featsift.arrays import Floats, Ints

# With less of its variance unexplained, a column is an exact combination but for rounding.
DEPENDENT = 1e-10


class Basis:
    """A Cholesky factor of a correlation matrix, grown one encoded column at a time."""

    def __init__(self, correlations: Floats) -> None:
        self._correlations = correlations
        self._factor = np.empty(correlations.shape)
        self.encoded: list[int] = []

    def add(self, encoded_column: int) -> bool:
        """Returns False, and changes nothing, if this one is a linear combination of those added before."""
        known = self._factor[: len(self.encoded)]
        left = self._correlations[encoded_column] - known[:, encoded_column] @ known
        if left[encoded_column] <= DEPENDENT:
            return False
        self._factor[len(self.encoded)] = left / np.sqrt(left[encoded_column])
        self.encoded.append(encoded_column)
        return True

    def add_whole(self, encoded: Ints) -> bool:
        before = len(self.encoded)
        if all(self.add(encoded_column) for encoded_column in encoded.tolist()):
            return True
        del self.encoded[before:]
        return False
