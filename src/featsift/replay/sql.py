"""A replay as one SELECT. It is built as a syntax tree, so that names and levels can only ever be text."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import polars as pl
from sqlglot import exp
from sqlglot.dialects import Dialects

from featsift.arrays import Floats
from featsift.errors import InputError, listed, quoted, suggestion
from featsift.replay.chain import Replay
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType, Layout, Level
from featsift.replay.ops import Project

TESTED_DIALECTS = ("duckdb", "postgres", "sqlite")
# Databases limit an expression's depth, commonly to 1,000, so a long sum is bracketed in groups of this many terms.
_TERMS_IN_A_GROUP = 25
# NaN and the infinities all fail a comparison with this, in every tested database.
_LARGEST = 1e308
# A network's unused weights decay to almost nothing, and PostgreSQL refuses a product that underflows to zero.
_NEGLIGIBLE = 1e-100
_POSTGRES_NAME_BYTES = 63
_ALIAS = "t"
_NAME_PART = r'"(?:[^"]|"")+"|[^."]+'


@dataclass(frozen=True)
class _Scope:
    """What a SELECT reads from, and how each column is expressed in it."""

    source: exp.Table | exp.Subquery
    columns: Mapping[str, exp.Expr]


def as_sql(
    replay: Replay,
    types: Mapping[str, ColumnType],
    carried: Sequence[str],
    null_values: Sequence[str],
    table: str,
    dialect: str,
) -> str:
    """`types` are those of the input columns, and `null_values` the values in them that stand for missing."""
    known = [one.value for one in Dialects if one.value]
    if dialect not in known:
        raise InputError(f"there is no SQL dialect {quoted(dialect)}. {suggestion(dialect, known)}")
    if not replay.outputs:
        raise InputError("the manifest selects no columns, so there is no SELECT to write.")
    for names in [*carried, *replay.inputs], [*carried, *replay.outputs]:
        _refuse_confusable(names, dialect)
    columns: dict[str, exp.Expr] = {name: _column(name) for name in carried}
    columns |= {name: _without_codes(_column(name), types[name], null_values) for name in replay.inputs}
    scope = _Scope(_table(table), columns)
    for index, op in enumerate(replay.projections):
        later = {*carried, *replay.outputs, *(name for one in replay.projections[index + 1 :] for name in one.inputs)}
        scope = _projected(scope, op, types, later, dialect, fenced=index > 0)
    made = [scope.columns[name].as_(_identifier(name), copy=False) for name in [*carried, *replay.outputs]]
    text = exp.select(*made, copy=False).from_(scope.source, copy=False).sql(dialect, pretty=True, copy=False)
    if "\0" in text:
        raise InputError("a name or a level holds the character NUL, which SQL cannot. Remove it, and run again.")
    return text


def _projected(
    scope: _Scope, op: Project, types: Mapping[str, ColumnType], later: set[str], dialect: str, fenced: bool
) -> _Scope:
    """The scope with the projection's outputs, and those of its own columns that are needed `later`."""
    layout = Layout(tuple(op.inputs), op.levels)
    starts = layout.starts.tolist()
    prepared = []
    for name, start in zip(op.inputs, starts, strict=True):
        kind = types.get(name, "float")
        if kind not in (*NUMERIC_TYPES, "text"):
            raise InputError(f"column {quoted(name)} is {kind}, and SQL cannot make the same number of it.")
        value = scope.columns[name]
        prepared.append(
            _label(value, kind) if name in op.levels else _centred(value, kind, op.fills[start], op.centre[start])
        )
    scope = replace(scope, columns={name: value for name, value in scope.columns.items() if name in later})
    scope, inputs = _nested(scope, prepared, dialect, fenced)
    values = []
    for row, bias in zip(_significant(op.weights), op.bias or [0.0] * len(op.weights), strict=True):
        terms: list[exp.Expr] = []
        for name, start, value in zip(op.inputs, starts, inputs, strict=True):
            if name in op.levels:
                span = slice(start, start + len(op.levels[name]))
                terms.append(_level_weight(value, types.get(name, "float"), op.levels[name], row[span]))
                bias -= float(row[span] @ op.centre[span])
            elif row[start]:
                terms.append(_times(value, row[start]))
        values.append(_sum(terms, bias))
    for layer in op.layers:
        scope, active = _nested(scope, [_activated(one, layer.activation) for one in values], dialect, fenced=True)
        values = [
            _sum([_times(value, weight) for value, weight in zip(active, row, strict=True) if weight], bias)
            for row, bias in zip(_significant(layer.weights), layer.bias, strict=True)
        ]
    return replace(scope, columns={**scope.columns, **dict(zip(op.outputs, values, strict=True))})


def _nested(scope: _Scope, values: Sequence[exp.Expr], dialect: str, fenced: bool) -> tuple[_Scope, list[exp.Expr]]:
    """Compute the scope's columns and these values in a subquery. Gives its scope, and the values as read from it.

    PostgreSQL and SQLite merge a subquery into its parent, and would then work a sum out again for each use of it.
    `fenced` adds the OFFSET that prevents this.
    """
    every = [*scope.columns.values(), *values]
    # Named by position, so that they cannot clash with the user's names.
    inner = [value.copy().as_(_identifier(f"c{index}"), copy=False) for index, value in enumerate(every)]
    query = exp.select(*inner, copy=False).from_(scope.source, copy=False)
    if fenced and dialect in ("postgres", "sqlite"):
        query = (query.limit(-1, copy=False) if dialect == "sqlite" else query).offset(0, copy=False)
    outer: list[exp.Expr] = [_column(f"c{index}") for index in range(len(every))]
    kept = dict(zip(scope.columns, outer, strict=False))
    return _Scope(query.subquery(_ALIAS, copy=False), kept), outer[len(kept) :]


