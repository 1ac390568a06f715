"""Rows as a complete matrix, for the models that cannot work from statistics."""

import numpy as np

from featsift.dataset.dataset import Dataset, take_rows
from featsift.replay.encoding import Floats, Ints
from featsift.statistics.centred import Centred
from featsift.statistics.linear import unit_scale


def design(data: Dataset, train: Ints, *others: Ints, standardize: bool, centre: bool = True) -> list[Floats]:
    """A column-major matrix for each set of places, filled, centred and scaled by the training rows alone."""
    sides = [take_rows(data.matrix, indices) for indices in (train, *others)]
    return completed(sides, data.rows.take(train).weights, standardize=standardize, centre=centre)


def completed(sides: list[Floats], weights: Floats | None, *, standardize: bool, centre: bool = True) -> list[Floats]:
    """Fill, centre and scale these matrices in place, by the first of them and its rows' weights."""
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
