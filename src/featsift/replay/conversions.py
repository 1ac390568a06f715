"""Columns that a run converted as it read them, such as numbers held as text, converted again for a replay.

Only the common forms are known here. `featsift apply` has the whole of `featsift.reading` to draw on.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

import polars as pl

from featsift.errors import InputError, quoted
from featsift.replay.encoding import ColumnType, unnamed

Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame)

_MISSING = ("", "na", "n/a", "nan", "null", "none", "?", "-")


class Conversion(NamedTuple):
    convert: Callable[[pl.Series], pl.Series]
    dtype: pl.DataType


def conversions(
    schema: Mapping[str, pl.DataType], recorded: Mapping[str, ColumnType], reading: Mapping[str, Any]
) -> dict[str, Conversion]:
    """`reading` is the manifest's `input.reading`, which is empty if the run parsed no text."""
    found = {}
    for name, wanted in recorded.items():
        dtype, is_number = schema.get(name), wanted in ("integer", "float")
        is_long_integer = dtype in (pl.Int128, pl.UInt128) or (isinstance(dtype, pl.Decimal) and dtype.scale == 0)
        if is_number and isinstance(dtype, pl.Duration):
            found[name] = Conversion(lambda column: column.dt.total_seconds(fractional=True), pl.Float64())
        elif is_number and dtype == pl.String and reading:
            found[name] = Conversion(partial(_parsed, name, reading), pl.Float64())
        elif wanted == "text" and is_long_integer:
            found[name] = Conversion(lambda column: column.cast(pl.String), pl.String())
    return found


def converted(frame: Frame, changes: Mapping[str, Conversion]) -> Frame:
    if not changes:
        return frame
    if isinstance(frame, pl.DataFrame):
        return pl.DataFrame({one.name: _changed(changes, one) if one.name in changes else one for one in frame})
    return frame.with_columns(
        pl.nth(index).map_batches(partial(_changed, changes), changes[name].dtype, is_elementwise=True)
        for index, name in enumerate(frame.collect_schema())
        if name in changes
    )


def _changed(changes: Mapping[str, Conversion], column: pl.Series) -> pl.Series:
    return changes[column.name].convert(unnamed(column))


def _parsed(name: str, reading: Mapping[str, Any], column: pl.Series) -> pl.Series:
    text = column.str.strip_chars()
    missing = text.str.to_lowercase().is_in(_MISSING) | text.is_in(list(map(str, reading.get("null_values") or [""])))
    if unit := (reading.get("units") or {}).get(name):
        text = text.str.replace(unit, "", literal=True).str.strip_chars()
    decimal, thousands = reading.get("decimal") or ".", reading.get("thousands")
    if thousands:
        grouped = text.str.contains(rf"^[-+]?[1-9][0-9]{{0,2}}({pl.escape_regex(thousands)}[0-9]{{3}})+([^0-9]|$)")
        text = text.str.replace_all(thousands, "", literal=True).zip_with(grouped, text)
    # Swapped, so that where the decimal mark is a comma, a point that is left over makes the value no number.
    plain = text.str.replace_many({",": ".", ".": ","}) if decimal == "," else text
    numbers = plain.cast(pl.Float64, strict=False)
    if len(unread := column.filter(numbers.is_null() & ~missing)):
        raise InputError(
            f"column {quoted(name)} was numbers when selected, but holds {quoted(unread[0])}. "
            "Convert it, or use `featsift apply`, which reads every form that a run does."
        )
    return numbers.set(missing.fill_null(True), None)
