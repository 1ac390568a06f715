"""Check new data batch by batch, in the pass that makes its features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl
from pydantic import ValidationError

from featsift.errors import InputError, counted, quoted
from featsift.findings import Finding
from featsift.replay.drift import compare
from featsift.replay.encoding import ColumnType, as_floats, pick
from featsift.replay.privacy import MOST_NAMED_LEVELS
from featsift.replay.reference import Reference, Sample
from featsift.replay.rules import ColumnRules

_FINITE = "finite"
_DTYPES: dict[ColumnType, pl.DataType] = {
    "integer": pl.Int64(),
    "boolean": pl.Boolean(),
    "text": pl.String(),
    "temporal": pl.Datetime(),
}


@dataclass(frozen=True)
class Expectations:
    """What a manifest asks of new data."""

    types: Mapping[str, ColumnType]  # of the selected and the carried columns
    selected: Sequence[str]
    ids: Sequence[str]
    rules: Mapping[str, Any]  # the spec's `validation.columns`, as JSON
    reference: Reference


@dataclass
class _Failure:
    rows: int
    first_row: int | None  # None where the whole column fails
    first_value: str | None


_Failures = list[tuple[str, str, _Failure]]  # each with its column and its rule


@dataclass(frozen=True)
class Examined:
    failures: _Failures
    drawn: pl.DataFrame | None  # for the sample
    kept: pl.DataFrame | None  # the columns that must be unique


class Checker:
    """Examine each batch of a table of `rows` rows, add the results in order, and then ask for the findings."""

    def __init__(self, expected: Expectations, schema: Mapping[str, pl.DataType], rows: int) -> None:
        self._expected = expected
        self._absent_ids = [name for name in expected.ids if name not in schema]
        self._floats = [name for name in expected.selected if schema[name].is_float()]
        self._sample = Sample(list(expected.reference.columns), rows)
        checked = {*expected.selected, *expected.ids}.intersection(schema)
        rules = _parsed({name: given for name, given in expected.rules.items() if name in checked})
        # A value may repeat one in another batch, so a column that must be unique is kept, and checked at the end.
        self._whole_rules = {name: own for name, own in rules.items() if own.unique}
        self._batch_rules = {name: own for name, own in rules.items() if not own.unique}
        self._kept: list[pl.DataFrame] = []
        self._failures: dict[tuple[str, str], _Failure] = {}

    def examine(self, batch: pl.DataFrame, before: int) -> Examined:
        """For a batch that has so many rows before it. It changes nothing, and so may run in another process."""
        failures = []
        for name in self._floats:
            if len(rows := np.flatnonzero(np.isinf(as_floats(batch.get_column(name))))):
                failures.append((name, _FINITE, _Failure(len(rows), before + 1 + int(rows[0]), None)))
        if self._batch_rules:
            failures += self._run_rules(batch, self._batch_rules, before + 1)
        kept = pick(batch, list(self._whole_rules)) if self._whole_rules else None
        return Examined(failures, self._sample.drawn_from(batch, before), kept)

    def add(self, examined: Examined) -> None:
        self._sample.keep(examined.drawn)
        self._count(examined.failures)
        if examined.kept is not None:
            self._kept.append(examined.kept)

    def findings(self) -> list[Finding]:
        if self._kept:
            self._count(self._run_rules(pl.concat(self._kept), self._whole_rules, 1))
            self._kept.clear()
        return [*self._broken_rules(), *compare(self._expected.reference, self._sample.frame(), "the training data")]

    def _run_rules(self, frame: pl.DataFrame, rules: Mapping[str, Any], first_row: int) -> _Failures:
        from featsift.replay import contracts  # noqa: PLC0415

        columns = [frame.get_column(name) for name in rules]
        # A column with no values may have no type either, which is no breach of a rule about its type.
        typed = [
            one.cast(_DTYPES.get(self._expected.types[one.name], pl.Float64())) if one.dtype == pl.Null else one
            for one in columns
        ]
        failures = contracts.failures_in(pl.DataFrame(typed), rules, first_row)
        counts = failures.group_by("column", "rule").agg(pl.len(), pl.col("row", "value").first())
        return [(name, rule, _Failure(*found)) for name, rule, *found in counts.iter_rows()]

    def _count(self, failures: _Failures) -> None:
        for name, rule, failure in failures:
            if (earlier := self._failures.setdefault((name, rule), failure)) is not failure:
                earlier.rows += failure.rows

    def _broken_rules(self) -> Iterator[Finding]:
        for name in self._absent_ids:
            message = f"the id column {quoted(name)} is missing, so the features cannot be joined to their rows by it."
            yield Finding(code="rule_failed", kind="information", column=name, message=message)
        for (name, rule), failure in sorted(self._failures.items()):
            value = "missing" if failure.first_value is None else quoted(failure.first_value)
            where = f"in {counted(failure.rows, 'row')}, first in row {failure.first_row or 0:,}"
            if failure.first_row is None:
                message = f"breaks the rule `{rule}`: {failure.first_value}."
            elif rule == _FINITE:
                message = f"is infinite {where}. A component treats that as missing; a kept column passes it on."
            elif failure.first_value is None or self._may_quote(name):
                message = f"breaks the rule `{rule}` {where}, where it is {value}."
            else:
                message = f"breaks the rule `{rule}` {where}."
            yield Finding(code="rule_failed", kind="question", column=name, message=f"{quoted(name)} {message}")

    def _may_quote(self, name: str) -> bool:
        """An id, or a level among many, may be a person. The row's number is enough to find it."""
        seen = self._expected.reference.columns.get(name)
        if seen is not None and seen.levels is not None:
            return seen.level_count <= MOST_NAMED_LEVELS
        return name not in self._expected.ids and self._expected.types[name] != "text"


def _parsed(rules: Mapping[str, Any]) -> dict[str, Any]:
    if rules and not find_spec("pandera"):
        raise InputError("the manifest has rules, which need Pandera. Install it with: pip install 'pandera[polars]'")
    try:
        return {name: ColumnRules.model_validate(given) for name, given in rules.items()}
    except ValidationError as error:
        raise InputError(
            f"the manifest holds a rule that this featsift cannot read: {error.errors()[0]['msg']} Upgrade featsift."
        ) from None
