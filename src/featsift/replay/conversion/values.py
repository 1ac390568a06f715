"""Carry out a column's conversion in Polars. A run's reading, `apply` and `Manifest.apply` all come through here."""

import math
from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from featsift.replay.conversion.amounts import without_unit
from featsift.replay.conversion.dates import parse_clocks, parse_dates, parse_durations, parse_months
from featsift.replay.conversion.record import Conversion
from featsift.replay.encoding import as_levels, column_type, unnamed

PADDING = " \t\r\n\0\xa0\u202f\u3000\ufeff"
# Replacing a match with its first group turns 1.500 into 1.5, and 2.000 into 2.
TRAILING_ZEROS = r"\.0*$|(\.[0-9]*[1-9])0+$"
# Errors that recent versions of Excel added.
NEWER_ERRORS = (
    *("#SPILL!", "#CALC!", "#FIELD!", "#BLOCKED!", "#CONNECT!", "#BUSY!", "#UNKNOWN!", "#PYTHON!"),
    *("#EXTERNAL!", "#TIMEOUT!", "#GETTING_DATA"),
)
# Markers mean missing among numbers, dates and booleans. Among words they stay, since NA may be Namibia.
_MARKER_WORDS = ("na", "n/a", "n.a.", "null", "none", "nan")
MARKERS = frozenset(spell(word) for word in _MARKER_WORDS for spell in (str, str.upper, str.title)) | {
    *("NaN", "-nan", "NaT", "<NA>", "?", "-", "--", ".", "\u2013", "\u2014", "\\N"),
    *("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", *NEWER_ERRORS),
}
# The marks between groups of digits, besides the point or comma.
GROUP_MARKS = " \xa0\u202f\u2009'\u2019"
BOUND = "^[<>\u2264\u2265]=? *"


def convert(column: pl.Series, conversion: Conversion) -> pl.Series:
    """The column without its name, from text or any other type. A value that does not fit becomes null.

    A column of a type that the conversion does not start from is left as it is.
    """
    column, dtype, to = unnamed(column), column.dtype, conversion.to
    if column_type(dtype) == "text":
        text = column if dtype == pl.String else column.cast(pl.String)
        if to not in ("text", "label") or conversion.stored == "cells":
            return from_text(cleaned(text, conversion.null_values), conversion)
        return text.set(text.is_in(conversion.null_values).fill_null(False), None) if conversion.null_values else text
    if to in ("text", "label"):
        if conversion.stored != "typed" and not is_long_integer(dtype):
            return column  # How the number was written is lost: 7 may have been 007.
        column = without_codes(column, conversion)
        return _labels(column) if to == "label" else digits(column)
    if dtype == pl.Duration and to in ("duration", "integer", "float"):
        column = column.dt.total_seconds(fractional=True)
    elif to == "integer" and is_long_integer(dtype):
        column = column.cast(pl.Int64, strict=False)
    return without_codes(column, conversion)


def from_text(text: pl.Series, conversion: Conversion) -> pl.Series:
    """For text that is `cleaned` already."""
    match conversion.to:
        case "text" | "label":
            return text
        case "nested":
            return text.to_frame("json").to_struct()
        case "integer" | "float":
            return without_codes(_numbers(text, conversion), conversion)
        case "boolean":
            return text.str.to_lowercase().replace_strict(
                {"true": True, "false": False}, default=None, return_dtype=pl.Boolean
            )
        case "month":
            return parse_months(text)
        case "duration":
            return without_codes(parse_durations(text), conversion)
        case "time":
            return parse_clocks(text)
        case "date":
            return parse_dates(text, day_first=conversion.day_first).dt.date()
        case "datetime" | "utc":
            zone = "UTC" if conversion.to == "utc" else None
            return parse_dates(text, day_first=conversion.day_first).dt.replace_time_zone(zone)


def cleaned(text: pl.Series, null_values: Sequence[str]) -> pl.Series:
    """Without padding, and null where empty or declared missing."""
    cell = pl.first().str.strip_chars(PADDING)
    missing = [value.strip(PADDING) for value in ("", *null_values)]
    stripped = text.to_frame().select(cell)
    is_missing = pl.first().is_in(missing) if null_values else pl.first().str.len_bytes() == 0
    return stripped.select(pl.when(~is_missing).then(pl.first())).to_series()


def digits(column: pl.Series) -> pl.Series:
    """Any column as text, with no zeros at the end of a fraction."""
    text = column.cast(pl.String)
    return text.str.replace(TRAILING_ZEROS, "$1") if column.dtype.is_numeric() else text


def is_long_integer(dtype: pl.DataType) -> bool:
    """Warehouses export whole numbers and keys in these types. As floats, long ones would merge."""
    return dtype.scale == 0 if isinstance(dtype, pl.Decimal) else isinstance(dtype, pl.Int128 | pl.UInt128)


def _labels(column: pl.Series) -> pl.Series:
    """As the categories of a pandas column are spelt."""
    return as_levels(column).str.to_titlecase() if column.dtype == pl.Boolean else as_levels(column)


def _numbers(text: pl.Series, conversion: Conversion) -> pl.Series:
    text = text.str.replace(BOUND, "") if conversion.bounds else text
    text = text if conversion.unit is None else without_unit(text)
    return parse_numbers(text, pl.Int64 if conversion.to == "integer" else pl.Float64, conversion.decimal)


def parse_numbers(text: pl.Series, dtype: type[pl.DataType], decimal: str) -> pl.Series:
    """Null for whatever is no number."""
    # Most numbers can be cast as they stand, which is several times faster than rewriting them first.
    if decimal == "." and (plain := text.cast(dtype, strict=False)).null_count() == text.null_count():
        return plain
    group = "," if decimal == "." else "."
    marks = {**dict.fromkeys(group + GROUP_MARKS, ""), decimal: ".", "\u2212": "-"}
    return text.str.replace_many(marks).cast(dtype, strict=False)


def numeric_nulls(null_values: Sequence[str]) -> list[float]:
    """A missing-value code such as -200 also stands for -200.0."""
    return pl.Series(null_values, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


@lru_cache(256)
def missing_numbers(conversion: Conversion) -> tuple[float, ...]:
    return (*numeric_nulls(conversion.null_values), *conversion.codes)


def without_codes(numbers: pl.Series, conversion: Conversion) -> pl.Series:
    """With null for each number that means missing, and for a NaN that was written as text."""
    dtype = numbers.dtype
    # A sum finds a NaN without the cost of a query, which would be paid for every column of every block.
    if conversion.stored != "typed" and dtype.is_float() and math.isnan(numbers.sum()):
        numbers = numbers.fill_nan(None)
    if not dtype.is_numeric() or not (codes := missing_numbers(conversion)):
        return numbers
    # A code such as -999.9 rounds differently in 32 bits, so it is compared at the column's own precision.
    exact = pl.Float32 if dtype == pl.Float32 else pl.Float64
    is_code = numbers.cast(exact).is_in(pl.Series(codes, dtype=exact).implode())
    return pl.select(pl.when(~is_code).then(numbers).alias("")).to_series()
