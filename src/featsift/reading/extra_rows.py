"""Rows that are no data: the header again further down, and a row that sums up the others."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.errors import InputError, listed
from featsift.findings import Answer, Finding
from featsift.reading.inference.header import is_number
from featsift.reading.loaded import Loaded
from featsift.reading.request import ReadRequest
from featsift.reading.table import Table
from featsift.reading.text_table import Block, TextTable
from featsift.replay.conversion.values import PADDING
from featsift.replay.encoding import as_floats

_TOTAL = re.compile(r"(?:(?:grand|overall) )?(?:totals?|sum):?", re.IGNORECASE)
# So many columns show whether a row holds sums, and so a wide table costs little.
_MOST_COLUMNS, _BATCH_ROWS = 16, 1 << 16
# A sum may have been made before the cells were rounded.
_TOLERANCE = 0.002
# A sum of fewer cells than this may be chance, unless the row is called a total.
_FEWEST_TERMS = 5


def without_repeated_headers(block: Block, table: TextTable) -> tuple[Block, list[int]]:
    """The block without the headers of files that were joined end to end, and the lines that those were on."""
    named = {at: name for at, name in enumerate(block.names) if name not in table.unnamed}
    # A row of numbers, or a lone cell, may equal the header by chance.
    if not table.reading.get("header") or len(table.names) < 2 or all(map(is_number, named.values())):
        return block, []
    if not all(is_number(column.name) for column in block.floats):
        return block, []
    rows = pl.int_range(block.height, eager=True)
    for at in list(named)[:3]:
        rows = rows.filter(block.column(at).gather(rows).str.strip_chars(PADDING + '"').is_in(list(named.values())))
    dropped, lines = set[int](), []
    for row in rows:
        cells = [(cell or "").strip(PADDING + '"') for at, cell in enumerate(block.row(row)) if at in named]
        if cells == list(named.values()):
            # Below the header come its rows of units, and above it a title, as at the top of the file.
            dropped.update(range(row, row + 1 + table.rows_below_header))
            for above in range(row - 1, max(row - table.rows_above_header - 1, 0) - 1, -1):
                filled = [cell for cell in block.row(above) if cell and cell.strip(PADDING)]
                if len(filled) > 1 or len(table.names) < 3 or any(map(is_number, filled)):
                    break
                if row - above > table.rows_above_header:
                    raise _uncertain(table, block.lines[row], "below what may be a title")
                dropped.add(above)
            lines.append(block.lines[row])
        elif len(cells) > 2 and 2 * len(set(cells).intersection(table.names)) > len(table.names) + 1:
            raise _uncertain(table, block.lines[row], "with other names or in another order")
    return block.without(dropped), lines


def _uncertain(table: TextTable, line: int, how: str) -> InputError:
    return InputError(
        f"{table.location} {line:,} repeats the header, {how}. "
        "Save each table as a file of its own, and give a glob: files are joined by column name."
    )


def without_totals_row(read: Callable[[int | None], Loaded], request: ReadRequest) -> Loaded:
    """`read` gives the table without the row at some index. Its label may have changed a type, so all is read again."""
    loaded = read(None)
    index, findings = _find_totals_row(loaded.table, request)
    if index is not None:
        loaded = read(index)
        loaded = replace(loaded, reading=loaded.reading | {"totals_row": True})
    return replace(loaded, warnings=[*loaded.warnings, *findings])


def _find_totals_row(table: Table, request: ReadRequest) -> tuple[int | None, list[Finding]]:
    """New data loses such a row only if the training file had one, since its rows must stay in step with the output."""
    given = request.options.totals_row
    is_expected = given or request.earlier is None or request.earlier.totals_row
    if given is False or not is_expected or table.rows < 3 or request.objects:
        return None, []
    used = sorted(name for name in table.schema if name not in request.roles.unused)
    numbers = [name for name in used if table.schema[name].is_numeric()][:_MOST_COLUMNS]
    texts = [name for name, dtype in table.schema.items() if dtype in (pl.String, pl.Categorical)][:_MOST_COLUMNS]
    if found := _row_of_sums(table, numbers, texts):
        message = f"row {found[0] + 1:,} of the data holds the sums of the others in {listed(found[1], 3)}."
        answer = Answer(when="If it is data", changes={"input.totals_row": False})
        finding = Finding(code="totals_row", kind="handled", message=f"{message} It was left out.", answers=[answer])
        return found[0], [finding]
    last = table.rows - 1
    if not _is_called_total(table, texts, last):
        return None, []
    if given or request.earlier is not None:
        return last, []
    message = "the last row is called a total, but it does not hold the sums of the others. Delete any subtotals."
    answers = [
        Answer(when="If it sums up the table", changes={"input.totals_row": True}),
        Answer(when="If it is data", changes={"input.totals_row": False}),
    ]
    return None, [Finding(code="doubtful_total", kind="question", message=message, answers=answers)]


def _row_of_sums(table: Table, numbers: Sequence[str], texts: Sequence[str]) -> tuple[int, list[str]] | None:
    """The row, and the columns in which it holds the sum of the others. That is half the sum of all rows."""

    def batches() -> Iterator[Floats]:
        for batch in table.batches(numbers, _BATCH_ROWS) if numbers else ():
            yield _finite(batch)

    if numbers and table.rows > _BATCH_ROWS and not _has_giant_at_an_end(table, numbers):
        return None
    half, terms, largest = np.zeros((3, len(numbers)))
    for values in batches():
        half += values.sum(axis=1) / 2
        terms += np.count_nonzero(values, axis=1)
        largest = np.maximum(largest, np.abs(values).max(axis=1))
    slack = _TOLERANCE * np.abs(half) / 2
    possible = (terms > 2) & (half != 0) & (np.abs(half) - slack <= largest)
    count = index = start = 0
    for values in batches() if possible.any() else ():
        matches = (np.abs(values - half[:, None]) <= slack[:, None]) & possible[:, None]
        row = int(matches.sum(axis=0).argmax())
        if (found := int(matches[:, row].sum())) > count:
            count, index, cells, is_sum = found, start + row, values[:, row], matches[:, row]
        start += values.shape[1]
    if not count:
        return None
    # Small whole numbers of both signs often add up to one of themselves. The largest cell, or a fraction, rarely does.
    stands_out = (np.abs(cells) == largest) & (largest > 2 * _FEWEST_TERMS)
    telling = is_sum & (terms > _FEWEST_TERMS) & (stands_out | (cells % 1 != 0))
    # A totals row may also hold averages, or a year.
    filled = np.count_nonzero(cells)
    is_plain = (telling.sum() > 1 and 2 * count >= filled) or (telling.any() and count == filled < len(numbers))
    if is_plain or _is_called_total(table, texts, index):
        return index, list(compress(numbers, is_sum))
    return None


def _finite(batch: pl.DataFrame) -> Floats:
    """A row for each column, with 0 for what is missing or cannot be added up."""
    values = np.array([as_floats(column) for column in batch])
    return np.where(np.abs(values) < 1e300, values, 0)


def _has_giant_at_an_end(table: Table, numbers: Sequence[str]) -> bool:
    """The sum of a long table dwarfs the rows beside it. Looking for that spares most long tables a pass."""
    ends = [*table.batches(numbers, 100, 0, 100), *table.batches(numbers, 100, table.rows - 100)]
    sizes = np.sort(np.abs(_finite(pl.concat(ends))))
    return bool((sizes[:, -1] > 10 * sizes[:, -2]).any())


def _is_called_total(table: Table, texts: Sequence[str], index: int) -> bool:
    """Whether the row has a label such as `Total` that no other row has."""
    for cell in next(table.batches(texts, 1, index, index + 1)) if texts else ():
        if _TOTAL.fullmatch((label := cell.item() or "").strip()):
            columns = (batch.to_series().alias("") for batch in table.batches([cell.name], _BATCH_ROWS))
            if sum((column.cast(pl.String) == label).sum() for column in columns) == 1:
                return True
    return False
