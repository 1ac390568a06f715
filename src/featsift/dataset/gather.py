"""One pass over a table: each batch is summarised on its own, and the summaries merge in order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Protocol, Self, TypeVar

import numpy as np
import polars as pl

from featsift.dataset.rows import Rows
from featsift.execution.parallel import cluster, stream
from featsift.execution.progress import Advance, working
from featsift.reading.table import Table

BATCH_CELLS = 3_000_000
FEWEST_BATCH_ROWS = 1024


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    rows: Rows
    indices: slice  # where these rows stand among all the rows of the pass


def batch_rows(width: int) -> int:
    return max(BATCH_CELLS // max(width, 1), FEWEST_BATCH_ROWS)


def batches(table: Table, columns: Sequence[str], rows: Rows, size: int, offset: int = 0) -> Iterator[Batch]:
    """The given rows of the table, in order. `offset` is the index of the first of them."""
    first, done = int(rows.index[0]), 0
    for frame in table.batches(columns, size, first, int(rows.index[-1]) + 1):
        height = frame.height
        upto = int(np.searchsorted(rows.index, first + height))
        if upto > done:
            part = rows.take(slice(done, upto))
            chosen = frame if len(part) == height else frame[part.index - first]
            yield Batch(chosen, part, slice(offset + done, offset + upto))
        first, done = first + height, upto


def gather(
    table: Table, columns: Sequence[str], rows: Rows, summarise: Callable[[Batch], Summary], label: str, width: int
) -> Summary:
    """`summarise` must pickle, and hold no rows. `width` is about how many numbers it makes of one row."""
    work = partial(_summaries, table, columns, summarise, batch_rows(width))
    with working(label, len(rows)) as advance:
        remote = None
        if workers := cluster.get():
            remote = workers.map(partial(_partition_summary, work), _partitions(rows, len(workers.worker_threads())))
        return _merged(remote or work(rows, 0), advance)


def _summaries(
    table: Table, columns: Sequence[str], summarise: Callable[[Batch], Summary], size: int, rows: Rows, offset: int
) -> Iterator[tuple[int, Summary]]:
    """Each batch's row count and summary."""
    return stream(
        lambda batch: (len(batch.rows), summarise(batch)),
        batches(table, columns, rows, size, offset),
        most=-(-len(rows) // size),
    )


def _partitions(rows: Rows, count: int) -> list[tuple[Rows, int]]:
    """Runs of rows with their offsets. They are few, because each may have to decode a row group from its start."""
    edges = np.unique(np.linspace(0, len(rows), count + 1).astype(int)).tolist()
    return [(rows.take(slice(start, stop)), start) for start, stop in pairwise(edges)]


def _partition_summary(
    work: Callable[[Rows, int], Iterator[tuple[int, Summary]]], partition: tuple[Rows, int]
) -> tuple[int, Summary]:
    return len(partition[0]), _merged(work(*partition), lambda _: None)


def _merged(summaries: Iterator[tuple[int, Summary]], advance: Advance) -> Summary:
    total: Summary | None = None
    for count, summary in summaries:
        total = summary if total is None else total.merge(summary)
        advance(count)
    assert total is not None, "a pass needs at least one row"
    return total
