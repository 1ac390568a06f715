"""Columns that arrive with a type, in Parquet, Arrow or a Python table, get the type that a CSV file would give them.

Text that holds numbers, dates or booleans is converted, a duration becomes seconds, and a decimal type that holds
whole numbers becomes integers. Text that stays text is not trimmed.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import polars as pl
from pydantic import JsonValue

from featsift.findings import Finding
from featsift.reading.inference.cells import Kind
from featsift.reading.inference.column_types import ColumnTypes
from featsift.reading.inference.survey import ColumnSurvey, Survey
from featsift.reading.request import ReadRequest
from featsift.reading.table import Table
from featsift.reading.text_table import Block, TextTable, block_rows
from featsift.replay.conversion.record import Conversion, ReadAs, as_stored
from featsift.replay.conversion.values import cleaned, convert, digits, is_long_integer, numeric_nulls
from featsift.replay.encoding import NUMERIC_TYPES, column_type, in_one_call, unnamed

# A column that is mostly words in this many first rows is left alone, without a pass over the rest.
_SAMPLE_ROWS = 200
# A float tells apart all numbers of up to this many digits.
_FLOAT_DIGITS = 15


@dataclass
class Retyping:
    conversions: dict[str, Conversion] = field(default_factory=dict)
    # The decimal columns whose digits are converted as text is.
    by_digits: set[str] = field(default_factory=set)
    reading: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not self.conversions:
            return frame
        columns = frame.to_dict()
        columns |= {name: digits(unnamed(columns[name])) for name in self.by_digits}
        alike = defaultdict(list)
        for name, conversion in self.conversions.items():
            alike[conversion, columns[name].dtype].append(name)
        for (conversion, _), names in alike.items():
            values = in_one_call(partial(convert, conversion=conversion), [columns[name] for name in names])
            columns.update(zip(names, values, strict=True))
        return pl.DataFrame(columns)


def find_retyping(
    table: Table,
    request: ReadRequest,
    location: str,
    categories: Collection[str] = (),
    stored_texts: Collection[str] = (),
) -> Retyping:
    """`categories` hold labels, whatever their type. `stored_texts` are those that their writer stored as text."""
    found, texts, roles, options = Retyping(), [], request.roles, request.options
    has_codes = bool(numeric_nulls(options.null_values))
    for name, dtype in table.schema.items():
        recorded, is_asked = (request.recorded or {}).get(name), name in categories or name in options.types
        # A wide table is mostly floats, which are passed over first because comparing types is slow.
        if (isinstance(dtype, pl.Float64) and not is_asked and not has_codes) or request.ignores(name):
            continue
        to: ReadAs | None = None
        if name in categories and recorded in (None, "text") and name not in roles.chronological:
            to = "label"
        elif isinstance(dtype, pl.String):
            is_label = recorded is None and (name in roles.verbatim or name in roles.categorical)
            if name in options.types or not (is_label or recorded == "text"):
                texts.append(name)
        elif options.types.get(name) == "text":
            to = "text"
        elif isinstance(dtype, pl.Duration):
            if recorded in NUMERIC_TYPES or (recorded is None and name not in roles.verbatim):
                to = "duration"
        elif recorded != "float" and _needs_exact_digits(dtype, name in roles.verbatim):
            to = "integer" if recorded != "text" and is_long_integer(dtype) and _fits_64_bits(table, name) else "text"
            if to == "text":
                found.by_digits.add(name)
                texts.append(name)
        if to is not None:
            found.conversions[name] = Conversion(to=to, stored="typed", null_values=options.null_values)
        elif options.null_values and (column_type(dtype) == "text" or (has_codes and dtype.is_numeric())):
            stored = as_stored(column_type(dtype))
            found.conversions[name] = stored.model_copy(update={"null_values": options.null_values})
    _add_texts(found, table, texts, request, location, stored_texts)
    return found


def _needs_exact_digits(dtype: pl.DataType, is_label: bool) -> bool:
    is_long_key = is_label and isinstance(dtype, pl.Decimal) and (dtype.precision or 0) > _FLOAT_DIGITS
    return is_long_key or is_long_integer(dtype)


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
    def surveyed(names: Sequence[str], stop: int) -> Collection[ColumnSurvey]:
        survey = Survey(names)
        for block in _blocks(table, names, stop, request.options.null_values) if names else ():
            survey.add(block, location)
        return survey.columns.values()

    wanted = {*request.options.types, *request.roles.chronological, *(request.recorded or ())}
    sample = surveyed(names, min(table.rows, _SAMPLE_ROWS))
    names = [one.name for one in sample if one.name in wanted or 2 * one.count({Kind.WORD}) <= one.values]
    columns = surveyed(names, table.rows)
    # Plain digits stored as text were meant as codes: with no blank or marker, any parser would have made integers.
    whole = [one.name for one in columns if one.name in stored_texts and one.counts.keys() == {Kind.WHOLE}]
    filled = dict.fromkeys(whole, 0)
    for batch in table.batches(whole, block_rows(len(whole))) if whole else ():
        filled = {column.name: filled[column.name] + column.count() for column in batch}
    columns = [one for one in columns if one.name in wanted or (one.counts and one.values != filled.get(one.name))]
    types = ColumnTypes(columns, [TextTable(location, names, lambda _: (), is_typed=True)], request)
    types.raise_errors()
    found.warnings = types.warnings
    for name, conversion in types.conversions.items():
        if conversion.to != "text":
            is_text = name in stored_texts
            found.conversions[name] = conversion if is_text else conversion.model_copy(update={"stored": "typed"})
    if any(conversion.to != "text" for conversion in types.conversions.values()):
        found.reading = types.reading


def _blocks(table: Table, names: Sequence[str], stop: int, null_values: Sequence[str]) -> Iterator[Block]:
    done = 0
    for batch in table.batches(names, block_rows(len(names)), stop=stop):
        text = pl.concat([one if isinstance(one.dtype, pl.String) else digits(one.alias("")) for one in batch])
        yield Block(names, cleaned(text.alias("").rechunk(), null_values), range(done + 1, done + batch.height + 1))
        done += batch.height
