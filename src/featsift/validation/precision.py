"""Name the numbers that 64-bit floats, in which every statistic is computed, cannot do justice to."""

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.errors import InputError, quoted
from featsift.findings import Finding
from featsift.replay.encoding import as_floats, column_type, unnamed
from featsift.schemas.spec import Spec
from featsift.statistics.centred import LARGEST_EXACT_INTEGER
from featsift.validation.answers import giving_a_role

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


def find_lost_precision(data: Dataset, spec: Spec) -> list[Finding]:
    profile, numbers = data.profile.take(data.layout.starts), ~data.layout.categorical
    size, span = np.maximum(-profile.low, profile.high), profile.high - profile.low
    findings = []
    for index in np.flatnonzero(numbers & (span > 0) & (span < SMALLEST_SPAN)):
        name = data.columns[index]
        message = (
            f"{quoted(name)} varies by only {span[index]:.3g}, so its squares are below the precision of 64-bit "
            f"floats, and correlations and linear models cannot see it. To use it, divide it by {span[index]:.0e}."
        )
        findings += _question(spec, name, message)
    for index in np.flatnonzero(numbers & (size >= LARGEST_EXACT_INTEGER) & (span < HARMLESS_STEPS * np.spacing(size))):
        name = data.columns[index]
        column = data.table.read([name])[name][data.rows.index]
        if rounding := _rounding(column):
            message = f"{quoted(name)} {rounding}. To use it as an amount, subtract its least value."
            findings += _question(spec, name, message, categorical="If its values are labels")
    return findings


def _question(spec: Spec, name: str, message: str, **other_answers: str) -> list[Finding]:
    """Nothing is asked about a column that is kept whatever the statistics say."""
    if name in spec.columns.keep:
        return []
    answers = giving_a_role(spec, name, **other_answers, ignore="To leave it out")
    return [Finding(code="precision", kind="question", column=name, message=message, answers=answers)]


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
