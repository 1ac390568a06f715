"""CSV and its relatives.

Polars parses every chunk of the file in which each line is one well-formed row. It cannot tell the line of a fault,
and it silently pads a short row, so any other chunk goes to Python's parser, which tolerates or names the problem.
"""

import itertools
import re
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

import polars as pl

from featsift.errors import InputError, counted, quoted
from featsift.reading.formats.text import not_text, read_chunks, read_lines
from featsift.reading.inference.cells import MARKERS, PADDING
from featsift.reading.inference.dialect import guess_separator, stated_separator
from featsift.reading.inference.header import HEAD_ROWS, Head, Layout, find_layout, trimmed
from featsift.reading.options import InputOptions
from featsift.reading.request import Request, cause
from featsift.reading.source import Block, Source, blocks_of_rows

_HEAD_CHARACTERS = 1 << 20
# A small first block shows which columns hold plain decimals, so that later blocks can parse them straight to floats.
_FIRST_BLOCK_CHARACTERS = 1 << 20
_BLOCK_CHARACTERS = 1 << 24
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
    layout = find_layout(partial(_head, file, request.options.encoding), request, "csv", quoted(file), "line")
    reading: dict[str, Any] = {"separator": layout.separator, "header": layout.has_header, "skip_rows": layout.skipped}
    blocks = _Body(file, request.options, layout).blocks
    return Source(f"{quoted(file)}, line", layout.names, blocks, reading, layout.unnamed)


def _head(file: Path, encoding: str, separator: str | None, skipped: int) -> Head:
    lines, filled, size = [], 0, 0
    for _, line in read_lines(file, encoding, skipped):
        lines.append(line)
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


class _Body:
    """The rows below the header."""

    def __init__(self, file: Path, options: InputOptions, layout: Layout) -> None:
        self._file, self._encoding, self._layout = file, options.encoding, layout
        self._separator, self._names = layout.separator, layout.names
        self._markers = [*MARKERS, *options.null_values]
        # How this file writes a missing number. Polars takes one such marker for each column.
        self._marker: str | None = None

    def blocks(self, plain_floats: Collection[str]) -> Iterator[Block]:
        # Each block costs a little for each column, so a wide table takes larger ones.
        size = _BLOCK_CHARACTERS * min(1 + len(self._names) // 4000, 4)
        sizes = itertools.chain([_FIRST_BLOCK_CHARACTERS], itertools.repeat(size))
        chunks = read_chunks(self._file, self._encoding, sizes, self._layout.lines_above_data)
        for line, chunk in chunks:
            floats = [name for name in self._names if name in plain_floats]
            if block := (floats and self._regular(line, chunk, floats)) or self._regular(line, chunk, []):
                yield block
            else:
                yield from blocks_of_rows(self._names, self._irregular(line, chunk, chunks))

    def _regular(self, line: int, chunk: bytes, floats: Sequence[str]) -> Block | None:
        """The chunk as Polars parses it, or None if Polars fails or its result cannot be trusted."""
        if self._separator == " ":
            return None
        schema = {**dict.fromkeys(self._names, pl.String), **dict.fromkeys(floats, pl.Float64)}
        markers = dict.fromkeys(floats, self._marker) if floats and self._marker else None
        try:
            frame = pl.read_csv(chunk, has_header=False, separator=self._separator, schema=schema, null_values=markers)
        except (pl.exceptions.PolarsError, OSError):  # It takes text that starts with x^ for compressed data.
            return None
        # A blank or short line shows as an empty last cell. Without those, and without quotes, nothing can be wrong.
        last = frame.to_series(frame.width - 1).alias("")
        is_empty = last.has_nulls() or (last.dtype == pl.String and (last.str.strip_chars(PADDING) == "").any())
        if frame.is_empty() or ((is_empty or b'"' in chunk) and not self._is_well_formed(chunk, frame.height)):
            return None
        columns = frame.to_dict()
        numbers = [columns.pop(name) for name in floats]
        block = Block.of_columns(list(columns.values()), range(line, line + frame.height), numbers)
        if not floats:
            self._marker = next(iter(block.text.filter(block.text.is_in(self._markers)).mode()), None)
        return block

    def _is_well_formed(self, chunk: bytes, rows: int) -> bool:
        """Whether each line has a cell for every column, holds some value, and has quotes only around whole cells."""
        lines = pl.Series([chunk.removesuffix(b"\n")]).cast(pl.String).str.split("\n").explode()
        if len(lines) != rows or (lines.str.strip_chars_start(PADDING + self._separator + '"') == "").any():
            return False
        if b'"' in chunk:
            separator = rf"\x{ord(self._separator):02x}"
            cell = f'(?:{_QUOTED_CELL}|[^"{separator}]*)'
            if not lines.str.contains(f"^{cell}(?:{separator}{cell})*$").all():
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
                # With a line end on the file's last line too, a quote left open there shows in its cell.
                row_lines.append(waiting.popleft().decode().removesuffix("\n") + "\n")
                yield row_lines[-1]

        reader, width = _reader(feed(), self._separator), len(self._names)
        # A row may stop short of unnamed columns at the end, which are only trailing separators.
        least = max((at for at, name in enumerate(self._names, 1) if name not in self._layout.unnamed), default=1)
        while waiting:
            line = first + reader.line_num
            row_lines.clear()
            try:
                row = next(reader)
                if len(row_lines) > 1 or (row and row[-1].endswith("\n")):
                    self._check_quotes(row_lines)
            except _csv.Error as error:
                raise InputError(
                    f"{quoted(self._file)}, line {line:,}: a quote opens here and does not close its cell "
                    f'({cause(error)}). Close it, and write a quote inside a quoted cell as "".'
                ) from error
            if not any(cell.strip(PADDING) for cell in row):
                continue
            if len(row) < least or any(trimmed(row[width:])):
                raise InputError(
                    f"{quoted(self._file)}, line {line:,}: this row has {counted(len(row), 'cell')}, but line "
                    f"{self._layout.skipped + 1:,} has {width:,}. Fix the row, or set `input.separator` (now "
                    f"{quoted(self._separator)}) or `input.skip_rows` (now {self._layout.skipped:,})."
                )
            yield line, row if len(row) == width else (row + [""] * width)[:width]

    def _check_quotes(self, lines: Sequence[str]) -> None:
        """Parse a row of several lines again, strictly, because a stray quote would silently join rows."""
        padded_quote = re.compile(f'" +(?={re.escape(self._separator)}|$)' if self._separator != " " else '"$')
        next(_reader((padded_quote.sub('"', line) for line in lines), self._separator, strict=True))