def _identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def _column(name: str) -> exp.Column:
    """Always with its table, or SQLite would take the name of a missing column for a string."""
    return exp.Column(this=_identifier(name), table=exp.to_identifier(_ALIAS))


def _table(name: str) -> exp.Table:
    """Dots part the database, schema and table, except within double quotes."""
    if not name:
        raise InputError("--table is empty. Name the table to select from.")
    parts = [name]
    if re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART})){{0,2}}", name):
        parts = [one[1:-1].replace('""', '"') if one[0] == '"' else one for one in re.findall(_NAME_PART, name)]
    keys = dict(zip(("this", "db", "catalog"), map(_identifier, reversed(parts)), strict=False))
    return exp.Table(**keys, alias=exp.TableAlias(this=exp.to_identifier(_ALIAS)))


def _refuse_confusable(names: Sequence[str], dialect: str) -> None:
    """The database would silently read one of two such columns in place of the other."""
    alike = defaultdict(list)
    for name in names:
        alike[name.encode()[:_POSTGRES_NAME_BYTES] if dialect == "postgres" else name.encode().lower()].append(name)
    if twins := next((group for group in alike.values() if len(group) > 1), None):
        why = f"reads only {_POSTGRES_NAME_BYTES} bytes of a name" if dialect == "postgres" else "may ignore case"
        raise InputError(f"{dialect} {why}, and so cannot tell {listed(twins)} apart. Rename one, and run again.")


def _number(value: float) -> exp.Expr:
    """With an exponent, since DuckDB would otherwise read it as a DECIMAL of limited precision."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def _cast(value: exp.Expr, to: str) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType.build(to))


def _without_codes(value: exp.Expr, kind: ColumnType, null_values: Sequence[str]) -> exp.Expr:
    compared, codes = value.copy(), list[exp.Expr]()
    if kind == "text":
        compared, codes = _cast(compared, "text"), [exp.Literal.string(code) for code in null_values]
    elif kind in ("integer", "float"):
        numbers = pl.Series(null_values, dtype=pl.String).cast(pl.Float64, strict=False)
        codes = [_number(code) for code in numbers.filter(numbers.is_finite())]
    if not codes:
        return value
    return exp.Case(ifs=[exp.If(this=exp.In(this=compared, expressions=codes), true=exp.Null())], default=value)


def _finite_or(value: exp.Expr, kind: ColumnType, otherwise: exp.Expr | None) -> exp.Expr:
    # PostgreSQL casts a boolean to an integer, but not to a float.
    number = _cast(_cast(value.copy(), "int") if kind == "boolean" else value.copy(), "double")
    is_finite = exp.LTE(this=exp.Abs(this=number.copy()), expression=_number(_LARGEST))
    return exp.Case(ifs=[exp.If(this=is_finite, true=number)], default=otherwise)


def _centred(value: exp.Expr, kind: ColumnType, fill: float, centre: float) -> exp.Expr:
    return exp.Sub(this=_finite_or(value, kind, _number(fill)), expression=_number(centre))


def _label(value: exp.Expr, kind: ColumnType) -> exp.Expr:
    """Numbers are compared as numbers, since each database spells them in its own way."""
    if kind == "float":
        return _finite_or(value, kind, None)
    return value if kind == "integer" else _cast(value.copy(), "text" if kind == "text" else "int")


def _level(level: str, kind: ColumnType) -> exp.Expr:
    if kind == "text":
        return exp.Literal.string(level)
    try:
        if kind == "float":
            return _number(float(level))
        return exp.Literal.number(("false", "true").index(level) if kind == "boolean" else int(level))
    except ValueError:
        raise InputError(f"the manifest has the level {quoted(level)} for a column of type {kind}.") from None


def _level_weight(value: exp.Expr, kind: ColumnType, levels: Sequence[Level], weights: Floats) -> exp.Expr:
    """One CASE in place of an indicator for each level, which would soon pass the limit on a query's columns."""
    cases = [
        exp.If(
            this=exp.Is(this=value.copy(), expression=exp.Null())
            if level is None
            else exp.EQ(this=value.copy(), expression=_level(level, kind)),
            true=_number(weight),
        )
        for level, weight in zip(levels, weights, strict=True)
    ]
    return _cast(exp.Case(ifs=cases, default=_number(0)), "double")


def _significant(weights: list[list[float]]) -> Floats:
    matrix = np.array(weights)
    return np.where(np.abs(matrix) > _NEGLIGIBLE * np.abs(matrix).max(), matrix, 0.0)


def _times(value: exp.Expr, weight: float) -> exp.Expr:
    return exp.Mul(this=value.copy(), expression=_number(weight))


def _sum(terms: Sequence[exp.Expr], constant: float) -> exp.Expr:
    def added(group: Sequence[exp.Expr]) -> exp.Expr:
        return reduce(lambda left, right: exp.Add(this=left, expression=right), group)

    terms = [*terms, _cast(_number(constant), "double")] if constant or not terms else terms
    while len(terms) > _TERMS_IN_A_GROUP:
        starts = range(0, len(terms), _TERMS_IN_A_GROUP)
        terms = [exp.Paren(this=added(terms[start : start + _TERMS_IN_A_GROUP])) for start in starts]
    return added(terms)


def _activated(value: exp.Expr, activation: str) -> exp.Expr:
    if activation == "tanh":
        return exp.Tanh(this=value)
    return exp.Greatest(this=value, expressions=[_number(0)], ignore_nulls=True)
