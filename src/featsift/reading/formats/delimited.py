"""CSV and its relatives.

Polars parses every chunk of the file in which each line is one well-formed row. It cannot tell the line of a fault,
and it silently pads a short row. So the `csv` module reads the first rows, and any chunk that is not so regular.
"""

import csv
import itertools
import re
import statistics
import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from featsift.errors import InputError, counted, quoted
from featsift.execution.parallel import read_ahead
from featsift.reading.file_names import quoted_file
from featsift.reading.formats.text import not_text, read_chunks, read_lines
from featsift.reading.inference.header import HEAD_ROWS, Head, HeaderLayout, find_layout, is_number, trimmed
from featsift.reading.request import WIDE_COLUMNS, ReadRequest, cause
from featsift.reading.text_table import Block, TextTable, blocks_of_rows
from featsift.replay.conversion.values import MARKERS, PADDING

_SEPARATORS = ",;\t|"
# Excel takes a first line such as `sep=;` for the separator.
_STATED_SEPARATOR = re.compile(r'"?sep=([,;\t| :])"?\s*', re.IGNORECASE)
_QUOTED_CELL = '"(?:[^"\n]|"")*"'
_LONGEST_CELL, _HEAD_CHARACTERS = 1 << 28, 1 << 20
# A small first block shows which columns hold plain decimals, so that later blocks can parse them straight to floats.
_FIRST_BLOCK_CHARACTERS = 1 << 20
# Under 32 MiB, from which size the C library gets new memory from the system for each block, which is slow.
_BLOCK_CHARACTERS = 30_000_000

NumberedRow = tuple[int, list[str]]


def open_delimited(file: Path, request: ReadRequest) -> TextTable:
    name = quoted_file(file)
    layout = find_layout(partial(_head, file, request), request, "csv", name, "line")
    blocks, reading = _Body(file, request, layout).blocks, {"separator": layout.separator, **layout.reading}
    return TextTable(f"{name}, line", layout.names, blocks, reading, layout.unnamed)


class _CellReader(Iterator[list[str]]):
    """A `csv.reader` for cells of any length.

    The module's limit on a cell holds for the whole process, so it is raised only while a row is being parsed.
    """

    _changing_limit = threading.Lock()

    def __init__(self, lines: Iterable[str], separator: str, strict: bool = False) -> None:
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    @property
    def lines_read(self) -> int:
        return self._reader.line_num

    def __next__(self) -> list[str]:
        with self._changing_limit:
            callers_limit = csv.field_size_limit(_LONGEST_CELL)
            try:
                return next(self._reader)
            finally:
                csv.field_size_limit(callers_limit)


def _head(file: Path, request: ReadRequest, separator: str | None, skipped: int) -> Head:
    encoding, lines, filled, size = request.options.encoding, [], 0, 0
    for _, line in read_lines(file, encoding, skipped):
        lines.append(line)
        filled, size = filled + (not line.isspace()), size + len(line)
        if filled >= HEAD_ROWS or (size > _HEAD_CHARACTERS and filled > 5):
            break
    if lines and "\0" in lines[0].rstrip(PADDING):
        raise not_text(file, encoding, skipped + 1)
    if lines and (stated := _STATED_SEPARATOR.fullmatch(lines[0])):
        separator, skipped, lines = separator or stated[1], skipped + 1, lines[1:]
    head = Head(separator or _best_separator(lines), [], [skipped])
    reader = _CellReader(lines, head.separator)
    for row in reader:
        head.rows.append(trimmed(row))
        head.lines_above.append(skipped + reader.lines_read)
    return head


