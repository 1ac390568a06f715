"""Shuffle columns under LightGBM's trees, without walking down them.

A tree's leaves are the bits of one integer, from left to right. Each split at which a row would turn right rules out
the leaves on its left, wherever the split is in the tree, and the row's leaf is the first that no split rules out.
The order of the splits does not matter, so each column gives one mask for each tree, and a shuffle replaces just that.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints
from featsift.models.gbdt import GbdtModel
from featsift.scoring.held_out import Trained
from featsift.scoring.measures import SumOverRows

Masks = NDArray[np.uint32]
# LightGBM's trees have at most 31 leaves unless it is told otherwise.
MOST_LEAVES = 32
ALL_LEAVES = 2**MOST_LEAVES - 1


@dataclass(frozen=True)
class _Bundle:
    """The splits on columns that are shuffled together."""

    trees: Ints  # those that have such a split
    # For each column: its index, its sorted thresholds, and the trees' masks for a value above 0, 1, 2... of them.
    tables: list[tuple[int, Floats, Masks]]

    @staticmethod
    def of(tree: Ints, column: Ints, threshold: Floats, mask: Masks) -> "_Bundle":
        """From an entry for each split."""
        trees, position = np.unique(tree, return_inverse=True)
        tables = []
        for one in np.unique(column).tolist():
            splits = column == one
            thresholds, rank = np.unique(threshold[splits], return_inverse=True)
            table = np.full((len(thresholds) + 1, len(trees)), ALL_LEAVES, dtype=np.uint32)
            np.bitwise_and.at(table, (rank + 1, position[splits]), mask[splits])
            tables.append((one, thresholds, np.bitwise_and.accumulate(table, axis=0).T.copy()))
        return _Bundle(trees, tables)

    def masks(self, x: Floats, rows: Ints | slice) -> Masks:
        """Its trees x these rows."""
        each = (
            table.take(np.searchsorted(thresholds, x[rows, column]), axis=1)
            for column, thresholds, table in self.tables
        )
        masks = next(each)
        for other in each:
            masks &= other
        return masks


class LeafMasks:
    def __init__(self, trained: Trained, bundle: Ints) -> None:
        self._trained, self._count = trained, int(bundle.max()) + 1
        trees, outputs = trained.fitted.booster.trees(), trained.fitted.booster.outputs
        self._values, splits = np.zeros((len(trees), MOST_LEAVES)), []
        for number, tree in enumerate(trees):
            leaves: list[float] = []
            splits += [(number, *split) for split in _splits(tree, leaves)]
            self._values[number, : len(leaves)] = leaves
        # With many classes, the trees take turns among them.
        self._adds_to = (np.arange(outputs)[:, None] == np.arange(len(trees)) % outputs) * 1.0
        found = np.array(splits, dtype=[("tree", np.intp), ("column", np.intp), ("threshold", float), ("mask", "u4")])
        owner = bundle[found["column"]]
        self._bundles = {
            number: _Bundle.of(*(found[field][owner == number] for field in ("tree", "column", "threshold", "mask")))
            for number in np.unique(owner).tolist()
        }

    @staticmethod
    def of(trained: Trained, bundle: Ints) -> "LeafMasks | None":
        """None for any model but featsift's own `gbdt` for numbers or classes."""
        return LeafMasks(trained, bundle) if isinstance(trained.fitted, GbdtModel) else None

    def decreases(self, x: Floats, measure: SumOverRows, shuffles: Ints, batch: int) -> Floats:
        found, every = np.zeros(self._count), np.arange(len(self._values))
        size = max(batch // (10 * len(every)), 1)
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            own = {number: bundle.masks(x, rows) for number, bundle in self._bundles.items()}
            # What the bundles before each one allow and what those after it allow make up what all the others allow.
            before, after = np.full((2, len(every), len(x[rows])), ALL_LEAVES, dtype=np.uint32)
            others = {}
            for number, bundle in self._bundles.items():
                others[number] = before[bundle.trees]
                before[bundle.trees] &= own[number]
            values = self._leaf_values(every, before)
            raw = self._adds_to @ values
            unshuffled = measure.loss(self._predictions(raw), rows)
            for number, bundle in reversed(self._bundles.items()):
                trees, usual = bundle.trees, values[bundle.trees]
                allowed = others[number] & after[trees]
                after[trees] &= own[number]
                for donors in shuffles[:, rows]:
                    change = self._leaf_values(trees, allowed & bundle.masks(x, donors)) - usual
                    shuffled = self._predictions(raw + self._adds_to[:, trees] @ change)
                    found[number] += measure.loss(shuffled, rows) - unshuffled
        return found / len(shuffles)

    def _leaf_values(self, trees: Ints, masks: Masks) -> Floats:
        # Subtracting 1 flips the lowest bit that is set and all below it, so this counts the bits below.
        leaves = np.bitwise_count(~masks & (masks - np.uint32(1)))
        return np.asarray(self._values.take(leaves + MOST_LEAVES * trees[:, None]))

    def _predictions(self, raw: Floats) -> Floats:
        """What `Trained.predict` gives, from the sums of the leaves' values."""
        predictions: Floats = self._trained.fitted.from_scores(raw)
        return self._trained.widened(predictions) if self._trained.classes else predictions


def _splits(node: dict[str, Any], leaves: list[float]) -> Iterator[tuple[int, float, int]]:
    """Each split's column, threshold, and mask for a row that turns right. Appends the leaves' values, left first."""
    if "leaf_value" in node:
        leaves.append(node["leaf_value"])
        return
    first = len(leaves)
    yield from _splits(node["left_child"], leaves)
    yield node["split_feature"], node["threshold"], ALL_LEAVES ^ (2 ** len(leaves) - 2**first)
    yield from _splits(node["right_child"], leaves)
