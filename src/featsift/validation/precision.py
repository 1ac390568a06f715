"""Name the numbers that 64-bit floats, in which every statistic is computed, cannot do justice to."""

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.levels import ENCODED_LEVELS
from featsift.errors import InputError, quoted
from featsift.findings import Finding
from featsift.replay.encoding import as_floats, column_type, unnamed
from featsift.statistics.centred import LARGEST_EXACT_INTEGER

# Rounding is harmless to integers that spread over more than this many of its steps.
HARMLESS_STEPS = 1000
# A column is squared, and a target's squared errors are squared again. Floats end near 1e-308 and 1e308.
SMALLEST_SPAN = 1e-150
SMALLEST_TARGET_SPAN, LARGEST_TARGET = 1e-60, 1e60


def check_target_precision(column: pl.Series) -> None:
    """For a target that is read as a number, on rows where it is present."""
    values, name = as_floats(column), quoted(column.name)
    if not np.isfinite(values).all():
        return
    size, span = float(np.abs(values).max()), float(values.max()) - float(values.min())
    if size >= LARGEST_EXACT_INTEGER and (rounding := _rounding(column)):
        raise InputError(f"target {name} {rounding}. Subtract its least value, {unnamed(column).min()!s}, first.")
    if size > LARGEST_TARGET or 0 < span < SMALLEST_TARGET_SPAN:
        fault, unit = ("reaches", size) if size > LARGEST_TARGET else ("varies by only", span)
        raise InputError(
            f"target {name} {fault} {unit:.3g}, so its squared errors are beyond the precision of 64-bit floats. "
            f"Divide it by {unit:.0e} first."
        )


def find_lost_precision(data: Dataset) -> list[Finding]:
    profile, numbers = data.profile.take(data.layout.starts), ~data.layout.categorical
    size, span = np.maximum(-profile.low, profile.high), profile.high - profile.low
    warnings = []
    for index in np.flatnonzero(numbers & (span > 0) & (span < SMALLEST_SPAN)):
        name = data.columns[index]
        message = (
            f"{quoted(name)} varies by only {span[index]:.3g}, so its squares are below the precision of 64-bit "
            f"floats, and correlations and linear models cannot see it. Divide it by {span[index]:.0e} first"
        )
        warnings.append(_warning(data, name, message, "ignore"))
    for index in np.flatnonzero(numbers & (size >= LARGEST_EXACT_INTEGER) & (span < HARMLESS_STEPS * np.spacing(size))):
        name = data.columns[index]
        column = data.table.read([name])[name][data.rows.index]
        if rounding := _rounding(column):
            message = f"{quoted(name)} {rounding}. Subtract its least value, {unnamed(column).min()!s}, first"
            role = "categorical" if unnamed(column).n_unique() <= ENCODED_LEVELS else "ignore"
            warnings.append(_warning(data, name, message, role))
    return warnings


def _warning(data: Dataset, name: str, message: str, role: str) -> Finding:
    if role == "ignore" and (name in data.keep or name in data.sets):
        return Finding(code="precision", column=name, message=f"{message}.")
    other_way = "to leave it out" if role == "ignore" else "to take its values as labels"
    message = f"{message} or, {other_way}, run with:"
    return Finding(code="precision", column=name, message=message, fix={f"columns.{role}": [name]})


def _rounding(column: pl.Series) -> str | None:
    """In words, where turning exact numbers into floats blurs them."""
    if column_type(column.dtype) != "integer" and not column.dtype.is_decimal():
        return None
    exact = unnamed(column).drop_nulls()
    floats = np.unique(as_floats(exact))
    if len(floats) == exact.n_unique() or np.ptp(floats) >= HARMLESS_STEPS * np.spacing(np.abs(floats).max()):
        return None
    return (
        f"holds numbers above 2^53, where the precision of 64-bit floats turns its {exact.n_unique():,} distinct "
        f"values into {len(floats):,}"
    )
