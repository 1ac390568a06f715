"""A block of rows, centred once, for every statistic that is made from it."""

from dataclasses import dataclass

import numpy as np

from featsift.replay.encoding import Floats, Ints, Mask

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
    missing: Mask  # rows x those columns
    missing_rows: Ints  # the row of each missing value, column after column

    @staticmethod
    def of(values: Floats, weights: Floats | None) -> "Centred":
        """Overwrites `values`."""
        height, width = values.shape
        root = np.ones(height) if weights is None else np.sqrt(weights)
        low, high = np.fmin.reduce(values, axis=0), np.fmax.reduce(values, axis=0)
        infinite = np.zeros(width, dtype=np.intp)
        if (huge := np.flatnonzero((low <= -LARGEST) | (high >= LARGEST))).size:
            part = values[:, huge]
            is_huge = np.abs(part) >= LARGEST
            infinite[huge], part[is_huge] = is_huge.sum(axis=0), np.nan
            values[:, huge], low[huge], high[huge] = part, np.fmin.reduce(part, axis=0), np.fmax.reduce(part, axis=0)
        absent = np.isnan(values)
        columns, rows = np.divmod(np.flatnonzero(absent.T), height)
        count = height - np.bincount(columns, minlength=width)
        gaps = np.flatnonzero(count < height)
        missing, weight = absent[:, gaps], np.full(width, root @ root)
        weight[gaps] = count[gaps] if weights is None else (root * root) @ ~missing
        # Subtracting one of the column's own values is exact. So a constant becomes exactly 0, and a large offset
        # costs no precision.
        shift = np.nan_to_num(low)
        values -= shift
        values[rows, columns] = 0.0
        rest = ratio((root * root) @ values, weight)
        values -= rest
        values[rows, columns] = 0.0
        if weights is not None:
            values *= root[:, None]
        return Centred(values, root, shift + rest, low, high, infinite, count, weight, gaps, missing, rows)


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
