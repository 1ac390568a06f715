"""Turn blocks of text into one typed Parquet file."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Self

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from featsift.errors import InputError, quoted
from featsift.reading.inference.cells import cleaned, numeric_nulls, parse_numbers
from featsift.reading.inference.column_types import Conversion, Verdict
from featsift.reading.inference.dates import parse_clocks, parse_dates
from featsift.reading.inference.survey import Survey
from featsift.reading.request import Request
from featsift.reading.source import Block, Source
from featsift.schemas.manifest import RunWarning

_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_ARROW_TYPES = {
    "text": pa.large_string(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "boolean": pa.bool_(),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
    "utc": pa.timestamp("us", "UTC"),
    "time": pa.time64("ns"),
    "nested": pa.struct({"json": pa.large_string()}),
}


def write_typed(sources: Sequence[Source], request: Request, target: Path) -> Verdict:
    """Write by the first block's types while surveying the rest, and once more only if the rest disagrees."""
    null_values = request.options.null_values
    survey = Survey(list(dict.fromkeys(name for source in sources for name in source.names)))
    plain_floats: set[str] = set()
    last: tuple[Source, Block] | None = None
    with _Writer(target, null_values) as writer:
        for source, block in _clean_blocks(sources, null_values, plain_floats):
            survey.add(block, source.place)
            if last is None:
                writer.start(Verdict(survey.columns(), sources, request).conversions)
            writer.write(block)
            plain_floats.clear()
            plain_floats.update(survey.plain_floats() & writer.point_floats)
            last = source, block
    if last is None:
        raise InputError(
            f"{sources[0].place.rpartition(',')[0]} has no rows of data. Check that it was written in full."
        )
    verdict = Verdict(survey.columns(), sources, request)
    verdict.raise_faults()
    verdict.warnings += _totals_warning(*last)
    if verdict.conversions != writer.conversions:
        with _Writer(target, null_values) as writer:
            writer.start(verdict.conversions)
            for _, block in _clean_blocks(sources, null_values, survey.plain_floats() & writer.point_floats):
                writer.write(block)
    return verdict


def _clean_blocks(
    sources: Sequence[Source], null_values: Sequence[str], plain_floats: Collection[str]
) -> Iterator[tuple[Source, Block]]:
    for source in sources:
        for block in source.blocks(plain_floats):
            yield source, replace(block, text=cleaned(block.text, null_values))


def _totals_warning(source: Source, block: Block) -> list[RunWarning]:
    if block.names and block.height > 1:
        *above, label = block.text.head(block.height).to_list()
        if label and _TOTAL.fullmatch(label) and label not in above:
            message = (
                f"{source.place} {block.lines[-1]:,}: the last row starts with {quoted(label)}, and was read as data. "
                "If it sums up the others, delete it."
            )
            return [RunWarning(code="totals_row", message=message)]
    return []


class _Writer:
    def __init__(self, target: Path, null_values: Sequence[str]) -> None:
        self._target, self._nulls = target, numeric_nulls(null_values)
        self._parquet: pq.ParquetWriter | None = None
        # One block is written while the next is parsed.
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self.conversions: Mapping[str, Conversion] = {}
        self.point_floats: set[str] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        if self._parquet is not None:
            self._parquet.close()
        self._wait()

    def _wait(self) -> None:
        if self._writing is not None:
            self._writing.result()

    def start(self, conversions: Mapping[str, Conversion]) -> None:
        self.conversions = conversions
        self.point_floats = {name for name, how in conversions.items() if (how.to, how.decimal) == ("float", ".")}
        schema = pa.schema([(name, _ARROW_TYPES[how.to]) for name, how in conversions.items()])
        # The file lasts for one run, so speed counts for more than size.
        self._parquet = pq.ParquetWriter(
            self._target, schema, compression="none", use_dictionary=False, write_statistics=False
        )

    def write(self, block: Block) -> None:
        assert self._parquet is not None
        arrays, height = dict(block.floats), block.height
        if self._nulls:
            arrays = {name: _without(pl.Series(array), self._nulls).to_arrow() for name, array in arrays.items()}
        alike = defaultdict(list)
        for index, name in enumerate(block.names):
            if name in self.conversions:
                alike[self.conversions[name]].append(index)
        for conversion, indices in alike.items():
            text = block.text
            if len(indices) < len(block.names):
                text = pl.concat([text.slice(index * height, height) for index in indices], rechunk=True)
            typed = convert(text, conversion, self._nulls).to_arrow().cast(_ARROW_TYPES[conversion.to])
            arrays.update({block.names[index]: typed.slice(at * height, height) for at, index in enumerate(indices)})
        schema = self._parquet.schema
        columns = [
            arrays[name] if name in arrays else pa.nulls(height, _ARROW_TYPES[conversion.to])
            for name, conversion in self.conversions.items()
        ]
        self._wait()
        self._writing = self._thread.submit(self._parquet.write_table, pa.Table.from_arrays(columns, schema=schema))


def convert(text: pl.Series, conversion: Conversion, nulls: Sequence[float]) -> pl.Series:
    """Clean cells as typed values. What does not fit becomes null: the verdict lets only markers get that far."""
    match conversion.to:
        case "text":
            return text
        case "nested":
            return text.to_frame("json").to_struct()
        case "integer" | "float":
            dtype = pl.Int64 if conversion.to == "integer" else pl.Float64
            return _without(parse_numbers(text, dtype, conversion.decimal, conversion.plain), nulls)
        case "boolean":
            return text.str.to_lowercase().replace_strict(
                {"true": True, "false": False}, default=None, return_dtype=pl.Boolean
            )
        case "time":
            return parse_clocks(text)
        case "date":
            return parse_dates(text, day_first=conversion.day_first).dt.date()
        case "datetime" | "utc":
            return parse_dates(text, day_first=conversion.day_first)


def _without(numbers: pl.Series, nulls: Sequence[float]) -> pl.Series:
    return numbers.set(numbers.cast(pl.Float64).is_in(nulls).fill_null(False), None) if nulls else numbers
