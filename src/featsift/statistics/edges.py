"""Where to cut numbers into equally full bins."""

from collections.abc import Iterator

import numpy as np

from featsift.arrays import Floats, Ints, Sparse
from featsift.statistics.sparse import stored_columns


def edges_of(values: Floats, count: int) -> Floats:
    """The least value of each bin but the first. Only the order of the values matters, and equal ones stay together."""
    return _edges(*np.unique(values[~np.isnan(values)], return_counts=True), count)


def sparse_edges(matrix: Sparse, count: int) -> Iterator[Floats]:
    """`edges_of` each column."""
    for _, values in stored_columns(matrix):
        zeros = matrix.shape[0] - len(values)
        distinct, mass = np.unique(np.append(values, 0.0) if zeros else values, return_counts=True)
        mass[distinct == 0] = zeros
        yield _edges(distinct, mass, count)


def _edges(distinct: Floats, mass: Ints, count: int) -> Floats:
    if not distinct.size:
        return distinct
    edges, total = distinct[1:], int(mass.sum())
    if len(distinct) > count:
        middle = (2 * np.cumsum(mass) - mass) * count
        # A value that could go in either of two bins joins the one nearer the median. Then x and -x get mirrored bins.
        index = (middle - (middle > total * count)) // (2 * total)
        heavy = mass * count >= total
        edges = edges[(index[1:] > index[:-1]) | heavy[1:] | heavy[:-1]]
    if 2 * mass.max() > total:
        # The commonest value gets a bin to itself, so a rare flag is seen even if the sample missed its set rows.
        usual = distinct[mass.argmax()]
        edges = np.union1d(edges, [usual, np.nextafter(usual, np.inf)])
    return edges
