"""Find the columns that cannot be features as they are, whatever the method."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice

import numpy as np
import polars as pl

from featsift.arrays import Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.dataset.levels import MOST_LEVELS
from featsift.dataset.targets.outcomes import outcomes
from featsift.errors import InputError, quoted
from featsift.replay.encoding import Level, as_levels, column_type
from featsift.replay.rules import LONGEST_LEVEL
from featsift.validation.explained import as_series, explained_by

# In fewer rows than this, a column may well count up by chance.
FEWEST_COUNTED_ROWS = 5
# Text is like an id where it has this many levels for each value. Below this many values, it takes no repeat at all.
NEARLY_UNIQUE, FEWEST_NEARLY_UNIQUE = 0.8, 30
# One value with blanks is a tick box if that value is 1 or true, or else if this share of the rows is blank.
BLANK_SHARE = 0.1
AGES, YEARS = (0, 125), (1500, 2200)
# The target follows a column where it differs among this many ranges of it, with a p-value below the second.
TESTED_RANGES, BY_CHANCE = 5, 0.001
OVERRIDE = "list it in columns.ids to carry it, or in columns.keep to keep it"


def not_values(data: Dataset) -> dict[str, str]:
    """Dates, nested values and text that is an id or is too long, with the reason for each."""
    reasons = {}
    for name in data.columns:
        kind = column_type(data.table.schema[name])
        if kind in ("temporal", "nested") and name not in data.categorical and name not in data.keep:
            what = "a date or time" if kind == "temporal" else "nested or binary values"
            reasons[name] = f"{what}, which no method can use as it is; {OVERRIDE}"
    counts = data.level_counts(data.columns)
    for name in data.columns:
        if name in data.categorical and (reason := _unusable_category(data, name, counts.columns[name])):
            reasons[name] = reason
    return reasons


def _unusable_category(data: Dataset, name: str, counts: Counter[Level]) -> str | None:
    rows, cut_short = len(data.rows), len(counts) > MOST_LEVELS
    if cut_short:
        batches = data.only([name]).batches()
        # Of streamed rows, the first few million show whether it is an id.
        text = pl.concat(batch.frame for batch in islice(batches, 1 if data.rows.is_streamed else None)).to_series()
        rows, counts = len(text), Counter(as_levels(text))
    named = [level for level in counts if level is not None]
    levels, values = len(named), counts.total() - counts[None]
    if (length := max(map(len, named), default=0)) > LONGEST_LEVEL:
        reason = f"a value of {length:,} characters, and the limit for a level is {LONGEST_LEVEL:,}"
        if name in data.keep:
            raise InputError(f"column {quoted(name)} has {reason}. Move it from columns.keep to columns.ids.")
        return f"{reason}; list it in columns.ids to carry it"
    if name in data.keep:
        return None
    if values > max(rows // 2, 2):
        if levels == values:
            return f"text that differs on every row, like an id or a name; {OVERRIDE}"
        if values >= FEWEST_NEARLY_UNIQUE and levels >= NEARLY_UNIQUE * values:
            return f"text with {levels:,} different values in {values:,} rows, like an id or a name; {OVERRIDE}"
    if levels > MOST_LEVELS or (cut_short and data.rows.is_streamed):
        count = f"over {MOST_LEVELS:,}" if data.rows.is_streamed else f"{levels:,}"
        raise InputError(
            f"column {quoted(name)} has {count} levels, and the limit is {MOST_LEVELS:,}. "
            "List it in columns.ids or columns.ignore."
        )
    return None


def longest(text: pl.Series) -> int:
    """The most characters in any one value."""
    return int(as_levels(text).str.len_chars().fill_null(0).to_numpy().max(initial=0))


def row_counters(data: Dataset) -> dict[str, str]:
    """Integers that go up by one from each row of the file to the next, other than ages and years."""
    (start, stop), rows, profile, first = data.rows.span, len(data.rows), data.profile, data.layout.starts
    spans = (profile.high[first] - profile.low[first] == stop - 1 - start) & (profile.count[first] == rows)
    suspects = data.only(
        data.columns[column]
        for column in np.flatnonzero(spans & ~data.must_keep & ~data.layout.categorical)
        if data.table.schema[data.columns[column]].is_integer()
        and rows >= FEWEST_COUNTED_ROWS
        and data.columns[column] not in data.known
        and not _is_measurement(data, int(column))
    )
    if not suspects.columns:
        return {}
    offsets = suspects.gather(_Offsets.of, "looking for ids")
    reason = f"an integer that counts the rows in order, like an id; {OVERRIDE}"
    return {suspects.columns[column]: reason for column in np.flatnonzero(offsets.low == offsets.high)}


def may_be_ages_or_years(low: float, high: float) -> bool:
    return any(least <= low and high <= most for least, most in (AGES, YEARS))


def _is_measurement(data: Dataset, column: int) -> bool:
    """Row numbers start at 0 or 1, as ages may. Those are ages if the target follows them, and is not just sorted."""
    first = data.layout.starts[column]
    if not may_be_ages_or_years(low := data.profile.low[first], data.profile.high[first]):
        return False
    if low > 1 or not data.target:
        return bool(low > 1)
    codes = data.target.codes
    if codes is not None and np.count_nonzero(np.diff(codes)) < data.target.classes:
        return False
    ranges = np.arange(len(data.rows)) * TESTED_RANGES // len(data.rows)
    return any(explained_by(ranges, as_series(one.target))[1] < BY_CHANCE for one in outcomes(data.target))


@dataclass(frozen=True)
class _Offsets:
    """For each column, the least and the greatest difference between a value and its row number."""

    low: Ints
    high: Ints

    @staticmethod
    def of(batch: Batch) -> "_Offsets":
        offsets = np.array([column.to_numpy().astype(np.int64) - batch.rows.index for column in batch.frame])
        return _Offsets(offsets.min(axis=1), offsets.max(axis=1))

    def merge(self, other: "_Offsets") -> "_Offsets":
        return _Offsets(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def tick_boxes(data: Dataset) -> frozenset[str]:
    """Columns of numbers that hold one value or are blank. As numbers they are constant, but not as categories."""
    profile, first = data.profile, data.layout.starts
    blank = 1 - profile.count[first] / len(data.rows)
    one_value = ~data.layout.categorical & profile.constant[first] & (blank > 0) & (blank < 1)
    ticked = np.flatnonzero(one_value & ((profile.low[first] == 1) | (blank >= BLANK_SHARE)))
    return frozenset(data.columns[column] for column in ticked)
