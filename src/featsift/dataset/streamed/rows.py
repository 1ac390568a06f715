"""Rows and folds that stand in for the held ones. Work that needs an array for all rows still gets it, by a pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from featsift.arrays import Floats, Ints
from featsift.dataset.folds import Folds, forward_in_time, leave_each_out
from featsift.dataset.gather import Batch, collect
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.streamed.census import Census
from featsift.dataset.streamed.parts import PartRule
from featsift.dataset.streamed.roles import Roles
from featsift.dataset.targets.base import NO_TARGET, Target
from featsift.dataset.targets.registry import TARGETS
from featsift.lazy import lazy
from featsift.reading.table import Table
from featsift.replay.encoding import pick

# Up to this many rows are fetched by a pass of their own. For more, all the rows are read and kept.
MOST_FETCHED = 2_000_000


@dataclass(frozen=True)
class _RoleReader:
    """The usable rows of a range. This is all that a worker needs to find them and their targets."""

    accepted: RowRange
    roles: Roles
    edges: Ints
    before: Ints  # how many usable rows of the table come before each edge

    def __len__(self) -> int:
        # Beyond the first and the last usable row there are none, so the edges around the range serve for its ends.
        start = np.searchsorted(self.edges, self.accepted.start, side="right") - 1
        stop = np.searchsorted(self.edges, self.accepted.stop)
        return int(self.before[stop] - self.before[start]) if len(self.accepted) else 0

    @property
    def role_columns(self) -> Sequence[str]:
        return self.roles.columns

    @property
    def span(self) -> tuple[int, int]:
        return self.accepted.span

    def between(self, start: int, stop: int) -> "_RoleReader":
        return _RoleReader(self.accepted.between(start, stop), self.roles, self.edges, self.before)

    def in_frame(self, frame: pl.DataFrame, first: int) -> Rows:
        index, roles = self.accepted.in_frame(frame, first).index, pick(frame, self.roles.columns)
        roles, rows, _ = self.roles.usable(roles[index - first] if roles.height > len(index) else roles, index)
        return self.roles.with_target(roles, rows)


def _rows_at(indices: Ints | None, batch: Batch) -> Rows:
    """The batch's rows that stand at these indices among all the rows, or else all of them."""
    if indices is None:
        return batch.rows
    start, stop = np.searchsorted(indices, [batch.indices.start, batch.indices.stop])
    return batch.rows.take(indices[start:stop] - batch.indices.start)


class StreamedRows(Rows):
    __repr__ = object.__repr__

    def __init__(self, table: Table, accepted: RowRange, roles: Roles, census: Census) -> None:
        before = np.concatenate([[0], np.cumsum(census.by_edge)])
        usable = accepted.between(census.first, census.last + 1)
        self._table, self._census = table, census
        self._reader = _RoleReader(usable, roles, np.array(table.edges), before)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_table", "_census", "_reader")}

    def __len__(self) -> int:
        return len(self._reader)

    @lazy
    def held(self) -> Rows:
        return self._fetch(None)

    def _fetch(self, indices: Ints | None) -> Rows:
        # A pass has to read some column.
        columns = self.role_columns or list(self._table.schema)[:1]
        parts = collect(self._table, columns, self._reader, partial(_rows_at, indices), "reading the target", 8)
        return Rows.joined(parts)

    def take(self, indices: Ints | slice) -> Rows:
        if "held" in vars(self) or isinstance(indices, slice) or len(indices) > MOST_FETCHED:
            return self.held.take(indices)
        distinct, order = np.unique(indices, return_inverse=True)
        return self._fetch(distinct).take(order)

    def changed(self, **changes: Any) -> Rows:
        return self.held.changed(**changes)

    @property
    def index(self) -> Ints:
        return self.held.index

    @lazy
    def target(self) -> Target:
        record = self._reader.roles.record
        return NO_TARGET if record is None else TARGETS[record.kind](self._target_values, record)

    def _target_values(self) -> NDArray[Any]:
        return self.held.target.values

    @property
    def weights(self) -> Floats | None:
        return self.held.weights if self.is_weighted else None

    @property
    def groups(self) -> Ints | None:
        return self.held.groups if self.is_grouped else None

    @property
    def time(self) -> Ints | None:
        return None if self._reader.roles.time is None else self.held.time

    @property
    def is_streamed(self) -> bool:
        return True

    @property
    def is_weighted(self) -> bool:
        return self._reader.roles.weight is not None

    @property
    def is_grouped(self) -> bool:
        return self._reader.roles.group is not None

    @property
    def weight(self) -> float:
        return float(self._census.part_weights.sum())

    @property
    def condensed(self) -> Rows:
        return self._census.condensed(self._reader.roles.record)

    @property
    def role_columns(self) -> Sequence[str]:
        return self._reader.role_columns

    @property
    def span(self) -> tuple[int, int]:
        return self._reader.span

    def between(self, start: int, stop: int) -> Any:
        return self._reader.between(start, stop)

    def in_frame(self, frame: pl.DataFrame, first: int) -> Rows:
        return self._reader.in_frame(frame, first)


class StreamedFolds(Folds):
    """A row's part follows from its number, group or time, wherever the row is read."""

    __repr__ = object.__repr__

    def __init__(self, rows: StreamedRows, census: Census, rule: PartRule) -> None:
        filled, count = np.flatnonzero(census.part_rows), rule.folds
        folds = (
            leave_each_out(filled, count) if rule.starts is None else forward_in_time(filled, count, rows.is_grouped)
        )
        vars(self).update(splits=folds.splits, count=count)
        self._rows, self._rule, self._totals = rows, rule, (census.part_rows, census.part_weights)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "part"}

    @lazy
    def part(self) -> Ints:
        return self._rule.parts(self._rows.held)

    def parts_of(self, rows: Rows, indices: Ints | slice) -> Ints:
        return self._rule.parts(rows)

    def totals(self, rows: Rows) -> tuple[Floats, Floats]:
        return self._totals
