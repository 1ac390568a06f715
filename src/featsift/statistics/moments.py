"""Centred cross-products of the encoded columns and the target.

With z a value less its column's centre (0 where missing) and m the indicator of a missing value, the sums of
z z, z m, z z m and m m give both the cross-products under any fill and the pairwise-complete correlations,
without another pass.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.statistics.centred import Centred, pooled_mean
from featsift.statistics.indicators import Indicators, Levels


@dataclass(frozen=True)
class Moments:
    count: int
    weight: float
    centre: Floats  # the mean of the present values, unless this came from `about`
    products: Floats  # z z: the scatter with missing values filled by the centre
    gaps: Ints  # the columns with a missing value, which index the last axis below
    sums_where_missing: Floats  # z m
    squares_where_missing: Floats  # z z m
    both_missing: Floats  # m m

    @staticmethod
    def of(block: Centred, levels: Levels) -> "Moments":
        """The levels come before the block's columns."""
        values, weight = block.values, float(block.root @ block.root)
        in_levels, in_gaps = slice(len(levels.mean)), slice(len(levels.mean), None)
        both = np.vstack([levels.differences.T, block.missing.view(np.int8).T]).T
        indicators = Indicators(both, block.root, values.shape[1])
        (sums, squares), overlaps = indicators.sums_and_squares(values, in_gaps), indicators.overlaps()
        # A level's z is its difference d less that difference's mean. As d is 0 or the level's sign, d d is sign d.
        mean, sign = levels.mean_difference[:, None], 1.0 - 2 * levels.commoner[:, None]
        level_in_gap, absent = overlaps[in_levels, in_gaps], np.diag(overlaps)[in_gaps]
        among_levels = overlaps[in_levels, in_levels] - weight * (mean * mean.T)
        return Moments(
            count=len(values),
            weight=weight,
            centre=np.concatenate([levels.mean, block.mean]),
            products=np.block([[among_levels, sums[in_levels]], [sums[in_levels].T, values.T @ values]]),
            gaps=len(mean) + block.gaps,
            sums_where_missing=np.vstack([level_in_gap - mean * absent, sums[in_gaps].T]),
            squares_where_missing=np.vstack([(sign - 2 * mean) * level_in_gap + mean * mean * absent, squares.T]),
            both_missing=overlaps[in_gaps, in_gaps].copy(),
        )

    @property
    def present(self) -> Floats:
        """The weight of each column's present values."""
        weight = np.full(len(self.centre), self.weight)
        weight[self.gaps] -= np.diag(self.both_missing)
        return np.where(weight > 1e-12 * self.weight, weight, 0.0)

    def both_present(self) -> Floats:
        absent = self.weight - self.present
        weight: Floats = self.weight - absent[:, None] - absent
        weight[np.ix_(self.gaps, self.gaps)] += self.both_missing
        return weight

    def about(self, centre: Floats) -> "Moments":
        """The same rows measured from another centre, which then also fills the missing values."""
        return _added_about([self], centre)

    def merge(self, other: "Moments") -> "Moments":
        centre = pooled_mean(self.centre, self.present, other.centre, other.present)
        gaps = np.union1d(self.gaps, other.gaps)
        return _added_about([self._with_gaps(gaps), other._with_gaps(gaps)], centre)

    def _with_gaps(self, gaps: Ints) -> "Moments":
        if len(gaps) == len(self.gaps):
            return self
        indices = np.searchsorted(gaps, self.gaps)
        sums, squares = np.zeros((2, len(self.centre), len(gaps)))
        both = np.zeros((len(gaps), len(gaps)))
        sums[:, indices], squares[:, indices] = self.sums_where_missing, self.squares_where_missing
        both[np.ix_(indices, indices)] = self.both_missing
        return replace(self, gaps=gaps, sums_where_missing=sums, squares_where_missing=squares, both_missing=both)

    def take(self, encoded: Ints) -> "Moments":
        gaps = np.flatnonzero(np.isin(encoded, self.gaps))
        indices = np.searchsorted(self.gaps, encoded[gaps])
        return replace(
            self,
            centre=self.centre[encoded],
            products=self.products[np.ix_(encoded, encoded)],
            gaps=gaps,
            sums_where_missing=self.sums_where_missing[np.ix_(encoded, indices)],
            squares_where_missing=self.squares_where_missing[np.ix_(encoded, indices)],
            both_missing=self.both_missing[np.ix_(indices, indices)],
        )


def _added_about(parts: Sequence[Moments], centre: Floats) -> Moments:
    """The sums over all these parts, which list the same gaps, with each z replaced by z + step (1 - m)."""
    gaps = parts[0].gaps
    steps = np.array([np.where(part.present > 0, part.centre - centre, 0.0) for part in parts])
    # Half of what z z gains. Its mirror image is the other half, and adding them keeps the sum exactly symmetric.
    scaled = steps * np.array([[part.weight / 2] for part in parts])
    scaled[:, gaps] -= steps[:, gaps] * np.array([np.diag(part.both_missing) / 2 for part in parts])
    half = scaled.T @ steps
    sums, squares, in_gaps = np.zeros((3, len(centre), len(gaps)))
    for part, step in zip(parts, steps, strict=True):
        moved = np.outer(step, np.diag(part.both_missing))
        moved[gaps] -= step[gaps, None] * part.both_missing
        moved += part.sums_where_missing
        sums += moved
        # From here on it is z m before the step plus z m after it, of which both other changes are multiples.
        moved += part.sums_where_missing
        in_gaps += moved * (step[gaps] / 2)
        moved *= step[:, None]
        squares += moved
        squares += part.squares_where_missing
    half[gaps] -= in_gaps.T
    products = half + half.T
    for part in parts:
        products += part.products
    count, weight = sum(part.count for part in parts), sum(part.weight for part in parts)
    both_missing = reduce(np.add, (part.both_missing for part in parts))
    return Moments(count, weight, centre, products, gaps, sums, squares, both_missing)
