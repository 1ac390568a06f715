"""Tables that are already in Python."""

import sys
from typing import Any

import polars as pl
import pyarrow.types

from featsift.errors import InputError
from featsift.reading.formats.arrow_types import portable_column
from featsift.reading.inference.header import check_distinct
from featsift.reading.request import cause, check_width
from featsift.replay.tables import as_arrow

_TABLE = "the table"


def load_python(data: object) -> pl.DataFrame:
    """A Polars, pandas or Arrow table as a Polars DataFrame."""
    # Whoever holds a pandas table has imported pandas already.
    pandas = sys.modules.get("pandas")
    try:
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            frame = data.collect() if isinstance(data, pl.LazyFrame) else data
        elif pandas is not None and isinstance(data, pandas.DataFrame):
            frame = _from_pandas(data)
        elif isinstance(data, pyarrow.Table | pyarrow.RecordBatch | pyarrow.RecordBatchReader):
            check_distinct(data.schema.names, _TABLE)
            table = data.read_all() if isinstance(data, pyarrow.RecordBatchReader) else data
            index = (table.schema.pandas_metadata or {}).get("index_columns", ())
            unnamed = [name for name in table.schema.names if name in index and name.startswith("__index_level_")]
            fields = [field for field in table.schema if field.name not in unnamed]
            frame = pl.DataFrame({field.name: _series(table[field.name], field) for field in fields})
        else:
            raise InputError(
                f"a table must be a Polars, pandas or Arrow one, not {type(data).__name__}. "
                "Convert it with polars.DataFrame(table)."
            )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{_TABLE} cannot be read: {cause(error)}. Fix it, and pass a Polars DataFrame.") from error
    check_width(frame.width, "table")
    return frame


def _from_pandas(data: Any) -> pl.DataFrame:
    names = [str(name) for name in data.columns]
    check_width(len(names), "table")
    check_distinct(names, _TABLE)
    columns = zip(names, (column for _, column in data.items()), strict=True)
    return pl.DataFrame({name: _series(as_arrow(name, column)) for name, column in columns})


def _series(array: Any, field: Any = None) -> pl.Series:
    series = pl.Series("", portable_column(pyarrow.field("", array.type) if field is None else field, array))
    if pyarrow.types.is_decimal(array.type) and series.dtype == pl.String:
        # A decimal type too long for Polars comes as digits, which would be taken for codes.
        integers = series.cast(pl.Int64, strict=False)
        return integers if integers.count() == series.count() else series
    return series
