"""Workbooks."""

import io
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import fastexcel
import polars as pl

from featsift.errors import InputError, listed, quoted, suggestion
from featsift.findings import Answer, Finding
from featsift.reading.file_names import quoted_file
from featsift.reading.inference.header import HEAD_ROWS, Head, HeaderLayout, find_layout, trimmed
from featsift.reading.request import ReadRequest, cause
from featsift.reading.text_table import Block, TextTable
from featsift.replay.conversion.values import PADDING

# A sheet with less than this share of the largest one's cells is taken for notes.
_NOTES_SHARE = 0.1


def open_workbook(file: Path, request: ReadRequest) -> TextTable:
    try:
        content = file.read_bytes()
        try:
            return _open(content, file, request)
        except fastexcel.FastExcelError as error:
            if "Unsupported cell error value" not in str(error):
                raise
            return _open(_without_errors(content), file, request)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, ElementTree.ParseError, OSError) as error:
        raise InputError(
            f"{quoted_file(file)} cannot be read as a workbook: {cause(error)}. Save it again, without a password; "
            "unpack it if it is a zip archive; or set `input.format`."
        ) from error


def _without_errors(content: bytes) -> bytes:
    """The workbook with its error cells emptied, because fastexcel refuses a sheet with one such as #SPILL!."""
    copy = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            member = source.read(name)
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                sheet = ElementTree.fromstring(member)
                for cell in sheet.iterfind(".//{*}c[@t='e']"):
                    del cell[:], cell.attrib["t"]
                member = ElementTree.tostring(sheet)
            target.writestr(name, member)
    return copy.getvalue()


def _open(content: bytes, file: Path, request: ReadRequest) -> TextTable:
    book = fastexcel.read_excel(content)
    sheet, warnings = _choose_sheet(book, file, request)
    cells = _cells(book, sheet, request.options.decimal or ".")
    filled = pl.any_horizontal(False, pl.all().str.strip_chars(PADDING) != "")
    filled_rows = cells.select(filled).to_series().arg_true()

    def head(_: str | None, skipped: int) -> Head:
        start = next(iter(filled_rows.filter(filled_rows >= min(skipped, cells.height))), cells.height)
        rows = [trimmed(row) for row in cells.slice(start, HEAD_ROWS).rows()]
        return Head("", rows, list(range(start, start + len(rows) + 1)))

    where = f"{quoted_file(file)}, sheet {quoted(sheet)}"
    layout = find_layout(head, request, "excel", where, "row")
    body = filled_rows.filter(filled_rows >= layout.lines_above_data)
    cells = _with_durations(cells, book, sheet, layout, request)
    block = Block(layout.names, pl.concat(cells[body].get_columns(), rechunk=True), (body + 1).to_list())
    blocks = [block] if block.height else []
    reading: dict[str, Any] = {"sheet": sheet, **layout.reading}
    return TextTable(f"{where}, row", layout.names, lambda _: blocks, reading, layout.unnamed, {}, True, warnings)


def _with_durations(
    cells: pl.DataFrame, book: Any, sheet: str, layout: HeaderLayout, request: ReadRequest
) -> pl.DataFrame:
    """With seconds in each column that is formatted as elapsed time, which as text looks like a clock or 1900."""
    above, recorded = layout.lines_above_data, request.recorded or {}
    doubtful = cells.slice(above).select(pl.all().str.contains("^(?:190[04]-[0-9-]+|[0-9]{2}:[0-9:.]+)(?: |$)").any())
    if not any(doubtful.row(0)):
        return cells
    typed = pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=above))
    columns = cells.get_columns()
    for index, (name, column) in enumerate(zip(layout.names, typed, strict=False)):
        if column.dtype == pl.Duration and recorded.get(name) not in ("text", "temporal"):
            seconds = column.dt.total_seconds(fractional=True).cast(pl.String)
            seconds = seconds.str.replace(".", request.options.decimal or ".", literal=True)
            columns[index] = columns[index].head(above).append(seconds)
    return pl.DataFrame(columns)


def _choose_sheet(book: Any, file: Path, request: ReadRequest) -> tuple[str, list[Finding]]:
    names, given = book.sheet_names, request.options.sheet
    if given is not None:
        if str(given) in names:
            return str(given), []
        if isinstance(given, int) and 1 <= given <= len(names):
            return names[given - 1], []
        raise InputError(
            f"{quoted_file(file)} has no sheet {quoted(given)} (`input.sheet`). {suggestion(str(given), names)}"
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
        raise InputError(f"{quoted_file(file)} has no visible sheet with data. Set `input.sheet` to read a hidden one.")
    chosen = next(name for name, size in sizes.items() if size >= _NOTES_SHARE * max(sizes.values()))
    others = [name for name, size in sizes.items() if size and name != chosen]
    if not others:
        return chosen, []
    message = f"{quoted_file(file)}: read sheet {quoted(chosen)}, not {listed(others)}."
    answer = Answer(when="To read another", changes={"input.sheet": others[0]})
    return chosen, [Finding(code="other_sheets", kind="information", message=message, answers=[answer])]


def _cells(book: Any, sheet: str, decimal: str) -> pl.DataFrame:
    """The columns as text from the sheet's first row down, with numbers in full."""

    def load(dtype: str) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype))

    texts = load("string")
    if texts.is_empty():
        return texts
    text, number = pl.col("text"), pl.col("number")
    cells = pl.DataFrame({"text": pl.concat(texts.get_columns()), "number": pl.concat(load("float").get_columns())})
    # fastexcel rounds a number to nine decimals when it turns it into text, so those cells come from the floats.
    exact = pl.when(text.cast(pl.Float64, strict=False) != number).then(number.cast(pl.String)).otherwise(text)
    if decimal != ".":
        # Stored numbers get the given decimal mark, as text has it. Only they, and not text, can load as booleans.
        cells = cells.with_columns(stored=pl.concat(load("boolean").get_columns()).is_not_null())
        exact = pl.when("stored").then(exact.str.replace(".", decimal, literal=True)).otherwise(exact)
    # A workbook stores a clock time as a moment on its calendar's first day, and a date as its midnight.
    exact = exact.str.replace(r"^(?:1899-12-3[01]|1904-01-01) ([0-9:.]{8,})$", "$1")
    exact = exact.str.replace(r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00:00$", "$1")
    flat = cells.select(exact).to_series()
    return pl.DataFrame({str(index): flat.slice(index * texts.height, texts.height) for index in range(texts.width)})
