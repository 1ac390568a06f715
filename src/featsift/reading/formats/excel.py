"""Workbooks."""

from collections.abc import Iterator
from pathlib import Path

import fastexcel
import polars as pl

from featsift.errors import InputError, listed, quoted, suggestion
from featsift.reading.inference.cells import PADDING
from featsift.reading.inference.header import HEAD_ROWS, check_is_header, first_table_row, name_columns, tidy
from featsift.reading.request import Request, cause
from featsift.reading.source import Block, Source
from featsift.schemas.manifest import RunWarning

# A sheet with less than this share of the largest one's cells is taken for notes.
_NOTES_SHARE = 0.1


def open_workbook(file: Path, request: Request) -> Source:
    try:
        book = fastexcel.read_excel(file.read_bytes())
        sheet, warnings = _choose_sheet(book, file, request)
        columns = _cells(book, sheet, request.options.decimal or ".")
    except (fastexcel.FastExcelError, OSError) as error:
        raise InputError(
            f"{quoted(file)} cannot be read as a workbook: {cause(error)}. Save it again, without a password; "
            "unpack it if it is a zip archive; or set `input.format`."
        ) from error
    place = f"{quoted(file)}, sheet {quoted(sheet)}, row"
    cells = pl.DataFrame(columns)
    filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars(PADDING) != "")).to_series() if columns else None
    lines = [] if filled is None else (filled.arg_true() + 1).to_list()
    first, has_header = _find_table(cells, lines, request)
    lines = [line for line in lines if line >= first]
    if not lines:
        raise InputError(f"{quoted(file)}, sheet {quoted(sheet)} is empty. Set `input.sheet` or `input.skip_rows`.")
    head = [tidy(cells.row(line - 1)) for line in lines[:HEAD_ROWS]]
    if request.options.header is None and request.earlier is None:
        check_is_header(head, f"{place} {lines[0]:,}")
    header = name_columns(head[0], has_header, f"{place} {lines[0]:,}", file)
    body = lines[has_header:]

    def blocks(_: object) -> Iterator[Block]:
        if body:
            yield Block(header.names, pl.concat(cells[pl.Series(body) - 1].get_columns(), rechunk=True), body)

    reading = {"sheet": sheet, "header": has_header, "skip_rows": lines[0] - 1}
    return Source(place, header.names, blocks, {**reading}, header.unnamed, stores_numbers=True, warnings=warnings)


def _find_table(cells: pl.DataFrame, lines: list[int], request: Request) -> tuple[int, bool]:
    """The table's first row, counted from 1, and whether that is a header."""
    options, earlier = request.options, request.earlier
    has_header = options.header is not False
    if not lines:
        return 1, has_header

    def start(skipped: int | None, has_header: bool) -> int:
        if skipped is not None:
            return skipped + 1
        rows = [tidy(row) for row in cells.slice(lines[0] - 1, HEAD_ROWS).rows()]
        return lines[0] + first_table_row(rows, has_header)

    def matches(line: int) -> int:
        return len(set(tidy(cells.row(line - 1))) & set(request.recorded or ())) if line <= cells.height else 0

    own = start(options.skip_rows, has_header)
    if earlier is None or options.header is not None:
        return own, has_header
    skipped = earlier.skip_rows if options.skip_rows is None and earlier.format == "excel" else options.skip_rows
    if earlier.header is False and not matches(own):
        return start(skipped, has_header=False), False
    return max(start(skipped, has_header=True), own, key=matches), True


def _choose_sheet(book: fastexcel.ExcelReader, file: Path, request: Request) -> tuple[str, list[RunWarning]]:
    names, given = book.sheet_names, request.options.sheet
    if given is not None:
        if str(given) in names:
            return str(given), []
        if isinstance(given, int) and 1 <= given <= len(names):
            return names[given - 1], []
        raise InputError(
            f"{quoted(file)} has no sheet {quoted(given)} (`input.sheet`). {suggestion(str(given), names)}"
        )
    if request.earlier is not None and request.earlier.sheet in names:
        return str(request.earlier.sheet), []
    if len(names) == 1:
        return names[0], []
    sizes = {}
    for name in names:
        sheet = book.load_sheet(name, header_row=None, dtypes="string")
        if sheet.visible == "visible" and sheet.total_height:
            sizes[name] = (sheet.total_height - 1) * (sheet.width - 1)
    if not sizes:
        raise InputError(f"{quoted(file)} has no visible sheet with data. Set `input.sheet` to read a hidden one.")
    chosen = next(name for name, size in sizes.items() if size >= _NOTES_SHARE * max(sizes.values()))
    others = [name for name, size in sizes.items() if size and name != chosen]
    message = f"{quoted(file)}: read sheet {quoted(chosen)}, not {listed(others)}. Set `input.sheet` to choose."
    return chosen, [RunWarning(code="other_sheets", message=message)] if others else []


def _cells(book: fastexcel.ExcelReader, sheet: str, decimal: str) -> list[pl.Series]:
    """The columns as text from the sheet's first row down, with numbers in full."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    texts = load("string")
    if texts.is_empty():
        return []
    text, number = pl.col("text"), pl.col("number")
    cells = pl.DataFrame({"text": pl.concat(texts.get_columns()), "number": pl.concat(load("float").get_columns())})
    # The library rounds a number to nine decimals when it makes text of it.
    exact = pl.when(text.cast(pl.Float64, strict=False) != number).then(number.cast(pl.String)).otherwise(text)
    if decimal != ".":
        # Only true numbers, not text that looks like one, can be read as booleans.
        cells = cells.with_columns(stored=pl.concat(load("boolean").get_columns()).is_not_null())
        exact = pl.when("stored").then(exact.str.replace(".", decimal, literal=True)).otherwise(exact)
    # A clock time comes on day zero of the workbook's calendar, and a date at midnight.
    exact = exact.str.replace(r"^(?:1899-12-3[01]|1904-01-01) ([0-9:.]{8,})$", "$1")
    exact = exact.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    flat = cells.select(exact).to_series()
    return [flat.slice(index * texts.height, texts.height).alias(str(index)) for index in range(texts.width)]
