"""The rows that a fit may use, with what is known of each before any feature is read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featsift.replay.encoding import Floats, Ints


@dataclass(frozen=True)
class Rows:
    index: Ints  # row numbers in the table, ascending
    y: NDArray[Any] | None = None  # numbers, or class codes from 0
    classes: int = 0  # 0 for a numeric target, or none
    weights: Floats | None = None  # all above 0
    groups: Ints | None = None
    time: Ints | None = None  # equal for equal times, larger for later

    def __len__(self) -> int:
        return len(self.index)

    def take(self, indices: Ints | slice) -> "Rows":
        arrays = {name: getattr(self, name) for name in ("index", "y", "weights", "groups", "time")}
        return replace(self, **{name: array[indices] for name, array in arrays.items() if array is not None})

    @property
    def weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def target_width(self) -> int:
        return 0 if self.y is None else max(self.classes, 1)

    def target_matrix(self) -> Floats:
        """The target as columns: itself, or an indicator for each class."""
        if self.y is None:
            return np.empty((len(self), 0))
        columns = self.y[:, None] == np.arange(self.classes) if self.classes else self.y[:, None]
        return np.array(columns, dtype=np.float64, order="F")
