"""The operation `project` in SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
from sqlglot import exp

from featsift.arrays import Floats
from featsift.errors import InputError, quoted
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType, Layout, Level
from featsift.replay.ops import Project
from featsift.replay.sql.syntax import Scope, cast, number
from featsift.replay.sql.values import ValueWriter

# Databases limit an expression's depth, commonly to 1,000, so a long sum is bracketed in groups of this many terms.
_TERMS_IN_A_GROUP = 25
# NaN and the infinities all fail a comparison with this, in every tested database.
_LARGEST = 1e308
# A network's unused weights decay to almost nothing, and PostgreSQL refuses a product that underflows to zero.
_NEGLIGIBLE = 1e-100


def projected(
    scope: Scope, op: Project, types: Mapping[str, ColumnType], later: set[str], dialect: str, fenced: bool
) -> Scope:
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
            _label(value, kind, dialect)
            if name in op.levels
            else _centred(value, kind, op.fills[start], op.centre[start])
        )
    scope = replace(scope, columns={name: value for name, value in scope.columns.items() if name in later})
    scope, inputs = scope.nested(prepared, dialect, fenced)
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
        scope, active = scope.nested([_activated(one, layer.activation) for one in values], dialect, fenced=True)
        values = [
            _sum([_times(value, weight) for value, weight in zip(active, row, strict=True) if weight], bias)
            for row, bias in zip(_significant(layer.weights), layer.bias, strict=True)
        ]
    return scope.plus(dict(zip(op.outputs, values, strict=True)))


def _finite_or(value: exp.Expr, kind: ColumnType, otherwise: exp.Expr | None) -> exp.Expr:
    # PostgreSQL casts a boolean to an integer, but not to a float.
    double = cast(cast(value.copy(), "int") if kind == "boolean" else value.copy(), "double")
    is_finite = exp.LTE(this=exp.Abs(this=double.copy()), expression=number(_LARGEST))
    return exp.Case(ifs=[exp.If(this=is_finite, true=double)], default=otherwise)


def _centred(value: exp.Expr, kind: ColumnType, fill: float, centre: float) -> exp.Expr:
    return exp.Sub(this=_finite_or(value, kind, number(fill)), expression=number(centre))


def _label(value: exp.Expr, kind: ColumnType, dialect: str) -> exp.Expr:
    """Numbers are compared as numbers, since each database spells them in its own way."""
    if kind == "float":
        return _finite_or(value, kind, None)
    if kind == "text":
        return ValueWriter(dialect).comparable(value)
    return value if kind == "integer" else cast(value.copy(), "int")


def _level(level: str, kind: ColumnType) -> exp.Expr:
    if kind == "text":
        return exp.Literal.string(level)
    try:
        if kind == "float":
            return number(float(level))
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
            true=number(weight),
        )
        for level, weight in zip(levels, weights, strict=True)
    ]
    return cast(exp.Case(ifs=cases, default=number(0)), "double")


def _significant(weights: list[list[float]]) -> Floats:
    matrix = np.array(weights)
    return np.where(np.abs(matrix) > _NEGLIGIBLE * np.abs(matrix).max(), matrix, 0.0)


def _times(value: exp.Expr, weight: float) -> exp.Expr:
    return exp.Mul(this=value.copy(), expression=number(weight))


def _sum(terms: Sequence[exp.Expr], constant: float) -> exp.Expr:
    def added(group: Sequence[exp.Expr]) -> exp.Expr:
        return reduce(lambda left, right: exp.Add(this=left, expression=right), group)

    terms = [*terms, cast(number(constant), "double")] if constant or not terms else terms
    while len(terms) > _TERMS_IN_A_GROUP:
        starts = range(0, len(terms), _TERMS_IN_A_GROUP)
        terms = [exp.Paren(this=added(terms[start : start + _TERMS_IN_A_GROUP])) for start in starts]
    return added(terms)


def _activated(value: exp.Expr, activation: str) -> exp.Expr:
    if activation == "tanh":
        return exp.Tanh(this=value)
    return exp.Greatest(this=value, expressions=[number(0)], ignore_nulls=True)
