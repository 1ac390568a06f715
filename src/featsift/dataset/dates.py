"""Find the columns that hold dates, including those written as numbers like 20210131."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.replay.date_parts import FIRST_DATE, LAST_DATE, number_as_date
from featsift.replay.encoding import as_floats

# One number in 27 of the right size is a valid date, so three different ones are hardly ever chance.
FEWEST_DATES = 3
# Numbers such as 0 and 99991231 may stand for "no date".
MOST_PLACEHOLDERS = 2


def with_dates(data: Dataset, time: str | None, has_calendar: bool) -> tuple[Dataset, dict[str, str]]:
    """The dataset with its `dates`, and the reason for each that has left its `columns`.

    `time` is the spec's time column, unless that is ignored. A date in `columns.keep` is also still a column. So is
    one written as a number, if no step would make parts of it.
    """
    schema = data.table.schema
    offered = [name for name in (*data.columns, time) if name is not None and name not in data.categorical]
    typed = [name for name in offered if isinstance(schema[name], pl.Date | pl.Datetime | pl.Time)]
    numbers = _dates_among(data, [name for name in offered if schema[name].is_numeric()])
    leaving = {*typed, *(numbers if has_calendar else ())}.intersection(data.columns) - data.keep
    reason = "a date or time, which only the step `calendar` can use; list it in columns.ids to carry it"
    rest = data.only(name for name in data.columns if name not in leaving)
    return replace(rest, dates=tuple(sorted({*typed, *numbers}))), dict.fromkeys(sorted(leaving), reason)


def _dates_among(data: Dataset, names: Sequence[str]) -> list[str]:
    if not names or data.table.is_sparse:
        return []
    # The first rows rule out nearly every column, which saves a pass over the whole table.
    first = next(data.only(names).batches()).frame
    suspects = [column.name for column in first if _may_hold_dates(column)]
    if not suspects:
        return []
    found = data.only(suspects).gather(_DistinctNumbers.of, "looking for dates").values
    return [name for name, values in found.items() if values is not None and len(_in_range(values)) >= FEWEST_DATES]


def _may_hold_dates(column: pl.Series) -> bool:
    """Also where these rows are all blank, or all hold one placeholder."""
    values = as_floats(column)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return not low < high < FIRST_DATE


@dataclass(frozen=True)
class _DistinctNumbers:
    """Each column's values, or None once they cannot be dates. There are only so many days, so this stays small."""

    values: dict[str, Floats | None]

    @staticmethod
    def of(batch: Batch) -> "_DistinctNumbers":
        return _DistinctNumbers({one.name: _if_dates(as_floats(one)) for one in batch.frame})

    def merge(self, other: "_DistinctNumbers") -> "_DistinctNumbers":
        pairs = ((name, mine, other.values[name]) for name, mine in self.values.items())
        return _DistinctNumbers(
            {name: None if one is None or two is None else _if_dates(np.append(one, two)) for name, one, two in pairs}
        )


def _if_dates(numbers: Floats) -> Floats | None:
    values = np.unique(numbers[~np.isnan(numbers)])
    dates = _in_range(values)
    if len(values) - len(dates) > MOST_PLACEHOLDERS or (len(dates) and number_as_date(pl.Series(dates)).has_nulls()):
        return None
    return values


def _in_range(values: Floats) -> Floats:
    return values[(values >= FIRST_DATE) & (values <= LAST_DATE)]
