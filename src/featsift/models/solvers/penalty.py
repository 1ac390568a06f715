"""The Lasso, the Elastic Net and their group forms, as one penalty.

Coefficients are always shaped outputs x columns. The penalty is `l1` times the length of each group of them, plus `l2`
times half of each one's square. Where every coefficient is a group of its own, its length is its absolute value.
"""

from dataclasses import dataclass, replace

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.lazy import lazy

# An `l1` that no gradient can overcome. Unlike infinity, it gives 0 when it is multiplied by 0.
PROHIBITIVE = 1e200


@dataclass(frozen=True)
class Penalty:
    l1: Floats  # for each column, and equal within a group; 0 leaves the column free
    l2: Floats
    groups: Ints | None = None  # a number for each column's group; None where each column is alone
    joint: bool = False  # whether a group takes in all the outputs, or there is one for each

    def times(self, strength: float) -> "Penalty":
        return replace(self, l1=np.minimum(self.l1 * strength, PROHIBITIVE), l2=self.l2 * strength)

    def take(self, columns: Ints) -> "Penalty":
        """For some columns, which must make up whole groups."""
        groups = None if self.groups is None else self.groups[columns]
        return Penalty(self.l1[columns], self.l2[columns], groups, self.joint)

    @property
    def is_grouped(self) -> bool:
        return self.joint or self.groups is not None

    @lazy
    def _members(self) -> tuple[Ints, Ints, Ints]:
        """The columns in the order of their groups, where each group starts in that order, and each column's group."""
        assert self.groups is not None
        _, group, sizes = np.unique(self.groups, return_inverse=True, return_counts=True)
        return np.argsort(group, kind="stable"), np.cumsum(sizes) - sizes, group

    def over_groups(self, values: Floats, combine: np.ufunc = np.add) -> Floats:
        """Each group's sum, or other reduction, in a shape that broadcasts against the coefficients."""
        if self.joint:
            values = combine.reduce(values, axis=0, keepdims=True)
        if self.groups is None:
            return values
        order, starts, group = self._members
        return combine.reduceat(values[:, order], starts, axis=1)[:, group]

    def whole_groups(self, columns: Mask) -> Mask:
        """These columns, and all that share a group with one of them."""
        return columns if self.groups is None else np.isin(self.groups, self.groups[columns])

    def same_group(self, outputs: Ints, columns: Ints) -> Mask:
        """For each pair of these coefficients, whether they are in one group."""
        groups = columns if self.groups is None else self.groups[columns]
        same: Mask = groups[:, None] == groups
        return same if self.joint else same & (outputs[:, None] == outputs)

    def lengths(self, values: Floats) -> Floats:
        return np.sqrt(self.over_groups(values * values)) if self.is_grouped else np.abs(values)

    def directions(self, values: Floats) -> Floats:
        """Each group at a length of 1, or 0 where it is 0."""
        return values / np.maximum(self.lengths(values), 1e-300) if self.is_grouped else np.sign(values)

    def value(self, coefficients: Floats) -> float:
        return float(np.vdot(coefficients, self.l1 * self.directions(coefficients) + self.l2 / 2 * coefficients))

    def shrink(self, values: Floats, step: Floats) -> Floats:
        """The proximal operator. `step` is equal within a group."""
        remaining = np.maximum(self.lengths(values) - step * self.l1, 0.0)
        return self.directions(values) * (remaining / (1 + step * self.l2))

    def violation(self, coefficients: Floats, gradient: Floats) -> Floats:
        """By how much each group fails the optimality conditions, given the loss's gradient. At most 0 if it holds."""
        remaining = self.lengths(gradient + self.l2 * coefficients + self.l1 * self.directions(coefficients))
        return np.asarray(remaining - self.l1 * (self.lengths(coefficients) == 0))
