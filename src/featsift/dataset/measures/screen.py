"""A quick check, on a share of the rows, that rules out most pairs of columns as near copies."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.sparse_correlations import SparseCorrelations
from featsift.execution.memory import fits_in_memory
from featsift.replay.encoding import Ints, Mask
from featsift.statistics.centred import ratio

# It reads just enough rows that two unrelated normal columns pass it with at most this chance.
FALSE_PASS = 1e-8
FLOAT32_ROUNDING = 1e-3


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

    def may_pass(self, some: Ints, others: Ints) -> Mask:
        """Which of `some` could correlate above the limit with one of `others`, apart from itself."""
        if self._sparse is not None:
            return self._sparse.may_pass(some, others, self._limit)
        if self._sketch is None:
            return np.ones(len(some), dtype=bool)
        numbers = np.flatnonzero(self._is_number[others])
        one, two = self._sketch[some], self._sketch[others[numbers]]
        nearness = one @ two.T
        np.abs(nearness, out=nearness)
        nearness -= np.vecdot(two, two) / 2
        if some is others:
            nearness[numbers, np.arange(len(numbers))] = -np.inf
        closest = nearness.max(axis=1, initial=-np.inf) - np.vecdot(one, one) / 2
        return np.asarray((closest > self._limit - 1 - FLOAT32_ROUNDING) | ~self._is_number[some])


def _rows_needed(rows: int, limit: float) -> int:
    """By Chernoff's bound on the lower tail of chi squared, which the distance between unrelated columns follows."""
    heights = np.arange(1, rows + 1)
    share = np.minimum((1 - limit + FLOAT32_ROUNDING) * rows / heights, 1.0)
    enough = heights / 2 * (np.log(share) + 1 - share) <= np.log(FALSE_PASS)
    return int(heights[enough].min(initial=rows))
