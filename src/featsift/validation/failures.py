"""The failures of a table's rules, and whether they stop the run."""

from dataclasses import dataclass

import polars as pl

from featsift.arrays import Ints
from featsift.dataset.gather import gather
from featsift.dataset.levels import LevelCounts
from featsift.dataset.rows import RowRange
from featsift.errors import InputError, counted, printable, quoted
from featsift.findings import Finding
from featsift.reading.table import Table
from featsift.replay.encoding import column_type
from featsift.schemas.rules import Validation

MOST_LINES = 40


@dataclass(frozen=True)
class Failures:
    table: pl.DataFrame

    @property
    def rows(self) -> Ints:
        return (self.table["row"].drop_nulls().unique().sort() - 1).to_numpy()

    def summary(self, table: Table) -> str:
        groups = self.table.group_by("column", "rule", maintain_order=True).agg(pl.len(), pl.first("row", "value"))
        lines = []
        for column, rule, count, row, value in groups.head(MOST_LINES).iter_rows():
            subject = "the table" if column is None else f"column {quoted(column)}"
            where = printable(value or "") if row is None else f"{counted(count, 'row')}, first row {row:,}"
            if row is not None and (value is None or _may_be_shown(table, column, rule, value)):
                where += f" ({'missing' if value is None else quoted(value[:60])})"
            lines.append(f"  {subject} fails {printable(rule)}: {where}")
        if groups.height > MOST_LINES:
            lines.append(f"  and {groups.height - MOST_LINES:,} more")
        return "\n".join(lines)

    def findings(self) -> list[Finding]:
        """For a run that goes on without the rows that failed."""
        if self.table.is_empty():
            return []
        row, column, rule, _ = self.table.row(0)
        message = (
            f"{counted(len(self.rows), 'row')} failed validation and were set aside. The first is row {row:,}, "
            f"{'which' if column is None else f'where {quoted(column)}'} fails {printable(rule)}."
        )
        return [Finding(code="quarantined", kind="handled", message=message)]


def _may_be_shown(table: Table, column: str | None, rule: str, value: str) -> bool:
    """A whole row, a key, or a rare level of a column with many may name a person. Only the failures file has those."""
    if column is None or rule == "unique":
        return False
    if column_type(table.schema[column]) != "text":
        return True
    counts = gather(table, [column], RowRange(0, table.rows), LevelCounts.of, "counting levels", 1)
    return value in counts.columns[column] and value not in counts.hidden(column)


class InvalidTable(InputError):
    def __init__(self, failures: Failures, table: Table, advice: str) -> None:
        super().__init__(f"the table fails validation:\n{failures.summary(table)}\n{advice}")
        self.failures = failures


def quarantined_rows(rules: Validation, failures: Failures, table: Table) -> Ints:
    """The rows to set aside. Raises where the failures cannot be settled that way."""
    if failures.table["row"].null_count():
        raise InvalidTable(failures, table, "Fix the data or the rules; setting rows aside cannot settle this.")
    bad, rows = failures.rows, table.rows
    if bad.size and rules.on_failure == "fail":
        raise InvalidTable(
            failures, table, "Fix the data, or set `validation.on_failure: quarantine` to go on without it."
        )
    if len(bad) > rules.max_quarantined * rows + 1e-9:
        raise InvalidTable(
            failures,
            table,
            f"That is {len(bad) / rows:.1%} of the rows, and validation.max_quarantined allows "
            f"{rules.max_quarantined:.1%}. Fix the data, or raise the share.",
        )
    return bad
