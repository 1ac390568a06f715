"""How much of a number's variance is explained by dividing the rows into sets."""

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.statistics.centred import ratio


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
