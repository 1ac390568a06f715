"""Give rows the groups or the times that their folds must respect."""

import numpy as np
import polars as pl

from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import sorted_codes
from featsift.errors import InputError, counted, quoted
from featsift.replay.encoding import as_levels, column_type, present

Gap = float | str | None  # in the time column's units, or a duration such as `30d`


def in_time_order(rows: Rows, times: pl.Series, gap: Gap = None) -> Rows:
    """`times` has an entry for each of the rows. A missing time counts as the earliest."""
    name, times, gap_end = times.name, present(times), None
    times = times.fill_null(strategy="min") if times.has_nulls() else times
    if gap:
        start, end = _with_gap(times, gap, name)
        gap_end = start.unique().sort().search_sorted(end, side="right").to_numpy().astype(np.intp)
        times = start
    time = sorted_codes(times)
    limit = f"{quoted(name)} has {counted(int(time.max()) + 1, 'distinct time')}" + f", and cv.gap is {gap}" * bool(gap)
    return rows.changed(time=time, gap_end=gap_end, trains_on_past=True, limits=(*rows.limits, limit))


def in_groups(rows: Rows, labels: pl.Series) -> Rows:
    """`labels` has an entry for each of the rows. Those with none make one group."""
    groups = sorted_codes(as_levels(labels).fill_null(""))
    limit = f"{quoted(labels.name)} has {counted(int(groups.max()) + 1, 'group')}"
    return rows.changed(groups=groups, limits=(*rows.limits, limit))


def _with_gap(times: pl.Series, gap: float | str, name: str) -> tuple[pl.Series, pl.Series]:
    """The times, and the same with the gap added, in one type."""
    try:
        if column_type(times.dtype) == "text":
            times = times.cast(pl.String).str.to_datetime()
        if times.dtype == pl.Date:
            times, gap = times.cast(pl.Datetime), gap if isinstance(gap, str) else f"{round(gap * 24)}h"
        if isinstance(gap, str) and times.dtype == pl.Datetime:
            return times, times.dt.offset_by(gap)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"cv.gap: {gap} cannot be added to {quoted(name)}: {str(error).splitlines()[0]}") from None
    if isinstance(gap, str):
        raise InputError(
            f"cv.gap is the duration {gap}, but {quoted(name)} holds no dates. Give a number in its units."
        )
    if not times.dtype.is_numeric():
        raise InputError(
            f"cv.gap is {gap:g}, but {quoted(name)} holds times with no unit. Give a duration, such as 30d."
        )
    if times.dtype.is_integer():
        return times.cast(pl.Int64), times.cast(pl.Int64) + int(gap)
    return times.cast(pl.Float64), times.cast(pl.Float64) + gap
