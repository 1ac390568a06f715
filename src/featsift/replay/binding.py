"""Fit a replay to a table as it comes: convert its columns as the run did, and check that they then suit."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

import polars as pl

from featsift.errors import InputError, quoted, suggestion
from featsift.replay.chain import Replay
from featsift.replay.conversion.record import Conversion
from featsift.replay.conversion.strict import convert_strictly
from featsift.replay.conversion.values import convert, missing_numbers
from featsift.replay.encoding import NUMERIC_TYPES, ColumnType, column_type, pick


class Binding:
    """A replay for tables of one schema. `schema` is theirs after the conversions."""

    def __init__(
        self,
        replay: Replay,
        carried: Iterable[str],
        conversions: Mapping[str, Conversion],
        schema: Mapping[str, pl.DataType],
    ) -> None:
        self.replay = replay
        self.carried = [name for name in carried if name in schema]
        self.columns = replay.reads(self.carried)
        self.conversions = {
            name: one for name, one in conversions.items() if name in schema and _may_change(schema[name], one)
        }
        self.schema = {**schema, **{name: _type_after(schema[name], one) for name, one in self.conversions.items()}}

    def converted(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The columns that the replay reads, with the values that the run would have seen."""
        frame = pick(frame, self.columns)
        if not self.conversions:
            return frame
        how = self.conversions.get
        return pl.DataFrame([_converted(one, found) if (found := how(one.name)) else one for one in frame])

    def lazy(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        if self.conversions:
            schema = {name: self.schema[name] for name in self.columns}
            indices = {name: index for index, name in enumerate(frame.collect_schema())}
            frame = frame.select(pl.nth([indices[name] for name in self.columns])).map_batches(
                lambda batch: pl.DataFrame([one.cast(schema[one.name]) for one in self.converted(batch)]),
                schema=schema,
                predicate_pushdown=False,
                projection_pushdown=False,
                streamable=True,
            )
        return self.replay.lazy(frame, self.carried)

    def check(self, expected: Mapping[str, ColumnType], others: Collection[str]) -> None:
        """Report every missing or mistyped column at once.

        `others` stood beside the expected columns in training, so none of them is offered as a misspelling of one.
        """
        found, faults = self.schema, list[str]()
        spare = [name for name in found if name not in expected and name not in others]
        for name, wanted in expected.items():
            if name not in found:
                hint = suggestion(name, spare) if len(faults) < 20 else ""
                faults.append(f"column {quoted(name)} is missing. {hint if hint.startswith('Did') else ''}".rstrip())
            elif not _serves_as(found[name], wanted):
                faults.append(f"column {quoted(name)} is {column_type(found[name])}, but was {wanted} when selected.")
        if faults:
            raise InputError("the data does not fit the manifest; add or cast these columns:\n  " + "\n  ".join(faults))


def _serves_as(dtype: pl.DataType, wanted: ColumnType) -> bool:
    found = column_type(dtype)
    return dtype == pl.Null or found == wanted or (found in NUMERIC_TYPES and wanted in NUMERIC_TYPES)


@lru_cache(256)
def _may_change(dtype: pl.DataType, conversion: Conversion) -> bool:
    if dtype == pl.Null or conversion.to == "nested":
        return False
    if isinstance(dtype, pl.Enum):
        return not convert(dtype.categories, conversion).equals(dtype.categories, check_dtypes=True)
    if column_type(dtype) == "text":
        return conversion.to not in ("text", "label") or conversion.stored == "cells" or bool(conversion.null_values)
    if dtype.is_numeric() and (missing_numbers(conversion) or (dtype.is_float() and conversion.stored != "typed")):
        return True
    return _type_after(dtype, conversion) != dtype


@lru_cache(256)
def _type_after(dtype: pl.DataType, conversion: Conversion) -> pl.DataType:
    """For a lazy frame, whose types are fixed before it is seen whether numbers in text have fractions."""
    if column_type(dtype) == "text" and conversion.to == "integer":
        return pl.Float64()
    return _converted(pl.Series(dtype=dtype), conversion).dtype


def _converted(column: pl.Series, conversion: Conversion) -> pl.Series:
    values = convert_strictly(column, conversion)
    stays_category = isinstance(column.dtype, pl.Categorical | pl.Enum) and values.dtype == pl.String
    return (values.cast(pl.Categorical) if stays_category else values).alias(column.name)
