"""Decide whether a table's rows are streamed instead of held, and count them if so."""

import numpy as np
import polars as pl

from featsift.dataset.folds import Folds, make_folds
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.streamed.census import Census, Roles, count_values
from featsift.dataset.streamed.rows import HashedFolds, StreamedRows
from featsift.reading.table import Table
from featsift.schemas.manifest import RunWarning, TargetRecord
from featsift.schemas.spec import Spec
from featsift.validation.precision import check_target_precision
from featsift.validation.roles import (
    MOST_GUESSED_CLASSES,
    ROWS_PER_GUESSED_CLASS,
    describe_target,
    fitting_rows,
    missing_target,
)

MOST_HELD_ROWS = 10_000_000
# A hash neither stratifies nor balances. It needs this many rows of each class for a fold, and this share of a
# fold's due in the smallest one.
FEWEST_FOR_A_FOLD, LEAST_SHARE = 20, 0.5
# The task is guessed in the same way from any count above this.
ENOUGH_REPEATS = ROWS_PER_GUESSED_CLASS * MOST_GUESSED_CLASSES


def may_stream(spec: Spec, table: Table) -> bool:
    """Time order, survival and counts relate each row to all the others, so those rows are held."""
    plain = spec.target_kind in (None, "classification", "regression") and spec.columns.time is None
    return plain and table.rows > MOST_HELD_ROWS


def target_values(spec: Spec, table: Table) -> pl.DataFrame:
    """The target's columns or, of a long table, enough of them to describe the target."""
    if not (spec.target_columns and may_stream(spec, table)):
        return table.read(spec.target_columns)
    (name,) = spec.target_columns
    return count_values(table, name).column(name, ENOUGH_REPEATS).to_frame()


def rows_and_folds(
    spec: Spec, table: Table, accepted: RowRange, first: TargetRecord | None
) -> tuple[Rows, Folds, list[RunWarning]]:
    """`first` describes the target on all rows."""
    if may_stream(spec, table) and len(accepted) and (streamed := _streamed(spec, table, accepted, first)):
        return streamed
    rows, warnings = fitting_rows(spec, table, accepted.index, first)
    return rows, make_folds(rows, spec.cv.folds, spec.seed), warnings


def _streamed(
    spec: Spec, table: Table, accepted: RowRange, first: TargetRecord | None
) -> tuple[Rows, Folds, list[RunWarning]] | None:
    """None where hashed folds would be unsound, or the target is at fault. Held rows then settle it, or say why."""
    roles, folds = Roles(first.name if first else None, spec.columns.weight, spec.columns.group), spec.cv.folds
    census, record, warnings = Census.of(table, accepted, roles, folds, spec.seed), None, []
    if census.part_rows.min() < max(FEWEST_FOR_A_FOLD, LEAST_SHARE * census.part_rows.mean()):
        return None
    if first and census.values:
        values, sizes = census.values.column(first.name, ENOUGH_REPEATS), census.values.table["rows"].to_numpy()
        record = describe_target(spec, values.to_frame(), first)
        if len(sizes) < 2 or (record.classes and np.min(sizes) < FEWEST_FOR_A_FOLD * folds):
            return None
        if not record.classes:
            check_target_precision(values)
        if census.without_target:
            warnings.append(missing_target(first.name, census.without_target))
    rows = StreamedRows(table, accepted, roles, record, census)
    return rows, HashedFolds(rows, census, spec.seed), warnings
