"""The pieces that every query is built from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import sqlglot
from sqlglot import exp

from featsift.errors import InputError, quoted

TESTED_DIALECTS = ("duckdb", "postgres", "sqlite")
_ALIAS = "t"
_NAME_PART = r'"(?:[^"]|"")+"|[^."]+'

# SQL in which `$name` stands for a value. A mapping has one text for each tested dialect; others take DuckDB's.
Template = str | Mapping[str, str]


@dataclass(frozen=True)
class Scope:
    """What a SELECT reads from, and how each column is expressed in it."""

    source: exp.Table | exp.Subquery
    columns: Mapping[str, exp.Expr]

    def plus(self, columns: Mapping[str, exp.Expr]) -> "Scope":
        return replace(self, columns={**self.columns, **columns})

    def nested(self, values: Sequence[exp.Expr], dialect: str, fenced: bool = False) -> tuple["Scope", list[exp.Expr]]:
        """Compute the columns and these values in a subquery. Gives its scope, and the values as read from it.

        PostgreSQL and SQLite merge a subquery into its parent, and would then work a sum out again for each use of
        it. `fenced` adds the OFFSET that prevents this.
        """
        every = [*self.columns.values(), *values]
        # Named by position, so that they cannot clash with the user's names.
        inner = [value.copy().as_(identifier(f"c{index}"), copy=False) for index, value in enumerate(every)]
        query = exp.select(*inner, copy=False).from_(self.source, copy=False)
        if fenced and dialect in ("postgres", "sqlite"):
            query = (query.limit(-1, copy=False) if dialect == "sqlite" else query).offset(0, copy=False)
        outer: list[exp.Expr] = [column(f"c{index}") for index in range(len(every))]
        kept = dict(zip(self.columns, outer, strict=False))
        return Scope(query.subquery(_ALIAS, copy=False), kept), outer[len(kept) :]


def filled(template: Template, dialect: str, **values: exp.Expr | Sequence[exp.Expr]) -> exp.Expr:
    """The template with a copy of each value in its place. A list of values goes in an `IN (...)`."""
    dialect = dialect if dialect in TESTED_DIALECTS else "duckdb"
    tree = _parsed(template if isinstance(template, str) else template[dialect], dialect).copy()
    for slot in list(tree.find_all(exp.Column)):
        value = values[slot.name]
        if isinstance(value, exp.Expr):
            slot.replace(exp.Paren(this=value.copy()) if isinstance(value, exp.Binary) else value.copy())
        else:
            slot.replace([one.copy() for one in value])
    made: exp.Expr = tree.this.pop()
    return made


@cache
def _parsed(template: str, dialect: str) -> exp.Expr:
    """In brackets, or SQLite's function REPLACE would be read as its statement of that name."""
    return sqlglot.parse_one(re.sub(r"\$([a-z_]+)", r'"\1"', f"({template})"), dialect=dialect)


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def column(name: str) -> exp.Column:
    """Always with its table, or SQLite would take the name of a missing column for a string."""
    return exp.Column(this=identifier(name), table=exp.to_identifier(_ALIAS))


def name_parts(name: str) -> list[str]:
    """Dots part the database, schema and table, except within double quotes."""
    if not name:
        raise InputError("--table is empty. Name the table to select from.")
    if not re.fullmatch(rf"({_NAME_PART})(\.({_NAME_PART})){{0,2}}", name):
        return [name]
    return [one[1:-1].replace('""', '"') if one[0] == '"' else one for one in re.findall(_NAME_PART, name)]


def table(name: str) -> exp.Table:
    keys = dict(zip(("this", "db", "catalog"), map(identifier, reversed(name_parts(name))), strict=False))
    return exp.Table(**keys, alias=exp.TableAlias(this=exp.to_identifier(_ALIAS)))


def number(value: float) -> exp.Expr:
    """With an exponent, since DuckDB would otherwise read it as a DECIMAL of limited precision."""
    digits = repr(abs(float(value)))
    literal = exp.Literal(this=digits if "e" in digits else f"{digits}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def cast(value: exp.Expr, to: str) -> exp.Expr:
    return exp.Cast(this=value, to=exp.DataType.build(to))


def cannot_express(name: str, what: str, dialect: str, advice: str) -> InputError:
    return InputError(f"column {quoted(name)} {what}, which {dialect} cannot do as featsift does. {advice}")
