"""The rows that a fit may use, with what is known of each before any feature is read."""

from dataclasses import dataclass, replace

import numpy as np

from featsift.dataset.targets.base import NO_TARGET, Target
from featsift.dataset.targets.loss import Loss
from featsift.replay.encoding import Floats, Ints


@dataclass(frozen=True)
class Rows:
    index: Ints  # row numbers in the table, ascending
    target: Target = NO_TARGET
    weights: Floats | None = None  # all above 0
    groups: Ints | None = None
    time: Ints | None = None  # equal for equal times, larger for later
    copies: Ints | None = None  # equal for the copies of one row, where rows repeat more than chance explains

    def __len__(self) -> int:
        return len(self.index)

    def take(self, indices: Ints | slice) -> "Rows":
        weights, groups, time, copies = self.weights, self.groups, self.time, self.copies
        return Rows(
            self.index[indices],
            self.target.take(indices),
            None if weights is None else weights[indices],
            None if groups is None else groups[indices],
            None if time is None else time[indices],
            None if copies is None else copies[indices],
        )

    def refitted(self) -> "Rows":
        """With a target that knows nothing of any other rows."""
        return replace(self, target=self.target.refitted(self.weights))

    @property
    def units(self) -> Ints | None:
        """Equal for rows that must stay on one side of any split: those of a group, or the copies of a row."""
        return self.copies if self.groups is None else self.groups

    @property
    def weight(self) -> float:
        return float(len(self) if self.weights is None else self.weights.sum())

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def shares(self) -> Floats:
        """The weights, scaled to add up to 1."""
        return self.weights_or_ones / self.weight

    def loss(self) -> Loss:
        return self.target.loss(self.weights)
