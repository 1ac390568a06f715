"""The one policy for ties: scores equal but for rounding are equal, and then the name decides."""

import numpy as np

from featsift.replay.encoding import Floats, Ints, Mask

ROUNDING = 1e-9


def tiers(scores: Floats) -> Ints:
    """0 for the best score and all that tie with it, 1 for the next, and so on. NaN is worst."""
    values = np.where(np.isnan(scores), -np.inf, scores)
    order = np.argsort(-values, kind="stable")
    ordered = values[order]
    finite = np.abs(ordered[np.isfinite(ordered)])
    floor = 1e-14 * min(finite.max(initial=0.0), 1.0)
    tied = np.isclose(ordered[1:], ordered[:-1], rtol=ROUNDING, atol=floor)
    tier = np.zeros(len(values), dtype=np.intp)
    tier[order[1:]] = np.cumsum(~tied)
    return tier


def best_first(*scores: Floats) -> Ints:
    """Places ordered by the first score, then the next. Columns come sorted by name, so that breaks a true tie."""
    return np.lexsort([tiers(score) for score in reversed(scores)])


def above(scores: Floats, threshold: float) -> Mask:
    return scores > threshold + ROUNDING * abs(threshold)


def at_least(scores: Floats, threshold: float) -> Mask:
    return scores >= threshold - ROUNDING * abs(threshold)
