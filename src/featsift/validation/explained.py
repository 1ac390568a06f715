"""How much of a number's variance is explained by dividing the rows into sets."""

from collections.abc import Sequence

import numpy as np
import scipy.special

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.base import Target
from featsift.statistics.centred import ratio
from featsift.statistics.ties import ranks

# More classes than this share their indicators.
MOST_INDICATORS = 6


def means_by(codes: Ints, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weight and the mean of each set. `codes` number the sets from 0."""
    totals = np.asarray(np.bincount(codes, weights), dtype=np.float64)
    return totals, ratio(np.asarray(np.bincount(codes, values * weights), dtype=np.float64), totals)


def share_between(codes: Ints, values: Floats, weights: Floats) -> float:
    """Eta squared: the share of the variance that lies between the sets."""
    centred = values - np.average(values, weights=weights)
    totals, means = means_by(codes, centred, weights)
    spread = float(weights @ centred**2)
    return min(float(totals @ means**2) / spread, 1.0) if spread > 0 else 0.0


def beyond_chance(share: float, sets: int, rows: float) -> float:
    """That share, less what so many sets would explain of noise."""
    return max(1 - (1 - share) * (rows - 1) / (rows - sets), 0.0) if rows > sets else 0.0


def as_series(target: Target) -> list[Floats]:
    """A plain number or class as a few series that no wild value can rule: its ranks, or indicators of its classes."""
    if target.codes is None:
        return [ranks(target.values)]
    codes = np.unique(target.codes, return_inverse=True)[1] % MOST_INDICATORS
    return [(codes == code) * 1.0 for code in range(int(codes.max() == 1), codes.max() + 1)]


def explained_by(codes: Ints, series: Sequence[Floats]) -> tuple[float, float]:
    """The share of these series that the sets explain beyond chance, and the p-value of the F test."""
    rows, sets = len(codes), int(np.count_nonzero(np.bincount(codes)))
    if not 1 < sets < rows:
        return 0.0, 1.0
    share = float(np.mean([share_between(codes, one, np.ones(rows)) for one in series]))
    return beyond_chance(share, sets, rows), float(scipy.special.betainc((rows - sets) / 2, (sets - 1) / 2, 1 - share))


def in_ranges(codes: Ints, count: int) -> Ints:
    """Ordered codes, merged into up to this many ranges with about equally many rows."""
    sizes = np.bincount(codes)
    return np.asarray(((np.cumsum(sizes) - sizes) * count // len(codes))[codes])


def within_sets(codes: Ints, values: Floats) -> Floats:
    """Each value less the mean of its set."""
    return np.asarray(values - means_by(codes, values, np.ones(len(codes)))[1][codes])


def determines(finer: Ints, coarser: Ints) -> bool:
    """Whether nearly every level of the one lies within a single level of the other."""
    return len(np.unique(finer * (coarser.max() + 1) + coarser)) <= 1.02 * len(np.unique(finer))
