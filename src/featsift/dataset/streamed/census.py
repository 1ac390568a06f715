"""One pass over the target, weight, group and time columns, which counts all that is later asked about the rows."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.gather import Batch, gather
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.streamed.parts import PartRule
from featsift.dataset.streamed.roles import Roles
from featsift.dataset.targets.base import NO_TARGET
from featsift.dataset.targets.registry import TARGETS
from featsift.reading.table import Table
from featsift.replay.encoding import column_type, present
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.centred import Centred
from featsift.statistics.indicators import Levels
from featsift.statistics.moments import Moments

# Counting a target's distinct values stops here, which is above the limit for classes.
MOST_COUNTED = 2000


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

    without_target: Ints  # for each of the target's columns, how many other rows were the first to lack it
    first: int
    last: int
    by_edge: Ints  # the rows from each of the table's edges to the next
    part_rows: Floats
    part_weights: Floats
    values: list[ValueCounts]  # of each of the target's columns
    moments: Moments | None  # of the target's values, unless they are classes

    @staticmethod
    def of(table: Table, accepted: RowRange, roles: Roles, rule: PartRule) -> "Census":
        summarise = partial(_census, np.array(table.edges), roles, rule)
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
            [mine.merge(theirs) for mine, theirs in zip(self.values, other.values, strict=True)],
            self.moments.merge(other.moments) if self.moments and other.moments else self.moments or other.moments,
        )

    def condensed(self, record: TargetRecord | None) -> Rows:
        """See `Rows.condensed`. Classes get a row each."""
        target = NO_TARGET if record is None else TARGETS[record.kind](np.empty(0), record)
        if target.has_indicators:
            codes = np.arange(target.classes)
            return Rows(codes, target.with_values(codes), self.values[0].table["weight"].to_numpy())
        if self.moments:
            target = target.with_moments(self.moments.centre, self.moments.products / self.moments.weight)
        count = len(target.values) or 1
        return Rows(np.arange(count), target, np.full(count, self.part_weights.sum() / count))


def _census(edges: Ints, roles: Roles, rule: PartRule, batch: Batch) -> Census:
    frame, rows, without_target = roles.usable(batch.frame, batch.rows.index)
    parts, moments = rule.parts(rows), None
    if roles.record and not roles.record.classes and len(rows):
        values = roles.with_target(frame, rows).target.values
        block = Centred.of(np.array(values.reshape(len(rows), -1), order="F"), rows.weights)
        moments = Moments.of(block, Levels.of(np.empty((len(rows), 0), dtype=bool), block.root))
    return Census(
        without_target,
        int(rows.index.min(initial=edges[-1])),
        int(rows.index.max(initial=0)),
        np.diff(np.searchsorted(rows.index, edges)),
        1.0 * np.bincount(parts, minlength=rule.count),
        1.0 * np.bincount(parts, rows.weights, minlength=rule.count),
        [ValueCounts.of(frame[name], rows.weights) for name in roles.targets],
        moments,
    )
