"""Shuffles of the rows that break their link to the target, and keep the structure of their groups."""

import numpy as np

from featsift.arrays import Ints
from featsift.dataset.rows import Rows

# Groups trade rows within runs of about this many that are nearest in size.
SIMILAR_GROUPS = 20


def shuffled_rows(rows: Rows, rng: np.random.Generator) -> Ints:
    """For each row, the row whose values it takes.

    Each group takes the rows of one other group. A shuffled column then tells groups apart as well as the real one
    does, so that this alone is no merit.
    """
    shuffled = rng.permutation(len(rows))
    if rows.units is None:
        return shuffled
    _, group, sizes = np.unique(rows.units, return_inverse=True, return_counts=True)
    by_size = np.lexsort([rng.random(len(sizes)), sizes])
    donor = np.empty(len(sizes), dtype=np.intp)
    for similar in np.array_split(by_size, max(len(sizes) // SIMILAR_GROUPS, 1)):
        ring = rng.permutation(similar)
        donor[ring] = np.roll(ring, 1)
    starts = np.cumsum(sizes) - sizes
    position = np.argsort(np.argsort(group, kind="stable")) - starts[group]
    # A group that is larger than its donor takes some of the donor's rows twice.
    offered = shuffled[np.argsort(group[shuffled], kind="stable")]
    return np.asarray(offered[starts[donor[group]] + position % sizes[donor[group]]])
