"""Columns that arrive with a type, in Parquet, Arrow or a Python table, get the type that a CSV file would give them.

Text that holds numbers, dates or booleans is converted, a duration becomes seconds, and a decimal type that holds
whole numbers becomes integers. Text that stays text is not touched.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from pydantic import JsonValue

from featsift.findings import Finding
from featsift.reading.convert import typed_values
from featsift.reading.inference.cells import TRAILING_ZEROS, Kind, cleaned, numeric_nulls
from featsift.reading.inference.column_types import TEXT, ColumnTypes, Conversion
from featsift.reading.inference.survey import ColumnSurvey, Survey
from featsift.reading.request import ReadRequest
from featsift.reading.table import Table
from featsift.reading.text_table import Block, TextTable, block_rows
from featsift.replay.encoding import NUMERIC_TYPES, as_levels

# A column that is mostly words in this many first rows is left alone, without a pass over the rest.
_SAMPLE_ROWS = 1000
# A float tells apart all numbers of up to this many digits.
_FLOAT_DIGITS = 15


@dataclass
class Retyping:
    changes: dict[str, Callable[[pl.Series], pl.Series]] = field(default_factory=dict)
    reading: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self.changes:
            return frame
        # Unnamed, because Polars would take a name such as `*` for a pattern.
        change = self.changes.get
        return pl.DataFrame({one.name: how(one.alias("")) if (how := change(one.name)) else one for one in frame})


def find_retyping(
    table: Table,
    request: ReadRequest,
    location: str,
    categories: Collection[str] = (),
    stored_texts: Collection[str] = (),
) -> Retyping:
    """`categories` hold labels, whatever their type. `stored_texts` are those that their writer stored as text."""
    found, texts = Retyping(), []
    for name, dtype in table.schema.items():
        recorded, is_asked = (request.recorded or {}).get(name), name in categories or name in request.options.types
        # A wide table is mostly floats, which are passed over first because comparing types is slow.
        if (isinstance(dtype, pl.Float64) and not is_asked) or request.ignores(name):
            continue
        if name in categories and recorded in (None, "text") and name not in request.roles.chronological:
            found.changes[name] = _labels
        elif dtype == pl.String:
            is_label = recorded is None and (name in request.roles.verbatim or name in request.roles.categorical)
            if name in request.options.types or not (is_label or recorded == "text"):
                texts.append(name)
        elif name in request.options.types and request.options.types[name] == "text":
            found.changes[name] = _digits
        elif dtype == pl.Duration:
            if recorded in NUMERIC_TYPES or (recorded is None and name not in request.roles.verbatim):
                found.changes[name] = _seconds
        elif recorded != "float" and _needs_exact_digits(dtype, name in request.roles.verbatim):
            if recorded != "text" and getattr(dtype, "scale", 0) == 0 and _fits_64_bits(table, name):
                found.changes[name] = partial(pl.Series.cast, dtype=pl.Int64)
            else:
                found.changes[name] = _digits
                texts.append(name)
    _add_texts(found, table, texts, request, location, stored_texts)
    return found


def _labels(column: pl.Series) -> pl.Series:
    """As `load_python` spells the categories of a pandas column."""
    return as_levels(column).str.to_titlecase() if column.dtype == pl.Boolean else as_levels(column)


def _seconds(column: pl.Series) -> pl.Series:
    return column.dt.total_seconds(fractional=True)


def _digits(column: pl.Series) -> pl.Series:
    text = column.cast(pl.String)
    return text.str.replace(TRAILING_ZEROS, "$1") if column.dtype.is_numeric() else text


def _needs_exact_digits(dtype: pl.DataType, is_label: bool) -> bool:
    """Warehouses export whole numbers and keys as decimals. As floats, long ones would merge."""
    if isinstance(dtype, pl.Decimal):
        return dtype.scale == 0 or (is_label and (dtype.precision or 0) > _FLOAT_DIGITS)
    return dtype in (pl.Int128, pl.UInt128)


def _fits_64_bits(table: Table, name: str) -> bool:
    columns = (batch.to_series().alias("") for batch in table.batches([name], block_rows(1)))
    return all(column.cast(pl.Int64, strict=False).null_count() == column.null_count() for column in columns)


def _add_texts(
    found: Retyping,
    table: Table,
    names: Sequence[str],
    request: ReadRequest,
    location: str,
    stored_texts: Collection[str],
) -> None:
    null_values = request.options.null_values

    def surveyed(names: Sequence[str], stop: int) -> Survey:
        survey = Survey(names)
        for block in _blocks(table, names, stop, null_values) if names else ():
            survey.add(block, location)
        return survey

    wanted = {*request.options.types, *request.roles.chronological, *(request.recorded or ())}
    sample = surveyed(names, min(table.rows, _SAMPLE_ROWS)).columns.values()
    names = [one.name for one in sample if one.name in wanted or 2 * one.count({Kind.WORD}) <= one.values]
    columns = [
        column
        for column in surveyed(names, table.rows).columns.values()
        if column.name in wanted
        or (column.counts and not (column.name in stored_texts and _holds_codes(column, table, request)))
    ]
    types = ColumnTypes(columns, [TextTable(location, names, lambda _: (), is_typed=True)], request)
    types.raise_errors()
    found.warnings = types.warnings
    for name, conversion in types.conversions.items():
        if conversion != TEXT:
            found.changes[name] = partial(_converted, conversion, null_values)
            found.reading = types.reading


def _holds_codes(column: ColumnSurvey, table: Table, request: ReadRequest) -> bool:
    """Plain digits stored as text were meant as codes: with no blank or marker, any parser would have made integers."""
    # The markers in `null_values` are null by this time, so there any gap may have been one.
    if column.counts.keys() != {Kind.WHOLE} or (request.options.null_values and column.values < table.rows):
        return False
    return column.values == sum(batch.to_series().count() for batch in table.batches([column.name], block_rows(1)))


def _blocks(table: Table, names: Sequence[str], stop: int, null_values: Sequence[str]) -> Iterator[Block]:
    done = 0
    for batch in table.batches(names, block_rows(len(names)), stop=stop):
        text = pl.concat([_digits(column.alias("")) for column in batch], rechunk=True)
        yield Block(names, cleaned(text, null_values), range(done + 1, done + batch.height + 1))
        done += batch.height


def _converted(conversion: Conversion, null_values: Sequence[str], column: pl.Series) -> pl.Series:
    return typed_values(cleaned(_digits(column), null_values), conversion, numeric_nulls(null_values))
