"""Rules as Pandera schemas, and Pandera's report as a table of failures.

A run and a replay both check through this module. It is the only one in `replay` that needs Pandera.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date, datetime
from typing import cast

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrors

from featsift.errors import suggestion
from featsift.replay.encoding import NUMERIC_TYPES, as_levels, column_type, present, unnamed
from featsift.replay.rules import FAILURE_COLUMNS, LONGEST_LEVEL, ColumnRules

MOST_SUGGESTIONS = 20
# Pandera's time grows with the square of a schema's columns, so more than this many are divided among several.
SCHEMA_COLUMNS = 100
# The column types that meet each `type`. For `integer`, a rule for each row checks that floats are whole.
ACCEPTED_TYPES = dict.fromkeys(("number", "float", "integer"), ("integer", "float"))


@dataclass(frozen=True)
class Rule:
    words: str
    check: pa.Check
    found: str = ""  # for a rule about a whole column or table: what to say where it fails


def failures_in(frame: pl.DataFrame, rules: Mapping[str, ColumnRules], first_row: int = 1) -> pl.DataFrame:
    """Every failure of these rules in one frame, whose rows are counted from `first_row`."""
    contract = Contract(frame.schema)
    contract.add_columns(rules)
    found = [contract.check_outline(frame.height), *contract.check_rows(frame, first_row)]
    for name in (name for name, own in rules.items() if own.unique and name in frame.schema):
        found += check_unique(frame, [name], first_row)
    return as_failures(found)


def as_failures(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One table, in row order, with each failure once and no value too long to show."""
    schema = pl.Schema(FAILURE_COLUMNS)
    found = pl.concat([schema.to_frame(), *(part.cast(schema) for part in parts)])
    found = found.with_columns(pl.col("value").str.head(LONGEST_LEVEL))
    return found.unique(maintain_order=True).sort("row", maintain_order=True)


def checking_data() -> AbstractContextManager[None]:
    """Pandera's environment variables could otherwise turn the checks off."""
    return config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA)


def holds(condition: pl.Expr) -> pa.Check:
    """A check of one column, which `condition` reads as `pl.first()`. A null result passes."""
    return pa.Check(lambda data: data.lazyframe.select(data.key).select(condition))


def is_present() -> pa.Check:
    return holds(pl.first().is_not_null())


