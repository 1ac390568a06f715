"""The spec's rules as Pandera contracts, checked on every row, batch by batch.

Pandera's per-column checks take time near quadratic in the columns and read some names as patterns. So all the
rules make one frame-level check, over columns renamed by position.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrors

from featsift.dataset.gather import batch_rows
from featsift.errors import suggestion
from featsift.reading.table import Table
from featsift.replay.encoding import NUMERIC_TYPES, as_levels, column_type, present, unnamed
from featsift.schemas.rules import ColumnRules
from featsift.schemas.spec import Spec
from featsift.statistics.centred import LARGEST
from featsift.validation.own_schema import check_own_schema

Finding = tuple[str | None, str, str]  # of a whole column or table: the column, the rule, and what was found


@dataclass(frozen=True)
class RowRule:
    column: str
    words: str
    holds: pl.Expr  # null counts as holding


def check_table(spec: Spec, table: Table, finite: Sequence[str]) -> Iterator[pl.DataFrame]:
    """Every failure, as frames of row, column, rule and value."""
    contract = _Contract(table)
    validation, roles = spec.validation, spec.columns
    if validation.min_rows is not None and table.rows < validation.min_rows:
        contract.findings.append((None, f"min_rows {validation.min_rows:,}", f"it has {table.rows:,} rows"))
    if validation.max_rows is not None and table.rows > validation.max_rows:
        contract.findings.append((None, f"max_rows {validation.max_rows:,}", f"it has {table.rows:,} rows"))
    for name in dict.fromkeys([*validation.required, *validation.columns]):
        if name not in table.schema:
            hint = suggestion(name, table.schema) if len(contract.findings) < 20 else ""
            contract.findings.append((name, "required", f"there is no such column. {hint}".strip()))
        elif name in validation.columns:
            contract.add_rules(name, validation.columns[name])
    for name in finite:
        contract.add(name, "finite", contract.value(name).abs() < LARGEST)
    for role, column in ("group", roles.group), ("time", roles.time):
        if column is not None:
            contract.add(column, f"columns.{role}: present", contract.value(column).is_not_null())
    if roles.weight is not None:
        usable = contract.value(roles.weight).cast(pl.Float64).is_between(0, LARGEST, "left").fill_null(False)
        contract.add(roles.weight, "columns.weight: present, finite and 0 or more", usable)
    unique = [[name] for name, rules in validation.columns.items() if rules.unique and name in table.schema]
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        yield from contract.check()
        if validation.pandera_schema is not None:
            yield from check_own_schema(validation.pandera_schema, table, unique)
    for names in unique:
        yield _repeats(table, names)


class _Contract:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._aliases: dict[str, str] = {}
        self._rules: list[RowRule] = []
        self.findings: list[Finding] = []

    def value(self, name: str) -> pl.Expr:
        column = pl.col(self._aliases.setdefault(name, f"c{len(self._aliases)}"))
        dtype = self._table.schema[name]
        return column.cast(pl.Float64).fill_nan(None) if column_type(dtype) == "float" else column

    def add(self, name: str, words: str, holds: pl.Expr) -> None:
        self._rules.append(RowRule(name, words, holds.fill_null(True).alias(f"r{len(self._rules)}")))

    def add_rules(self, name: str, rules: ColumnRules) -> None:
        dtype, value = self._table.schema[name], self.value(name)
        kind = column_type(dtype)
        if rules.type == "integer" and kind == "float":
            self.add(name, "type integer", value == value.floor())
        elif rules.type not in (None, kind) and not (
            rules.type in ("number", "float") and kind in ("integer", "float")
        ):
            self.findings.append((name, f"type {rules.type}", f"it is {kind}"))
        if not rules.nullable:
            self.add(name, "nullable: false", value.is_not_null())
        for key, given in ("min", rules.min), ("max", rules.max):
            if given is None:
                continue
            bound = _bound(given, dtype)
            if bound is None:
                self.findings.append((name, f"{key} {given}", f"it is {kind}, which cannot be compared with that"))
            else:
                compared = value.cast(pl.Float64) if kind == "boolean" else value
                self.add(name, f"{key} {given}", compared >= bound if key == "min" else compared <= bound)
        if rules.allowed is not None and kind == "nested":
            self.findings.append((name, "allowed", "it is nested, which cannot be compared"))
        elif rules.allowed is not None:
            labels = [as_levels(pl.Series([one])).item() for one in rules.allowed]
            self.add(name, "allowed", value.cast(pl.String).str.strip_suffix(".0" * (kind == "float")).is_in(labels))

    def check(self) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame(
            [(None, *finding) for finding in self.findings], ["row", "column", "rule", "value"], orient="row"
        )
        if not self._rules:
            return
        tests = [rule.holds for rule in self._rules]
        every = pa.Check(lambda data: bool(data.lazyframe.select(tests).collect(engine="in-memory").to_numpy().all()))
        schema, first = pa.DataFrameSchema(checks=[every]), 1
        for batch in self._table.batches(list(self._aliases), batch_rows(len(self._aliases))):
            renamed = pl.DataFrame([column.alias(self._aliases[column.name]) for column in batch])
            try:
                schema.validate(renamed, lazy=True)
            except SchemaErrors:
                for rule, held in zip(
                    self._rules, renamed.lazy().select(tests).collect(engine="in-memory"), strict=True
                ):
                    if not held.all():
                        yield _located((~held).arg_true(), first, batch[rule.column], rule.words)
            first += batch.height


def _bound(given: int | float | str, dtype: pl.DataType) -> pl.Expr | None:
    try:
        if column_type(dtype) in NUMERIC_TYPES:
            if dtype == pl.Float32:  # so that a stored 0.1 meets a bound of 0.1
                return pl.lit(float(given), pl.Float32).cast(pl.Float64)
            return pl.lit(given if isinstance(given, int) and abs(given) < 2**63 else float(given))
        if dtype == pl.Date:
            return pl.lit(date.fromisoformat(str(given)))
        if isinstance(dtype, pl.Datetime):
            moment = datetime.fromisoformat(str(given))
            return (pl.lit(moment) if moment.tzinfo else pl.lit(moment).dt.replace_time_zone(dtype.time_zone)).cast(
                dtype
            )
    except (ValueError, OverflowError):
        pass
    return None


def _repeats(table: Table, names: list[str]) -> pl.DataFrame:
    """Uniqueness spans the batches, so these columns are read whole."""
    frame = table.read(names)
    keys = pl.DataFrame([present(one).alias(f"c{at}") for at, one in enumerate(frame)])
    repeated = keys.select(~pl.struct(pl.all()).is_first_distinct() & pl.any_horizontal(pl.all().is_not_null()))
    return _located(repeated.to_series().arg_true(), 1, frame[names[0]], "unique")


def _located(indices: pl.Series, first: int, column: pl.Series, words: str) -> pl.DataFrame:
    values = unnamed(column).gather(indices)
    shown = [None if one is None else str(one) for one in values] if column_type(column.dtype) != "text" else values
    found = pl.DataFrame({"row": indices.cast(pl.Int64) + first, "value": pl.Series(shown).cast(pl.String)})
    return found.select("row", column=pl.lit(column.name), rule=pl.lit(words), value="value")
