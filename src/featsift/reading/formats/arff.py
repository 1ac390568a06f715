"""Weka's ARFF, dense and sparse."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from featsift.errors import InputError, counted, quoted
from featsift.reading.formats.text import read_lines
from featsift.reading.inference.header import check_distinct
from featsift.reading.request import Request, check_width
from featsift.reading.source import Source, blocks_of_rows
from featsift.replay.encoding import ColumnType

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+).*", re.IGNORECASE)
_CELL = re.compile(rf"\s*((?:[0-9]+\s+)?(?:{_QUOTED})|[^,]*)\s*(,|$)")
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


def open_arff(file: Path, request: Request) -> Source:
    encoding, location = request.options.encoding, f"{quoted(file)}, line"
    attributes, above = _read_header(file, encoding)
    names = [attribute.name for attribute in attributes]
    check_width(len(names), file)
    check_distinct(names, quoted(file))
    zeros = [attribute.zero for attribute in attributes]

    def rows() -> Iterator[tuple[int, list[str | None]]]:
        for line, raw in read_lines(file, encoding, above):
            if not (text := raw.strip()) or text.startswith("%"):
                continue
            row = _sparse_row(text, zeros, f"{location} {line:,}") if text[0] == "{" else [*map(_value, _split(text))]
            if len(row) != len(names):
                raise InputError(
                    f"{location} {line:,}: this row has {counted(len(row), 'value')}, but the header declares "
                    f"{counted(len(names), 'attribute')}. Fix the row."
                )
            yield line, row

    declared = {attribute.name: attribute.type for attribute in attributes}
    return Source(location, names, lambda _: blocks_of_rows(names, rows()), declared=declared, stores_numbers=True)


def _read_header(file: Path, encoding: str) -> tuple[list[_Attribute], int]:
    attributes: list[_Attribute] = []
    for line, raw in read_lines(file, encoding):
        text = raw.strip()
        if text.lower().startswith("@data") and attributes:
            return attributes, line
        if not text or text.lower().startswith(("%", "@relation")):
            continue
        match = _ATTRIBUTE.fullmatch(text)
        if match and match[2].startswith("{"):
            attributes.append(_Attribute(_unquoted(match[1]), "text", _value(_split(match[2][1:-1])[0])))
        elif match and (kind := _TYPES.get(match[2].lower())):
            attributes.append(_Attribute(_unquoted(match[1]), kind, "0" if kind == "integer" else None))
        else:
            raise InputError(
                f"{quoted(file)}, line {line:,}: expected a numeric, nominal, string or date @attribute, but "
                f"found {quoted(text[:60])}. Fix the line, or set `input.format` if this is not ARFF."
            )
    raise InputError(f"{quoted(file)} has no @data section. Check that it was written in full.")


def _split(text: str) -> list[str]:
    if "'" not in text and '"' not in text:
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


def _sparse_row(text: str, zeros: list[str | None], location: str) -> list[str | None]:
    row = list(zeros)
    for cell in filter(str.strip, _split(text[1:].removesuffix("}"))):
        entry = re.fullmatch(r"\s*([0-9]{1,9})\s+(.*)", cell)
        if not entry or int(entry[1]) >= len(row) or not text.endswith("}"):
            raise InputError(f"{location}: {quoted(cell[:60])} is not an attribute's index and its value. Fix the row.")
        row[int(entry[1])] = _value(entry[2])
    return row
