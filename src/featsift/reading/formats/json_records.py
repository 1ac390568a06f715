"""JSON records: one object on each line, or an array of objects."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from featsift.errors import InputError
from featsift.reading.file_names import quoted_file
from featsift.reading.formats.text import read_lines
from featsift.reading.inference.header import check_distinct, name_columns
from featsift.reading.request import ReadRequest, cause, check_width
from featsift.reading.text_table import Block, TextTable, block_rows
from featsift.replay.encoding import ColumnType

_ADVICE = "Write an array of objects, or one object on each line, or set `input.format`."


def open_json(file: Path, request: ReadRequest) -> TextTable:
    name, encoding = quoted_file(file), request.options.encoding

    def lines() -> Iterator[tuple[int, str]]:
        return ((line, text) for line, text in read_lines(file, encoding) if not text.isspace())

    array = None
    start = [text.strip() for _, text in itertools.islice(lines(), 2)]
    # An array, or an object that is alone in the file or runs over several lines, is read whole.
    if start and (start[0][0] == "[" or (start[0][0] == "{" and (len(start) == 1 or start[0][-1] != "}"))):
        array = _array_in(_decoded("".join(text for _, text in read_lines(file, encoding)), name, 1, request))
    location = f"{name}, {'line' if array is None else 'record'}"

    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        by_line = ((line, _decoded(text.rstrip(), name, line, request)) for line, text in lines())
        for number, record in by_line if array is None else enumerate(array, 1):
            if not isinstance(record, dict):
                raise InputError(f"{location} {number:,} is not a JSON object. {_ADVICE}")
            yield number, record

    positions: dict[str, int] = {}
    declared: dict[str, ColumnType] = {}
    for _, record in records():
        for key, value in record.items():
            positions.setdefault(key, len(positions))
            if isinstance(value, list | dict):
                declared[key] = "nested"
        check_width(len(positions), file)
    if not positions:
        raise InputError(f"{name} is empty. Check that it was written in full.")
    names = name_columns(list(positions), has_header=True)[0]

    def blocks(_: object) -> Iterator[Block]:
        remaining = records()
        while batch := list(itertools.islice(remaining, 4 * block_rows(len(names)))):
            # Only the cells that are there cost time, however many keys the other records have.
            at = [positions[key] * len(batch) + row for row, (_, record) in enumerate(batch) for key in record]
            cells = pl.Series([_as_text(value) for _, record in batch for value in record.values()], dtype=pl.String)
            index = pl.repeat(None, len(names) * len(batch), dtype=pl.UInt32, eager=True)
            text = cells.gather(index.scatter(at, pl.int_range(len(at), eager=True, dtype=pl.UInt32)))
            yield Block(names, text, [number for number, _ in batch])

    return TextTable(location, names, blocks, declared=declared, stores_numbers=True)


def _array_in(document: Any) -> list[Any]:
    """Web services often wrap their records, as in {"count": 2, "data": [...]}. Any other object is one record."""
    if isinstance(document, list):
        return document
    arrays = [one for one in document.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
    return arrays[0] if len(arrays) == 1 else [document]


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _decoded(text: str, file: str, line: int, request: ReadRequest) -> Any:
    """Numbers stay as written, so that each column gets its type as in a CSV file."""
    decimal = request.options.decimal or "."

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            check_distinct([key for key, _ in pairs], f"{file}, line {line:,}")
        return record

    as_float = str if decimal == "." else lambda number: number.replace(".", decimal)
    try:
        value = json.loads(text, object_pairs_hook=distinct, parse_int=str, parse_constant=str, parse_float=as_float)
        if "\\ud" in text or "\\uD" in text:
            # Half of a surrogate pair is valid JSON, but no text.
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {line + error.lineno - 1:,} is not JSON: {error.msg}. {_ADVICE}") from error
    except (RecursionError, UnicodeEncodeError) as error:
        raise InputError(f"{file}, line {line:,} is not JSON: {cause(error)}. {_ADVICE}") from error
    return value
