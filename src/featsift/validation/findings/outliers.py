"""Recognise, from one column's values, a few that lie beyond its own tail and rule its variance."""

from collections.abc import Iterator

import numpy as np

from featsift.arrays import Floats

# Outliers are at most this share of the values, hold this share of the variance, and lie this many times further
# from the median than any other value.
OUTLIER_SHARE, OUTLIER_VARIANCE, OUTLIER_GAP = 0.02, 0.5, 4
# The weight of a tail is estimated from this many values, and is never taken for less than a normal one's.
TAIL_VALUES, FEWEST_TAIL_VALUES, LIGHTEST_TAIL = 50, 8, 0.15
# How often a table of columns with heavy (Pareto) tails may show outliers by chance.
FALSE_ALARMS = 0.02


def outliers(values: Floats, rows: float, tested: int) -> Floats:
    """`values` are sorted, and stand for so many rows. `tested` counts the columns that could have shown one."""
    median = values[len(values) // 2]
    most = max(3, int(OUTLIER_SHARE * len(values)))
    # The tail lies within the two ends, so the middle of a long column need not be sorted again.
    end = most + 6 * TAIL_VALUES
    farthest = np.abs((values if len(values) <= 2 * end else np.concatenate([values[:end], values[-end:]])) - median)
    farthest = np.sort(farthest[farthest > 0])[::-1]
    for count in _beyond_the_tail(farthest, most, tested):
        is_far = np.abs(values - median) >= farthest[count - 1]
        if share_of_variance(values[is_far], values[~is_far], rows) >= OUTLIER_VARIANCE:
            return values.compress(is_far)
    return values[:0]


def share_of_variance(far: Floats, others: Floats, rows: float) -> float:
    """That of the far values, among so many rows of which `others` stand for the rest."""
    rest = rows - len(far)
    own = len(far) * (far.var() + rest / rows * (far.mean() - others.mean()) ** 2)
    return float(own / (own + others.var() * rest))


def _beyond_the_tail(farthest: Floats, most: int, tested: int) -> Iterator[int]:
    """Each count of farthest values, largest first, that lie further out than the tail below them explains.

    In a Pareto tail, k times the log of the kth largest value over the next is exponential, with the same mean for
    every k. Hill's estimator takes that mean from the values below the gap, which gives the gap a p-value.
    """
    logs = np.log(farthest[: most + TAIL_VALUES + 1])
    gaps = -np.diff(logs)
    spacings = gaps * np.arange(1, len(logs))
    for count in np.flatnonzero(gaps[:most] >= np.log(OUTLIER_GAP))[::-1] + 1:
        # Only the outer fifth of the values are taken for the tail.
        below = spacings[count : count + min(TAIL_VALUES, max((len(farthest) - count) // 5, FEWEST_TAIL_VALUES))]
        if len(below) < FEWEST_TAIL_VALUES:
            continue
        chance = (1 + spacings[count - 1] / (len(below) * max(below.mean(), LIGHTEST_TAIL))) ** -len(below)
        # The shares 1 / (k (k + 1)) add up to 1 over all counts.
        if chance * count * (count + 1) * tested <= FALSE_ALARMS:
            yield int(count)
