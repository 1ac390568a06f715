"""Shuffle columns under LightGBM's trees, without walking down them.

A tree's leaves are the bits of one integer, from left to right. Each split at which a row would turn right rules out
the leaves on its left, wherever the split is in the tree, and the row's leaf is the first that no split rules out.
The order of the splits does not matter, so each column gives one mask for each tree, and a shuffle replaces just that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints, Mask
from featsift.models.boosted_trees import BoostedTrees
from featsift.scoring.held_out import Trained
from featsift.scoring.measures import SumOverRows

Masks = NDArray[np.uint32]
# The model `gbdt` has fewer.
MOST_LEAVES = 32
ALL_LEAVES = 2**MOST_LEAVES - 1


@dataclass(frozen=True)
class _Node:
    """A split."""

    tree: int
    column: int
    mask: int  # the leaves that are left to a row that turns right
    described: dict[str, Any]  # as in LightGBM's JSON

    @property
    def cuts(self) -> list[float]:
        """The threshold, or the codes of the levels that turn left."""
        return [float(cut) for cut in str(self.described["threshold"]).split("||")]

    def turns_right(self, values: Floats) -> Mask:
        if self.described["decision_type"] == "==":
            return ~np.isin(values, self.cuts)
        # Where the training rows had no gap, LightGBM reads one as 0.
        gap_turns_right = (
            self.cuts[0] < 0 if self.described["missing_type"] == "None" else not self.described["default_left"]
        )
        return np.where(np.isnan(values), gap_turns_right, values > self.cuts[0])


@dataclass(frozen=True)
class _Bundle:
    """The splits on columns that are shuffled together."""

    trees: Ints  # those that have such a split
    # For each column: its index, sorted values that stand for all values up to them, and the trees' masks for those.
    tables: list[tuple[int, Floats, Masks]]

    @staticmethod
    def of(splits: Sequence[_Node]) -> "_Bundle":
        trees, tables = np.unique([split.tree for split in splits]), []
        for column in sorted({split.column for split in splits}):
            own = [split for split in splits if split.column == column]
            cuts = np.unique([cut for split in own for cut in split.cuts])
            is_text = own[0].described["decision_type"] == "=="
            values = np.append(np.arange(cuts[-1] + 1) if is_text else cuts, [np.inf, np.nan])
            table = np.full((len(trees), len(values)), ALL_LEAVES, dtype=np.uint32)
            for split in own:
                table[np.searchsorted(trees, split.tree), split.turns_right(values)] &= split.mask
            tables.append((column, values, table))
        return _Bundle(trees, tables)

    def masks(self, x: Floats, rows: Ints | slice) -> Masks:
        """Its trees x these rows."""
        each = (table.take(np.searchsorted(values, x[rows, column]), axis=1) for column, values, table in self.tables)
        masks = next(each)
        for other in each:
            masks &= other
        return masks


class LeafMasks:
    def __init__(self, trained: Trained, bundle: Ints) -> None:
        self._trained, self._count = trained, int(bundle.max()) + 1
        self._boosted: BoostedTrees = trained.fitted.trees
        trees = self._boosted.booster.dump_model(self._boosted.rounds)["tree_info"]
        self._values, splits = np.zeros((len(trees), MOST_LEAVES)), dict[int, list[_Node]]()
        for number, tree in enumerate(trees):
            leaves: list[float] = []
            for split in _splits(number, tree["tree_structure"], leaves):
                splits.setdefault(int(bundle[split.column]), []).append(split)
            self._values[number, : len(leaves)] = leaves
        # With many classes, the trees take turns among them.
        outputs = self._boosted.outputs
        self._adds_to = (np.arange(outputs)[:, None] == np.arange(len(trees)) % outputs) * self._boosted.unit
        self._bundles = {number: _Bundle.of(own) for number, own in sorted(splits.items())}

    @staticmethod
    def of(trained: Trained, bundle: Ints) -> "LeafMasks | None":
        """None for any model but featsift's own `gbdt` with a tree for each output."""
        trees = getattr(trained.fitted, "trees", None)
        return LeafMasks(trained, bundle) if type(trees) is BoostedTrees and trees.rounds else None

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
        predictions: Floats = self._trained.fitted.from_predictor(self._boosted.baseline + raw)
        return predictions


def _splits(tree: int, node: dict[str, Any], leaves: list[float]) -> Iterator[_Node]:
    """Appends the leaves' values, left first."""
    if "leaf_value" in node:
        leaves.append(node["leaf_value"])
        return
    first = len(leaves)
    yield from _splits(tree, node["left_child"], leaves)
    yield _Node(tree, node["split_feature"], ALL_LEAVES ^ (2 ** len(leaves) - 2**first), node)
    yield from _splits(tree, node["right_child"], leaves)
