"""Harrell's concordance: the share of comparable pairs of rows in which the higher risk has the earlier event."""

import numpy as np

from featsift.arrays import Floats, Ints

# Equal rows can get risks that differ by rounding. Risks this close, relative to their usual size, are tied.
TIED = 1e-12


class ComparablePairs:
    """An event is comparable with each row that lasts longer, and with each that is censored at the same time.

    A pair weighs the product of its rows' weights, so a weight of 2 counts as two copies of the row.
    """

    def __init__(self, time: Floats, event: Floats, weights: Floats) -> None:
        # In this order, the rows that an event is comparable with are all those before the first event at its time.
        self._order = np.lexsort((event, -time))
        time, event, self._weights = time[self._order], event[self._order], weights[self._order]
        self._events = np.flatnonzero(event)
        self._ends = self._events[np.searchsorted(-time[self._events], -time[self._events])]
        self.weight = float(_running_total(self._weights)[self._ends] @ self._weights[self._events])

    def concordance(self, risk: Floats) -> float:
        """A pair with tied risks counts as half. NaN where no pair is comparable."""
        if not self.weight:
            return np.nan
        lower, tied = _lower_and_tied(_dense_ranks(risk[self._order]), self._weights, self._events, self._ends)
        return float((lower + tied / 2) @ self._weights[self._events] / self.weight)


def _dense_ranks(risk: Floats) -> Ints:
    distinct, index = np.unique(risk, return_inverse=True)
    apart = np.diff(distinct) > TIED * np.median(np.abs(risk))
    return np.asarray(np.append(0, np.cumsum(apart))[index])


def _lower_and_tied(ranks: Ints, weights: Floats, events: Ints, ends: Ints) -> tuple[Floats, Floats]:
    """For each event, the weight of the rows before its end that rank lower than it, and of those that rank the same.

    This is a wavelet matrix, which takes n log n steps. For each bit of the ranks, from the highest, the rows are
    stably sorted by that bit. The rows that agree with an event's rank so far then stay in one range, start to end.
    """
    own, starts, lower = ranks[events], np.zeros_like(ends), np.zeros(len(events))
    for bit in reversed(range(int(ranks.max()).bit_length())):
        is_zero, own_is_one = (ranks >> bit) & 1 == 0, (own >> bit) & 1 == 1
        zeros, zero_weight = np.append(0, np.cumsum(is_zero)), _running_total(weights * is_zero)
        lower += own_is_one * (zero_weight[ends] - zero_weight[starts])
        starts, ends = (np.where(own_is_one, zeros[-1] + at - zeros[at], zeros[at]) for at in (starts, ends))
        ranks, weights = (np.append(values[is_zero], values[~is_zero]) for values in (ranks, weights))
    total = _running_total(weights)
    return lower, total[ends] - total[starts]


def _running_total(values: Floats) -> Floats:
    """Entry i is the sum of the first i values."""
    return np.append(0.0, np.cumsum(values))
