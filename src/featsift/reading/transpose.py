"""A table that has a row for each feature, turned so that it has a column for each."""

import polars as pl

from featsift.reading.inference.header import check_distinct, name_columns, trimmed
from featsift.reading.request import ReadRequest, check_width
from featsift.reading.text_table import Block, TextTable
from featsift.replay.conversion.values import cleaned


def transposed(source: TextTable, request: ReadRequest) -> TextTable:
    """The first column becomes the header. `source` must give every row as data, and is held in memory."""
    options, file = request.options, source.location.rpartition(",")[0]
    blocks = list(source.blocks(()))
    width, features = len(source.names), sum(block.height for block in blocks)
    check_width(features, options.path)
    # With the blocks' columns joined, each run of `features` cells is one row of the result.
    cells = pl.concat([block.column(index) for index in range(width) for block in blocks], rechunk=True)
    first = trimmed(cells.head(features).to_list())
    had_header = request.earlier is None or request.earlier.header is not False
    has_header = had_header if options.header is None else options.header
    if has_header:
        check_distinct(first, f"{file}, transposed")
    names, unnamed = name_columns(first, has_header)
    skipped = options.skip_rows_after_header
    if skipped is None:
        skipped = (request.earlier and request.earlier.skip_rows_after_header) or 0
    filled = (cleaned(cells, ()).is_not_null().arg_true() // features).unique(maintain_order=True)
    rows = filled.filter(filled >= has_header + skipped)
    index = pl.int_range(len(rows) * features, eager=True)
    body = []
    if len(rows):
        text = cells.gather(rows.gather(index % len(rows)) * features + index // len(rows))
        body = [Block(names, text, (rows + 1).to_list())]
    reading = {**source.reading, "header": has_header, "skip_rows_after_header": skipped, "transpose": True}
    location = f"{file}, column"
    return TextTable(location, names, lambda _: body, reading, unnamed, {}, source.stores_numbers, source.warnings)