class Contract:
    """Rules for each row, and rules for the table's outline: its number of rows, its columns and their types."""

    def __init__(self, schema: Mapping[str, pl.DataType]) -> None:
        self._schema = schema
        self._row_rules: dict[str, list[Rule]] = defaultdict(list)
        self._outline_rules: dict[str | None, list[Rule]] = defaultdict(list)  # None stands for the whole table
        self._largest: dict[str, float] = {}
        self._absent = 0

    @property
    def columns(self) -> list[str]:
        """Those that `check_rows` reads."""
        return list(dict.fromkeys([*self._row_rules, *self._largest]))

    def add(self, name: str, words: str, check: pa.Check) -> None:
        self._row_rules[name].append(Rule(words, check))

    def add_size(self, words: str, check: pa.Check, found: str) -> None:
        """A check of the number of rows."""
        self._outline_rules[None].append(Rule(words, check, found))

    def add_finite(self, names: Iterable[str], largest: float) -> None:
        """For any number of float columns. One frame-level check covers them all."""
        self._largest |= dict.fromkeys(names, largest)

    def require(self, name: str) -> None:
        self._absent += name not in self._schema
        hint = "" if name in self._schema or self._absent > MOST_SUGGESTIONS else suggestion(name, self._schema)
        self._outline_rules[name].append(Rule("required", is_present(), f"there is no such column. {hint}".strip()))

    def add_columns(self, rules: Mapping[str, ColumnRules]) -> None:
        """All but `unique`, which needs whole columns."""
        for name, own in rules.items():
            if name in self._schema:
                self._add_column(name, own)
            else:
                self.require(name)

    def check_outline(self, rows: int) -> pl.DataFrame:
        """The outline has one row: the number of rows, and each column's type, or null where it is absent."""
        outline = [
            pl.Series([float(rows)]) if name is None else pl.Series([self._type_of(name)], dtype=pl.String)
            for name in self._outline_rules
        ]
        names = list(self._outline_rules)
        broken = _broken(outline, list(self._outline_rules.values()))
        found = [(None, names[column], rule.words, rule.found) for column, rule, _ in broken]
        return pl.DataFrame(found, FAILURE_COLUMNS, orient="row")

    def check_rows(self, batch: pl.DataFrame, first_row: int) -> Iterator[pl.DataFrame]:
        rules = {name: list(own) for name, own in self._row_rules.items()}
        for name in self._infinite(batch):
            rules.setdefault(name, []).append(Rule("finite", holds(pl.first().abs() < self._largest[name])))
        columns = [batch.get_column(name) for name in rules]
        for column, rule, indices in _broken([*map(_comparable, columns)], list(rules.values())):
            yield _located(columns[column], rule, indices, first_row)

    def _infinite(self, batch: pl.DataFrame) -> list[str]:
        """The columns that fail the frame-level check, which sees one row for each. Only these are checked by row."""
        if not (names := list(self._largest)):
            return []
        values = pl.DataFrame([batch.get_column(name).alias(f"c{at}") for at, name in enumerate(names)])
        sizes = values.select(pl.all().cast(pl.Float64).abs().max()).to_numpy()[0]
        extremes = pl.DataFrame({"size": sizes, "limit": list(self._largest.values())}, nan_to_null=True)
        finite = pa.Check(lambda data: data.lazyframe.select(pl.col("size") < pl.col("limit")))
        return [names[at] for at in _report(pa.DataFrameSchema(checks=[finite]), extremes)["index"]]

    def _type_of(self, name: str) -> str | None:
        return column_type(self._schema[name]) if name in self._schema else None

    def _require_type(self, name: str, words: str, types: Sequence[str], consequence: str = "") -> None:
        check = holds(pl.first().is_in(pl.Series(types, dtype=pl.String).implode()))
        self._outline_rules[name].append(Rule(words, check, f"it is {self._type_of(name)}{consequence}"))

    def _add_column(self, name: str, rules: ColumnRules) -> None:
        dtype, kind = self._schema[name], self._type_of(name)
        if rules.type is not None:
            self._require_type(name, f"type {rules.type}", ACCEPTED_TYPES.get(rules.type, [rules.type]))
        if rules.type == "integer" and kind == "float":
            self.add(name, "type integer", holds(pl.first() == pl.first().floor()))
        if not rules.nullable:
            self.add(name, "nullable: false", is_present())
        for key, given, check in ("min", rules.min, pa.Check.ge), ("max", rules.max, pa.Check.le):
            if given is None:
                continue
            if (bound := _bound(given, dtype)) is None:
                self._require_type(name, f"{key} {given}", [], ", which cannot be compared with that")
            else:
                self.add(name, f"{key} {given}", check(bound))
        if rules.allowed is not None and kind == "nested":
            self._require_type(name, "allowed", [], ", which cannot be compared")
        elif rules.allowed is not None:
            self.add(name, "allowed", _is_allowed(rules.allowed, dtype))


def check_unique(frame: pl.DataFrame, names: Sequence[str], first_row: int = 1) -> Iterator[pl.DataFrame]:
    """Each row that repeats an earlier one in all these columns fails, unless they are all missing.

    Pandera's own `unique` would fail the first of them too, and quarantine would then keep none.
    """
    keys = pl.DataFrame([present(frame.get_column(name)).alias(f"c{at}") for at, name in enumerate(names)])
    # `is_first_distinct` does not take every nested type, but grouping does.
    since_first = pl.col("row") - pl.col("row").min().over(keys.columns)
    has_key = pl.any_horizontal(pl.col(keys.columns).is_not_null())
    distances = keys.with_row_index("row").select(pl.when(has_key).then(since_first)).to_series()
    for _, rule, indices in _broken([distances], [[Rule("unique", pa.Check.eq(0))]]):
        yield _located(frame.get_column(names[0]), rule, indices, first_row)


