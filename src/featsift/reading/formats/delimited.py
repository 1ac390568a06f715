"""CSV and its kin: Arrow parses regular stretches, and Python's csv module the rest, naming what is wrong."""

import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import polars as pl
import pyarrow as pa
import pyarrow.csv as arrow_csv

from featsift.errors import InputError, counted, quoted
from featsift.reading.formats.text import not_text, open_text
from featsift.reading.inference.cells import MARKERS, PADDING
from featsift.reading.inference.dialect import guess_separator, stated_separator
from featsift.reading.inference.header import (
    HEAD_ROWS,
    Header,
    check_is_header,
    first_table_row,
    name_columns,
    numbered,
    tidy,
)
from featsift.reading.options import InputOptions
from featsift.reading.request import Request, cause, check_width
from featsift.reading.source import Block, Source, blocks_of_rows

if TYPE_CHECKING:
    from _csv import Reader

_HEAD_CHARACTERS = 1 << 20
# A small first block shows which columns hold plain decimals, so that the later ones can skip the text stage.
_FIRST_BLOCK_CHARACTERS = 1 << 20
_BLOCK_CHARACTERS = 1 << 24
_MAX_CELL_CHARACTERS = 1 << 28


@dataclass(frozen=True)
class _Layout:
    separator: str
    skipped: int
    has_header: bool
    # The first rows from the header down, and the line on which the first of them ends.
    rows: list[list[str]]
    first_row_end: int

    def matches(self, names: Collection[str]) -> int:
        return sum(name in names for name in (self.rows[0] if self.has_header else numbered(len(self.rows[0]))))


def open_delimited(file: Path, request: Request) -> Source:
    options = request.options
    csv.field_size_limit(max(csv.field_size_limit(), _MAX_CELL_CHARACTERS))
    layout = _choose_layout(file, request)
    place = f"{quoted(file)}, line {layout.skipped + 1:,}"
    check_width(len(layout.rows[0]), file)
    if options.header is None and request.earlier is None:
        check_is_header(layout.rows, place)
    header = name_columns(layout.rows[0], layout.has_header, place, file)
    return Source(
        f"{quoted(file)}, line",
        header.names,
        _Body(file, options, layout, header).blocks,
        {"separator": layout.separator, "header": layout.has_header, "skip_rows": layout.skipped},
        header.unnamed,
    )


def _choose_layout(file: Path, request: Request) -> _Layout:
    options, earlier = request.options, request.earlier
    has_header = options.header is not False
    own = _find_layout(file, options.encoding, options.separator, options.skip_rows, has_header)
    layouts = [own]
    if earlier is not None:
        had_header = earlier.header is not False if options.header is None else has_header
        separator = options.separator or earlier.separator
        skipped = earlier.skip_rows if options.skip_rows is None else options.skip_rows
        as_before = _find_layout(file, options.encoding, separator, skipped, had_header)
        if had_header:
            layouts = [as_before, own]
        else:
            even = as_before is not None and len({len(row) for row in as_before.rows}) == 1
            bare = _find_layout(file, options.encoding, options.separator, skipped, has_header=False)
            layouts = [own, as_before, bare] if even else [own, bare, as_before]
    found = [layout for layout in layouts if layout is not None]
    if not found:
        mend = "Lower `input.skip_rows`." if options.skip_rows else "Check that it was written in full."
        raise InputError(f"{quoted(file)} is empty{' below the skipped rows' if options.skip_rows else ''}. {mend}")
    return max(found, key=lambda layout: layout.matches(request.recorded or ()))


def _find_layout(
    file: Path, encoding: str, separator: str | None, skipped: int | None, has_header: bool
) -> _Layout | None:
    with open_text(file, encoding) as stream:
        above = sum(1 for _ in itertools.islice(stream, min(skipped or 0, 1 << 62)))
        head = list(_head(stream))
    if head and "\0" in head[0].rstrip(PADDING):
        raise not_text(file, encoding, above + 1)
    if head and (stated := stated_separator(head[0])):
        separator, above, head = separator or stated, above + 1, head[1:]
    separator = separator or guess_separator(head)
    reader = _reader(head, separator)
    rows, ends = [], [above]
    for row in reader:
        rows.append(tidy(row))
        ends.append(above + reader.line_num)
    if not any(map(any, rows)):
        return None
    first = first_table_row(rows, has_header) if skipped is None else list(map(any, rows)).index(True)
    return _Layout(separator, ends[first], has_header, [row for row in rows[first:] if any(row)], ends[first + 1])


def _head(stream: TextIO) -> Iterator[str]:
    filled = size = 0
    for line in stream:
        yield line
        filled += not line.isspace()
        size += len(line)
        if filled >= HEAD_ROWS or (size > _HEAD_CHARACTERS and filled > 5):
            return


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


