"""Read a little of the table. The checks pick a few suspect columns from the profile, and make no pass of their own."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import batch_rows, batches
from featsift.dataset.rows import Rows
from featsift.dataset.sampling import stratified
from featsift.replay.encoding import Floats, Ints
from featsift.statistics.ties import best_first

# One check reads about this many values, but never fewer or more columns than these.
MOST_VALUES, FEWEST_SUSPECTS, MOST_SUSPECTS = 2_000_000, 10, 200
SAMPLE_ROWS = 20_000


def suspects(data: Dataset, suspicion: Floats) -> list[str]:
    """The columns whose suspicion is above 0, highest first, and no more than a check may read."""
    most = min(max(MOST_VALUES // len(data.rows), FEWEST_SUSPECTS), MOST_SUSPECTS)
    suspected = np.flatnonzero(suspicion > 0)
    return [data.columns[column] for column in suspected[best_first(suspicion[suspected])[:most]]]


def sample(data: Dataset) -> Ints:
    """The indices of about `SAMPLE_ROWS` of the dataset's rows, in order."""
    return stratified(data, np.arange(len(data.rows)), SAMPLE_ROWS)


def read(data: Dataset, names: Sequence[str], indices: Ints | slice = slice(None)) -> pl.DataFrame:
    """These columns of the table, on the dataset's rows or on those at `indices`, which must be in order."""
    if not names:
        return pl.DataFrame()
    rows = Rows(data.rows.index[indices])
    return pl.concat(batch.frame for batch in batches(data.table, names, rows, batch_rows(len(names))))
