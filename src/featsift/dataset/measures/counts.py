"""Count a dataset's rows by each column's bin and a label."""

from functools import partial

import numpy as np

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.dataset.measures.bins import CACHED_CELLS, Bins
from featsift.dataset.part_statistics import merged
from featsift.execution.parallel import stream
from featsift.statistics.counts import Counts
from featsift.statistics.sparse import column_of_each, stored_columns
from featsift.statistics.sums import Sums

# Up to this many bins, a byte each, are kept for a method that counts again and again. More are read anew.
HELD_CELLS = 256_000_000


def evidence_per_weight(data: Dataset) -> float:
    """Scales weights to add up to Kish's effective number of rows, so that large weights do not look like more data."""
    weights = data.rows.weights
    return 1.0 if weights is None else float(weights.sum() / (weights @ weights))


def _tally(codes: Ints, sizes: Ints, labels: Ints, kinds: int, weights: Floats | None) -> Sums:
    step = max(CACHED_CELLS // len(labels), 1)
    parts = []
    for start in range(0, len(sizes), step):
        group = sizes[start : start + step]
        cell = codes[start : start + step] + labels * group.sum()
        cell[1:] += np.cumsum(group)[:-1, None]
        tiled = None if weights is None else np.tile(weights, len(group))
        parts.append(np.bincount(cell.ravel(), tiled, kinds * group.sum()).reshape(kinds, -1))
    return Sums(np.hstack(parts, dtype=np.float64).T)


def _tally_batch(bins: Bins, labels: Ints, kinds: int, batch: Batch) -> Sums:
    return _tally(bins.encode(batch.frame), bins.sizes, labels[batch.indices], kinds, batch.rows.weights)


def _tally_sparse(matrix: Sparse, bins: Bins, labels: Ints, kinds: int, weights: Floats) -> Floats:
    """Bins the stored values. What that leaves of each label's rows goes to the bin of 0."""
    starts, column, label = np.cumsum(bins.sizes) - bins.sizes, column_of_each(matrix), labels[matrix.indices]
    edges = [bins.edges[name] for name in bins.columns]
    codes = [own.searchsorted(values, "right") for own, (_, values) in zip(edges, stored_columns(matrix), strict=True)]

    def by_label(index: Ints, size: int, weight: Floats | None) -> Floats:
        return np.bincount(index * kinds + label, weight, size * kinds).reshape(size, kinds) * 1.0

    table = by_label(starts[column] + np.concatenate(codes), bins.sizes.sum(), weights[matrix.indices])
    rest = np.bincount(labels, weights) - by_label(column, len(edges), weights[matrix.indices])
    # Rounding must not leave a trace of weight where there is no row.
    has_zeros = by_label(column, len(edges), None) < np.bincount(labels)
    table[starts + [own.searchsorted(0.0, "right") for own in edges]] += np.maximum(rest, 0.0) * has_zeros
    return table


def count(data: Dataset, bins: Bins, labels: Ints) -> Counts:
    """In one pass. `labels` are codes from 0, one for each row."""
    labels = labels.astype(np.intp)
    kinds = int(labels.max()) + 1
    if data.sparse is None:
        table = data.gather(partial(_tally_batch, bins, labels, kinds), "counting bins").values
    else:
        table = _tally_sparse(data.sparse, bins, labels, kinds, data.rows.weights_or_ones)
    return Counts(table * evidence_per_weight(data), bins.sizes)


class Recounter:
    """Counts against one labelling after another, and bins the rows only once where they fit."""

    def __init__(self, data: Dataset, bins: Bins) -> None:
        self._data, self._bins = data, bins
        self._held: list[tuple[Ints, slice]] = []
        if len(data.rows) * len(data.columns) <= HELD_CELLS:
            self._held = list(stream(lambda batch: (bins.encode(batch.frame), batch.indices), data.batches()))

    def column(self, index: int) -> Ints:
        """Each row's bin."""
        if self._held:
            parts = [codes[index] for codes, _ in self._held]
        else:
            one = self._data.only([self._data.columns[index]])
            parts = [self._bins.only(one.columns).encode(batch.frame)[0] for batch in one.batches()]
        return np.concatenate(parts, dtype=np.intp)

    def count(self, labels: Ints) -> Counts:
        data, sizes, kinds = self._data, self._bins.sizes, int(labels.max()) + 1
        if not self._held:
            return count(data, self._bins, labels)

        def tally(held: tuple[Ints, slice]) -> Sums:
            codes, indices = held
            return _tally(codes, sizes, labels[indices], kinds, data.rows.take(indices).weights)

        return Counts(merged(stream(tally, self._held, len(self._held))).values * evidence_per_weight(data), sizes)
