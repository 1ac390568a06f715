"""Find the columns that cannot be features as they are, whatever the method."""

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.levels import MOST_LEVELS
from featsift.errors import InputError, quoted
from featsift.replay.encoding import as_levels, column_type
from featsift.schemas.rules import LONGEST_LEVEL

# In fewer rows than this, a column may well count up by chance.
FEWEST_COUNTED_ROWS = 5
# Text is like an id where it has this many levels for each value. Below this many values, it takes no repeat at all.
NEARLY_UNIQUE, FEWEST_NEARLY_UNIQUE = 0.8, 30
# One value with blanks is a tick box if that value is 1 or true, or else if this share of the rows is blank.
BLANK_SHARE = 0.1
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
        if name in data.categorical and (reason := _unusable_category(data, name, counts.tables[name])):
            reasons[name] = reason
    return reasons


def _unusable_category(data: Dataset, name: str, counts: pl.DataFrame) -> str | None:
    if counts.height > MOST_LEVELS:  # The counting was cut short.
        counts = as_levels(data.table.read([name])[name][data.rows.index]).alias("level").value_counts()
    counts = counts.drop_nulls()
    levels, values = counts.height, int(counts["count"].sum())
    if (length := longest(counts["level"])) > LONGEST_LEVEL:
        reason = f"a value of {length:,} characters, and the limit for a level is {LONGEST_LEVEL:,}"
        if name in data.keep:
            raise InputError(f"column {quoted(name)} has {reason}. Move it from columns.keep to columns.ids.")
        return f"{reason}; list it in columns.ids to carry it"
    if name in data.keep:
        return None
    if values > max(len(data.rows) // 2, 2):
        if levels == values:
            return f"text that differs on every row, like an id or a name; {OVERRIDE}"
        if values >= FEWEST_NEARLY_UNIQUE and levels >= NEARLY_UNIQUE * values:
            return f"text with {levels:,} different values in {values:,} rows, like an id or a name; {OVERRIDE}"
    if levels > MOST_LEVELS:
        raise InputError(
            f"column {quoted(name)} has {levels:,} levels, and the limit is {MOST_LEVELS:,}. "
            "List it in columns.ids or columns.ignore."
        )
    return None


def longest(text: pl.Series) -> int:
    """The most characters in any one value."""
    return int(as_levels(text).str.len_chars().fill_null(0).to_numpy().max(initial=0))


def row_counters(data: Dataset) -> dict[str, str]:
    """Integers that go up by one from each row of the file to the next."""
    index, profile, first = data.rows.index, data.profile, data.layout.starts
    spans = (profile.high[first] - profile.low[first] == index[-1] - index[0]) & (profile.count[first] == len(index))
    suspects = [
        data.columns[column]
        for column in np.flatnonzero(spans & ~data.must_keep & ~data.layout.categorical)
        if data.table.schema[data.columns[column]].is_integer() and len(index) >= FEWEST_COUNTED_ROWS
    ]
    return {
        column.name: f"an integer that counts the rows in order, like an id; {OVERRIDE}"
        for column in data.table.read(suspects).iter_columns()
        if np.array_equal(np.diff(column[index].to_numpy()), np.diff(index))
    }


def tick_boxes(data: Dataset) -> frozenset[str]:
    """Columns of numbers that hold one value or are blank. As numbers they are constant, but not as categories."""
    profile, first = data.profile, data.layout.starts
    blank = 1 - profile.count[first] / len(data.rows)
    one_value = ~data.layout.categorical & profile.constant[first] & (blank > 0) & (blank < 1)
    ticked = np.flatnonzero(one_value & ((profile.low[first] == 1) | (blank >= BLANK_SHARE)))
    return frozenset(data.columns[column] for column in ticked)
