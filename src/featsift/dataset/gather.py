"""Passes over a table. Each batch is worked on by itself, here or on a cluster, and the results keep their order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from featsift.dataset.rows import Rows
from featsift.execution.parallel import Result, cluster, stream
from featsift.execution.progress import Advance, working
from featsift.reading.table import Table
from featsift.replay.encoding import pick

BATCH_CELLS = 3_000_000
FEWEST_BATCH_ROWS = 1024
# Summarising a row takes about this many numbers besides its columns: its index, target, weight, fold, loss and copies.
NUMBERS_FOR_A_ROW = 16
# More partitions lose less work with a worker, and fewer send fewer summaries back.
PARTITIONS_FOR_A_THREAD = 2


class Mergeable(Protocol):
    def merge(self, other: Self) -> Self: ...


Summary = TypeVar("Summary", bound=Mergeable)


class RowSource(Protocol):
    """Which rows of a table a pass visits."""

    def __len__(self) -> int: ...

    @property
    def role_columns(self) -> Sequence[str]:
        """Those that `in_frame` needs."""

    @property
    def span(self) -> tuple[int, int]:
        """Row numbers in the table: the first, and one past the last."""

    def between(self, start: int, stop: int) -> "RowSource":
        """Those from one of the table's `edges` to another."""

    def in_frame(self, frame: pl.DataFrame, first: int) -> Rows:
        """Those in a frame that starts at the table's row `first`."""


Partition = tuple[RowSource, int]  # some rows, and where the first of them stands among all the rows of the pass


@dataclass(frozen=True)
class Batch:
    frame: pl.DataFrame
    rows: Rows
    indices: slice  # where these rows stand among all the rows of the pass


def batch_rows(width: int) -> int:
    return max(BATCH_CELLS // max(width, 1), FEWEST_BATCH_ROWS)


def batches(table: Table, columns: Sequence[str], rows: RowSource, size: int, offset: int = 0) -> Iterator[Batch]:
    """The given rows of the table, in order. `offset` is the index of the first of them."""
    (first, stop), extra = rows.span, [name for name in rows.role_columns if name not in columns]
    for frame in table.batches([*columns, *extra], size, first, stop):
        part = rows.in_frame(frame, first)
        chosen, count = pick(frame, columns) if extra else frame, len(part)
        if count == frame.height and (np.diff(part.index) == 1).all():
            yield Batch(chosen, part, slice(offset, offset + count))
        else:
            # Rows that stand for several cases are repeated, so one frame can make several batches.
            for start in range(0, count, size):
                some = part.take(slice(start, start + size))
                indices = slice(offset + start, offset + start + len(some))
                yield Batch(chosen[some.index - first] if columns else chosen, some, indices)
        first, offset = first + frame.height, offset + count


def partitions(table: Table, rows: RowSource, most: int) -> list[Partition]:
    """Runs of about equal length, cut at the table's edges."""
    edges = np.array(table.edges)
    if most < len(edges):
        wanted = np.linspace(*rows.span, most + 1)[1:-1]
        nearest = np.searchsorted((edges[1:] + edges[:-1]) / 2, wanted)
        edges = np.unique([0, *edges[nearest], table.rows])
    parts = [part for start, stop in pairwise(edges.tolist()) if len(part := rows.between(start, stop))]
    return list(zip(parts, accumulate(map(len, parts), initial=0), strict=False))


def gather(
    table: Table, columns: Sequence[str], rows: RowSource, summarise: Callable[[Batch], Summary], label: str, width: int
) -> Summary:
    """Merges every batch's summary. `summarise` must pickle. `width` is about how many numbers it makes of one row."""
    work = partial(_summaries, table, columns, summarise, batch_rows(width + NUMBERS_FOR_A_ROW))
    with working(label, len(rows)) as advance:
        remote = None
        if workers := cluster.get():
            most = PARTITIONS_FOR_A_THREAD * len(workers.worker_threads())
            remote = workers.map(partial(_partition_summary, work), partitions(table, rows, most))
        return _merged(remote or work(rows, 0), advance)


def collect(
    table: Table, columns: Sequence[str], rows: RowSource, work: Callable[[Batch], Result], label: str, width: int
) -> list[Result]:
    """As `gather`, for small results that do not merge."""
    return gather(table, columns, rows, partial(_Results.of, work), label, width).items


class _Results(NamedTuple):
    items: list[Any]

    @staticmethod
    def of(work: Callable[[Batch], Any], batch: Batch) -> "_Results":
        return _Results([work(batch)])

    def merge(self, other: "_Results") -> "_Results":
        return _Results(self.items + other.items)


def for_each_batch(
    table: Table, columns: Sequence[str], rows: RowSource, work: Callable[[Batch], Result]
) -> Iterator[Result]:
    """For results that may be as large as their batch. A cluster sends them back a row group at a time."""
    if workers := cluster.get():
        remote = workers.map(partial(_partition_results, table, columns, work), partitions(table, rows, table.rows))
        if remote:
            return chain.from_iterable(remote)
    return map(work, batches(table, columns, rows, batch_rows(len(columns))))


def _partition_results(
    table: Table, columns: Sequence[str], work: Callable[[Batch], Result], partition: Partition
) -> list[Result]:
    return [work(batch) for batch in batches(table, columns, partition[0], batch_rows(len(columns)), partition[1])]


def _summaries(
    table: Table, columns: Sequence[str], summarise: Callable[[Batch], Summary], size: int, rows: RowSource, offset: int
) -> Iterator[tuple[int, Summary]]:
    """Each batch's row count and summary."""
    return stream(
        lambda batch: (len(batch.rows), summarise(batch)),
        batches(table, columns, rows, size, offset),
        most=-(-len(rows) // size),
    )


def _partition_summary(
    work: Callable[[RowSource, int], Iterator[tuple[int, Summary]]], partition: Partition
) -> tuple[int, Summary]:
    return len(partition[0]), _merged(work(*partition), lambda _: None)


def _merged(summaries: Iterator[tuple[int, Summary]], advance: Advance) -> Summary:
    total: Summary | None = None
    for count, summary in summaries:
        total = summary if total is None else total.merge(summary)
        advance(count)
    assert total is not None, "a pass needs at least one row"
    return total
