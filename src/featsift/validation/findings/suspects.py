"""Read a little of the table. The checks pick a few suspect columns from the profile, and make no pass of their own."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import leave_each_out
from featsift.dataset.gather import Batch, Partition, batch_rows, batches, partitions
from featsift.dataset.rows import Rows
from featsift.dataset.sampling import stratified
from featsift.execution.parallel import each
from featsift.reading.table import FrameTable, Table
from featsift.statistics.ties import best_first

# One check reads about this many values, but never fewer or more columns than these.
MOST_VALUES, FEWEST_SUSPECTS, MOST_SUSPECTS = 2_000_000, 10, 200
SAMPLE_ROWS = 20_000
# An excerpt has this many runs of rows, each of about this many values and within these counts of rows.
RUNS, RUN_VALUES, RUN_ROWS = 20, 1_000_000, (1000, 10_000)


def suspects(data: Dataset, suspicion: Floats) -> list[str]:
    """The columns whose suspicion is above 0, highest first, and no more than a check may read."""
    most = min(max(MOST_VALUES // len(data.rows), FEWEST_SUSPECTS), MOST_SUSPECTS)
    suspected = np.flatnonzero(suspicion > 0)
    return [data.columns[column] for column in suspected[best_first(suspicion[suspected])[:most]]]


def excerpt(data: Dataset) -> Dataset:
    """The rows that a check may look at one by one: all that are held, or evenly spaced runs of streamed ones."""
    if not data.rows.is_streamed:
        return data

    def read_runs() -> Dataset:
        runs = each(partial(_first_batch, data.table), partitions(data.table, data.rows, RUNS), "reading an excerpt")
        return in_one_table(data, runs)

    return data.remember("excerpt", read_runs)


def _first_batch(table: Table, partition: Partition) -> Batch:
    size = int(np.clip(RUN_VALUES // len(table.schema), *RUN_ROWS))
    return next(batches(table, list(table.schema), partition[0], size))


def in_one_table(data: Dataset, parts: Sequence[Batch]) -> Dataset:
    """These batches of the dataset as a dataset of their own, in memory and without folds."""
    rows, table = Rows.joined([part.rows for part in parts]), FrameTable(pl.concat(part.frame for part in parts))
    one_part = leave_each_out(np.zeros(len(rows), dtype=np.intp), 1)
    return data.changed(table=table, rows=rows.changed(index=np.arange(len(rows))), folds=one_part)


def sample(data: Dataset) -> Ints:
    """The indices of about `SAMPLE_ROWS` of the dataset's rows, in order."""
    return stratified(data, np.arange(len(data.rows)), SAMPLE_ROWS)


def read(data: Dataset, names: Sequence[str], indices: Ints | slice = slice(None)) -> pl.DataFrame:
    """These columns of the table, on the dataset's rows or on those at `indices`, which must be in order."""
    if not names:
        return pl.DataFrame()
    rows = Rows(data.rows.index[indices])
    return pl.concat(batch.frame for batch in batches(data.table, names, rows, batch_rows(len(names))))
