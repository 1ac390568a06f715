"""Encoded columns that are no linear combination of each other, gathered one at a time."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.replay.encoding import Floats, Ints

# With less of its variance unexplained, a column is an exact combination but for rounding.
DEPENDENT = 1e-10


def free_slots(data: Dataset) -> list[Ints]:
    """Each column's slots that vary, less a category's commonest level where the others imply it."""
    layout, profile = data.layout, data.profile
    varies, found = ~profile.constant, []
    for start, size, is_category in zip(layout.starts, layout.sizes, layout.categorical, strict=True):
        slots = start + np.flatnonzero(varies[start : start + size])
        share = profile.mean[slots]
        if is_category and share.sum() > 1 - 1e-12:
            slots = np.delete(slots, np.argmax(share >= share.max() - 1e-12))
        found.append(slots)
    return found


class Basis:
    """A Cholesky factor of a correlation matrix, grown in the order that slots are offered."""

    def __init__(self, correlations: Floats) -> None:
        self._correlations = correlations
        self._factor = np.empty(correlations.shape)
        self.slots: list[int] = []

    def add(self, slot: int) -> bool:
        """False, and no change, where those before it already make this slot."""
        known = self._factor[: len(self.slots)]
        left = self._correlations[slot] - known[:, slot] @ known
        if left[slot] <= DEPENDENT:
            return False
        self._factor[len(self.slots)] = left / np.sqrt(left[slot])
        self.slots.append(slot)
        return True

    def add_whole(self, slots: Ints) -> bool:
        before = len(self.slots)
        if all(self.add(slot) for slot in slots.tolist()):
            return True
        del self.slots[before:]
        return False
