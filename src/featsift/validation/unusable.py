"""Find the columns that cannot be features, whatever the method."""

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.levels import MOST_LEVELS
from featsift.errors import InputError, quoted
from featsift.replay.encoding import as_levels, column_type

# In fewer rows than this, a column may well count up by chance.
FEWEST_COUNTED_ROWS = 5
OVERRIDE = "list it in columns.ids to carry it, or in columns.keep to keep it"


def not_values(data: Dataset) -> dict[str, str]:
    """Dates, nested values and text that differs on every row, with the reason for each."""
    reasons = {}
    for name in data.columns:
        kind = column_type(data.table.schema[name])
        if kind in ("temporal", "nested") and name not in data.categorical and name not in data.keep:
            what = "a date or time" if kind == "temporal" else "nested or binary values"
            reasons[name] = f"{what}, which no method can use as it is; {OVERRIDE}"
    counts = data.level_counts(data.columns)
    for name in data.columns:
        if name not in data.categorical or name in data.keep:
            continue
        table = counts.tables[name].drop_nulls()
        levels, values = table.height, int(table["count"].sum())
        if counts.tables[name].height > MOST_LEVELS:
            column = as_levels(data.table.read([name])[name][data.rows.index]).drop_nulls()
            levels, values = column.n_unique(), len(column)
        if levels == values > max(len(data.rows) // 2, 2):
            reasons[name] = f"text that differs on every row, like an id or a name; {OVERRIDE}"
        elif levels > MOST_LEVELS:
            raise InputError(
                f"column {quoted(name)} has {levels:,} levels, and the limit is {MOST_LEVELS:,}. "
                "List it in columns.ids or columns.ignore."
            )
    return reasons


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
