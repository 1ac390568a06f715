"""The one policy for ties: scores equal but for rounding are equal, and then the name decides."""

import numpy as np

from featsift.arrays import Floats, Ints, Mask

ROUNDING = 1e-9


def tiers(scores: Floats, noise: float = 0.0) -> Ints:
    """0 for the best score and all that tie with it, 1 for the next, and so on. NaN is worst."""
    values = np.where(np.isnan(scores), -np.inf, scores)
    order = np.argsort(-values, kind="stable")
    ordered = values[order]
    finite = np.abs(ordered[np.isfinite(ordered)])
    largest = finite.max(initial=0.0)
    floor = max(1e-14 * min(largest, 1.0), noise * largest)
    tied = np.isclose(ordered[1:], ordered[:-1], rtol=ROUNDING, atol=floor)
    tier = np.zeros(len(values), dtype=np.intp)
    tier[order[1:]] = np.cumsum(~tied)
    return tier


def best_first(*scores: Floats, noise: float = 0.0) -> Ints:
    """Indices ordered by the first score, then the next. Columns come sorted by name, so that breaks a true tie.

    Scores from a nearly singular system have fewer good digits. `noise` is their error, as a share of the largest.
    """
    return np.lexsort([tiers(score, noise) for score in reversed(scores)])


def above(scores: Floats, threshold: float) -> Mask:
    return scores > threshold + ROUNDING * abs(threshold)


def at_least(scores: Floats, threshold: float) -> Mask:
    return scores >= threshold - ROUNDING * abs(threshold)


def ranks(values: Floats, weights: Floats | None = None) -> Floats:
    """The weight below each value plus half of its own, so equal values share a rank. NaN stays."""
    distinct, index = np.unique(values, return_inverse=True)
    mass = np.bincount(index, weights)
    return np.where(np.isnan(distinct), np.nan, np.cumsum(mass) - mass / 2)[index]
