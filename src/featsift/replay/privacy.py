"""Which levels may be named in a manifest, a report or a log. A rare level among many may be a person."""

import numpy as np

from featsift.arrays import Ints, Mask

# In a column with more levels than this, one with under this share of the rows is never named.
MOST_NAMED_LEVELS, LEAST_NAMED_SHARE = 30, 0.05


def may_be_named(sizes: Ints) -> Mask:
    """From the count of rows of each of a column's levels."""
    return np.asarray((len(sizes) <= MOST_NAMED_LEVELS) | (sizes >= LEAST_NAMED_SHARE * sizes.sum()))
