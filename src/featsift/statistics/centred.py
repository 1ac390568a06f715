"""A block of rows, centred once, for every statistic that is made from it."""

from dataclasses import dataclass

import numpy as np

from featsift.replay.encoding import Floats, Ints

# Past this, squares and their sums would overflow. Such a value counts as infinite.
LARGEST = 1e100
LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class Centred:
    values: Floats  # (value - mean) * root, and 0 where missing
    root: Floats  # the square root of each row's weight
    mean: Floats  # over the present values; 0 where there is none
    low: Floats
    high: Floats
    infinite: Ints  # how many values were; they count as missing here
    count: Ints  # present values
    weight: Floats  # of the present values
    gaps: Ints  # the columns with a missing value
    missing: Floats  # for those columns: root where missing, else 0

    @staticmethod
    def of(values: Floats, weights: Floats | None) -> "Centred":
        """Overwrites `values`."""
        height, width = values.shape
        root = np.ones(height) if weights is None else np.sqrt(weights)
        count, weight = np.full(width, height), np.full(width, root @ root)
        low, high = values.min(axis=0), values.max(axis=0)
        infinite = np.zeros(width, dtype=np.intp)
        gaps = np.flatnonzero(~((low > -LARGEST) & (high < LARGEST)))
        missing = np.empty((height, 0))
        if gaps.size:
            part = values[:, gaps]
            huge = np.abs(part) >= LARGEST
            infinite[gaps] = huge.sum(axis=0)
            part[huge] = np.nan
            absent = np.isnan(part)
            low[gaps], high[gaps] = np.fmin.reduce(part, axis=0), np.fmax.reduce(part, axis=0)
            count[gaps] -= absent.sum(axis=0)
            weight[gaps] = (root * root) @ ~absent
            np.copyto(part, np.nan_to_num(low[gaps]), where=absent)
            values[:, gaps] = part
            missing = absent * root[:, None]
        # Subtracting one of the column's own values is exact. So a constant becomes exactly 0, and a large offset
        # costs no precision.
        shift = np.nan_to_num(low)
        values -= shift
        rest = ratio((root * root) @ values, weight)
        values -= rest
        if gaps.size:
            values[:, gaps] *= missing == 0
        if weights is not None:
            values *= root[:, None]
        return Centred(values, root, shift + rest, low, high, infinite, count, weight, gaps, missing)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """`top / bottom`, and 0 where `bottom` is not above 0."""
    out = np.zeros(np.broadcast_shapes(np.shape(top), np.shape(bottom)))
    return np.divide(top, bottom, out=out, where=bottom > 0)


def pooled_mean(mean: Floats, weight: Floats, other_mean: Floats, other_weight: Floats) -> Floats:
    """Exact where the two means are equal, or one side is empty."""
    return np.where(weight > 0, mean + (other_mean - mean) * ratio(other_weight, weight + other_weight), other_mean)


def block(matrix: Floats, rows: Ints, columns: Ints) -> Floats:
    return matrix.take(rows, axis=0).take(columns, axis=1)


def whitening(covariance: Floats) -> Floats:
    """The matrix that turns these columns into uncorrelated ones of variance 1, without any that the rest imply."""
    unit = ratio(np.ones(1), np.sqrt(np.maximum(np.diag(covariance), 0.0)))
    values, vectors = np.linalg.eigh(covariance * unit * unit[:, None])
    real = values > 1e-10
    return np.asarray(unit[:, None] * vectors[:, real] / np.sqrt(values[real]))
