"""Rows as a complete matrix, for the models that cannot work from statistics."""

import numpy as np

from featsift.encoding import Floats, Ints
from featsift.statistics.centred import Centred
from featsift.statistics.dataset import Dataset, take_rows
from featsift.statistics.linear import unit_scale


def design(data: Dataset, train: Ints, *others: Ints, standardize: bool, centre: bool = True) -> list[Floats]:
    """A column-major matrix for each set of places, filled, centred and scaled by the training rows alone."""
    weights = data.rows.take(train).weights
    block = Centred.of(take_rows(data.matrix, train), weights)
    variance = np.einsum("ij,ij->j", block.values, block.values) / (block.root @ block.root)
    sides = [block.values if weights is None else np.divide(block.values, block.root[:, None], out=block.values)]
    sides += [np.nan_to_num(take_rows(data.matrix, places) - block.mean, copy=False) for places in others]
    for side in sides:
        if not centre:
            side += block.mean
        if standardize:
            side /= unit_scale(variance, standardize)
    return sides
