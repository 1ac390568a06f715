"""Arrow and Parquet types that Polars cannot hold, or reads wrongly, and what they are cast to first."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import pyarrow
import pyarrow.ipc
import pyarrow.parquet
import pyarrow.types

from featsift.errors import InputError, quoted
from featsift.replay.conversion.values import TRAILING_ZEROS

_OFFSET = "[-+][0-9]{2}:?[0-9]{2}"
_MOST_DECIMAL_DIGITS = 38
_PERIOD = "pandas.period"


class Converted(NamedTuple):
    frames: Iterator[pl.DataFrame]
    # The columns that were decimals in the file, and may be text in the frames.
    decimals: set[str]


def _period_frequency(field: Any) -> str | None:
    """pandas stores a period as its count since 1970. Arrow knows the type only once pandas has registered it."""
    if getattr(field.type, "extension_name", None) == _PERIOD:
        return str(field.type.freq)
    noted = field.metadata or {}
    is_period = noted.get(b"ARROW:extension:name") == _PERIOD.encode()
    return json.loads(noted[b"ARROW:extension:metadata"])["freq"] if is_period else None


def portable_column(field: Any, array: Any) -> Any:
    """With each of pandas' periods as its start."""
    if (frequency := _period_frequency(field)) is None:
        return _portable_array(array)
    try:
        import pandas  # noqa: PLC0415
    except ImportError:
        raise InputError(f"column {quoted(field.name)} holds pandas periods. Install pandas to read them.") from None

    counts = pl.Series(array.cast(pyarrow.int64())).fill_null(-(2**63)).to_numpy()
    return pyarrow.array(pandas.PeriodIndex.from_ordinals(counts, freq=frequency).to_timestamp())


def portable_type(kind: Any) -> Any:
    """The nearest Arrow type that Polars holds. A longer decimal than it has becomes text, to keep its digits."""
    types = pyarrow.types
    if types.is_timestamp(kind) and re.fullmatch(_OFFSET, kind.tz or "") and not kind.tz.endswith(":00"):
        return pyarrow.timestamp(kind.unit, "UTC")
    if types.is_decimal(kind):
        fits = 0 <= kind.scale <= kind.precision <= _MOST_DECIMAL_DIGITS
        return pyarrow.decimal128(kind.precision, kind.scale) if fits else pyarrow.large_string()
    if types.is_struct(kind):
        return pyarrow.struct(field.with_type(portable_type(field.type)) for field in kind)
    if (types.is_list(kind) or types.is_large_list(kind)) and portable_type(kind.value_type) != kind.value_type:
        return pyarrow.large_list(portable_type(kind.value_type))
    return kind


def _portable_array(array: Any) -> Any:
    if (kind := portable_type(array.type)) == array.type:
        return array
    if pyarrow.types.is_decimal(array.type) and not pyarrow.types.is_decimal(kind):
        # Without the zeros that fill up the scale, so that whole numbers are seen to be whole.
        digits = pl.Series(array.cast(kind)).str.replace(r"^0E-[0-9]+$", "0")
        return digits.str.replace(TRAILING_ZEROS, "$1").to_arrow()
    return array.cast(kind)


def _portable(table: Any) -> Any:
    """An Arrow table or batch, with every column of a type that Polars holds."""
    return pyarrow.table(list(map(portable_column, table.schema, table.columns)), names=table.schema.names)


def _is_portable(schema: Any) -> bool:
    return all(portable_type(field.type) == field.type and not _period_frequency(field) for field in schema)


def parquet_through_arrow(file: Path, scan: pl.LazyFrame, metadata: Mapping[str, str]) -> Converted | None:
    """The file's rows by way of PyArrow, or None if Polars can read it.

    The caller shares its `scan` and `metadata` of the file, because a wide table's footer is slow to parse.
    """
    # Polars panics, noisily, at the schema of a time zone such as +05:30, so that is looked for in the raw metadata.
    stored_schema = base64.b64decode(metadata.get("ARROW:schema", ""))
    if not re.search(f"{_OFFSET}|{_PERIOD}".encode(), stored_schema):
        types = str(set(scan.collect_schema().dtypes()))
        if "Decimal" not in types and "'ns'" not in types:
            return None
    try:
        # Spark's INT96 timestamps reach the year 9999, which does not fit in the nanoseconds that Polars reads them as.
        source = pyarrow.parquet.ParquetFile(file, coerce_int96_timestamp_unit="us")
    except pyarrow.ArrowNotImplementedError:  # 128-bit integers, which only Polars writes
        return None
    if _is_portable(source.schema_arrow) and all(column.physical_type != "INT96" for column in source.schema):
        return None
    return _converted(source.schema_arrow, source.iter_batches())


def ipc_through_arrow(file: Path, is_stream: bool) -> tuple[Converted | None, Any]:
    """As `parquet_through_arrow`, and also the file's pandas metadata."""
    try:
        source = (pyarrow.ipc.open_stream if is_stream else pyarrow.ipc.open_file)(str(file))
    except pyarrow.ArrowException:  # Polars may still read it, and otherwise reports the fault.
        return None, None
    batches = source if is_stream else map(source.get_batch, range(source.num_record_batches))
    return None if _is_portable(source.schema) else _converted(source.schema, batches), source.schema.pandas_metadata


def _converted(schema: Any, batches: Iterable[Any]) -> Converted:
    return Converted(_frames(schema, batches), {field.name for field in schema if pyarrow.types.is_decimal(field.type)})


def _frames(schema: Any, batches: Iterable[Any]) -> Iterator[pl.DataFrame]:
    yield pl.DataFrame(_portable(schema.empty_table()))
    try:
        yield from (pl.DataFrame(_portable(batch)) for batch in batches)
    except pyarrow.ArrowException as error:
        raise OSError(str(error)) from error
