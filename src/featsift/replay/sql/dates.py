"""The operation `derive` in SQL."""

from collections.abc import Mapping

from sqlglot import exp

from featsift.errors import quoted
from featsift.replay.date_parts import FIRST_DATE, LAST_DATE
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType
from featsift.replay.ops import DatePart, Derive
from featsift.replay.sql.syntax import Scope, cannot_express, filled

_IN_RANGE = f"$x BETWEEN {FIRST_DATE} AND {LAST_DATE} AND $x = CAST($x AS BIGINT)"
_DIGITS = "CAST(CAST($x AS BIGINT) AS TEXT)"
# Counting the days on from the first of the month never fails, and 31 February shows by ending in another month.
_POSTGRES_DATE = f"TO_DATE(LEFT({_DIGITS}, 6), 'YYYYMM') + (CAST(RIGHT({_DIGITS}, 2) AS INT) - 1)"
_SQLITE_DATE = (
    f"DATE(SUBSTR({_DIGITS}, 1, 4) || '-' || SUBSTR({_DIGITS}, 5, 2) || '-' || SUBSTR({_DIGITS}, 7), '+0 days')"
)
_NUMBER_AS_DATE = {
    "duckdb": f"CASE WHEN {_IN_RANGE} THEN TRY_STRPTIME({_DIGITS}, '%Y%m%d') END",
    "postgres": f"CASE WHEN {_IN_RANGE} AND SUBSTR({_DIGITS}, 5, 2) BETWEEN '01' AND '12' THEN "
    f"CASE WHEN TO_CHAR({_POSTGRES_DATE}, 'YYYYMMDD') = {_DIGITS} THEN {_POSTGRES_DATE} END END",
    "sqlite": f"CASE WHEN {_IN_RANGE} AND REPLACE({_SQLITE_DATE}, '-', '') = {_DIGITS} THEN {_SQLITE_DATE} END",
}
# Each part's field in EXTRACT, and its format in SQLite. Both number Sunday 0.
_FIELDS = {
    "hour": ("HOUR", "%H"),
    "weekday": ("DAYOFWEEK", "%w"),
    "day": ("DAY", "%d"),
    "month": ("MONTH", "%m"),
    "day_of_year": ("DAYOFYEAR", "%j"),
}
_POSTGRES_FIELDS = {"DAYOFWEEK": "DOW", "DAYOFYEAR": "DOY"}
_SECONDS = {
    "duckdb": "EPOCH($x)",
    "postgres": "CAST(EXTRACT(EPOCH FROM $x) AS DOUBLE PRECISION)",
    "sqlite": "ROUND((JULIANDAY($x) - 2440587.5) * 86400, 3)",
}


def derived(scope: Scope, op: Derive, types: Mapping[str, ColumnType], dialect: str) -> Scope:
    """The scope with the parts."""
    dates = {name: scope.columns[name] for name in op.inputs}
    if numbers := [name for name in dates if types[name] in NUMERIC_TYPES]:
        dates |= {name: filled(_NUMBER_AS_DATE, dialect, x=dates[name]) for name in numbers}
        scope, values = scope.nested(list(dates.values()), dialect)
        dates = dict(zip(dates, values, strict=True))
    return scope.plus({part.name: _part(part, dates, op.zones.get(part.column), dialect) for part in op.parts})


def _part(part: DatePart, dates: Mapping[str, exp.Expr], zone: str | None, dialect: str) -> exp.Expr:
    date = dates[part.column]
    if part.part == "days":
        seconds = filled(_SECONDS, dialect, x=date)
        if part.since is not None:
            seconds = exp.Sub(this=seconds, expression=filled(_SECONDS, dialect, x=dates[part.since]))
        return filled("$x / 86400", dialect, x=seconds)
    field, form = _FIELDS[part.part]
    if dialect == "sqlite" and zone not in (None, "UTC"):
        what = f"needs its local time in {quoted(zone)}"
        raise cannot_express(part.column, what, dialect, "Store the local time without a zone, and run again.")
    if dialect != "sqlite" and zone is not None:
        date = filled("$x AT TIME ZONE $zone", dialect, x=date, zone=exp.Literal.string(zone))
    template = {
        "duckdb": f"{field}($x)",
        "postgres": f"CAST(EXTRACT({_POSTGRES_FIELDS.get(field, field)} FROM $x) AS BIGINT)",
        "sqlite": f"CAST(STRFTIME('{form}', $x) AS INTEGER)",
    }
    value = filled(template, dialect, x=date)
    return filled("($x + 6) % 7 + 1", dialect, x=value) if part.part == "weekday" else value
