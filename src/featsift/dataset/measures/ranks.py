"""Spearman's measures: the linear ones, taken on ranks."""

from collections.abc import Callable
from dataclasses import astuple

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.blocks import in_blocks, whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.association import Association, with_target
from featsift.dataset.measures.correlations import Correlations
from featsift.execution.memory import fits_in_memory
from featsift.execution.parallel import stream
from featsift.execution.progress import working
from featsift.reading.table import FrameTable
from featsift.replay.encoding import as_floats
from featsift.statistics.centred import Centred, ratio
from featsift.statistics.ties import ranks


def ranked(data: Dataset) -> Dataset:
    """In memory, with ranks in place of the numbers, a numeric target's too."""
    rows = data.rows

    def rank(column: pl.Series) -> pl.Series:
        if column.name in data.categorical:
            return column
        return pl.Series(column.name, ranks(as_floats(column), rows.weights))

    table = FrameTable(pl.DataFrame(list(stream(rank, whole_columns(data)))))
    target = rows.target.ranked(rows.weights)
    return data.changed(table=table, rows=rows.changed(index=np.arange(len(rows)), target=target))


def rank_association(data: Dataset, linear: Callable[[Dataset], Association] = with_target) -> Association:
    """Of each column with the target, by a linear measure that is given the ranks."""

    def measure() -> Association:
        parts = []
        with working("ranking columns", len(data.columns)) as advance:
            for block in in_blocks(data, np.arange(len(data.columns))):
                parts.append(astuple(_block_association(ranked(data.at(block)), linear)))
                advance(len(block))
        return Association(*np.hstack(parts))

    return data.remember(("rank association", linear), measure)


def _block_association(data: Dataset, linear: Callable[[Dataset], Association]) -> Association:
    found = linear(data)
    if data.target.has_indicators or data.target.values.ndim > 1:
        return found
    # Where a column has gaps, a target that is one number is ranked afresh among the rows that are left.
    gappy = np.flatnonzero((found.count < len(data.rows)) & (found.trace > 0))
    for index, column in zip(gappy, whole_columns(data.at(gappy)), strict=True):
        values = as_floats(column)
        present = np.flatnonzero(~np.isnan(values))
        weights = data.rows.take(present).weights
        pair = Centred.of(
            np.column_stack([values[present], ranks(data.target.values[present], weights)]), weights
        ).values
        products = pair.T @ pair
        found.trace[index] = ratio(products[0, 1] ** 2, products[0, 0] * products[1, 1])
    return found


class RankCorrelations:
    """As `Correlations`, with each number ranked among its own column's present values."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        self._whole = Correlations(ranked(data)) if fits_in_memory(len(data.rows) * len(data.columns)) else None

    def between(self, some: Ints, others: Ints) -> Floats:
        if self._whole is not None:
            return self._whole.between(some, others)
        across = in_blocks(self._data, others)
        return np.block([[self._by_itself(one, other) for other in across] for one in in_blocks(self._data, some)])

    def _by_itself(self, some: Ints, others: Ints) -> Floats:
        both = np.union1d(some, others)
        return Correlations(ranked(self._data.at(both))).between(
            np.searchsorted(both, some), np.searchsorted(both, others)
        )
