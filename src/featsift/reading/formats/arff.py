"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from featsift.errors import InputError, counted, quoted
from featsift.reading.file_names import quoted_file
from featsift.reading.formats.text import read_lines
from featsift.reading.inference.header import check_distinct
from featsift.reading.request import ReadRequest, check_width
from featsift.reading.text_table import TextTable, blocks_of_rows
from featsift.replay.encoding import ColumnType

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*(.*)", re.IGNORECASE)
# Commas and tabs both separate values. In a sparse row, an index and white space come before each value.
_CELL = re.compile(rf" *({_QUOTED}|[^,\t]*) *(\t*,[ \t]*|\t[ \t]*|$)")
_SPARSE_CELL = re.compile(rf"[\s,]*([0-9]{{1,9}})\s+({_QUOTED}|[^,\t]*)[\s,]*")
# A quote starts a value only after a separator, so the one in O'Brien does not hide a comment. 5% is a value.
# An atomic group stands for `*+`, which Python 3.11.2 gets wrong after a group. It takes memory for each repeat, so
# the first branch takes a run of plain characters at once.
_BEFORE_COMMENT = re.compile(rf"""(?>(?:[^%'"]+|(?<![^\s,{{])(?:{_QUOTED})|[^%]|(?<=[0-9])%(?=\s*(?:[,}}]|$)))*)""")
_WEIGHT = re.compile(r"[\s,]+\{\s*([-+.0-9eE]+)\s*\}$")
_WEIGHT_NAME = "row_weight"
# The letters of Java's date formats, as `strptime` spells them.
_DATE_LETTERS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d"},
    **{"HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "m": "%M", "ss": "%S", "s": "%S", "SSS": "%f"},
    **{"a": "%p", "EEEE": "%A", "EEE": "%a", "DDD": "%j", "D": "%j", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z"},
}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Weka takes `integer` for any number, and files use `numeric` for counts: the values decide.
_TYPES: dict[str, ColumnType] = {
    "numeric": "integer",
    "real": "integer",
    "integer": "integer",
    "string": "text",
    "date": "temporal",
}


class _Attribute(NamedTuple):
    name: str
    type: ColumnType
    # Its value in a sparse row that leaves it out.
    zero: str | None
    date_format: str | None = None


def open_arff(file: Path, request: ReadRequest) -> TextTable:
    encoding, location = request.options.encoding, f"{quoted_file(file)}, line"
    attributes, above = _read_header(file, encoding)
    names = [attribute.name for attribute in attributes]
    check_width(len(names), file)
    check_distinct(names, quoted_file(file))
    zeros = [attribute.zero for attribute in attributes]
    declared = {attribute.name: attribute.type for attribute in attributes}
    # A manifest that recorded a date as text or as a number gets it that way.
    dates = {
        index: one.date_format
        for index, one in enumerate(attributes)
        if one.date_format and (request.recorded or {}).get(one.name, "temporal") == "temporal"
        if not request.ignores(one.name) and one.name not in request.options.types
    }

    def lines() -> Iterator[tuple[int, str, str | None]]:
        for line, raw in read_lines(file, encoding, above):
            if text := _without_comment(raw):
                weight = _WEIGHT.search(text) if text.endswith("}") else None
                yield (line, text[: weight.start()], weight[1]) if weight else (line, text, None)

    weight_name = _WEIGHT_NAME
    while weight_name in declared:
        weight_name += "_"
    with_weights = any(weight is not None for _, _, weight in lines())

    def rows() -> Iterator[tuple[int, list[str | None]]]:
        for line, text, weight in lines():
            row = _sparse_row(text, zeros, f"{location} {line:,}") if text[0] == "{" else _dense_row(text, len(zeros))
            if len(row) != len(zeros):
                raise InputError(
                    f"{location} {line:,}: this row has {counted(len(row), 'value')}, but the header declares "
                    f"{counted(len(zeros), 'attribute')}. Fix the row."
                )
            for index, date_format in dates.items():
                row[index] = _iso_date(row[index], date_format, f"{location} {line:,}", names[index])
            yield line, [*row, weight or "1"] if with_weights else row

    weight = weight_name if with_weights else None
    if with_weights:
        names, declared = [*names, weight_name], {**declared, weight_name: "integer"}
    return TextTable(
        location, names, lambda _: blocks_of_rows(names, rows()), declared=declared, stores_numbers=True, weight=weight
    )


def _without_comment(line: str) -> str:
    before = _BEFORE_COMMENT.match(line) if "%" in line else None
    return (before[0] if before else line).strip()


def _date_format(declared: str) -> str | None:
    """A Java date format as `strptime` takes it. None if it has letters that we lack: the dates are then guessed."""
    parts = [match[0] for match in re.finditer(r"'[^']*'|([A-Za-z])\1*|.", _unquoted(declared))]
    if any(part.isascii() and part.isalpha() and part not in _DATE_LETTERS for part in parts):
        return None
    return "".join(_DATE_LETTERS.get(part) or part.strip("'").replace("%", "%%") for part in parts) or None


def _iso_date(cell: str | None, date_format: str, location: str, name: str) -> str | None:
    if not cell:
        return None
    try:
        moment = datetime.strptime(cell, date_format)
    except (ValueError, re.error):
        raise InputError(
            f"{location}: {quoted(cell)} does not fit the date format of attribute {quoted(name)}. Fix one of them."
        ) from None
    return moment.isoformat() if re.search("%[HIMSz]", date_format) else moment.date().isoformat()


def _read_header(file: Path, encoding: str) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, raw in read_lines(file, encoding):
        text = _without_comment(raw)
        if text.lower().startswith("@data") and attributes:
            return attributes, line
        if not text or text.lower().startswith("@relation"):
            continue
        match = _ATTRIBUTE.fullmatch(text)
        if match and match[2].startswith("{"):
            attributes.append(_Attribute(_unquoted(match[1]), "text", _value(_split(match[2][1:-1])[0])))
        elif match and (kind := _TYPES.get(match[2].lower())):
            date_format = _date_format(match[3]) if kind == "temporal" else None
            attributes.append(_Attribute(_unquoted(match[1]), kind, "0" if kind == "integer" else None, date_format))
        else:
            raise InputError(
                f"{quoted_file(file)}, line {line:,}: expected a numeric, nominal, string or date @attribute, but "
                f"found {quoted(text[:60])}. Fix the line, or set `input.format` if this is not ARFF."
            )
    raise InputError(f"{quoted_file(file)} has no @data section. Check that it was written in full.")


def _split(text: str) -> list[str]:
    if "'" not in text and '"' not in text and "\t" not in text:
        return text.split(",")
    cells = []
    for match in _CELL.finditer(text):
        cells.append(match[1])
        if not match[2]:
            break
    return cells


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] and cell[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), cell[1:-1])
    return cell


def _value(cell: str) -> str | None:
    cell = cell.strip()
    return None if cell == "?" else _unquoted(cell)


def _dense_row(text: str, width: int) -> list[str | None]:
    cells = _split(text)
    # Weka also takes spaces for separators. They are tried last, because some files leave a value with one unquoted.
    if len(cells) != width and len(spaced := re.findall(rf"{_QUOTED}|[^\s,]+", text)) == width:
        cells = spaced
    return [_value(cell) for cell in cells]


def _sparse_row(text: str, zeros: list[str | None], location: str) -> list[str | None]:
    row, entries, start = list(zeros), text[1:].removesuffix("}").strip(), 0
    while start < len(entries) or not text.endswith("}"):
        entry = _SPARSE_CELL.match(entries, start)
        if not entry or int(entry[1]) >= len(row):
            shown = quoted((entries[start:] or text)[:60])
            raise InputError(f"{location}: {shown} is not an attribute's index and its value. Fix the row.")
        row[int(entry[1])], start = _value(entry[2]), entry.end()
    return row
