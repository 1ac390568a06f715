"""A quick check, on a share of the rows, that rules out most pairs of columns as near copies."""

import numpy as np

from featsift.arrays import Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.sparse_correlations import SparseCorrelations
from featsift.execution.memory import fits_in_memory
from featsift.statistics.centred import ratio, unbuffered

# It reads just enough rows that two unrelated normal columns pass it with at most this chance.
FALSE_PASS = 1e-8
FLOAT32_ROUNDING = 1e-3
# It takes this many columns at a time, because each thread keeps the memory that its largest product took.
COLUMNS_AT_ONCE = 256


class Screen:
    """As unit vectors, two columns that correlate highly lie close together, and on fewer rows they lie closer still.

    So it never misses a pair. It needs the rows in memory, with no missing number; otherwise every column passes.
    """

    def __init__(self, data: Dataset, limit: float) -> None:
        rows, profile, first = len(data.rows), data.profile, data.layout.starts
        self._limit, self._is_number, self._sketch = limit, ~data.layout.categorical, None
        height, self._sparse = _rows_needed(rows, limit), SparseCorrelations.of(data)
        usable = not data.full_form and (profile.count == rows).all() and fits_in_memory(rows * data.layout.width)
        if usable and height < rows and self._sparse is None:
            sample = np.sort(np.random.default_rng(0).permutation(rows)[:height])
            values = data.matrix.T[np.ix_(first, sample)] - profile.mean[first, None]
            values *= np.sqrt(data.rows.weights_or_ones[sample])
            values *= ratio(np.ones(1), np.sqrt(profile.squares[first]))[:, None]
            self._sketch = values.astype(np.float32, order="C")

    def may_pass(self, some: Ints, others: Ints) -> tuple[Mask, Mask]:
        """On each side, the columns that could correlate above the limit with another column on the other side."""
        if self._sparse is not None:
            return self._sparse.may_pass(some, others, self._limit)
        if self._sketch is None:
            return all_may_pass(some, others)
        one, two = self._sketch.take(some, axis=0), self._sketch.take(others, axis=0)
        # An infinite amount rules a category out here.
        half_lengths = np.where(self._is_number[others], np.vecdot(two, two) / 2, np.float32(np.inf))
        needed = np.where(self._is_number[some], np.vecdot(one, one) / 2 + (self._limit - 1 - FLOAT32_ROUNDING), np.inf)
        passing, partners = np.empty(len(some), dtype=bool), np.zeros(len(others), dtype=bool)
        for start in range(0, len(some), COLUMNS_AT_ONCE):
            run = slice(start, start + COLUMNS_AT_ONCE)
            nearness = one[run] @ two.T
            np.abs(nearness, out=nearness)
            with unbuffered():
                nearness -= half_lengths
            if some is others:
                np.fill_diagonal(nearness[:, run], -np.inf)
            near = passing[run] = nearness.max(axis=1) > needed[run]
            partners |= (nearness[near] > needed[run][near, None]).any(axis=0)
        # Categories are compared only with each other, and the sketch says nothing about them.
        if not self._is_number[some].all() and not self._is_number[others].all():
            return passing | ~self._is_number[some], partners | ~self._is_number[others]
        return passing, partners


def all_may_pass(some: Ints, others: Ints) -> tuple[Mask, Mask]:
    return np.ones(len(some), dtype=bool), np.ones(len(others), dtype=bool)


def _rows_needed(rows: int, limit: float) -> int:
    """By Chernoff's bound on the lower tail of chi squared, which the distance between unrelated columns follows."""
    heights = np.arange(1, rows + 1)
    share = np.minimum((1 - limit + FLOAT32_ROUNDING) * rows / heights, 1.0)
    enough = heights / 2 * (np.log(share) + 1 - share) <= np.log(FALSE_PASS)
    return int(heights[enough].min(initial=rows))
