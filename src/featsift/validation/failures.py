"""The failures of a table's rules, and whether they stop the run."""

from dataclasses import dataclass

import polars as pl

from featsift.arrays import Ints
from featsift.errors import InputError, counted, printable, quoted
from featsift.schemas.rules import Validation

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
