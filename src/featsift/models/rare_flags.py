"""Let trees see a flag that is set on fewer rows than a leaf must usually hold.

Small leaves also fit noise, so they are allowed only where such a flag says something about the target.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints, Mask, Sparse
from featsift.dataset.targets.loss import Loss
from featsift.statistics.sparse import stored_columns

# No tree here wants more than 20 rows in a leaf. Twice that leaves room for trees that see only a sample of the rows.
RARE = 40
# How many standard errors the flagged rows' target must lie from that of all rows.
TELLING = 3.0


def leaf_for_rare_flags(x: Floats | Sparse, loss: Loss) -> int | None:
    """A leaf size at which trees can split on every telling rare flag, or None where there is no such flag.

    A flag is a column in which few rows differ from all the others, by their value or by lacking one.
    """
    flags = [rows for rows in (_sparse_flags(x) if scipy.sparse.issparse(x) else _flags(x)) if 2 <= len(rows) < RARE]
    if not flags:
        return None
    gradient = loss.derivatives(loss.constant())[0]
    pull, spread = gradient * loss.shares, np.sqrt(gradient**2 @ loss.shares)
    sizes = [
        len(rows)
        for rows in flags
        if (np.abs(pull[:, rows].sum(axis=1)) > TELLING * spread * np.linalg.norm(loss.shares[rows])).any()
    ]
    return min(sizes) // 2 if sizes else None


def _flags(x: Floats) -> Iterator[Ints]:
    """For each column that may be a flag, the rows that differ from the others."""
    # If fewer than half of a column's first rows differ from its usual value, their median is that value.
    head = x[: 4 * RARE]
    usual = np.sort(head, axis=0)[len(head) // 2]
    suspects = np.flatnonzero(_differs(head, usual).sum(axis=0) < min(RARE, len(head) / 2))
    return (np.flatnonzero(_differs(x[:, column], usual[column])) for column in suspects)


def _sparse_flags(x: Sparse) -> Iterator[Ints]:
    x = x.tocsc()
    mostly_zero = 2 * np.diff(x.indptr) < x.shape[0]
    yield from (rows for rows, _ in stored_columns(x[:, mostly_zero]))
    yield from _flags(x[:, ~mostly_zero].toarray())


def _differs(values: Floats, usual: Floats) -> Mask:
    return np.asarray((values != usual) & ~(np.isnan(values) & np.isnan(usual)))
