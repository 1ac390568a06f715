"""One pass over the target, weight and group columns, which counts all that is later asked about the rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from featsift.dataset.folds import hashed_parts
from featsift.dataset.gather import Batch, gather
from featsift.dataset.rows import RowRange, Rows
from featsift.reading.table import Table
from featsift.replay.encoding import Floats, Ints, as_floats, as_levels, column_type, present
from featsift.statistics.centred import Centred
from featsift.statistics.profile import Profile

# Counting a target's distinct values stops here, which is above the limit for classes.
MOST_COUNTED = 2000


@dataclass(frozen=True)
class Roles:
    """The names of the columns."""

    target: str | None
    weight: str | None
    group: str | None

    @property
    def columns(self) -> list[str]:
        return [name for name in dict.fromkeys((self.target, self.weight, self.group)) if name is not None]

    def usable(self, frame: pl.DataFrame, index: Ints) -> tuple[pl.DataFrame, Rows]:
        """Those of these rows that have a target and a weight above 0. The target is left in the frame."""
        usable = np.ones(len(index), dtype=bool)
        if self.target is not None:
            usable &= present(frame[self.target]).is_not_null().to_numpy()
        if self.weight is not None:
            usable &= as_floats(frame[self.weight]) > 0
        if not usable.all():
            frame, index = frame.filter(usable), index[usable]
        weights = None if self.weight is None else as_floats(frame[self.weight])
        groups = None if self.group is None else as_levels(frame[self.group]).hash().to_numpy().view(np.intp)
        return frame, Rows(index, weights=weights, groups=groups)


@dataclass(frozen=True)
class ValueCounts:
    table: pl.DataFrame  # the columns `value`, `rows` and `weight`; past MOST_COUNTED, only the lowest and the highest

    @staticmethod
    def of(column: pl.Series, weights: Floats | None = None) -> "ValueCounts":
        values = present(column)
        values = values.cast(pl.String) if column_type(values.dtype) == "text" else values
        frame = values.to_frame("value").with_columns(
            rows=pl.lit(1, pl.Int64), weight=1.0 if weights is None else pl.Series(weights)
        )
        frame, head = frame.drop_nulls(), frame.head(5 * MOST_COUNTED).drop_nulls()
        if head["value"].n_unique() > MOST_COUNTED:
            # These are amounts, which are slow to count. A few of them and the two extremes say enough.
            frame = pl.concat([head, frame[[frame["value"].arg_min() or 0, frame["value"].arg_max() or 0]]])
        return ValueCounts._added_up(frame)

    def merge(self, other: "ValueCounts") -> "ValueCounts":
        return ValueCounts._added_up(pl.concat([self.table, other.table]))

    @staticmethod
    def _added_up(frame: pl.DataFrame) -> "ValueCounts":
        table = frame.group_by("value").sum().sort("value")
        half = MOST_COUNTED // 2
        return ValueCounts(table if table.height <= MOST_COUNTED else pl.concat([table.head(half), table.tail(half)]))

    def column(self, name: str, most: int) -> pl.Series:
        """Each value as often as it occurs, up to `most` times."""
        return (
            self.table["value"]
            .gather(np.repeat(np.arange(self.table.height), self.table["rows"].clip(0, most)))
            .alias(name)
        )


def count_values(table: Table, name: str) -> ValueCounts:
    return gather(table, [name], RowRange(0, table.rows), _value_counts, "reading the target", 4)


def _value_counts(batch: Batch) -> ValueCounts:
    return ValueCounts.of(batch.frame.to_series())


@dataclass(frozen=True)
class Census:
    """Of the rows that have a target and a weight above 0."""

    without_target: int  # how many other rows lack a target
    first: int
    last: int
    by_edge: Ints  # the rows from each of the table's edges to the next
    part_rows: Floats
    part_weights: Floats
    values: ValueCounts | None  # of the target
    profile: Profile | None  # of a target that is a number

    @staticmethod
    def of(table: Table, accepted: RowRange, roles: Roles, folds: int, seed: int) -> "Census":
        summarise = partial(_census, np.array(table.edges), roles, folds, seed)
        # A pass has to read some column.
        return gather(table, roles.columns or list(table.schema)[:1], accepted, summarise, "counting rows", 8)

    def merge(self, other: "Census") -> "Census":
        return Census(
            self.without_target + other.without_target,
            min(self.first, other.first),
            max(self.last, other.last),
            self.by_edge + other.by_edge,
            self.part_rows + other.part_rows,
            self.part_weights + other.part_weights,
            self.values and other.values and self.values.merge(other.values),
            self.profile.merge(other.profile) if self.profile and other.profile else self.profile or other.profile,
        )


def _census(edges: Ints, roles: Roles, folds: int, seed: int, batch: Batch) -> Census:
    frame, rows = roles.usable(batch.frame, batch.rows.index)
    parts, without_target, values, profile = hashed_parts(rows, folds, seed), 0, None, None
    if roles.target is not None:
        target = frame[roles.target]
        without_target, values = present(batch.frame[roles.target]).null_count(), ValueCounts.of(target, rows.weights)
        if len(rows) and column_type(target.dtype) != "text":
            profile = Profile.of(Centred.of(np.array(as_floats(target)[:, None], order="F"), rows.weights), 1)
    return Census(
        without_target,
        int(rows.index.min(initial=edges[-1])),
        int(rows.index.max(initial=0)),
        np.diff(np.searchsorted(rows.index, edges)),
        1.0 * np.bincount(parts, minlength=folds),
        1.0 * np.bincount(parts, rows.weights, minlength=folds),
        values,
        profile,
    )
