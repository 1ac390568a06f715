"""The spec's rules as Pandera contracts. Every rule is a Polars expression, and `Contract` has Pandera check them.

Pandera's per-column checks take time near quadratic in the columns and read some names as patterns. So all the
rules of a contract make one frame-level check, over columns renamed by position.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import date, datetime

import pandera.polars as pa
import polars as pl
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaErrors

from featsift.errors import suggestion
from featsift.replay.encoding import NUMERIC_TYPES, as_levels, column_type, present, unnamed
from featsift.schemas.rules import FAILURE_COLUMNS, LONGEST_LEVEL, ColumnRules

MOST_SUGGESTIONS = 20
# The column types that meet each `type`. For `integer`, a rule for each row checks that floats are whole.
ACCEPTED_TYPES = dict.fromkeys(("number", "float", "integer"), ("integer", "float"))


@dataclass(frozen=True)
class Rule:
    column: str | None  # None for the whole table
    words: str
    holds: pl.Expr  # null counts as holding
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


class Contract:
    """Rules for each row, and rules for the table's outline: its number of rows, its columns and their types."""

    def __init__(self, schema: Mapping[str, pl.DataType]) -> None:
        self._schema = schema
        self._value_aliases: dict[str, str] = {}
        self._type_aliases: dict[str, str] = {}
        self._row_rules: list[Rule] = []
        self._outline_rules: list[Rule] = []
        self._absent = 0

    @property
    def columns(self) -> list[str]:
        """Those that `check_rows` reads."""
        return list(self._value_aliases)

    def value(self, name: str) -> pl.Expr:
        column = pl.col(self._value_aliases.setdefault(name, f"c{len(self._value_aliases)}"))
        return column.cast(pl.Float64).fill_nan(None) if self._type_of(name) == "float" else column

    def add(self, name: str, words: str, holds: pl.Expr) -> None:
        self._row_rules.append(Rule(name, words, holds))

    def add_size(self, words: str, holds: pl.Expr, found: str) -> None:
        """`holds` reads the number of rows as the column `rows`."""
        self._outline_rules.append(Rule(None, words, holds, found))

    def require(self, name: str) -> None:
        absent = name not in self._schema
        self._absent += absent
        hint = suggestion(name, self._schema) if absent and self._absent <= MOST_SUGGESTIONS else ""
        found = f"there is no such column. {hint}".strip()
        self._outline_rules.append(Rule(name, "required", self._type(name).is_not_null(), found))

    def add_columns(self, rules: Mapping[str, ColumnRules]) -> None:
        """All but `unique`, which needs whole columns."""
        for name, own in rules.items():
            self.require(name)
            if name in self._schema:
                self._add_column(name, own)

    def check_outline(self, rows: int) -> pl.DataFrame:
        types = [pl.Series(alias, [self._type_of(name)], pl.String) for name, alias in self._type_aliases.items()]
        broken = _broken(self._outline_rules, pl.DataFrame([pl.Series("rows", [rows]), *types]))
        found = [(None, rule.column, rule.words, rule.found) for rule, _ in broken]
        return pl.DataFrame(found, FAILURE_COLUMNS, orient="row")

    def check_rows(self, batch: pl.DataFrame, first_row: int) -> Iterator[pl.DataFrame]:
        renamed = pl.DataFrame([batch.get_column(name).alias(alias) for name, alias in self._value_aliases.items()])
        return _located(_broken(self._row_rules, renamed), batch, first_row)

    def _type_of(self, name: str) -> str | None:
        return column_type(self._schema[name]) if name in self._schema else None

    def _type(self, name: str) -> pl.Expr:
        """The column's type in the outline, which is null where the table lacks the column."""
        return pl.col(self._type_aliases.setdefault(name, f"c{len(self._type_aliases)}"))

    def _require_type(self, name: str, words: str, types: Sequence[str], consequence: str = "") -> None:
        holds = self._type(name).is_in(pl.Series(types, dtype=pl.String).implode())
        self._outline_rules.append(Rule(name, words, holds, f"it is {self._type_of(name)}{consequence}"))

    def _add_column(self, name: str, rules: ColumnRules) -> None:
        dtype, kind = self._schema[name], self._type_of(name)
        if rules.type is not None:
            self._require_type(name, f"type {rules.type}", ACCEPTED_TYPES.get(rules.type, [rules.type]))
        if rules.type == "integer" and kind == "float":
            self.add(name, "type integer", self.value(name) == self.value(name).floor())
        if not rules.nullable:
            self.add(name, "nullable: false", self.value(name).is_not_null())
        for key, given in ("min", rules.min), ("max", rules.max):
            if given is None:
                continue
            if (bound := _bound(given, dtype)) is None:
                self._require_type(name, f"{key} {given}", [], ", which cannot be compared with that")
            else:
                compared = self.value(name).cast(pl.Float64) if kind == "boolean" else self.value(name)
                self.add(name, f"{key} {given}", compared >= bound if key == "min" else compared <= bound)
        if rules.allowed is not None and kind == "nested":
            self._require_type(name, "allowed", [], ", which cannot be compared")
        elif rules.allowed is not None:
            self.add(name, "allowed", _is_allowed(self.value(name), rules.allowed, dtype))


