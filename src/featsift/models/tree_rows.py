"""The rows as trees take them: one float32 column for each feature that varies, with missing values left in."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import with_target
from featsift.dataset.targets.base import Target
from featsift.models.inputs import CodedTable, possible_labels
from featsift.models.rare_flags import RARE, leaf_for_rare_flags
from featsift.models.target_statistics import TargetStatistics, is_label
from featsift.statistics.centred import LARGEST
from featsift.statistics.sparse import stored_columns

# Levels are ordered by the target only after a significance test. This is the chance that any noise column passes it.
ORDERING_RISK = 0.01


@dataclass(frozen=True)
class TreeRows:
    x: Floats | Sparse
    columns: Ints  # the index in the dataset of each column of x
    target: Target  # standardised
    weights: Floats | None  # averaging 1
    rare_flag_leaf: int | None  # see `leaf_for_rare_flags`


def tree_rows(data: Dataset, may_be_sparse: bool = False) -> TreeRows:
    is_sparse = may_be_sparse and data.sparse is not None
    return data.remember(("tree rows", is_sparse), lambda: _build(data, is_sparse))


def _build(data: Dataset, is_sparse: bool) -> TreeRows:
    x, columns = _from_sparse(data.sparse) if is_sparse else _from_dense(data)
    weights, target = data.rows.weights, data.target.standardised()
    scaled = None if weights is None else weights / weights.mean()
    leaf = leaf_for_rare_flags(data.sparse if is_sparse else _possible_flags(data), target.loss(scaled))
    return TreeRows(x, columns, target, scaled, leaf)


def _from_sparse(matrix: Sparse) -> tuple[Sparse, Ints]:
    """The values that `_from_dense` would give. A column that is mostly 0 has the median 0, and so keeps its zeros."""
    height, columns = matrix.shape[0], []
    for rows, values in stored_columns(matrix):
        if 2 * len(rows) >= height:
            columns.append((np.arange(height), _near_unit(np.bincount(rows, values, height) * 1.0)))
        else:
            columns.append((rows, np.clip(values / _middle(np.abs(values)), -1e30, 1e30) if len(rows) else values))
    indices, stored = map(np.concatenate, zip(*columns, strict=True))
    starts = np.cumsum([0, *(len(rows) for rows, _ in columns)])
    x = scipy.sparse.csc_matrix((stored, indices, starts), matrix.shape, dtype=np.float32)
    x.eliminate_zeros()
    varying = np.flatnonzero(np.diff(x.indptr))
    return x[:, varying].tocsr(), varying


def _from_dense(data: Dataset) -> tuple[Floats, Ints]:
    coded, telling, labels = CodedTable.of(data), _telling_categories(data), possible_labels(data)
    x = np.empty((len(data.rows), len(data.columns)), dtype=np.float32, order="F")
    varying: list[int] = []
    for column, values in enumerate(coded.values.T):
        if coded.has_many_levels(column) or (column in labels and is_label(values, data.rows, data.seed)):
            codes = np.unique(values, return_inverse=True)[1]
            values = _main_direction(TargetStatistics.of(codes, data.rows, data.seed).training)
        elif data.columns[column] in telling:
            values = _ranks_by_target(data, values.astype(np.intp))[values.astype(np.intp)] * 1.0
        x[:, len(varying)] = values = _near_unit(values)
        if values.any():
            varying.append(column)
    return x[:, : len(varying)], np.array(varying, dtype=np.intp)


def _main_direction(values: Floats) -> Floats:
    """The rows along the mixture of the columns in which they differ most."""
    direction = np.linalg.eigh(values.T @ values)[1][:, -1]
    return np.asarray(values @ (direction * np.sign(direction[np.abs(direction).argmax()])))


def _possible_flags(data: Dataset) -> Floats:
    """The encoded columns, less those of text with many rare levels, which can fill a leaf by sharing it."""
    layout, possible = data.layout, np.ones(data.layout.width, dtype=bool)
    for column in np.flatnonzero(layout.categorical).tolist():
        encoded = layout.encoded_indices([column])
        counts = data.matrix[:, encoded].sum(axis=0)
        possible[encoded] = counts[counts < RARE].sum() < RARE
    return data.matrix if possible.all() else data.matrix[:, possible]


def _near_unit(values: Floats) -> Floats:
    """Moved and scaled so that float32 keeps the values apart, whatever the offset or outliers. 0 for a constant."""
    present = np.abs(values) < LARGEST
    known = values[present]
    if not known.size or known.min() == known.max():
        return np.where(present == present[0], 0.0, 1.0)
    middle = _middle(known)
    unit = _middle(np.abs(known[known != middle] - middle))
    return np.where(present, np.clip(values - middle, -1e30 * unit, 1e30 * unit) / unit, np.nan)


def _middle(values: Floats) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def _telling_categories(data: Dataset) -> set[str]:
    """The text columns whose levels differ in the target beyond chance.

    Ordering levels by the target lets one split part the high from the low. It would also make noise with many
    levels look good, so the other text columns keep an arbitrary order, and have no more luck than a number.
    """
    if not data.layout.levels:
        return set()
    text = data.only(data.layout.levels)
    p_values = with_target(text).p_value
    return {name for name, p in zip(text.columns, p_values, strict=True) if p * len(p_values) < ORDERING_RISK}


def _ranks_by_target(data: Dataset, codes: Ints) -> Ints:
    """Each level's rank by its mean target; for classes, along the direction in which the levels differ most."""
    weights = data.rows.weights_or_ones
    target = data.target.matrix()
    target -= np.average(target, axis=0, weights=weights)
    size = np.bincount(codes, weights)[:, None]
    size[size == 0] = 1.0
    means = np.column_stack([np.bincount(codes, weights * one) for one in target.T]) / size
    return np.argsort(np.argsort(_main_direction(means * np.sqrt(size)) / np.sqrt(size[:, 0]), kind="stable"))
