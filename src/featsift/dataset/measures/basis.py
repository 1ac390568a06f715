"""Encoded columns that are no linear combination of each other, gathered one at a time."""

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset

# With less of its variance unexplained, a column is an exact combination but for rounding.
DEPENDENT = 1e-10


def independent_encoded(data: Dataset) -> list[Ints]:
    """For each column, its encoded columns that vary. A category's commonest level is left out if others imply it."""
    layout, profile = data.layout, data.profile
    varies, found = ~profile.constant, []
    for start, size, is_category in zip(layout.starts, layout.sizes, layout.categorical, strict=True):
        encoded = start + np.flatnonzero(varies[start : start + size])
        share = profile.mean[encoded]
        if is_category and share.sum() > 1 - 1e-12:
            encoded = np.delete(encoded, np.argmax(share >= share.max() - 1e-12))
        found.append(encoded)
    return found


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
