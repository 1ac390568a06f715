"""Carry out a column's conversion in SQL, as `conversion/values.py` does in Polars.

A query cannot know whether a column from a file was loaded as text or with a type, so it asks each value.
"""

import math
import re
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from featsift.replay.conversion.record import Conversion
from featsift.replay.conversion.values import GROUP_MARKS, PADDING, missing_numbers
from featsift.replay.sql.syntax import TESTED_DIALECTS, Template, cannot_express, filled, number

_IS_TEXT = {
    "duckdb": "TYPEOF($x) = 'VARCHAR'",
    "postgres": "CAST(PG_TYPEOF($x) AS TEXT) IN ('text', 'character varying', 'character')",
    "sqlite": "TYPEOF($x) = 'text'",
}
_HAS_FRACTION = {
    "duckdb": "REGEXP_MATCHES(TYPEOF($x), '^(DECIMAL|DOUBLE|FLOAT)')",
    "postgres": "CAST(PG_TYPEOF($x) AS TEXT) IN ('numeric', 'real', 'double precision')",
    "sqlite": "TYPEOF($x) = 'real'",
}
_AS_TEXT = "CAST($x AS TEXT)"
# SQLite compares text with a number as a number only if all of the text is one. Its cast alone makes 0 of anything.
_SQLITE_NUMBER = "CASE WHEN CAST($x AS NUM) = $x THEN $x + 0 END"
_POSTGRES_NUMBER = "SUBSTRING($x FROM '^[-+]?(?:[0-9]+[.]?[0-9]*|[.][0-9]+)(?:[eE][-+]?[0-9]+)?$')"
_PARSED = {
    "DOUBLE": {
        "duckdb": "NULLIF(TRY_CAST($x AS DOUBLE), CAST('NaN' AS DOUBLE))",
        "postgres": f"CAST({_POSTGRES_NUMBER} AS DOUBLE PRECISION)",
        "sqlite": _SQLITE_NUMBER,
    },
    "BIGINT": {
        "duckdb": "TRY_CAST($x AS BIGINT)",
        "postgres": f"CAST(CAST({_POSTGRES_NUMBER} AS NUMERIC) AS BIGINT)",
        "sqlite": _SQLITE_NUMBER,
    },
}
_TEMPORAL_TYPES = {"date": "DATE", "datetime": "TIMESTAMP", "utc": "TIMESTAMPTZ", "time": "TIME"}
_SQLITE_FORMATS = {"date": "%Y-%m-%d", "time": "%H:%M:%f"}
_ADVICE = "Store it with a type of its own, and run on that table; or use `featsift apply`."


