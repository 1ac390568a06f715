"""Find a table's header among the first rows of a file or sheet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic import JsonValue

from featsift.arrays import Mask
from featsift.errors import InputError, listed, quoted
from featsift.reading.inference.cells import Kind, classify
from featsift.reading.options import Format
from featsift.reading.request import ReadRequest, check_width
from featsift.replay.conversion.values import MARKERS, PADDING, cleaned
from featsift.replay.encoding import NUMERIC_TYPES

Row = Sequence[str]
HEAD_ROWS = 100
# Rows of units or descriptions are looked for among this many rows and columns below the header.
_EXTRA_ROWS, _EXTRA_COLUMNS = 3, 200
_NUMBER = re.compile(r"[-+]?[.,]?[0-9]+([.,][0-9]*)*([eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{1,4}([ T][0-9].*)?")


class Head(NamedTuple):
    """The first rows of a file or sheet. A row of a CSV file may take several lines."""

    separator: str
    rows: list[list[str]]
    # For each row, and for the one after the last, the number of lines above it.
    lines_above: list[int]


@dataclass(frozen=True)
class HeaderLayout:
    separator: str
    has_header: bool
    skipped: int
    # The table's first rows that are not blank, from the header down, and the line on which each of them ends.
    rows: list[list[str]]
    ends: list[int]
    names: list[str]
    unnamed: frozenset[str]
    skipped_after_header: int = 0

    @property
    def lines_above_data(self) -> int:
        count = self.has_header + self.skipped_after_header
        known = min(count, len(self.ends))
        # Below the rows that were looked at, each row is taken to be one line.
        return self.ends[known - 1] + count - known if count else self.skipped

    @property
    def reading(self) -> dict[str, JsonValue]:
        skips = {"skip_rows": self.skipped, "skip_rows_after_header": self.skipped_after_header}
        return {"header": self.has_header, **skips}


def find_layout(
    read_head: Callable[[str | None, int], Head], request: ReadRequest, kind: Format, file: str, unit: str
) -> HeaderLayout:
    """Where the table starts, and what its columns are called.

    `read_head` takes a separator (None to guess it) and the number of lines to skip. New data for a manifest may be
    laid out in its own way or as the training file was: the layout that yields most of the manifest's columns wins.
    """
    options, earlier = request.options, request.earlier

    def attempt(separator: str | None, skipped: int | None, has_header: bool) -> HeaderLayout | None:
        separator, rows, above = read_head(separator, skipped or 0)
        if not any(map(any, rows)):
            return None
        first = _first_table_row(rows, has_header) if skipped is None else list(map(any, rows)).index(True)
        check_width(len(rows[first]), options.path)
        filled = [index for index in range(first, len(rows)) if any(rows[index])]
        # A table that will be transposed has its names in the first column, so here all its rows count as data.
        has_header = has_header and not options.transpose
        names, unnamed = name_columns(rows[first], has_header)
        ends = [above[index + 1] for index in filled]
        return HeaderLayout(
            separator, has_header, above[first], [rows[index] for index in filled], ends, names, unnamed
        )

    layouts = [attempt(options.separator, options.skip_rows, options.header is not False)]
    if earlier is not None:
        has_header = earlier.header is not False if options.header is None else options.header
        skipped = earlier.skip_rows if options.skip_rows is None and earlier.format == kind else options.skip_rows
        as_before = attempt(options.separator or earlier.separator, skipped, has_header)
        if has_header:
            layouts = [as_before, *layouts]
        else:
            guessed = attempt(options.separator, skipped, has_header=False)
            is_even = as_before is not None and len({len(row) for row in as_before.rows}) == 1
            layouts += [as_before, guessed] if is_even else [guessed, as_before]
    if not any(layouts):
        advice = "Lower `input.skip_rows`." if options.skip_rows else "Check that it was written in full."
        raise InputError(f"{file} is empty{' below the skipped rows' if options.skip_rows else ''}. {advice}")
    layout = max(filter(None, layouts), key=lambda one: len(set(one.names).intersection(request.recorded or ())))
    if options.transpose:
        return layout
    location = f"{file}, {unit} {layout.skipped + 1:,}"
    if options.header is None and earlier is None:
        _check_is_header(layout.rows, location)
    if layout.has_header:
        check_distinct(layout.rows[0], location)
    extra = options.skip_rows_after_header
    if extra is None and earlier is not None:
        extra = _extra_rows_as_before(layout, request, kind)
    elif extra is None and layout.has_header:
        _check_no_extra_rows(layout, request, f"{file}, {unit}")
    return replace(layout, skipped_after_header=extra or 0)


def _words_and_values(layout: HeaderLayout, indices: Sequence[int], request: ReadRequest) -> tuple[Mask, Mask]:
    """For the first rows of data and these columns: which cells are words, and which are numbers, dates or the like."""
    rows = layout.rows[layout.has_header :]
    cells = pl.Series([row[at] if at < len(row) else "" for row in rows for at in indices], dtype=pl.String)
    words, values = np.zeros((2, len(cells)), dtype=bool)
    for kind, found in classify(cleaned(cells, request.options.null_values)):
        if kind != Kind.MARKER:
            (words if kind == Kind.WORD else values)[found["index"].to_numpy()] = True
    return words.reshape(len(rows), len(indices)), values.reshape(len(rows), len(indices))


def _check_no_extra_rows(layout: HeaderLayout, request: ReadRequest, location: str) -> None:
    """Refuse first rows that have only words in the columns that hold numbers further down."""
    texts = {*request.roles.verbatim, *request.roles.categorical, *request.roles.unused, *request.options.types}
    indices = [index for index, name in enumerate(layout.names) if name not in texts][:_EXTRA_COLUMNS]
    words, values = _words_and_values(layout, indices, request)
    for count in range(1, min(_EXTRA_ROWS, len(words) - 2) + 1):
        numeric = values[count:].any(axis=0) & ~words[count:].any(axis=0)
        above = words[:count, numeric]
        # A word in only one column is as likely a mistake in the data, which is reported later.
        if above.any(axis=0).sum() >= 2 and above.any(axis=1).all() and not values[:count, numeric].any():
            raise InputError(
                f"{location} {layout.ends[1]:,}: this row ({listed(filter(None, layout.rows[1]), 4)}) looks like "
                "units or descriptions, since the rows below it hold numbers. To leave it out: "
                f"--set input.skip_rows_after_header={count}"
            )


def _extra_rows_as_before(layout: HeaderLayout, request: ReadRequest, kind: Format) -> int:
    """The training file's rows of units are skipped in new data only if it has them too, so that no data is lost."""
    earlier, recorded = request.earlier, request.recorded or {}
    if earlier is None or not earlier.skip_rows_after_header or earlier.transpose:
        return 0
    indices = [at for at, name in enumerate(layout.names) if recorded.get(name) in NUMERIC_TYPES][:_EXTRA_COLUMNS]
    has_words = _words_and_values(layout, indices, request)[0][: earlier.skip_rows_after_header].any()
    return earlier.skip_rows_after_header if has_words or (not indices and earlier.format == kind) else 0


