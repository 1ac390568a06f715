"""Each fold's training rows as a dataset of their own, with folds inside."""

from dataclasses import replace

import numpy as np

from featsift.dataset.cache import Cache
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, assign_folds, leave_each_out
from featsift.dataset.part_statistics import PartStatistics, merged

# With fewer rows a pass is quick anyway, and an outer fold is too small to deal inner folds from.
FEWEST_ROWS = 10_000
MOST_NUMBERS = 20_000_000


def training_sets(data: Dataset) -> list[Dataset]:
    """On a long table one pass gathers statistics per outer-by-inner cell, and each set merges its training cells."""
    indices = [data.folds.indices(split) for split in data.splits]
    sets = [data.subset(train) for train, _ in indices]
    rows, count = data.rows, data.fold_count
    if len(rows) < FEWEST_ROWS or rows.time is not None or rows.groups is not None or not data.columns:
        return sets
    inner = np.zeros(len(rows), dtype=np.intp)
    for _, test in indices:
        inner[test] = assign_folds(rows.take(test), count, data.seed)
    for one, (train, _) in zip(sets, indices, strict=True):
        one.cache.put("folds", (), leave_each_out(inner[train]))
    if not data.full_form or (count * data.layout.width) ** 2 > MOST_NUMBERS:
        return sets
    crossed = replace(data, cache=Cache())
    crossed.cache.put("folds", (), Folds(data.folds.part * count + inner, ()))
    crossed.cache.put("layout", data.columns, data.layout)
    by_part = crossed.parts(with_moments=True)
    for one, split in zip(sets, data.splits, strict=True):
        # Where the held-out rows had a say in which levels are encoded, the training rows are read afresh.
        if one.layout == data.layout:
            parts = (
                PartStatistics({part % count: by_part.profiles[part]}, {part % count: by_part.moments[part]})
                for part in by_part.profiles
                if part // count in split.train
            )
            one.cache.put(("cells", True), one.columns, merged(parts))
    return sets
