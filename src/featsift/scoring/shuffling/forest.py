"""Shuffle columns under a forest, without predicting every row again for each column."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.scoring.held_out import Trained
from featsift.scoring.measures import SumOverRows


@dataclass(frozen=True)
class ForestNodes:
    """All trees' nodes, end to end.

    A shuffle changes a tree's answer for a row only from the first node where the donor's value turns the other way.
    Walking on from just those nodes costs the same for ten columns as for ten thousand.
    """

    roots: Ints
    encoded_column: Ints  # negative at a leaf
    threshold: Floats
    children: Ints  # nodes x (left, right)
    value: Floats  # nodes x targets, divided by the number of trees

    @staticmethod
    def of(trained: Trained) -> "ForestNodes | None":
        if trained.model != "forest":
            return None
        model, is_scaled = trained.fitted, hasattr(trained.fitted, "regressor_")
        trees = [one.tree_ for one in getattr(model.regressor_ if is_scaled else model, "estimators_", [])]
        if not trees:
            return None
        sizes = np.array([tree.node_count for tree in trees])
        roots = np.cumsum(sizes) - sizes
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree in trees])
        value = np.vstack([tree.value[:, 0] for tree in trees])
        return ForestNodes(
            roots,
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            children + np.repeat(roots, sizes)[:, None],
            (model.transformer_.inverse_transform(value) if is_scaled else trained.widened(value)) / len(trees),
        )

    def decreases(self, x: Floats, measure: SumOverRows, bundle: Ints, donors: Ints, batch: int) -> Floats:
        count, targets, trees = int(bundle.max()) + 1, self.value.shape[1], len(self.roots)
        found, size = np.zeros(count), max(batch // (max(count, 10 * trees) * targets), 1)
        for start in range(0, len(x), size):
            rows = slice(start, start + size)
            height = len(x[rows])
            # A row's own values, then its donor's.
            values = np.hstack([x[rows], x[donors[rows]]]).ravel()
            row = np.repeat(np.arange(height), trees)
            leaf, walk, shuffled, node = self._forks(values, row * 2 * len(bundle), bundle)
            reached = self._leaves(values, row[walk] * 2 * len(bundle), bundle, shuffled, node)
            entry, change = shuffled * height + row[walk], self.value[reached] - self.value[leaf[walk]]
            shift = np.column_stack([np.bincount(entry, one, count * height) for one in change.T])
            predicted = self.value[leaf].reshape(height, trees, targets).sum(axis=1)
            touched = np.unique(shuffled)
            changed = predicted + shift.reshape(count, height, targets)[touched]
            found[touched] += measure.loss(changed, rows) - measure.loss(predicted, rows)
        return found

    def _forks(self, values: Floats, offset: Ints, bundle: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Walk each row down each tree. Gives each walk's leaf, then each first fork's walk, bundle and other way."""
        leaf = np.resize(self.roots, len(offset))
        walk = np.flatnonzero(self.encoded_column[leaf] >= 0)
        forks = [np.empty((3, 0), dtype=np.intp)]
        while walk.size:
            node = leaf[walk]
            encoded_column, threshold = self.encoded_column[node], self.threshold[node]
            own, donor = ((values[offset[walk] + encoded_column + half] > threshold) * 1 for half in (0, len(bundle)))
            parts = np.flatnonzero(own != donor)
            forks.append(
                np.array([walk[parts], bundle[encoded_column[parts]], self.children[node[parts], donor[parts]]])
            )
            leaf[walk] = node = self.children[node, own]
            walk = walk[self.encoded_column[node] >= 0]
        every = np.hstack(forks)
        walk, shuffled, node = every[:, np.unique(every[0] * len(bundle) + every[1], return_index=True)[1]]
        return leaf, walk, shuffled, node

    def _leaves(self, values: Floats, offset: Ints, bundle: Ints, shuffled: Ints, node: Ints) -> Ints:
        """Walk on from these nodes, each walk with the donor's values for its own shuffled bundle."""
        leaf = node.copy()
        walk = np.flatnonzero(self.encoded_column[leaf] >= 0)
        while walk.size:
            node = leaf[walk]
            encoded_column = self.encoded_column[node]
            value = values[offset[walk] + encoded_column + len(bundle) * (bundle[encoded_column] == shuffled[walk])]
            leaf[walk] = node = self.children[node, (value > self.threshold[node]) * 1]
            walk = walk[self.encoded_column[node] >= 0]
        return leaf
