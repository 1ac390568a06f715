"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from featsift.errors import InputError, quoted
from featsift.reading.formats.text import read_lines
from featsift.reading.inference.header import check_distinct, name_columns
from featsift.reading.request import Request, cause, check_width
from featsift.reading.source import Block, Source, blocks_of_rows
from featsift.replay.encoding import ColumnType


def open_json_lines(file: Path, request: Request) -> Source:
    keys: dict[str, Any] = {}
    declared: dict[str, ColumnType] = {}
    for _, record in _records(file, request):
        keys.update(record)
        check_width(len(keys), file)
        declared.update({key: "nested" for key, value in record.items() if isinstance(value, list | dict)})
    if not keys:
        raise InputError(f"{quoted(file)} is empty. Check that it was written in full.")
    names = name_columns(list(keys), has_header=True)[0]

    def blocks(_: object) -> Iterator[Block]:
        rows = ((line, [_as_text(record.get(key)) for key in keys]) for line, record in _records(file, request))
        return blocks_of_rows(names, rows)

    return Source(f"{quoted(file)}, line", names, blocks, declared=declared, stores_numbers=True)


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _records(file: Path, request: Request) -> Iterator[tuple[int, dict[str, Any]]]:
    decimal, line = request.options.decimal or ".", 0

    def distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(record := dict(pairs)) < len(pairs):
            check_distinct([key for key, _ in pairs], f"{quoted(file)}, line {line:,}")
        return record

    # Numbers stay as written, so that each column gets its type as in a CSV file.
    decoder = json.JSONDecoder(
        object_pairs_hook=distinct,
        parse_int=str,
        parse_constant=str,
        parse_float=str if decimal == "." else lambda text: text.replace(".", decimal),
    )
    advice = "Write one JSON object on each line, or set `input.format`."
    for line, text in read_lines(file, request.options.encoding):
        if text.isspace():
            continue
        try:
            record = decoder.decode(text)
            if "\\ud" in text or "\\uD" in text:
                # Half of a surrogate pair is valid JSON, but no text.
                json.dumps(record, ensure_ascii=False).encode()
        except (json.JSONDecodeError, RecursionError, UnicodeEncodeError) as error:
            why = error.msg if isinstance(error, json.JSONDecodeError) else cause(error)
            raise InputError(f"{quoted(file)}, line {line:,} is not JSON: {why}. {advice}") from error
        if not isinstance(record, dict):
            raise InputError(f"{quoted(file)}, line {line:,} is not a JSON object. {advice}")
        yield line, record