def trimmed(row: Sequence[str | None]) -> list[str]:
    return [(cell or "").strip(PADDING) for cell in row]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def _first_table_row(rows: Sequence[Row], has_header: bool) -> int:
    """The index of the first row that is no title, comment or blank. Some row must be filled."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    body = [index for index in filled if not _is_comment(rows[index])] or filled
    if not has_header:
        return next((index for index in filled if not (_is_comment(rows[index]) and _count(rows[index]) == 1)), 0)
    # A title fills fewer cells than the usual row, which is best seen in the lower half.
    later = sorted(_count(rows[index]) for index in body[len(body) // 2 :])
    usual = later[(len(later) - 1) // 2]
    starts_filled = any(rows[index][0] for index in body[1:])
    for index, following in zip(filled, [*filled[1:], None], strict=True):
        row = rows[index]
        # An index column often has no name, so a header may be one cell short of its rows.
        if _count(row) + (starts_filled and not row[0]) < usual:
            continue
        below = rows[following] if following is not None else []
        if _is_comment(row) and below and (len(row) != len(below) or _is_comment(below)):
            continue
        # A block of export details, set off by a blank line from the wider header below it.
        if following is not None and following > index + 1 and _count(row) < _count(below) and _is_words(below):
            continue
        above = rows[index - 1] if index else []
        if not any(above) or _is_comment(above) or _names_numbers(row, below):
            return index
        if _is_words(row) and 2 * _count(above) <= _count(row):
            return index
        # This first full row is data, so the header is among the shorter rows just above it.
        return next((at for at in range(index - 1, 0, -1) if _count(rows[at - 1]) <= 1), 0)
    return filled[0]


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#")


def _is_words(row: Row) -> bool:
    return not any(map(is_number, row))


def _names_numbers(row: Row, below: Row) -> bool:
    """Whether some word in the row stands above a number."""
    return any(
        name and name not in MARKERS and not is_number(name) and is_number(cell)
        for name, cell in zip(row, below, strict=False)
    )


def _check_is_header(rows: Sequence[Row], location: str) -> None:
    """Refuse a first row that looks like the rows below it."""
    first, *below = rows
    cells = [cell for cell in first if cell and cell not in MARKERS]
    numbers = [cell for cell in cells if is_number(cell)]
    # pandas numbers unnamed columns from 0.
    counts_columns = len(numbers) > 2 and numbers == [str(number) for number in range(len(numbers))]
    if not numbers or counts_columns or any(_names_numbers(first, row) for row in below[:5]):
        return
    recurs = any(
        name == cell and name and not is_number(name) for row in below for name, cell in zip(first, row, strict=False)
    )
    has_fractions = not all(number.isdigit() for number in numbers)
    if recurs or has_fractions or all(is_number(cell) or _DATE.fullmatch(cell) for cell in cells):
        raise InputError(
            f"{location}: the first row ({listed(cells, 4)}) looks like data, not column names. Under `input`, set "
            "`header: false` to name the columns column_1, column_2, ..., or `header: true` if these are names."
        )


def name_columns(row: Row, has_header: bool) -> tuple[list[str], frozenset[str]]:
    """The names, and those among them that were made up for a column that may be only a trailing separator."""
    numbered = [f"column_{number}" for number in range(1, len(row) + 1)]
    if not has_header:
        last = max((index for index, cell in enumerate(row) if cell), default=-1)
        return numbered, frozenset(numbered[last + 1 :])
    taken, names = set(row), []
    for cell, name in zip(row, numbered, strict=True):
        while not cell and name in taken:
            name += "_"
        names.append(cell or name)
    return names, frozenset(names) - taken


def check_distinct(names: Sequence[str], location: str) -> None:
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if name and seen.setdefault(name, number) != number:
            raise InputError(
                f"{location}: columns {seen[name]:,} and {number:,} are both named {quoted(name)}. Rename one of them."
            )
