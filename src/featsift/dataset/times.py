"""A column of times as an order of the rows, and the gap that folds leave along it."""

import numpy as np
import polars as pl

from featsift.dataset.rows import Rows
from featsift.dataset.targets.base import sorted_codes
from featsift.errors import InputError, quoted
from featsift.replay.encoding import column_type, unnamed

Gap = float | str | None  # in the time column's units, or a duration such as `30d`


def in_time_order(rows: Rows, times: pl.Series, gap: Gap = None) -> Rows:
    """`times` has an entry for each of the rows. A missing time counts as the earliest."""
    times = times.fill_null(strategy="min") if times.has_nulls() else times
    gap_end = None
    if gap:
        start, end = _with_gap(unnamed(times), gap, times.name)
        gap_end = start.unique().sort().search_sorted(end, side="right").to_numpy().astype(np.intp)
        times = start
    return rows.changed(time=sorted_codes(times), gap_end=gap_end, trains_on_past=True)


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
