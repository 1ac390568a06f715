"""Bounded samples of the rows, for work whose cost must not grow with the table."""

import numpy as np
import polars as pl

from featsift.arrays import Ints
from featsift.dataset.dataset import Dataset
from featsift.reading.sparse_table import SparseTable
from featsift.reading.table import FrameTable, Table

# A class is never thinned below this many rows, or below an equal share of a sample that is too small for that.
FEWEST_OF_A_CLASS = 50


def stratified(data: Dataset, among: Ints, most: int) -> Ints:
    """About `most` of these rows, ascending, with the classes in proportion except that no rare one is lost."""
    if len(among) <= most:
        return among
    shuffled = np.random.default_rng(data.seed).permutation(among)
    strata = np.zeros(len(among), dtype=np.intp) if data.target.strata is None else data.target.strata[shuffled]
    sizes = np.bincount(strata)
    wanted = np.maximum(sizes * most // len(among), min(FEWEST_OF_A_CLASS, most // len(sizes)))
    order = np.argsort(strata, kind="stable")
    position = np.arange(len(among)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(shuffled[order[position < np.repeat(wanted, sizes)]])


def each_row_once(data: Dataset) -> Dataset:
    """Without the repeats of a row that stands for several cases. Only then can an id be told from a category."""
    if data.rows.is_streamed or (is_first := np.diff(data.rows.index, prepend=-1) > 0).all():
        return data
    return data.subset(np.flatnonzero(is_first))


def in_memory(data: Dataset) -> Dataset:
    """The same rows, read once and kept, so that later passes need not go through the whole table."""
    names = [*data.columns, *(name for name in data.dates if name not in data.columns)]
    if isinstance(data.table, SparseTable):
        table: Table = data.table.take(names, data.rows.index)
    else:
        table = FrameTable(pl.concat([batch.frame for batch in data.only(names).batches()]))
    return data.changed(table=table, rows=data.rows.changed(index=np.arange(len(data.rows))))
