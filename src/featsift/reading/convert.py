"""Turn blocks of text into typed columns."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

import polars as pl

from featsift.errors import InputError, counted
from featsift.execution.parallel import read_ahead
from featsift.execution.progress import working
from featsift.findings import Finding
from featsift.reading.extra_rows import without_repeated_headers
from featsift.reading.inference.column_types import ColumnTypes
from featsift.reading.inference.survey import Survey
from featsift.reading.request import ReadRequest
from featsift.reading.text_table import Block, TextTable
from featsift.replay.conversion.record import Conversion
from featsift.replay.conversion.values import cleaned, from_text, without_codes
from featsift.replay.encoding import in_one_call


def convert_blocks(
    sources: Sequence[TextTable],
    request: ReadRequest,
    store: Callable[[int, pl.DataFrame], None],
    without_row: int | None = None,
) -> ColumnTypes:
    """Pass each block to `store` as a typed frame, with its index. Call `raise_errors` on the result.

    The types must suit the whole table, but those of the first block nearly always do. So blocks are converted by
    them while the survey goes on. If a later block changes a type, every block is converted and stored again.
    """
    null_values = request.options.null_values
    survey = Survey(name for source in sources for name in source.names)
    first: ColumnTypes | None = None
    repeats: dict[tuple[str, int], None] = {}

    def cleaned_blocks(plain_floats: Collection[str]) -> Iterator[tuple[TextTable, Block]]:
        done = 0
        for source in sources:
            for written in source.blocks(plain_floats):
                block, lines = without_repeated_headers(written, source)
                repeats.update(dict.fromkeys((source.location, line) for line in lines))
                start, done = done, done + block.height
                if without_row is not None and start <= without_row < done:
                    block = block.without([without_row - start])
                if block.height:
                    yield source, replace(block, text=cleaned(block.text, null_values))

    def surveyed() -> Iterator[tuple[Block, ColumnTypes]]:
        plain_floats, types = set[str](), None
        for source, block in cleaned_blocks(plain_floats):
            survey.add(block, source.location)
            types = types or ColumnTypes(survey.columns.values(), sources, request)
            plain_floats.clear()
            plain_floats.update(_plain_floats(survey, types.conversions))
            yield block, types

    with working("reading", len(sources)) as advance, closing(read_ahead(surveyed())) as blocks:
        for index, (block, first) in enumerate(blocks):
            # A block's share is counted off in two halves, since a wide table may be a single block.
            advance(block.share / 2)
            store(index, _typed(block, first.conversions))
            advance(block.share / 2)
    if first is None:
        file = sources[0].location.rpartition(",")[0]
        raise InputError(f"{file} has no rows of data. Check that it was written in full.")
    types = ColumnTypes(survey.columns.values(), sources, request) if index else first
    if repeats:
        location, line = next(iter(repeats))
        others = f", as do {counted(len(repeats) - 1, 'more line')}" if len(repeats) > 1 else ""
        message = f"{location} {line:,} repeats the header{others}. It was left out."
        types.warnings.append(Finding(code="repeated_header", kind="handled", message=message))
    if types.conversions != first.conversions:
        again = cleaned_blocks(_plain_floats(survey, types.conversions))
        with working("reading again", len(sources)) as advance:
            for index, (_, block) in enumerate(again):
                store(index, _typed(block, types.conversions))
                advance(block.share)
    return types


def _plain_floats(survey: Survey, conversions: Mapping[str, Conversion]) -> set[str]:
    floats = (name for name, how in conversions.items() if (how.to, how.decimal) == ("float", "."))
    return {name for name in floats if survey.columns[name].is_plain_float}


def _typed(block: Block, conversions: Mapping[str, Conversion]) -> pl.DataFrame:
    columns = {one.name: without_codes(one.alias(""), conversions[one.name]) for one in block.floats}
    indices = {name: index for index, name in enumerate(block.names)}
    absent = pl.repeat(None, block.height, dtype=pl.String, eager=True)
    # Columns of one type are converted in a single call. A column that this file lacks is all null.
    alike = defaultdict(list)
    for name, conversion in conversions.items():
        if name not in columns:
            alike[conversion].append(name)
    for conversion, names in alike.items():
        texts = [block.column(indices[name]) if name in indices else absent for name in names]
        values = texts if conversion.to == "text" else in_one_call(partial(from_text, conversion=conversion), texts)
        columns.update(zip(names, values, strict=True))
    return pl.DataFrame({name: columns[name] for name in conversions})