def check_unique(frame: pl.DataFrame, names: Sequence[str], first_row: int = 1) -> Iterator[pl.DataFrame]:
    """Each row that repeats an earlier one in all these columns fails, unless they are all missing."""
    keys = pl.DataFrame([present(frame.get_column(name)).alias(f"c{at}") for at, name in enumerate(names)])
    # `is_first_distinct` does not take every nested type, but grouping does.
    is_first = pl.col("row") == pl.col("row").min().over(keys.columns)
    rule = Rule(names[0], "unique", is_first | pl.all_horizontal(pl.col(keys.columns).is_null()))
    return _located(_broken([rule], keys.with_row_index("row")), frame, first_row)


def _broken(rules: Sequence[Rule], frame: pl.DataFrame) -> list[tuple[Rule, pl.Series]]:
    """The rules that Pandera finds broken, each with the indices of the rows that break it."""
    if not rules:
        return []
    tests = [rule.holds.fill_null(True).alias(f"r{at}") for at, rule in enumerate(rules)]

    def outcomes(rows: pl.LazyFrame) -> pl.DataFrame:
        return rows.select(tests).collect(engine="in-memory")

    every = pa.Check(lambda data: bool(outcomes(data.lazyframe).to_numpy().all()))
    try:
        with checking_data():
            pa.DataFrameSchema(checks=[every]).validate(frame, lazy=True)
    except SchemaErrors:
        pairs = zip(rules, outcomes(frame.lazy()), strict=True)
        return [(rule, (~held).arg_true()) for rule, held in pairs if not held.all()]
    return []


def _located(broken: Sequence[tuple[Rule, pl.Series]], frame: pl.DataFrame, first_row: int) -> Iterator[pl.DataFrame]:
    for rule, indices in broken:
        assert rule.column is not None
        values = unnamed(frame.get_column(rule.column)).gather(indices)
        if column_type(values.dtype) != "text":
            values = pl.Series([None if one is None else str(one) for one in values.to_list()])
        found = pl.DataFrame({"row": indices.cast(pl.Int64) + first_row, "value": values.cast(pl.String)})
        yield found.select("row", column=pl.lit(rule.column), rule=pl.lit(rule.words), value="value")


def _is_allowed(value: pl.Expr, allowed: Sequence[bool | int | float | str], dtype: pl.DataType) -> pl.Expr:
    labels = pl.Series([as_levels(pl.Series([one])).item() for one in allowed], dtype=pl.String)
    if column_type(dtype) not in ("float", "boolean"):
        return value.cast(pl.String).is_in(labels.implode())
    numbers = labels.replace({"true": "1", "false": "0"}).cast(pl.Float64, strict=False).drop_nulls()
    return value.cast(pl.Float64).is_in(numbers.cast(_precision(dtype)).cast(pl.Float64).implode())


def _precision(dtype: pl.DataType) -> pl.DataType:
    """A rule's numbers are rounded as the column's own were, so that a Float32 0.1 equals the rule's 0.1."""
    return dtype if dtype.is_float() else pl.Float64()


def _bound(given: int | float | str, dtype: pl.DataType) -> pl.Expr | None:
    try:
        if column_type(dtype) in NUMERIC_TYPES:
            if isinstance(given, int) and abs(given) < 2**63 and not dtype.is_float():
                return pl.lit(given)
            return pl.lit(pl.Series([float(given)]).cast(_precision(dtype)).item(), pl.Float64)
        if dtype == pl.Date:
            return pl.lit(date.fromisoformat(str(given)))
        if isinstance(dtype, pl.Datetime):
            moment = datetime.fromisoformat(str(given))
            zoned = pl.lit(moment) if moment.tzinfo else pl.lit(moment).dt.replace_time_zone(dtype.time_zone)
            return zoned.cast(dtype)
    except (ValueError, OverflowError):
        pass
    return None
