"""The statistics of a matrix that is mostly zeros, from its other values alone.

Matrices here are rows x columns, stored by column, with only finite values and no stored 0.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints, Sparse
from featsift.statistics.centred import Centred
from featsift.statistics.profile import Profile


def dense(matrix: Any) -> Floats:
    return np.asarray(matrix.toarray() if scipy.sparse.issparse(matrix) else matrix)


def stored_columns(matrix: Sparse) -> Iterator[tuple[Ints, Floats]]:
    """For each column, the rows on which it is not 0, and its values there."""
    for start, stop in pairwise(matrix.indptr.tolist()):
        yield matrix.indices[start:stop], matrix.data[start:stop]


def column_of_each(matrix: Sparse) -> Ints:
    """For each stored value, the index of its column."""
    return np.repeat(np.arange(matrix.shape[1]), np.diff(matrix.indptr))


def sparse_profile(matrix: Sparse, target: Floats, weights: Floats | None) -> Profile:
    """Overwrites `target`, which is rows x the target's columns."""
    (height, width), column, block = matrix.shape, column_of_each(matrix), Centred.of(target, weights)
    weight, own = float(block.root @ block.root), block.root[matrix.indices] ** 2
    low, high = matrix.min(axis=0).toarray(), matrix.max(axis=0).toarray()
    is_full = np.diff(matrix.indptr) == height
    # As in `Centred`, a column with no 0 is measured from a value of its own, so that an offset costs no precision.
    shift = low * is_full
    values = matrix.data - shift[column]
    mean = np.bincount(column, own * values, width) / weight
    weight_of_zeros = np.maximum(weight - np.bincount(column, own, width), 0.0) * ~is_full
    shifted = scipy.sparse.csc_array((values, matrix.indices, matrix.indptr), matrix.shape)
    return Profile(
        count=np.full(width, height),
        infinite=np.zeros(width, dtype=np.intp),
        low=low,
        high=high,
        weight=np.full(width, weight),
        mean=shift + mean,
        squares=np.bincount(column, own * (values - mean[column]) ** 2, width) + weight_of_zeros * mean**2,
        target_mean=np.repeat(block.mean[:, None], width, axis=1),
        target_squares=np.repeat((block.values**2).sum(axis=0)[:, None], width, axis=1),
        # The target is centred, so the column need not be.
        products=(block.values.T * block.root) @ shifted,
    )


def sparse_centre(mean: Floats, variance: Floats) -> Floats:
    """What to subtract from each column for a model with an intercept, which takes up the rest of the mean.

    Centring would fill in a column's zeros, so it is done only where the mean is over a standard deviation from 0.
    Less than half of such a column is 0 anyway.
    """
    return np.where(mean**2 > variance, mean, 0.0)


def scaled(matrix: Sparse, centre: Floats, factor: Floats) -> Sparse:
    """`(matrix - centre) * factor`, where most centres are 0."""
    if centre.any():
        matrix = matrix - scipy.sparse.csc_array(np.ones((matrix.shape[0], 1))) @ scipy.sparse.csc_array(centre[None])
    return (matrix * factor).tocsc()


def with_intercept(matrix: Floats | Sparse) -> Sparse:
    """As the solvers take it: columns x rows, ending in the intercept's ones. A dense matrix stays dense."""
    parts = [matrix.T, np.ones((1, matrix.shape[0]))]
    return scipy.sparse.vstack(parts, format="csr") if scipy.sparse.issparse(matrix) else np.vstack(parts)