@dataclass(frozen=True)
class ValueWriter:
    dialect: str

    def converted(self, name: str, value: exp.Expr, conversion: Conversion, is_exact: bool) -> exp.Expr:
        """`is_exact` marks whole numbers that a double may not hold. Others may have fractions in new data."""
        match conversion.to:
            case "text" | "label":
                return self._text(value, conversion)
            case "integer" | "float":
                whole = is_exact and conversion.to == "integer"
                return self._without_codes(self._number(value, conversion, "BIGINT" if whole else "DOUBLE"), conversion)
            case "boolean":
                return self._boolean(value, conversion)
            case "duration":
                return self._without_codes(self._seconds(name, value, conversion), conversion)
            case "nested":
                raise cannot_express(name, "was read as nested JSON", self.dialect, _ADVICE)
            case _:
                return self._moment(name, value, conversion)

    def comparable(self, value: exp.Expr) -> exp.Expr:
        """Text to compare with a level: exactly, whatever collation the column was declared with."""
        # A run spells the labels in a NUMERIC column without their trailing zeros.
        return self._exact(self._digits(value) if self.dialect == "postgres" else self._sql(_AS_TEXT, value))

    def _sql(self, template: Template, x: exp.Expr, **values: exp.Expr | list[exp.Expr]) -> exp.Expr:
        return filled(template, self.dialect, x=x, **values)

    def _may_be_text(self, conversion: Conversion) -> bool:
        """In SQLite any value may be. Where a value cannot be asked, it is as the run's table had it."""
        if self.dialect not in TESTED_DIALECTS:
            return conversion.stored == "text"
        return conversion.stored != "typed" or self.dialect == "sqlite"

    def _if_text(self, value: exp.Expr, parsed: exp.Expr, otherwise: exp.Expr) -> exp.Expr:
        if self.dialect not in TESTED_DIALECTS:
            return parsed
        return exp.Case(ifs=[exp.If(this=self._sql(_IS_TEXT, value), true=parsed)], default=otherwise)

    def _cleaned(self, value: exp.Expr, null_values: list[str]) -> exp.Expr:
        text, padding = self._sql(_AS_TEXT, value), PADDING.replace("\0", "")
        if self.dialect == "sqlite":
            text = self._sql(f"TRIM($x, CHAR({', '.join(str(ord(one)) for one in padding)}))", text)
        elif self.dialect in TESTED_DIALECTS:
            text = self._replaced(text, padding, "", "^{0}+|{0}+$")
        else:
            text = self._sql("TRIM($x)", text)
        return self._unless_in(text, [one.strip(PADDING) for one in null_values])

    def _replaced(self, text: exp.Expr, characters: str, new: str, where: str = "{0}") -> exp.Expr:
        """Characters are written by their codes, so that the query is ASCII and suits a database of any encoding."""
        if self.dialect in ("duckdb", "postgres"):
            escape = "\\x{{{:x}}}" if self.dialect == "duckdb" else "\\u{:04x}"
            spelt = "".join(
                ascii(one)[1:-1] if one in " \t\r\n,.()<>=" else escape.format(ord(one)) for one in characters
            )
            return self._sql(f"REGEXP_REPLACE($x, '{where.format(f'[{spelt}]')}', '{new}', 'g')", text)
        for one in characters:
            text = self._sql(f"REPLACE($x, {'CHAR' if self.dialect == 'sqlite' else 'CHR'}({ord(one)}), '{new}')", text)
        return text

    def _unless_in(self, text: exp.Expr, missing: list[str]) -> exp.Expr:
        literals: list[exp.Expr] = [exp.Literal.string(one) for one in dict.fromkeys(missing)]
        if not literals:
            return text
        return self._sql(
            "CASE WHEN NOT $exact IN ($missing) THEN $x END", text, exact=self._exact(text), missing=literals
        )

    def _exact(self, text: exp.Expr) -> exp.Expr:
        if self.dialect not in TESTED_DIALECTS:
            return text
        return exp.Collate(this=text.copy(), expression=exp.Var(this="BINARY" if self.dialect == "sqlite" else '"C"'))

    def _text(self, value: exp.Expr, conversion: Conversion) -> exp.Expr:
        missing = list(conversion.null_values)
        if conversion.stored == "cells":
            return self._sql("NULLIF($x, '')", self._cleaned(value, missing))
        if conversion.stored == "text":
            return self._unless_in(self._sql(_AS_TEXT, value), missing) if missing else value
        text = self._digits(self._without_codes(value, conversion))
        if conversion.to == "label":
            return self._sql("CASE $x WHEN 'true' THEN 'True' WHEN 'false' THEN 'False' ELSE $x END", text)
        return text

    def _digits(self, value: exp.Expr) -> exp.Expr:
        """As text, with no zeros at the end of a fraction."""
        return self._sql(
            "CASE WHEN $is_number AND $x LIKE '%.%' AND NOT $x LIKE '%e%' THEN RTRIM(RTRIM($x, '0'), '.') ELSE $x END",
            self._sql(_AS_TEXT, value),
            is_number=self._sql(_HAS_FRACTION, value) if self.dialect in TESTED_DIALECTS else exp.true(),
        )

    def _number(self, value: exp.Expr, conversion: Conversion, to: str) -> exp.Expr:
        if not self._may_be_text(conversion):
            return value
        text = cleaned = self._cleaned(value, _with_digits(conversion))
        if conversion.unit:
            text = self._sql("REPLACE($x, $unit, '')", text, unit=exp.Literal.string(conversion.unit))
        dropped = "<>=\u2264\u2265 " * conversion.bounds + ")" * (conversion.unit is not None)
        if conversion.grouped or conversion.unit is not None:
            dropped += GROUP_MARKS + ("," if conversion.decimal == "." else ".") * conversion.grouped
        text = self._replaced(text, "".join(dict.fromkeys(dropped)), "") if dropped else text
        text = self._replaced(text, "\u2212" + "(" * (conversion.unit is not None), "-")
        if conversion.decimal == ",":
            text = self._sql("REPLACE($x, ',', '.')", text)
        if conversion.unit is None:
            parsed = self._sql(_PARSED[to], text)
        else:
            # Accountants may write the minus sign last.
            size = self._sql(_PARSED[to], self._sql("RTRIM($x, '-')", text))
            parsed = self._sql("$size * CASE WHEN $x LIKE '%-' THEN -1 ELSE 1 END", cleaned, size=size)
        return self._if_text(
            value, parsed, value if self.dialect == "sqlite" else self._sql(f"CAST($x AS {to})", value)
        )

    def _without_codes(self, value: exp.Expr, conversion: Conversion) -> exp.Expr:
        codes = [code for code in missing_numbers(conversion) if math.isfinite(code)]
        # A column of 4-byte floats holds -999.9 as -999.9000244. Whole numbers round to others that may be real.
        with np.errstate(over="ignore"):
            rounded = [float(np.float32(code)) for code in codes if not code.is_integer() or abs(code) > 2**63]
        literals = [number(code) for code in dict.fromkeys([*codes, *rounded]) if math.isfinite(code)]
        if not literals:
            return value
        return self._sql("CASE WHEN NOT CAST($x AS DOUBLE) IN ($codes) THEN $x END", value, codes=literals)

    def _boolean(self, value: exp.Expr, conversion: Conversion) -> exp.Expr:
        if not self._may_be_text(conversion):
            return value
        return self._sql(
            "CASE LOWER($x) WHEN 'true' THEN TRUE WHEN '1' THEN TRUE WHEN '1.0' THEN TRUE "
            "WHEN 'false' THEN FALSE WHEN '0' THEN FALSE WHEN '0.0' THEN FALSE END",
            self._cleaned(value, []),
        )

    def _seconds(self, name: str, value: exp.Expr, conversion: Conversion) -> exp.Expr:
        if conversion.stored != "typed" or self.dialect == "sqlite":
            raise cannot_express(name, "holds durations that were read as seconds", self.dialect, _ADVICE)
        return self._sql("CAST(EXTRACT(EPOCH FROM $x) AS DOUBLE)", value)

    def _moment(self, name: str, value: exp.Expr, conversion: Conversion) -> exp.Expr:
        if conversion.stored == "typed":
            return value
        if conversion.to == "month" or not conversion.iso:
            raise cannot_express(name, "was read from text that is not like 2024-02-01 13:45", self.dialect, _ADVICE)
        if not self._may_be_text(conversion):
            return value
        text, to = self._cleaned(value, _with_digits(conversion)), _TEMPORAL_TYPES[conversion.to]
        if self.dialect == "sqlite":
            form = _SQLITE_FORMATS.get(conversion.to, "%Y-%m-%d %H:%M:%f")
            return self._sql(f"STRFTIME('{form}', $x)", text)
        template = {"duckdb": f"TRY_CAST($x AS {to})", "postgres": f"CAST(SUBSTRING($x FROM '^[0-9].*') AS {to})"}
        return self._if_text(value, self._sql(template, text), self._sql(f"CAST($x AS {to})", value))


def _with_digits(conversion: Conversion) -> list[str]:
    """The values for missing that could be taken for a number or a date. Any other gives NULL by itself."""
    is_plain = conversion.to in ("integer", "float") and conversion.decimal == "."
    compared_as_number = r"-?[0-9]+(\.[0-9]+)?" if is_plain else ""
    return [
        one for one in conversion.null_values if re.search("[0-9]", one) and not re.fullmatch(compared_as_number, one)
    ]
