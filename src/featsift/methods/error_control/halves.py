"""Random halves of the rows."""

import numpy as np

from featsift.arrays import Ints
from featsift.dataset.rows import Rows
from featsift.errors import InputError

FEWEST_ROWS = 4


def halves(rows: Rows, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The row indices of each half. Groups stay whole, and each class is shared out evenly.

    scikit-learn's stratified group splitter assigns unequal groups the same way whatever the seed, so it will not do.
    """
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"halving the rows needs at least {FEWEST_ROWS} of them. Add data.")
    unit = np.arange(len(rows)) if rows.units is None else np.unique(rows.units, return_inverse=True)[1]
    units = int(unit.max()) + 1
    if units < 2:
        raise InputError("halving the rows needs two groups, and columns.group has one. Name another, or none.")
    stratum = np.zeros(units, dtype=np.intp)
    if (strata := rows.target.strata) is not None:
        # A group goes with the rarest class in it.
        rarity = np.argsort(np.argsort(-np.bincount(strata), kind="stable"))
        np.maximum.at(stratum, unit, rarity[strata])
    shuffled = rng.permutation(units)
    second = np.zeros(units, dtype=bool)
    second[shuffled[np.argsort(stratum[shuffled], kind="stable")][1::2]] = True
    return np.flatnonzero(~second[unit]), np.flatnonzero(second[unit])
