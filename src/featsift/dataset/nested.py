"""Nested cross-validation: each fold's training rows as a dataset of their own, with inner folds."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, assign_folds, leave_each_out
from featsift.dataset.part_statistics import PartStatistics, merged

# With fewer rows a pass is quick anyway, and an outer fold is too small to be divided into inner folds.
FEWEST_ROWS = 10_000
MOST_NUMBERS = 20_000_000


def training_sets(data: Dataset) -> list[Dataset]:
    """On a long table, one pass serves them all.

    It gathers statistics for every pair of an outer and an inner fold. Each training set merges those of its own rows.
    """
    sides = [data.folds.indices(split) for split in data.splits]
    rows, count = data.rows, data.folds.count
    is_plain = rows.time is None and rows.groups is None and sum(len(test) for _, test in sides) == len(rows)
    if len(rows) < FEWEST_ROWS or not is_plain or not data.columns:
        return [data.subset(train) for train, _ in sides]
    inner = np.zeros(len(rows), dtype=np.intp)
    for _, test in sides:
        inner[test] = assign_folds(rows.take(test), count, data.seed)
    sets = [data.subset(train, leave_each_out(inner[train], count)) for train, _ in sides]
    if not data.target.fits_least_squares or not data.full_form or (count * data.layout.width) ** 2 > MOST_NUMBERS:
        return sets
    crossed = data.changed(folds=Folds(data.folds.part * count + inner, (), count)).part_statistics(with_moments=True)
    for one, split in zip(sets, data.splits, strict=True):
        # Where the held-out rows had a say in which levels are encoded, the training rows are read afresh.
        if one.layout == data.layout:
            own = (
                PartStatistics({part % count: crossed.profiles[part]}, {part % count: crossed.moments[part]})
                for part in crossed.profiles
                if part // count in split.train
            )
            one.part_statistics(with_moments=True, gathered=merged(own))
    return sets
