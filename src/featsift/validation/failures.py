"""Run the Pandera contracts over every row, and decide whether the failures stop the run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from featsift.arrays import Ints
from featsift.dataset.gather import Batch, gather
from featsift.dataset.rows import RowRange
from featsift.errors import InputError, counted, printable, quoted
from featsift.reading.table import Table
from featsift.replay.encoding import as_floats, column_type
from featsift.schemas.rules import FAILURE_COLUMNS, Validation
from featsift.schemas.spec import Spec
from featsift.statistics.centred import LARGEST
from featsift.statistics.sums import Sums
from featsift.validation.table_check import check_table

MOST_LINES = 40


@dataclass(frozen=True)
class Failures:
    table: pl.DataFrame

    @property
    def rows(self) -> Ints:
        return (self.table["row"].drop_nulls().unique().sort() - 1).to_numpy()

    def summary(self) -> str:
        groups = self.table.group_by("column", "rule", maintain_order=True).agg(pl.len(), pl.first("row", "value"))
        lines = []
        for column, rule, count, row, value in groups.head(MOST_LINES).iter_rows():
            subject = "the table" if column is None else f"column {quoted(column)}"
            shown = "missing" if value is None else quoted(value[:60])
            where = printable(value or "") if row is None else f"{counted(count, 'row')}, first row {row:,} ({shown})"
            lines.append(f"  {subject} fails {printable(rule)}: {where}")
        if groups.height > MOST_LINES:
            lines.append(f"  and {groups.height - MOST_LINES:,} more")
        return "\n".join(lines)


class InvalidTable(InputError):
    def __init__(self, failures: Failures, advice: str) -> None:
        super().__init__(f"the table fails validation:\n{failures.summary()}\n{advice}")
        self.failures = failures


def find_failures(spec: Spec, table: Table, finite: Sequence[str]) -> Failures:
    """The spec's rules, those that the role columns always have, and that these columns hold no infinity."""
    rules, roles = spec.validation, spec.columns
    floats = [name for name in (*finite, *spec.target_columns) if column_type(table.schema[name]) == "float"]
    has_roles = any(name is not None for name in (roles.weight, roles.group, roles.time))
    # Pandera is slow to import, so a table with nothing for it to find does without.
    if not (rules.model_fields_set or has_roles or finite or _has_infinity(table, floats)):
        return Failures(pl.DataFrame(schema=FAILURE_COLUMNS))
    return Failures(check_table(spec, table, floats))


def _has_infinity(table: Table, columns: Sequence[str]) -> bool:
    if not columns:
        return False
    return bool(gather(table, columns, RowRange(0, table.rows), _infinities, "validating", len(columns)).values.any())


def _infinities(batch: Batch) -> Sums:
    return Sums(np.array([(np.abs(as_floats(column)) >= LARGEST).sum() for column in batch.frame]))


def quarantined_rows(rules: Validation, failures: Failures, rows: int) -> Ints:
    """The rows to set aside. Raises where the failures cannot be settled that way."""
    if failures.table["row"].null_count():
        raise InvalidTable(failures, "Fix the data or the rules; setting rows aside cannot settle this.")
    bad = failures.rows
    if bad.size and rules.on_failure == "fail":
        raise InvalidTable(failures, "Fix the data, or set `validation.on_failure: quarantine` to go on without it.")
    if len(bad) > rules.max_quarantined * rows + 1e-9:
        raise InvalidTable(
            failures,
            f"That is {len(bad) / rows:.1%} of the rows, and validation.max_quarantined allows "
            f"{rules.max_quarantined:.1%}. Fix the data, or raise the share.",
        )
    return bad
