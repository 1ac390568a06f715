"""The numbers that `derive` makes of a date, in Polars."""

from typing import Literal

import polars as pl

from featsift.errors import InputError, quoted
from featsift.replay.encoding import unnamed

Part = Literal["hour", "weekday", "day", "month", "day_of_year", "days"]

# A number outside these, such as 0 or 99991231, stands for no date.
FIRST_DATE, LAST_DATE = 1800_01_01, 2199_12_31
MICROSECONDS_IN_A_DAY = 86_400_000_000


def number_as_date(column: pl.Series) -> pl.Series:
    """20210131 is 31 January 2021. Null for a number that is no date."""
    number = pl.first().cast(pl.Float64)
    whole = pl.when(number.is_between(FIRST_DATE, LAST_DATE) & (number % 1 == 0)).then(number).cast(pl.Int32)
    return column.to_frame("date").select(whole.cast(pl.String).str.to_date("%Y%m%d", strict=False)).to_series()


def as_moments(column: pl.Series, zone: str | None) -> pl.Series:
    """As date-times in the zone that the column had in training, or with no zone if it had none."""
    if column.dtype == pl.Duration:
        raise InputError(f"column {quoted(column.name)} holds durations, but held dates when selected.")
    column = number_as_date(column) if column.dtype.is_numeric() else unnamed(column)
    if column.dtype == pl.Time:
        return column.to_frame("time").select(pl.date(1970, 1, 1).dt.combine(pl.first())).to_series()
    moments = column.dt.cast_time_unit("us") if column.dtype == pl.Datetime else column.cast(pl.Datetime("us"))
    if zone is not None and getattr(moments.dtype, "time_zone", None) is not None:
        return moments.dt.convert_time_zone(zone)
    # Where only one of the two has a zone, the time on the clock is taken as it stands.
    return moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")


def part_type(part: Part) -> pl.DataType:
    return pl.Float64() if part == "days" else pl.Int64()


def part_of(moments: pl.Series, part: Part) -> pl.Series:
    if part == "days":
        return _in_days(moments.dt.epoch("us"))
    dates = moments.dt
    extract = {
        "hour": dates.hour,
        "weekday": dates.weekday,
        "day": dates.day,
        "month": dates.month,
        "day_of_year": dates.ordinal_day,
    }
    return extract[part]().cast(part_type(part))


def days_between(start: pl.Series, end: pl.Series) -> pl.Series:
    return _in_days(end.dt.epoch("us") - start.dt.epoch("us"))


def _in_days(microseconds: pl.Series) -> pl.Series:
    # In NumPy, because Polars divides by multiplying with the inverse, after which whole days are not always whole.
    return pl.Series(microseconds.to_numpy() / MICROSECONDS_IN_A_DAY, nan_to_null=True)
