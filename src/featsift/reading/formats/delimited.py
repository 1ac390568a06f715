"""CSV and its relatives.

Polars parses every chunk of the file in which each line is one well-formed row. It cannot tell the line of a fault,
and it silently pads a short row, so any other chunk goes to Python's parser, which tolerates or names the problem.
"""

import itertools
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import polars as pl

from featsift.errors import InputError, counted, quoted
from featsift.execution.parallel import read_ahead
from featsift.reading.formats.text import not_text, read_chunks, read_lines
from featsift.reading.inference.cells import MARKERS, PADDING
from featsift.reading.inference.dialect import guess_separator, stated_separator
from featsift.reading.inference.header import HEAD_ROWS, Head, Layout, find_layout, trimmed
from featsift.reading.request import WIDE_COLUMNS, Request, cause
from featsift.reading.source import Block, Source, blocks_of_rows

_HEAD_CHARACTERS = 1 << 20
# A small first block shows which columns hold plain decimals, so that later blocks can parse them straight to floats.
_FIRST_BLOCK_CHARACTERS = 1 << 20
# Under 32 MiB, from which size the C library gets new memory from the system for each block, which is slow.
_BLOCK_CHARACTERS = 30_000_000
_QUOTED_CELL = '"(?:[^"\n]|"")*"'


def _private_csv_module() -> Any:
    """The `csv` module's limit on a cell's length holds for the whole process, so we raise it on a copy of our own."""
    spec = find_spec("_csv")
    assert spec is not None and spec.loader is not None
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(1 << 28)
    return module


_csv = _private_csv_module()


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return _csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def open_delimited(file: Path, request: Request) -> Source:
    layout = find_layout(partial(_head, file, request), request, "csv", quoted(file), "line")
    reading = {"separator": layout.separator, **layout.reading}
    return Source(f"{quoted(file)}, line", layout.names, _Body(file, request, layout).blocks, reading, layout.unnamed)


def _as_recorded(line: str, request: Request) -> str:
    """A manifest whose CSV record lacks `transpose` was made with every line end inside a cell as a line feed."""
    earlier = request.earlier
    if earlier is not None and earlier.format == "csv" and "transpose" not in earlier.model_fields_set:
        return line.rstrip("\r\n") + "\n"
    # With a line end on the file's last line too, a quote left open there shows in its cell.
    return line if line.endswith(("\n", "\r")) else line + "\n"


def _head(file: Path, request: Request, separator: str | None, skipped: int) -> Head:
    encoding, lines, filled, size = request.options.encoding, [], 0, 0
    for _, line in read_lines(file, encoding, skipped):
        lines.append(_as_recorded(line, request))
        filled, size = filled + (not line.isspace()), size + len(line)
        if filled >= HEAD_ROWS or (size > _HEAD_CHARACTERS and filled > 5):
            break
    if lines and "\0" in lines[0].rstrip(PADDING):
        raise not_text(file, encoding, skipped + 1)
    if lines and (stated := stated_separator(lines[0])):
        separator, skipped, lines = separator or stated, skipped + 1, lines[1:]
    head = Head(separator or guess_separator(lines), [], [skipped])
    reader = _reader(lines, head.separator)
    for row in reader:
        head.rows.append(trimmed(row))
        head.lines_above.append(skipped + reader.line_num)
    return head


def _lines(chunk: bytes) -> pl.Series:
    return pl.Series([chunk.removesuffix(b"\n")]).cast(pl.String).str.split("\n").explode().str.strip_suffix("\r")


