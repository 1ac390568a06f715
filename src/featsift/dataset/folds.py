"""Cross-validation folds.

The rows are divided into parts, and each split names the parts that it trains on and those that it holds out.
Statistics are kept for each part, so a split's statistics are a merge and need no pass of their own.
"""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows

# The stratified splitter loops over the groups, and more groups than this balance by themselves.
MOST_STRATIFIED_GROUPS = 2000
# Repeated or random splits can leave each row in a part of its own.
MOST_PARTS = 200


@dataclass(frozen=True)
class Split:
    train: tuple[int, ...]
    test: tuple[int, ...]


@dataclass(frozen=True)
class Folds:
    part: Ints  # each row's part
    splits: tuple[Split, ...]
    count: int  # how many splits to draw from these rows or some of them; `splits` may hold fewer or more
    is_tangled: bool = False  # whether the splits cross in so many ways that statistics are not kept for each part

    @staticmethod
    def of(pairs: Iterable[tuple[Ints, Ints]], rows: int, count: int) -> "Folds":
        """From any training and held-out indices into this many rows. A pair with an empty side is left out."""
        sides = [side for pair in pairs if all(map(len, pair)) for side in pair]
        part = np.zeros(rows, dtype=np.intp)
        for side in sides:  # Two rows share a part until some side holds only one of them.
            part *= 2
            part[side] += 1
            part = (np.cumsum(np.bincount(part) > 0) - 1)[part]
        parts = [tuple(np.unique(part[side]).tolist()) for side in sides]
        return Folds(part, tuple(map(Split, parts[::2], parts[1::2])), count, bool(part.max() >= MOST_PARTS))

    @staticmethod
    def undivided(rows: int) -> "Folds":
        return Folds(np.zeros(rows, dtype=np.intp), (), 1)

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
    """Up to `count` splits: fewer where rows, groups or distinct times are few, and one if the user gave it."""
    folds = _folds_without_gap(rows, count, seed)
    if rows.time is None or rows.gap_end is None:
        return folds
    pairs = []
    for train, test in map(folds.indices, folds.splits):
        start = rows.time[test].min()
        too_near = (rows.time[train] <= start) & (start < rows.gap_end[train])
        pairs.append((train[~too_near], test))
    return Folds.of(pairs, len(rows), count)


def _folds_without_gap(rows: Rows, count: int, seed: int) -> Folds:
    if rows.validation is not None and rows.validation.any() and not rows.validation.all():
        return Folds(rows.validation.astype(np.intp), (Split((0,), (1,)),), count)
    if rows.time is None or (rows.is_grouped and not rows.trains_on_past):
        return leave_each_out(assign_folds(rows, count, seed), count)
    if not rows.trains_on_past:
        return leave_each_out(time_blocks(rows.time, count), count)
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
    """A shuffled fold number for each row: stratified by class, and the same within a group or among copies."""
    if rows.groups is None and rows.copies is not None:
        _, originals, original_of_row = np.unique(rows.copies, return_index=True, return_inverse=True)
        return assign_folds(replace(rows.take(originals), copies=None), count, seed)[original_of_row]
    units = len(rows) if rows.groups is None else len(np.unique(rows.groups))
    count, part = min(count, units), np.zeros(len(rows), dtype=np.intp)
    if count < 2:
        return part
    strata = rows.target.strata
    stratifies = strata is not None and np.bincount(strata).max() >= count
    if rows.groups is None:
        splitter = StratifiedKFold if stratifies else KFold
    else:
        splitter = StratifiedGroupKFold if stratifies and units <= MOST_STRATIFIED_GROUPS else GroupKFold
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The (least populated class|number of unique classes)")
        pairs = splitter(count, shuffle=True, random_state=seed).split(part, strata, rows.groups)
        for fold, (_, test) in enumerate(pairs):
            part[test] = fold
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
