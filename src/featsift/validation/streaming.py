"""Decide whether a table's rows are streamed instead of held, and count them if so."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featsift.dataset.folds import Folds, make_folds
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.streamed.census import Census, count_values
from featsift.dataset.streamed.parts import PartRule
from featsift.dataset.streamed.roles import Roles
from featsift.dataset.streamed.rows import StreamedFolds, StreamedRows
from featsift.dataset.targets.registry import TARGETS
from featsift.errors import InputError
from featsift.findings import Finding
from featsift.reading.table import Table
from featsift.replay.encoding import column_type
from featsift.schemas.manifest import TargetRecord
from featsift.schemas.spec import Spec, TimeToEvent
from featsift.validation.fitting_rows import fitting_rows, missing_target
from featsift.validation.precision import check_target_precision
from featsift.validation.roles import MOST_GUESSED_CLASSES, ROWS_PER_GUESSED_CLASS, describe_target

MOST_HELD_ROWS = 10_000_000
# A hash neither stratifies nor balances. It needs this many rows of each class for a fold, and this share of a
# fold's due in the smallest one.
FEWEST_FOR_A_FOLD, LEAST_SHARE = 20, 0.5
# The task is guessed in the same way from any count above this.
ENOUGH_REPEATS = ROWS_PER_GUESSED_CLASS * MOST_GUESSED_CLASSES


@dataclass(frozen=True)
class DividedRows:
    rows: Rows
    folds: Folds
    findings: list[Finding]
    test_rows: Rows | None = None


def may_stream(spec: Spec, table: Table) -> bool:
    """Rows are held where one row's part depends on the others, as under survival, a gap, or times that are text."""
    roles = spec.columns
    is_text = roles.time is not None and column_type(table.schema[roles.time]) == "text"
    needs_all = is_text or spec.cv.gap or roles.split or roles.frequency or isinstance(spec.target, TimeToEvent)
    return table.rows > MOST_HELD_ROWS and not needs_all


def target_values(spec: Spec, table: Table) -> dict[str, pl.Series]:
    """The target's columns and the split or, of a long table, enough of the target's values to describe it."""
    if not may_stream(spec, table):
        return table.read([*spec.target_columns, *filter(None, [spec.columns.split])]).to_dict()
    return {name: count_values(table, name).column(name, ENOUGH_REPEATS) for name in spec.target_columns}


def divide(spec: Spec, table: Table, accepted: RowRange, first: TargetRecord | None) -> DividedRows:
    """`first` describes the target on all rows."""
    if may_stream(spec, table) and len(accepted) and (streamed := _streamed(spec, table, accepted, first)):
        return streamed
    rows, test_rows, findings = fitting_rows(spec, table, accepted.index, first)
    return DividedRows(rows, make_folds(rows, spec.cv.folds, spec.seed), findings, test_rows)


def _streamed(spec: Spec, table: Table, accepted: RowRange, first: TargetRecord | None) -> DividedRows | None:
    """None where hashed folds would be unsound, or the target is at fault. Held rows then settle it, or say why."""
    roles = Roles(first, spec.columns.weight, spec.columns.group, spec.columns.time)
    rule = PartRule.of(table, accepted, roles, spec.cv.folds, spec.seed)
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
            own = counts[part.name].table
            rarest = TARGETS[part.kind].rarest_stratum(own["value"], own["rows"].to_numpy())
            if own.height < 2 or rarest < FEWEST_FOR_A_FOLD * spec.cv.folds:
                return None
            if not part.classes:
                check_target_precision(values[part.name])
        condensed = census.condensed(record)
        # Counts may vary while their rate does not. Their residuals are then only rounding.
        if record.exposure and np.ptp(condensed.target.matrix()) < 1e-6 * np.ptp(condensed.target.values[:, 0]):
            return None
        roles = replace(roles, record=record, baseline=condensed.loss().baseline())
    lacking = zip(roles.targets, census.without_target.tolist(), strict=True)
    rows, findings = StreamedRows(table, accepted, roles, census), [missing_target(*one) for one in lacking if one[1]]
    folds = StreamedFolds(rows, census, rule)
    return DividedRows(rows, folds, findings) if folds.splits else None