class _Body:
    """The rows below the header."""

    def __init__(self, file: Path, options: InputOptions, layout: _Layout, header: Header) -> None:
        self._file, self._options, self._separator, self._names = file, options, layout.separator, header.names
        self._above = layout.first_row_end if layout.has_header else layout.skipped
        self._first_line = layout.skipped + 1
        self._blank = PADDING + layout.separator + '"'
        # A row may stop short of unnamed columns at the end, which are only trailing separators.
        self._least = max((at for at, name in enumerate(header.names, 1) if name not in header.unnamed), default=1)

    def blocks(self, plain_floats: Collection[str]) -> Iterator[Block]:
        size = _FIRST_BLOCK_CHARACTERS
        with open_text(self._file, self._options.encoding) as stream:
            done = sum(1 for _ in itertools.islice(stream, self._above))
            while lines := stream.readlines(size):
                if block := self._regular(lines, done, plain_floats):
                    yield block
                else:
                    yield from blocks_of_rows(self._names, self._irregular(lines, done, stream))
                done += len(lines)
                # Each block costs a little for each column, so a wide table takes larger ones.
                size = _BLOCK_CHARACTERS * min(1 + len(self._names) // 4000, 4)

    def _regular(self, lines: Sequence[str], done: int, plain_floats: Collection[str]) -> Block | None:
        """The lines as a block, if each is blank or one whole row."""
        numbers = [number for number, line in enumerate(lines, done + 1) if line.lstrip(self._blank)]
        # Quotes alone on a line may be empty cells, or part of a cell.
        quotes_alone = len(numbers) < len(lines) and any('"' in line and not line.lstrip(self._blank) for line in lines)
        if not numbers or quotes_alone or self._separator == " ":
            return None
        kept = [lines[number - done - 1] for number in numbers]
        # A quote left open swallows this extra row, which the count below then misses.
        content = "".join([*kept, '\n""', self._separator * (len(self._names) - 1), "\n"]).encode()
        has_quotes = any('"' in line for line in kept)
        # Arrow does not see a quote after padding as the start of a quoted cell.
        if has_quotes and b' "' in content and re.search(rb'[\n%b] +"' % self._escaped(), b"\n" + content):
            return None
        floats = {name for name in self._names if name in plain_floats}
        table = self._parse(content, floats, has_quotes)
        if table is None and floats:
            floats = set()
            table = self._parse(content, floats, has_quotes)
        if table is None or table.num_rows != len(numbers) + 1:
            return None
        columns = dict(zip(self._names, table.slice(0, len(numbers)).columns, strict=True))
        names = [name for name in self._names if name not in floats]
        chunks = [chunk for name in names for chunk in columns[name].chunks]
        text = pl.Series(pa.concat_arrays(chunks)) if chunks else pl.Series(dtype=pl.String)
        return Block(names, text, numbers, {name: columns[name] for name in floats})

    def _escaped(self) -> bytes:
        return re.escape(self._separator).encode()

    def _parse(self, content: bytes, floats: Collection[str], has_quotes: bool) -> pa.Table | None:
        keys = [str(index) for index in range(len(self._names))]
        number, text = pa.float64(), pa.large_string()
        try:
            return arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(column_names=keys, block_size=max(1 << 21, len(keys) << 11)),
                arrow_csv.ParseOptions(delimiter=self._separator, newlines_in_values=has_quotes),
                arrow_csv.ConvertOptions(
                    column_types={
                        key: number if name in floats else text for key, name in zip(keys, self._names, strict=True)
                    },
                    null_values=["", " ", *MARKERS, *self._options.null_values],
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _irregular(self, lines: list[str], done: int, stream: TextIO) -> Iterator[tuple[int, list[str]]]:
        """The lines' rows. Where the last row goes on in the stream, its further lines are added to `lines`."""
        count, width = len(lines), len(self._names)

        def feed() -> Iterator[str]:
            # With a line end on the last line too, a quote left open there shows in its cell.
            yield from (line if line.endswith("\n") else line + "\n" for line in lines[:count])
            for line in stream:
                lines.append(line)
                yield line

        reader = _reader(feed(), self._separator)
        while (start := reader.line_num) < count:
            line = done + start + 1
            try:
                row = next(reader)
                if reader.line_num > start + 1 or (row and row[-1].endswith("\n")):
                    self._check_quotes(lines[start : reader.line_num])
            except csv.Error as error:
                raise InputError(
                    f"{quoted(self._file)}, line {line:,}: a quote opens here and does not close its cell "
                    f'({cause(error)}). Close it, and write a quote inside a quoted cell as "".'
                ) from error
            if not any(cell.strip(PADDING) for cell in row):
                continue
            if len(row) != width:
                if len(row) < self._least or any(tidy(row[width:])):
                    raise self._ragged(line, len(row))
                row = (row + [""] * width)[:width]
            yield line, row

    def _check_quotes(self, lines: Sequence[str]) -> None:
        """A stray quote would silently join rows into one cell."""
        unpadded = re.compile(f'" +(?={re.escape(self._separator)}|$)' if self._separator != " " else '"$')
        next(_reader((unpadded.sub('"', line) for line in lines), self._separator, strict=True))

    def _ragged(self, line: int, cells: int) -> InputError:
        return InputError(
            f"{quoted(self._file)}, line {line:,}: this row has {counted(cells, 'cell')}, but line "
            f"{self._first_line:,} has {len(self._names):,}. Mend the row, or set `input.separator` (now "
            f"{quoted(self._separator)}) or `input.skip_rows` (now {self._first_line - 1:,})."
        )