class _Body:
    """The rows below the header."""

    def __init__(self, file: Path, request: Request, layout: Layout) -> None:
        self._file, self._request, self._layout = file, request, layout
        self._separator, self._names = layout.separator, layout.names
        self._escaped = rf"\x{ord(layout.separator):02x}"
        self._cell = f'(?:{_QUOTED_CELL}|[^"{self._escaped}]*)'
        self._markers = [*MARKERS, *request.options.null_values]
        # How this file writes a missing number. Polars takes one such marker for each column.
        self._marker: str | None = None

    def blocks(self, plain_floats: Collection[str]) -> Iterator[Block]:
        # Each block costs a little for each column, so a wide table takes larger ones.
        size = _BLOCK_CHARACTERS * min(1 + len(self._names) // 8000, 2)
        first = size if len(self._names) >= WIDE_COLUMNS else _FIRST_BLOCK_CHARACTERS
        sizes = itertools.chain([first], itertools.repeat(size))
        chunks = read_ahead(
            read_chunks(self._file, self._request.options.encoding, sizes, self._layout.lines_above_data)
        )
        empty_rows: list[int] = []
        for line, chunk in chunks:
            floats = [name for name in self._names if name in plain_floats]
            share = len(chunk) / self._file.stat().st_size
            if not empty_rows and (block := self._regular(line, chunk, floats)):
                yield replace(block, share=share)
            else:
                rows = self._filled(self._irregular(line, chunk, chunks), empty_rows)
                for block in blocks_of_rows(self._names, rows):
                    yield replace(block, share=share)
                    share = 0
        # Several empty rows at the very end are what a spreadsheet leaves behind, but one is a row.
        if len(empty_rows) == 1:
            yield from blocks_of_rows(self._names, [(empty_rows[0], [None] * len(self._names))])

    def _filled(
        self, rows: Iterable[tuple[int, list[str]]], empty_rows: list[int]
    ) -> Iterator[tuple[int, Sequence[str | None]]]:
        """Each row with a cell for every column. Empty rows that count wait in `empty_rows` for a filled one."""
        width = len(self._names)
        # A row may stop short of unnamed columns at the end, which are only trailing separators.
        least = max((at for at, name in enumerate(self._names, 1) if name not in self._layout.unnamed), default=1)
        for line, row in rows:
            if not any(cell.strip(PADDING) for cell in row):
                # A blank line is no row, unless the table has one column.
                if self._request.keeps_empty_rows and max(len(row), 1) >= least:
                    empty_rows.append(line)
                continue
            if len(row) < least or any(trimmed(row[width:])):
                raise InputError(
                    f"{quoted(self._file)}, line {line:,}: this row has {counted(len(row), 'cell')}, but line "
                    f"{self._layout.skipped + 1:,} has {width:,}. Fix the row, or set `input.separator` (now "
                    f"{quoted(self._separator)}) or `input.skip_rows` (now {self._layout.skipped:,})."
                )
            yield from ((empty, [None] * width) for empty in empty_rows)
            empty_rows.clear()
            yield line, row if len(row) == width else (row + [""] * width)[:width]

    def _regular(self, line: int, chunk: bytes, floats: Sequence[str]) -> Block | None:
        """The chunk as Polars parses it, or None if Polars fails or its result cannot be trusted."""
        if self._separator == " " or (b"\r" in chunk and chunk.count(b"\r") != chunk.count(b"\r\n")):
            return None
        if len(self._names) >= WIDE_COLUMNS:
            return self._split(line, chunk)
        return (self._parse(line, chunk, floats) if floats else None) or self._parse(line, chunk, [])

    def _split(self, line: int, chunk: bytes) -> Block | None:
        """Polars' CSV reader takes about 5 kB for each column, so a very wide table is split as plain text."""
        lines = _lines(chunk)
        if not self._is_well_formed(lines, b'"' in chunk):
            return None
        if b'"' not in chunk:
            cells = lines.str.split(self._separator).explode()
        else:
            cells = (lines + self._separator).str.extract_all(self._cell + self._escaped).explode().str.head(-1)
            cells = cells.str.replace('^"(.*)"$', "$1").str.replace_all('""', '"', literal=True)
        return Block.of_rows(self._names, cells, range(line, line + len(lines)))

    def _parse(self, line: int, chunk: bytes, floats: Sequence[str]) -> Block | None:
        schema = {**dict.fromkeys(self._names, pl.String), **dict.fromkeys(floats, pl.Float64)}
        markers = dict.fromkeys(floats, self._marker) if floats and self._marker else None
        # Polars parses a quarter faster where it need not look for quotes.
        quote = '"' if (has_quotes := b'"' in chunk) else None
        try:
            frame = pl.read_csv(
                chunk, has_header=False, separator=self._separator, quote_char=quote, schema=schema, null_values=markers
            ).rechunk()
        except (pl.exceptions.PolarsError, OSError):  # It takes text that starts with x^ for compressed data.
            return None
        # A blank or short line shows as an empty last cell. Without those, and without quotes, nothing can be wrong.
        last = frame.to_series(frame.width - 1).alias("")
        is_empty = last.has_nulls() or (last.dtype == pl.String and (last.str.strip_chars(PADDING) == "").any())
        if is_empty or has_quotes or frame.is_empty():
            lines = _lines(chunk)
            if len(lines) != frame.height or not self._is_well_formed(lines, has_quotes):
                return None
        columns = frame.to_dict()
        numbers = [columns.pop(name) for name in floats]
        block = Block.of_columns(list(columns.values()), range(line, line + frame.height), numbers)
        if not floats:
            self._marker = next(iter(block.text.filter(block.text.is_in(self._markers)).mode()), None)
        return block

    def _is_well_formed(self, lines: pl.Series, has_quotes: bool) -> bool:
        """Whether each line has a cell for every column, holds some value, and has quotes only around whole cells."""
        if (lines.str.strip_chars_start(PADDING + self._separator + '"') == "").any():
            return False
        if has_quotes:
            if not lines.str.contains(f"^{self._cell}(?:{self._escaped}{self._cell})*$").all():
                return False
            lines = lines.str.replace_all(_QUOTED_CELL, "")
        return (lines.str.count_matches(self._separator, literal=True) == len(self._names) - 1).all()

    def _irregular(
        self, first: int, chunk: bytes, later: Iterator[tuple[int, bytes]]
    ) -> Iterator[tuple[int, list[str]]]:
        """The chunk's rows, each with its line. A quoted cell that runs on brings in the next chunk too."""
        waiting, row_lines = deque(chunk.splitlines(keepends=True)), list[str]()

        def feed() -> Iterator[str]:
            while waiting or (more := next(later, None)):
                if not waiting and more:
                    waiting.extend(more[1].splitlines(keepends=True))
                row_lines.append(_as_recorded(waiting.popleft().decode(), self._request))
                yield row_lines[-1]

        reader = _reader(feed(), self._separator)
        while waiting:
            line = first + reader.line_num
            row_lines.clear()
            try:
                row = next(reader)
                if len(row_lines) > 1 or (row and row[-1].endswith(("\n", "\r"))):
                    self._check_quotes(row_lines)
            except _csv.Error as error:
                raise InputError(
                    f"{quoted(self._file)}, line {line:,}: a quote opens here and does not close its cell "
                    f'({cause(error)}). Close it, and write a quote inside a quoted cell as "".'
                ) from error
            yield line, row

    def _check_quotes(self, lines: Sequence[str]) -> None:
        """Parse a row of several lines again, strictly, because a stray quote would silently join rows."""
        padded_quote = re.compile(f'" +(?={self._escaped}|\\r|$)' if self._separator != " " else '"$')
        next(_reader((padded_quote.sub('"', line) for line in lines), self._separator, strict=True))
