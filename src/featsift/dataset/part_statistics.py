"""The main pass: a profile, and cross-products where they fit, for each cell of the folds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from featsift.dataset.gather import Batch, Summary
from featsift.replay.encoding import Ints, Layout
from featsift.statistics.centred import Centred
from featsift.statistics.moments import Moments
from featsift.statistics.profile import Profile


@dataclass(frozen=True)
class Cells:
    profiles: dict[int, Profile]
    moments: dict[int, Moments]  # empty where they were not asked for

    def merge(self, other: "Cells") -> "Cells":
        return Cells(_merge_each(self.profiles, other.profiles), _merge_each(self.moments, other.moments))

    def take(self, slots: Ints, target_slots: Ints) -> "Cells":
        both = np.concatenate([slots, target_slots])
        return Cells(
            {cell: profile.take(slots) for cell, profile in self.profiles.items()},
            {cell: moments.take(both) for cell, moments in self.moments.items()},
        )


def merged(parts: Iterable[Summary]) -> Summary:
    return reduce(lambda total, part: total.merge(part), parts)


def _merge_each(one: dict[int, Summary], two: dict[int, Summary]) -> dict[int, Summary]:
    return {cell: merged(side[cell] for side in (one, two) if cell in side) for cell in sorted(one.keys() | two.keys())}


def summarise_cells(layout: Layout, cell: Ints, with_moments: bool, batch: Batch) -> Cells:
    labels = cell[batch.places]
    order = np.argsort(labels, kind="stable")
    rows = batch.rows.take(order)
    values = np.empty((len(rows), layout.width + rows.target_width), order="F")
    layout.encode(batch.frame, order, out=values)
    values[:, layout.width :] = rows.target_matrix()
    found = Cells({}, {})
    for label, start, size in zip(*np.unique(labels[order], return_index=True, return_counts=True), strict=True):
        part = slice(start, start + size)
        block = Centred.of(values[part], None if rows.weights is None else rows.weights[part])
        found.profiles[int(label)] = Profile.of(block, layout.width)
        if with_moments:
            found.moments[int(label)] = Moments.of(block)
    return found
