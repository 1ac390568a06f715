"""The main pass: a profile, and cross-products where they fit, for each part of the folds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.folds import Folds
from featsift.dataset.gather import Batch, Summary, gather
from featsift.dataset.rows import Rows
from featsift.reading.table import Table
from featsift.replay.encoding import Layout
from featsift.statistics.centred import Centred
from featsift.statistics.indicators import Levels
from featsift.statistics.moments import Moments
from featsift.statistics.profile import Profile
from featsift.statistics.sparse import sparse_profile

CACHED_VALUES = 131_072
# A level takes a byte for each row, and a few more while its part is summed, where a number takes eight.
LEVELS_FOR_A_NUMBER = 4


@dataclass(frozen=True)
class PartStatistics:
    profiles: dict[int, Profile]
    moments: dict[int, Moments]  # empty where they were not asked for

    def merge(self, other: "PartStatistics") -> "PartStatistics":
        return PartStatistics(_merge_each(self.profiles, other.profiles), _merge_each(self.moments, other.moments))

    def take(self, encoded: Ints, target_indices: Ints) -> "PartStatistics":
        both = np.concatenate([encoded, target_indices])
        return PartStatistics(
            {part: profile.take(encoded) for part, profile in self.profiles.items()},
            {part: moments.take(both) for part, moments in self.moments.items()},
        )


def merged(parts: Iterable[Summary]) -> Summary:
    return reduce(lambda total, part: total.merge(part), parts)


def _merge_each(one: dict[int, Summary], two: dict[int, Summary]) -> dict[int, Summary]:
    return {part: merged(side[part] for side in (one, two) if part in side) for part in sorted(one.keys() | two.keys())}


def gather_parts(table: Table, rows: Rows, folds: Folds, layout: Layout, with_moments: bool) -> PartStatistics:
    """The levels of categories are summed apart from the numbers, since products with them can skip their zeros."""
    categories = layout.only([name for name in layout.columns if name in layout.levels])
    numbers = layout.only([name for name in layout.columns if name not in layout.levels])
    summarise = partial(_summarise_parts, categories, numbers, folds, with_moments)
    width = categories.width // LEVELS_FOR_A_NUMBER + len(categories.columns) + numbers.width + rows.target.width
    found = gather(table, layout.columns, rows, summarise, "gathering statistics", width)
    if not categories.columns:
        return found
    order = np.argsort(layout.encoded_indices_of(categories.columns + numbers.columns))
    return found.take(order, layout.width + np.arange(rows.target.width))


def _summarise_parts(
    categories: Layout, numbers: Layout, folds: Folds, with_moments: bool, batch: Batch
) -> PartStatistics:
    labels = folds.parts_of(batch.rows, batch.indices)
    order = np.argsort(labels.astype(np.min_scalar_type(labels.max())), kind="stable")  # Short integers sort fastest.
    rows = batch.rows.take(order)
    has_level = np.empty((len(rows), categories.width), dtype=bool, order="F")
    values = np.empty((len(rows), numbers.width + rows.target.width), order="F")
    categories.encode(batch.frame, order, out=has_level)
    numbers.encode(batch.frame, order, out=values)
    values[:, numbers.width :] = rows.target.matrix()
    found, sizes = PartStatistics({}, {}), np.bincount(labels)
    for label, stop in zip(np.flatnonzero(sizes).tolist(), np.cumsum(sizes)[sizes > 0], strict=True):
        part = slice(stop - sizes[label], stop)
        block = Centred.of(values[part], None if rows.weights is None else rows.weights[part])
        levels = Levels.of(has_level[part], block.root)
        profiles = Profile.of_levels(levels, block, numbers.width), Profile.of(block, numbers.width)
        found.profiles[label] = Profile.side_by_side(profiles)
        if with_moments:
            found.moments[label] = Moments.of(block, levels)
    return found


def profile_parts(matrix: Floats, part_of_row: Ints, rows: Rows) -> PartStatistics:
    """From rows in memory. It takes a block of columns at a time, so that its copies stay in the processor's cache."""
    profiles = {}
    for label in np.unique(part_of_row).tolist():
        indices = np.flatnonzero(part_of_row == label)
        part, step = rows.take(indices), max(CACHED_VALUES // len(indices), 1)
        target, blocks = part.target.matrix(), []
        for start in range(0, matrix.shape[1], step):
            columns = matrix[:, start : start + step]
            width = columns.shape[1]
            values = np.empty((len(indices), width + part.target.width), order="F")
            np.take(columns.T, indices, axis=1, out=values.T[:width], mode="clip")
            values[:, width:] = target
            blocks.append(Profile.of(Centred.of(values, part.weights), width))
        profiles[label] = Profile.side_by_side(blocks)
    return PartStatistics(profiles, {})


def profile_sparse_parts(matrix: Sparse, part_of_row: Ints, rows: Rows) -> PartStatistics:
    profiles = {}
    for label in np.unique(part_of_row).tolist():
        indices = np.flatnonzero(part_of_row == label)
        part = rows.take(indices)
        profiles[label] = sparse_profile(matrix[indices], part.target.matrix(), part.weights)
    return PartStatistics(profiles, {})
