"""A dataset as linear models take it: a least-squares problem, or a complete matrix of rows."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split
from featsift.statistics.centred import Centred
from featsift.statistics.linear import Dual, Full, Linear, unit_scale
from featsift.statistics.sparse import scaled, sparse_centre, sparse_profile


def least_squares(data: Dataset, standardize: bool) -> Linear:
    """On all rows."""
    if data.full_form:
        return Full.of(data.moments, None, data.layout.width, data.target.fitted_columns, standardize)[0]
    return _from_rows(data, [np.arange(len(data.rows))], standardize)[0]


def least_squares_fold(data: Dataset, split: Split, standardize: bool) -> list[Linear]:
    """The training side, and the held-out side as the training side centres, fills and scales it."""
    if data.full_form:
        train, test = data.moments_of(split.train), data.moments_of(split.test)
        return Full.of(train, test, data.layout.width, data.target.fitted_columns, standardize)
    return _from_rows(data, data.folds.indices(split), standardize)


def _from_rows(data: Dataset, sides: Sequence[Ints], standardize: bool) -> list[Linear]:
    arrays = [
        (take_rows(data.matrix, side), _target_columns(data, side), data.rows.take(side).weights) for side in sides
    ]
    return Dual.of(arrays, standardize)


def _target_columns(data: Dataset, rows: Ints) -> Floats:
    target = data.target.take(rows)
    return target.matrix()[:, target.fitted_columns] if target else np.empty((len(rows), 0))


def take_rows(matrix: Floats, indices: Ints) -> Floats:
    """A column-major copy of these rows."""
    return np.take(matrix.T, indices, axis=1, mode="clip").T


def design(
    data: Dataset, train: Ints, *others: Ints, standardize: bool, centre: bool = True, may_be_sparse: bool = False
) -> list[Floats]:
    """A column-major matrix for each set of row indices, filled, centred and scaled by the training rows alone."""
    sparse = data.sparse if may_be_sparse else None
    sides = [take_rows(data.matrix, indices) if sparse is None else sparse[indices] for indices in (train, *others)]
    return completed(sides, data.rows.take(train).weights, standardize=standardize, centre=centre)


def completed(sides: list[Floats], weights: Floats | None, *, standardize: bool, centre: bool = True) -> list[Floats]:
    """Fill, centre and scale these matrices in place, by the first of them and its rows' weights.

    Sparse ones are copied, and most of their columns are not centred, so they suit only a model with an intercept.
    """
    if scipy.sparse.issparse(sides[0]):
        profile = sparse_profile(sides[0], np.empty((sides[0].shape[0], 0)), weights)
        shift = sparse_centre(profile.mean, profile.variance) * centre
        return [scaled(side, shift, 1 / unit_scale(profile.variance, standardize)) for side in sides]
    block = Centred.of(sides[0], weights)
    variance = np.vecdot(block.values.T, block.values.T) / (block.root @ block.root)
    if weights is not None:
        sides[0] /= block.root[:, None]
    for side in sides[1:]:
        side -= block.mean
        side[np.isnan(side)] = 0.0
    for side in sides:
        if not centre:
            side += block.mean
        if standardize:
            side /= unit_scale(variance, standardize)
    return sides


def independent_encoded(data: Dataset) -> list[Ints]:
    """For each column, its encoded columns that vary. A category's commonest level is left out if others imply it."""
    layout, profile = data.layout, data.profile
    varies, found = ~profile.constant, []
    for start, size, is_category in zip(layout.starts, layout.sizes, layout.categorical, strict=True):
        encoded = start + np.flatnonzero(varies[start : start + size])
        share = profile.mean[encoded]
        if is_category and share.sum() > 1 - 1e-12:
            encoded = np.delete(encoded, np.argmax(share >= share.max() - 1e-12))
        found.append(encoded)
    return found
