"""Read a little of the table. The checks pick a few suspect columns from the profile, and make no pass of their own."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds
from featsift.dataset.gather import Batch, Partition, batch_rows, batches, partitions
from featsift.dataset.rows import Rows
from featsift.dataset.sampling import stratified
from featsift.execution.parallel import each
from featsift.reading.table import FrameTable, Table
from featsift.replay.encoding import column_type
from featsift.schemas.spec import Spec
from featsift.statistics.centred import ratio
from featsift.statistics.ties import best_first

# One check reads about this many values, but never fewer or more columns than these.
MOST_VALUES, FEWEST_SUSPECTS, MOST_SUSPECTS = 2_000_000, 10, 200
SAMPLE_ROWS = 20_000
MOST_LABELS_OF_A_KIND = 25
# An excerpt has this many runs of rows, each of about this many values and within these counts of rows.
RUNS, RUN_VALUES, RUN_ROWS = 20, 1_000_000, (1000, 10_000)

Leak = tuple[str, str]  # a column, and how it gives the target away


def has_calendar(spec: Spec) -> bool:
    return any(step.method == "calendar" for step in spec.steps)


def looks_at_target(spec: Spec) -> bool:
    return bool(spec.evaluate) or any(None not in step.serves for step in spec.steps)


def suspects(data: Dataset, suspicion: Floats, most: int | None = None) -> list[str]:
    """The columns whose suspicion is above 0, highest first, and by default no more than a check may read."""
    suspected = np.flatnonzero(suspicion > 0)
    highest = suspected[best_first(suspicion[suspected])]
    return [data.columns[column] for column in highest[: most or most_suspects(data)]]


def most_suspects(data: Dataset) -> int:
    return min(max(MOST_VALUES // len(data.rows), FEWEST_SUSPECTS), MOST_SUSPECTS)


def excerpt(data: Dataset) -> Dataset:
    """The rows that a check may look at one by one: all that are held, or evenly spaced runs of streamed ones."""
    if not data.rows.is_streamed:
        return data

    def read_runs() -> Dataset:
        runs = each(partial(_first_batch, data.table), partitions(data.table, data.rows, RUNS), "reading an excerpt")
        return in_one_table(data, runs)

    # The runs hold every column of the table, so one reading serves any of its columns.
    runs = data.cache.get(("excerpt", tuple(data.table.schema)), (), read_runs)
    return runs.only(data.columns)


def _first_batch(table: Table, partition: Partition) -> Batch:
    size = int(np.clip(RUN_VALUES // len(table.schema), *RUN_ROWS))
    return next(batches(table, list(table.schema), partition[0], size))


def in_one_table(data: Dataset, parts: Sequence[Batch]) -> Dataset:
    """These batches of the dataset as a dataset of their own, in memory and without folds."""
    rows, table = Rows.joined([part.rows for part in parts]), FrameTable(pl.concat(part.frame for part in parts))
    return data.changed(table=table, rows=rows.changed(index=np.arange(len(rows))), folds=Folds.undivided(len(rows)))


def sample(data: Dataset) -> Ints:
    """The indices of about `SAMPLE_ROWS` of the dataset's rows, in order."""
    return stratified(data, distinct_rows(data), SAMPLE_ROWS)


def distinct_rows(data: Dataset) -> Ints:
    """The indices of the dataset's rows, with a row that stands for several cases only once."""
    return np.flatnonzero(np.diff(data.rows.index, prepend=-1))


def read(data: Dataset, names: Sequence[str], indices: Ints | slice = slice(None)) -> pl.DataFrame:
    """These columns of the table, on the dataset's rows or on those at `indices`, which must be in order."""
    if not names:
        return pl.DataFrame()
    rows = Rows(data.rows.index[indices])
    return pl.concat(batch.frame for batch in batches(data.table, names, rows, batch_rows(len(names))))


def label_columns(data: Dataset, spec: Spec, fewest_levels: int) -> list[str]:
    """The columns that may name a subject: those in `ids`, text, whole numbers, and those in `ignore`."""
    schema, names, text = data.table.schema, [], []
    if data.columns and not data.table.is_sparse:
        counts, profile = data.level_counts(data.columns).columns, data.profile.take(data.layout.starts)
        text = [name for name in data.columns if name in data.categorical and len(counts[name]) >= fewest_levels]
        text.sort(key=lambda name: -len(counts[name]))
        whole = (np.floor(profile.low) == profile.low) & (np.floor(profile.high) == profile.high)
        whole &= ~data.layout.categorical & (profile.high - profile.low >= fewest_levels - 1)
        # Ids spread evenly over their range, which makes this a third. For most amounts it is far less.
        spread = ratio(profile.variance, (profile.high - profile.mean) * (profile.mean - profile.low))
        names = [data.columns[column] for column in best_first(-np.abs(spread - 1 / 3)) if whole[column]]
    ids, ignored = (
        sorted(name for name in listed if column_type(schema[name]) in ("integer", "float", "text"))
        for listed in (spec.columns.ids, spec.columns.ignore)
    )
    ignored.sort(key=lambda name: column_type(schema[name]) == "float")
    return [*ids, *(name for some in (text, names, ignored) for name in some[:MOST_LABELS_OF_A_KIND])]
