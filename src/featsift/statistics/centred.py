"""A block of rows, centred once, for every statistic that is made from it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints, Mask

# Past this, squares and their sums would overflow. Such a value counts as infinite.
LARGEST = 1e100
LARGEST_EXACT_INTEGER = 2**53
# A column has a large offset where its lowest value is this many times its range from 0.
LARGE_OFFSET = 16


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
        # Subtracting one of a column's own values is exact. So a constant becomes exactly 0, and a large offset costs
        # no precision.
        shift = np.where(np.abs(low) > LARGE_OFFSET * (high - low), low, 0.0)
        if shift.any():
            with unbuffered():
                values -= shift
        sums = (root * root) @ values
        gaps = np.flatnonzero(np.isnan(sums))
        missing = np.isnan(values)[:, gaps] if gaps.size else np.empty((height, 0), dtype=bool)
        columns, rows = np.divmod(np.flatnonzero(missing.T), height)
        columns = gaps[columns]
        count, weight = height - np.bincount(columns, minlength=width), np.full(width, root @ root)
        if gaps.size:
            weight[gaps] = count[gaps] if weights is None else (root * root) @ ~missing
            values[rows, columns] = 0.0
            sums = (root * root) @ values
        rest = ratio(sums, weight)
        with unbuffered():
            values -= rest
        values[rows, columns] = 0.0
        if weights is not None:
            values *= root[:, None]
        return Centred(values, root, shift + rest, low, high, infinite, count, weight, gaps, missing)


@contextmanager
def unbuffered() -> Iterator[None]:
    """To broadcast over runs shorter than its buffer, NumPy copies them into it, which takes longer than the sum."""
    with np.errstate():  # This puts the buffer's size back.
        np.setbufsize(256)
        yield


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