def _comparable(column: pl.Series) -> pl.Series:
    """As the checks take it. Pandera lets NaN pass some bounds and fail others, and cannot print every nested value."""
    kind, values = column_type(column.dtype), unnamed(column)
    if kind in ("float", "boolean"):
        return values.cast(pl.Float64).fill_nan(None)
    return values.is_not_null().cast(pl.Int8).replace(0, None) if kind == "nested" else values


def _broken(columns: Sequence[pl.Series], rules: Sequence[Sequence[Rule]]) -> Iterator[tuple[int, Rule, pl.Series]]:
    """From Pandera's report: the position of a column, a rule of it that is broken, and the rows that break it."""
    for start in range(0, len(columns), SCHEMA_COLUMNS):
        # Columns are named by position, since Pandera reads a name such as `^a.*$` as a pattern.
        named = {str(at): at for at in range(start, min(start + SCHEMA_COLUMNS, len(columns)))}
        schema = pa.DataFrameSchema(
            {name: pa.Column(checks=[rule.check for rule in rules[at]], nullable=True) for name, at in named.items()}
        )
        report = _report(schema, pl.DataFrame({name: columns[at] for name, at in named.items()}))
        for (name, number), cases in report.group_by("column", "check_number", maintain_order=True):
            yield named[name], rules[named[name]][number], cases["index"]


def _report(schema: pa.DataFrameSchema, frame: pl.DataFrame) -> pl.DataFrame:
    try:
        with checking_data():
            schema.validate(frame, lazy=True)
    except SchemaErrors as errors:
        report: pl.DataFrame = errors.failure_cases
        # A check that could not run at all is reported with no row. That is a fault of the rule, not of the data.
        if report["index"].has_nulls():
            raise
        return report
    return pl.DataFrame(schema={"column": pl.String, "check_number": pl.Int32, "index": pl.Int32})


def _located(column: pl.Series, rule: Rule, indices: pl.Series, first_row: int) -> pl.DataFrame:
    values = unnamed(column).gather(indices)
    if column_type(values.dtype) != "text":
        values = pl.Series([None if one is None else str(one) for one in values.to_list()])
    found = pl.DataFrame({"row": indices.cast(pl.Int64) + first_row, "value": values.cast(pl.String)})
    return found.select("row", column=pl.lit(column.name), rule=pl.lit(rule.words), value="value")


def _is_allowed(allowed: Sequence[bool | int | float | str], dtype: pl.DataType) -> pa.Check:
    labels = pl.Series([as_levels(pl.Series([one])).item() for one in allowed], dtype=pl.String)
    if column_type(dtype) not in ("float", "boolean"):
        return holds(pl.first().cast(pl.String).is_in(labels.implode()))
    numbers = labels.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False).drop_nulls()
    return holds(pl.first().is_in(numbers.cast(_precision(dtype)).cast(pl.Float64).implode()))


def _precision(dtype: pl.DataType) -> pl.DataType:
    """A rule's numbers are rounded as the column's own were, so that a Float32 0.1 equals the rule's 0.1."""
    return dtype if dtype.is_float() else pl.Float64()


def _bound(given: int | float | str, dtype: pl.DataType) -> int | float | date | None:
    """The bound as a value of the column's kind, or None where the two cannot be compared."""
    try:
        if column_type(dtype) in NUMERIC_TYPES:
            if isinstance(given, int) and abs(given) < 2**63 and not dtype.is_float():
                return given
            return float(pl.Series([float(given)]).cast(_precision(dtype)).item())
        if dtype == pl.Date:
            return date.fromisoformat(str(given))
        if isinstance(dtype, pl.Datetime):
            moment = datetime.fromisoformat(str(given))
            zoned = pl.lit(moment) if moment.tzinfo else pl.lit(moment).dt.replace_time_zone(dtype.time_zone)
            return cast(datetime, pl.select(zoned.cast(dtype)).item())
    except (ValueError, OverflowError):
        pass
    return None
