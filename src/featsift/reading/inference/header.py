"""Find a table's header among the first rows of a file or sheet."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from featsift.errors import InputError, listed, quoted
from featsift.reading.inference.cells import MARKERS, PADDING
from featsift.reading.request import check_width

Row = Sequence[str]
HEAD_ROWS = 100
_NUMBER = re.compile(r"[-+]?[.,]?[0-9]+([.,][0-9]*)*([eE][-+]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{1,4}([ T][0-9].*)?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    unnamed: frozenset[str]


def tidy(row: Sequence[str | None]) -> list[str]:
    return [(cell or "").strip(PADDING) for cell in row]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def first_table_row(rows: Sequence[Row], has_header: bool) -> int:
    """The index of the first row that is no title, comment or blank. Some row must be filled."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    body = [index for index in filled if not _is_comment(rows[index])] or filled
    if not has_header:
        return next((index for index in filled if not (_is_comment(rows[index]) and _count(rows[index]) == 1)), 0)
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
        if following is not None and following > index + 1 and _count(row) < _count(below) and _is_words(below):
            continue
        return index if _ends_preamble(rows, index, below) else _start_of_stretch(rows, index)
    return filled[0]


def _ends_preamble(rows: Sequence[Row], index: int, below: Row) -> bool:
    """Whether this first full row is a header, and not data below a header that is short of names."""
    row, above = rows[index], rows[index - 1] if index else []
    if not any(above) or _is_comment(above) or _names_numbers(row, below):
        return True
    return _is_words(row) and 2 * _count(above) <= _count(row)


def _start_of_stretch(rows: Sequence[Row], index: int) -> int:
    index -= 1
    while index and _count(rows[index - 1]) > 1:
        index -= 1
    return index


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _is_comment(row: Row) -> bool:
    return row[0].startswith("#")


def _is_words(row: Row) -> bool:
    return not any(map(is_number, row))


def _names_numbers(row: Row, below: Row) -> bool:
    return any(
        name and name not in MARKERS and not is_number(name) and is_number(cell)
        for name, cell in zip(row, below, strict=False)
    )


def check_is_header(rows: Sequence[Row], place: str) -> None:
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
            f"{place}: the first row ({listed(cells, 4)}) looks like data, not column names. Under `input`, set "
            "`header: false` to name the columns column_1, column_2, ..., or `header: true` if these are names."
        )


def numbered(width: int) -> list[str]:
    return [f"column_{number}" for number in range(1, width + 1)]


def name_columns(row: Row, has_header: bool, place: str, file: object) -> Header:
    check_width(len(row), file)
    if not has_header:
        last = max((index for index, cell in enumerate(row) if cell), default=-1)
        names = numbered(len(row))
        return Header(names, frozenset(names[last + 1 :]))
    check_distinct(row, place)
    taken, names = set(row), []
    for cell, name in zip(row, numbered(len(row)), strict=True):
        while not cell and name in taken:
            name += "_"
        names.append(cell or name)
    return Header(names, frozenset(names) - taken)


def check_distinct(names: Sequence[str], place: str) -> None:
    seen: dict[str, int] = {}
    for number, name in enumerate(names, 1):
        if name and seen.setdefault(name, number) != number:
            raise InputError(
                f"{place}: columns {seen[name]:,} and {number:,} are both named {quoted(name)}. Rename one of them."
            )
