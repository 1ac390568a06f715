"""Spearman's measures: the linear ones, taken on ranks."""

from dataclasses import astuple, replace

import numpy as np
import polars as pl

from featsift.dataset.blocks import in_blocks, whole_columns
from featsift.dataset.cache import Cache
from featsift.dataset.dataset import Dataset, fits_in_memory
from featsift.dataset.measures.association import Association, with_target
from featsift.dataset.measures.correlations import Correlations
from featsift.execution.parallel import stream
from featsift.execution.progress import working
from featsift.reading.table import FrameTable
from featsift.replay.encoding import Floats, Ints, as_floats
from featsift.statistics.centred import Centred, ratio


def ranks(values: Floats, weights: Floats | None = None) -> Floats:
    """The weight below each value plus half of its own, so equal values share a rank. NaN stays."""
    distinct, index = np.unique(values, return_inverse=True)
    mass = np.bincount(index, weights)
    return np.where(np.isnan(distinct), np.nan, np.cumsum(mass) - mass / 2)[index]


def ranked(data: Dataset) -> Dataset:
    """In memory, with ranks in place of the numbers, a numeric target's too."""
    rows = data.rows

    def rank(column: pl.Series) -> pl.Series:
        if column.name in data.categorical:
            return column
        return pl.Series(column.name, ranks(as_floats(column), rows.weights))

    y = rows.y if rows.y is None or rows.classes else ranks(rows.y, rows.weights)
    cache = Cache()
    cache.put("folds", (), data.folds)
    table = FrameTable(pl.DataFrame(list(stream(rank, whole_columns(data)))))
    return replace(data, table=table, rows=replace(rows, index=np.arange(len(rows)), y=y), cache=cache)


def _part(data: Dataset, columns: Ints) -> Dataset:
    return ranked(data.only(data.columns[column] for column in columns))


def rank_association(data: Dataset) -> Association:
    """Of each column with the target."""

    def measure() -> Association:
        parts = []
        with working("ranking columns", len(data.columns)) as advance:
            for block in in_blocks(data, np.arange(len(data.columns))):
                parts.append(astuple(_block_association(_part(data, block))))
                advance(len(block))
        return Association(*np.hstack(parts))

    return data.remember("rank association", measure)


def _block_association(data: Dataset) -> Association:
    found = with_target(data)
    if data.rows.classes:
        return found
    # Where a column has gaps, the target is ranked afresh among the rows that are left.
    gappy = np.flatnonzero((found.count < len(data.rows)) & (found.trace > 0))
    for index, column in zip(gappy, whole_columns(data.only(data.columns[one] for one in gappy)), strict=True):
        values = as_floats(column)
        present = np.flatnonzero(~np.isnan(values))
        weights = data.rows.take(present).weights
        pair = Centred.of(np.column_stack([values[present], ranks(data.y[present], weights)]), weights).values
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
        return Correlations(_part(self._data, both)).between(np.searchsorted(both, some), np.searchsorted(both, others))