def _best_separator(lines: Sequence[str]) -> str:
    """The one that gives most rows the same number of cells. `csv.Sniffer` fails on titles and decimal commas."""
    fits = {}
    for mark in _SEPARATORS:
        rows = [row for row in _CellReader(lines, mark) if len(row) > 1 or any(trimmed(row))] or [[]]
        # Titles are at the top, so the lower half shows the table's width.
        widths = [len(row) for row in rows[len(rows) // 2 :]]
        if statistics.median_low(widths) > 1:
            usual = statistics.mode(widths)
            even = [row for row in rows if len(row) == usual]
            # The wrong separator cuts quoted cells in two, which leaves a lone quote in each half.
            whole = sum(not any(cell.count('"') % 2 for cell in row) for row in even)
            # Commas can line up by chance, as in `Price, EUR` above `1,5`. The other marks do not.
            fits[mark] = whole / len(rows), len(even) / len(rows), mark != ","
    if fits:
        return max(fits, key=fits.__getitem__)
    filled = [line for line in lines if line.strip()] or [""]
    spaced = [trimmed(row) for row in _CellReader(map(str.strip, filled[len(filled) // 2 :]), " ")]
    if len({len(row) for row in spaced}) == 1 and all(sum(map(is_number, row)) > 1 for row in spaced):
        return " "
    return max(_SEPARATORS, key=lambda mark: len(next(_CellReader(filled, mark))))


class _Body:
    """The rows below the header."""

    def __init__(self, file: Path, request: ReadRequest, layout: HeaderLayout) -> None:
        self._file, self._location, self._request, self._layout = file, f"{quoted_file(file)}, line", request, layout
        self._separator, self._names = layout.separator, layout.names
        self._escaped = rf"\x{ord(layout.separator):02x}"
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

    def _regular(self, line: int, chunk: bytes, floats: Sequence[str]) -> Block | None:
        """The chunk as Polars parses it, or None if Polars fails or its result cannot be trusted."""
        has_lone_returns = b"\r" in chunk and chunk.count(b"\r") != chunk.count(b"\r\n")
        if self._separator == " " or has_lone_returns or len(self._names) >= WIDE_COLUMNS:
            return None
        return (self._parse(line, chunk, floats) if floats else None) or self._parse(line, chunk, [])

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
        if (is_empty or has_quotes or frame.is_empty()) and not self._is_well_formed(chunk, frame.height, has_quotes):
            return None
        columns = frame.to_dict()
        numbers = [columns.pop(name) for name in floats]
        block = Block.of_columns(list(columns.values()), range(line, line + frame.height), numbers)
        if not floats:
            self._marker = next(iter(block.text.filter(block.text.is_in(self._markers)).mode()), None)
        return block

    def _is_well_formed(self, chunk: bytes, rows: int, has_quotes: bool) -> bool:
        """Whether each line is a row with some value and a cell for every column, and quotes enclose whole cells."""
        lines = pl.Series([chunk.removesuffix(b"\n")]).cast(pl.String).str.split("\n").explode()
        if len(lines) != rows or (lines.str.strip_chars_start(PADDING + self._separator + '"') == "").any():
            return False
        if has_quotes:
            cell = f'(?:{_QUOTED_CELL}|[^"{self._escaped}]*)'
            if not lines.str.contains(f"^{cell}(?:{self._escaped}{cell})*\r?$").all():
                return False
            lines = lines.str.replace_all(_QUOTED_CELL, "")
        return (lines.str.count_matches(self._separator, literal=True) == len(self._names) - 1).all()

    def _irregular(self, first: int, chunk: bytes, later: Iterator[tuple[int, bytes]]) -> Iterator[NumberedRow]:
        """The chunk's rows, each with its line. A quoted cell that runs on brings in the next chunk too."""
        waiting, row_lines = deque(chunk.splitlines(keepends=True)), list[str]()

        def feed() -> Iterator[str]:
            while waiting or (more := next(later, None)):
                if not waiting and more:
                    waiting.extend(more[1].splitlines(keepends=True))
                # With a line end on the file's last line too, a quote left open there shows in its cell.
                text = waiting.popleft().decode()
                row_lines.append(text if text.endswith(("\n", "\r")) else text + "\n")
                yield row_lines[-1]

        reader = _CellReader(feed(), self._separator)
        while waiting:
            line = first + reader.lines_read
            row_lines.clear()
            try:
                row = next(reader)
                if len(row_lines) > 1 or (row and row[-1].endswith(("\n", "\r"))):
                    self._check_quotes(row_lines)
            except csv.Error as error:
                raise InputError(
                    f"{self._location} {line:,}: a quote opens here and does not close its cell "
                    f'({cause(error)}). Close it, and write a quote inside a quoted cell as "".'
                ) from error
            yield line, row

    def _check_quotes(self, lines: Sequence[str]) -> None:
        """Parse a row of several lines again, strictly, because a stray quote would silently join rows."""
        padded_quote = re.compile(f'" +(?={self._escaped}|\\r|$)' if self._separator != " " else '"$')
        next(_CellReader((padded_quote.sub('"', line) for line in lines), self._separator, strict=True))

    def _filled(self, rows: Iterator[NumberedRow], empty_rows: list[int]) -> Iterator[tuple[int, Sequence[str | None]]]:
        """Each row with a cell for every column. Empty rows that count wait in `empty_rows` for a filled one."""
        width, layout = len(self._names), self._layout
        # A row may stop short of unnamed columns at the end, which are only trailing separators.
        least = max((at for at, name in enumerate(self._names, 1) if name not in layout.unnamed), default=1)
        for line, row in rows:
            if not any(cell.strip(PADDING) for cell in row):
                # A blank line is no row, unless the table has one column.
                if self._request.keeps_empty_rows and max(len(row), 1) >= least:
                    empty_rows.append(line)
                continue
            if len(row) < least or any(trimmed(row[width:])):
                line, row = self._header_below(line, row, rows)
            yield from ((empty, [None] * width) for empty in empty_rows)
            empty_rows.clear()
            yield line, row if len(row) == width else (row + [""] * width)[:width]

    def _header_below(self, line: int, row: list[str], below: Iterator[NumberedRow]) -> NumberedRow:
        """A row of the wrong length is a fault, unless it is the title of a table that was joined to this one."""
        layout = self._layout
        advice = (
            f"Fix the row, or set `input.separator` (now {quoted(self._separator)}) or `input.skip_rows` "
            f"(now {layout.skipped:,})."
        )
        for other, cells in itertools.chain([(line, row)], itertools.islice(below, layout.skipped + 3)):
            if layout.has_header and len(set(trimmed(cells)).intersection(self._names)) > max(len(cells) // 2, 1):
                if trimmed(cells) == layout.rows[0] and other - line <= layout.skipped:
                    return other, cells
                advice = f"Line {other:,} repeats the header. Save each table as a file of its own, and give a glob."
            if len(cells) == len(layout.rows[0]):
                break
        raise InputError(
            f"{self._location} {line:,}: this row has {counted(len(row), 'cell')}, but line {layout.skipped + 1:,} "
            f"has {len(self._names):,}. {advice}"
        )
