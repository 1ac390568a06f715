"""Centred cross-products of the encoded columns and the target.

With z a value less its column's centre (0 where missing) and m the indicator of a missing value, the sums of
z z, z m, z z m and m m give both the cross-products under any fill and the pairwise-complete correlations,
without another pass.
"""

from dataclasses import dataclass, replace

import numpy as np

from featsift.deferred import scipy
from featsift.replay.encoding import Floats, Ints
from featsift.statistics.centred import Centred, pooled_mean

# A sparse product pays where gaps are rarer than this, in a block large enough to be worth importing SciPy.
SPARSE_SHARE, SPARSE_WORK = 0.08, 50_000_000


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
    def of(block: Centred) -> "Moments":
        values, missing = block.values, block.missing
        sums, squares = _where_missing(values, missing)
        return Moments(
            count=len(values),
            weight=float(block.root @ block.root),
            centre=block.mean,
            products=values.T @ values,
            gaps=block.gaps,
            sums_where_missing=sums,
            squares_where_missing=squares,
            both_missing=missing.T @ missing,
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
        step = np.where(self.present > 0, self.centre - centre, 0.0)
        if not self.gaps.size:
            products = np.outer(step * self.weight, step)
            products += self.products
            return replace(self, centre=centre, products=products)
        # z + step (1 - m), multiplied out. The terms in m are made on the gaps' rows, then added with their mirror.
        absent, own = np.diag(self.both_missing), step[self.gaps, None]
        with_gaps = self.sums_where_missing.T + absent[:, None] * step
        with_gaps[:, self.gaps] -= self.both_missing * (own.T / 2)
        half = np.outer(step * (self.weight / 2), step)
        half[self.gaps] -= own * with_gaps
        products = half + half.T
        products += self.products
        moved = np.outer(step, absent)
        moved[self.gaps] -= own * self.both_missing
        return replace(
            self,
            centre=centre,
            products=products,
            sums_where_missing=self.sums_where_missing + moved,
            squares_where_missing=self.squares_where_missing + step[:, None] * (2 * self.sums_where_missing + moved),
        )

    def merge(self, other: "Moments") -> "Moments":
        centre = pooled_mean(self.centre, self.present, other.centre, other.present)
        gaps = np.union1d(self.gaps, other.gaps)
        one, two = self.about(centre)._with_gaps(gaps), other.about(centre)._with_gaps(gaps)
        return Moments(
            count=one.count + two.count,
            weight=one.weight + two.weight,
            centre=centre,
            products=np.add(one.products, two.products, out=one.products),
            gaps=gaps,
            sums_where_missing=one.sums_where_missing + two.sums_where_missing,
            squares_where_missing=one.squares_where_missing + two.squares_where_missing,
            both_missing=one.both_missing + two.both_missing,
        )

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


def _where_missing(values: Floats, missing: Floats) -> tuple[Floats, Floats]:
    """z m and z z m."""
    if not missing.size:
        return np.empty((values.shape[1], 0)), np.empty((values.shape[1], 0))
    absent = missing > 0
    if missing.size * values.shape[1] < SPARSE_WORK or np.count_nonzero(absent) > SPARSE_SHARE * absent.size:
        return values.T @ missing, (values * values).T @ np.sign(missing)

    marks, rows = scipy.sparse.csr_array(absent.T), np.array(values, order="C")
    sums = marks.multiply(missing.max(axis=1)).tocsr() @ rows
    rows *= rows
    return np.ascontiguousarray(sums.T), np.ascontiguousarray((marks @ rows).T)
