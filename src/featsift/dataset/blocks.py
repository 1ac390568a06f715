"""Whole columns, a few at a time, for the statistics that must sort them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from featsift.arrays import Ints
from featsift.dataset.dataset import Dataset

BLOCK_CELLS = 16_000_000


def sampled(data: Dataset, most: int | None) -> Dataset:
    """At most this many rows, drawn by index, so that neither values nor batches have a say."""
    if most is None or most >= len(data.rows):
        return data
    return data.subset(np.random.default_rng(data.seed).choice(len(data.rows), most, replace=False))


def in_blocks(data: Dataset, columns: Ints) -> list[Ints]:
    width = max(BLOCK_CELLS // len(data.rows), 1)
    return [columns[start : start + width] for start in range(0, len(columns), width)]


def whole_columns(data: Dataset) -> Iterator[pl.Series]:
    """Each column on the dataset's rows, with only one block of them in memory."""
    for block in in_blocks(data, np.arange(len(data.columns))):
        part = data.at(block)
        yield from pl.concat([batch.frame for batch in part.batches()]).iter_columns()
