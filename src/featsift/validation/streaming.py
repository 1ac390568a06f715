"""Decide whether a table's rows are streamed instead of held, and count them if so."""

from dataclasses import replace

import numpy as np
import polars as pl

from featsift.dataset.folds import Folds, make_folds
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.streamed.census import Census, ValueCounts, count_values
from featsift.dataset.streamed.parts import PartRule
from featsift.dataset.streamed.roles import Roles
from featsift.dataset.streamed.rows import StreamedFolds, StreamedRows
from featsift.errors import InputError
from featsift.findings import Finding
from featsift.reading.table import Table
from featsift.replay.encoding import as_floats, column_type
from featsift.schemas.manifest import TargetRecord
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
    """Survival relates each row to all the others, and times that are text are checked as a whole. Those are held."""
    is_text = spec.columns.time is not None and column_type(table.schema[spec.columns.time]) == "text"
    return table.rows > MOST_HELD_ROWS and spec.target_kind != "survival" and not is_text


def target_values(spec: Spec, table: Table) -> dict[str, pl.Series]:
    """The target's columns or, of a long table, enough of them to describe the target."""
    if not may_stream(spec, table):
        return table.read(spec.target_columns).to_dict()
    return {name: count_values(table, name).column(name, ENOUGH_REPEATS) for name in spec.target_columns}


def rows_and_folds(
    spec: Spec, table: Table, accepted: RowRange, first: TargetRecord | None
) -> tuple[Rows, Folds, list[Finding]]:
    """`first` describes the target on all rows."""
    if may_stream(spec, table) and len(accepted) and (streamed := _streamed(spec, table, accepted, first)):
        return streamed
    rows, warnings = fitting_rows(spec, table, accepted.index, first)
    return rows, make_folds(rows, spec.cv.folds, spec.seed), warnings


def _streamed(
    spec: Spec, table: Table, accepted: RowRange, first: TargetRecord | None
) -> tuple[Rows, Folds, list[Finding]] | None:
    """None where hashed folds would be unsound, or the target is at fault. Held rows then settle it, or say why."""
    roles, folds = Roles(first, spec.columns.weight, spec.columns.group, spec.columns.time), spec.cv.folds
    rule = PartRule.of(table, accepted, roles, folds, spec.seed)
    try:
        census = Census.of(table, accepted, roles, rule)
    except InputError:  # A batch knows only its own bad rows, and the message should count them all.
        return None
    hashed = census.part_rows.reshape(-1, rule.hashes).sum(axis=0)
    if hashed.min() < max(FEWEST_FOR_A_FOLD, LEAST_SHARE * hashed.mean()):
        return None
    if first:
        counts = dict(zip(roles.targets, census.values, strict=True))
        values = {name: one.column(name, ENOUGH_REPEATS) for name, one in counts.items()}
        record = describe_target(spec, values, first)
        for part in record.parts or [record]:
            own = counts[part.name]
            if own.table.height < 2 or _rarest_stratum(own, part) < FEWEST_FOR_A_FOLD * folds:
                return None
            if not part.classes:
                check_target_precision(values[part.name])
        condensed = census.condensed(record)
        # Counts may vary while their rate does not. Their residuals are then only rounding.
        if record.exposure and np.ptp(condensed.target.matrix()) < 1e-6 * np.ptp(condensed.target.values[:, 0]):
            return None
        roles = replace(roles, record=record, baseline=condensed.loss().baseline())
    lacking = zip(roles.targets, census.without_target.tolist(), strict=True)
    rows = StreamedRows(table, accepted, roles, census)
    return rows, StreamedFolds(rows, census, rule), [missing_target(name, count) for name, count in lacking if count]


def _rarest_stratum(counts: ValueCounts, record: TargetRecord) -> float:
    """How many rows the smallest class has. For counts, how many are above 0."""
    values, sizes = counts.table["value"], counts.table["rows"].to_numpy()
    if record.task == "count":
        return float(sizes[as_floats(values) > 0].sum())
    return float(sizes.min()) if record.classes else np.inf
