"""Cross-validation folds.

The rows are divided into parts, and each split names the parts that it trains on and those that it holds out.
Statistics are kept for each part, so a split's statistics are a merge and need no pass of their own.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import sklearn.model_selection

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows


@dataclass(frozen=True)
class Split:
    train: tuple[int, ...]
    test: tuple[int, ...]


@dataclass(frozen=True)
class Folds:
    part: Ints  # each row's part
    splits: tuple[Split, ...]
    count: int  # how many splits were asked for; few rows can give fewer

    def indices(self, split: Split) -> tuple[Ints, Ints]:
        """The training rows and the held-out rows, as indices into the rows that were divided."""
        return np.flatnonzero(np.isin(self.part, split.train)), np.flatnonzero(np.isin(self.part, split.test))

    def parts_of(self, rows: Rows, indices: Ints | slice) -> Ints:
        """For some of the rows that were divided, which stand at `indices` among them all."""
        return self.part[indices]

    def totals(self, rows: Rows) -> tuple[Floats, Floats]:
        """Each part's count of rows, and its weight."""
        return 1.0 * np.bincount(self.part), 1.0 * np.bincount(self.part, rows.weights)


def make_folds(rows: Rows, count: int, seed: int) -> Folds:
    """Up to `count` splits; fewer where there are too few rows, groups or distinct times."""
    if rows.time is None:
        return leave_each_out(assign_folds(rows, count, seed), count)
    block = time_blocks(rows.time, count + 1)
    part = block if rows.groups is None else block * count + assign_folds(rows, count, seed)
    return forward_in_time(part, count, rows.is_grouped)


def forward_in_time(part: Ints, count: int, is_grouped: bool) -> Folds:
    """A part is a period of time or, with groups, `count` times the period plus a share of the groups."""
    if not is_grouped:
        return _usable(part, [Split(tuple(range(last)), (last,)) for last in range(1, count + 1)], count)
    # Hold out one share of the groups in one period, and train on the other groups' past.
    splits = [
        Split(tuple(one for one in range(last * count) if one % count != last - 1), (last * count + last - 1,))
        for last in range(1, count + 1)
    ]
    return _usable(part, splits, count)


def leave_each_out(part: Ints, count: int) -> Folds:
    parts: list[int] = np.unique(part).tolist()
    return _usable(part, [Split(tuple(other for other in parts if other != one), (one,)) for one in parts], count)


def assign_folds(rows: Rows, count: int, seed: int) -> Ints:
    """A shuffled fold number for each row: stratified by class, and the same within a group or among copies.

    These equal scikit-learn's folds for that seed. Importing it takes longer than most runs, so only groups call it.
    """
    if rows.groups is None and rows.copies is not None:
        _, originals, original_of_row = np.unique(rows.copies, return_index=True, return_inverse=True)
        return assign_folds(replace(rows.take(originals), copies=None), count, seed)[original_of_row]
    count = min(count, len(rows) if rows.groups is None else len(np.unique(rows.groups)))
    strata = rows.target.strata
    classes = strata if strata is not None and np.bincount(strata).max() >= count else None
    part = np.zeros(len(rows), dtype=np.intp)
    if count < 2:
        return part
    if rows.groups is not None:
        return _assign_groups(rows.groups, classes, count, seed)
    random = np.random.RandomState(seed)
    if classes is None:
        part[random.permutation(len(rows))] = np.sort(np.arange(len(rows)) % count)
        return part
    assigned = 0
    for first in np.sort(np.unique(classes, return_index=True)[1]):
        members = np.flatnonzero(classes == classes[first])
        part[members] = random.permutation(np.sort((assigned + np.arange(len(members))) % count))
        assigned += len(members)
    return part


def hashed_parts(rows: Rows, count: int, seed: int) -> Ints:
    """A fold number from each row's group, or else its row number, which needs no knowledge of any other row."""
    # This is the SplitMix64 generator. It leaves no trace of any period in the row numbers.
    state = (rows.index if rows.groups is None else rows.groups).astype(np.uint64) + np.uint64(seed << 32)
    state *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    # The high half, as a share of its range, times the count.
    return ((state >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.intp)


def _assign_groups(groups: Ints, classes: Ints | None, count: int, seed: int) -> Ints:
    # The stratified splitter loops over the groups, and many small groups balance by themselves.
    splitter = (
        sklearn.model_selection.StratifiedGroupKFold
        if classes is not None and len(np.unique(groups)) <= 2000
        else sklearn.model_selection.GroupKFold
    )
    part = np.zeros(len(groups), dtype=np.intp)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (least populated class|number of unique classes)")
        for fold, (_, test) in enumerate(splitter(count, shuffle=True, random_state=seed).split(part, classes, groups)):
            part[test] = fold
    return part


def time_blocks(time: Ints, count: int) -> Ints:
    """Blocks of about equal size, in time order. Rows of one moment stay together."""
    _, moment, sizes = np.unique(time, return_inverse=True, return_counts=True)
    blocks = (np.cumsum(sizes) - sizes) * count // len(time)
    return np.unique(blocks, return_inverse=True)[1][moment]


def _usable(part: Ints, splits: list[Split], count: int) -> Folds:
    present = set(np.unique(part).tolist())
    trimmed = [
        Split(tuple(one for one in split.train if one in present), tuple(one for one in split.test if one in present))
        for split in splits
    ]
    return Folds(part, tuple(split for split in trimmed if split.train and split.test), count)
