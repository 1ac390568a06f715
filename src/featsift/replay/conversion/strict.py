"""Convert new data, whose cells no survey has looked at. A value that the run could not have read is an error."""

import polars as pl

from featsift.errors import InputError, quoted
from featsift.replay.conversion import amounts, dates
from featsift.replay.conversion.record import Conversion
from featsift.replay.conversion.values import BOUND, GROUP_MARKS, MARKERS, cleaned, convert, from_text, without_codes
from featsift.replay.encoding import column_type, unnamed

_KINDS = {"integer": "numbers", "float": "numbers", "boolean": "true or false", "duration": "durations"}


def convert_strictly(column: pl.Series, conversion: Conversion) -> pl.Series:
    """As `convert`. Text in a column that held whole numbers may hold fractions now, and then gives floats."""
    if column_type(column.dtype) != "text" or conversion.to in ("text", "label"):
        return convert(column, conversion)
    text = cleaned(unnamed(column).cast(pl.String), conversion.null_values)
    text = text.set(text.is_in(sorted(MARKERS)).fill_null(False), None)
    # A file's reader takes brackets and limits in any column of numbers. Codes go last, so as not to count as unread.
    bare = conversion.model_copy(update={"null_values": (), "codes": (), "unit": conversion.unit or "", "bounds": True})
    values = from_text(text, bare)
    if conversion.to == "integer" and values.null_count() > text.null_count():
        values = from_text(text, bare.model_copy(update={"to": "float"}))
    if len(unread := text.filter(values.is_null() | _misread(text, bare)).drop_nulls()):
        raise InputError(
            f"column {quoted(column.name)} was {_KINDS.get(conversion.to, 'dates or times')} when selected, but holds "
            f"{quoted(unread[0])}, which is not written as those were. Convert it, or make it null."
        )
    return without_codes(values, conversion)


def _misread(text: pl.Series, conversion: Conversion) -> pl.Series:
    """The cells that give a value, but perhaps the wrong one: another unit, another decimal mark, or 01/02/2024."""
    if conversion.to not in ("integer", "float"):
        return text.str.contains(f"^(?:{dates.LOCAL_DATE})") & conversion.iso
    text = text.str.replace(BOUND, "")
    unit = text.to_frame("text").select(amounts.unit_of(pl.first())).to_series()
    has_other_unit = text.str.contains(f"^(?:{amounts.PATTERN})$") & ~unit.is_in(["", conversion.unit])
    marks = ("," if conversion.decimal == "." else ".") + GROUP_MARKS
    groups = f"{amounts.SIGN}[1-9][0-9]{{0,2}}(?:[{marks}][0-9]{{2,3}})*[{marks}][0-9]{{3}}"
    return has_other_unit | ~amounts.without_unit(text).str.contains(
        f"^(?:[^{marks}]*|{groups}(?:[{conversion.decimal}][0-9]*)?)$"
    )
