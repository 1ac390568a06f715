"""Tables that are already in Python."""

import sys
from typing import Any

import polars as pl

from featsift.deferred import pyarrow
from featsift.errors import InputError, quoted
from featsift.reading.formats.arrow_types import portable, portable_array
from featsift.reading.inference.header import check_distinct
from featsift.reading.request import cause, check_width

_TABLE = "the table"


def load_python(data: object) -> pl.DataFrame:
    """A Polars, pandas or Arrow table as a Polars DataFrame."""
    # Whoever holds a pandas or Arrow table has imported its library already.
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    try:
        if isinstance(data, pl.DataFrame | pl.LazyFrame):
            frame = data.collect() if isinstance(data, pl.LazyFrame) else data
        elif pandas is not None and isinstance(data, pandas.DataFrame):
            frame = _from_pandas(data)
        elif arrow is not None and isinstance(data, arrow.Table | arrow.RecordBatch | arrow.RecordBatchReader):
            check_distinct(data.schema.names, _TABLE)
            table = data.read_all() if isinstance(data, arrow.RecordBatchReader) else data
            index = (table.schema.pandas_metadata or {}).get("index_columns", ())
            unnamed = [name for name in table.schema.names if name in index and name.startswith("__index_level_")]
            frame = pl.DataFrame(portable(table.drop_columns(unnamed)))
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
    columns = {}
    for name, (_, column) in zip(names, data.items(), strict=True):
        values = column.sparse.to_dense() if hasattr(column.dtype, "fill_value") else column
        if hasattr(values.dtype, "categories"):
            # Categories may be numbers or intervals, but are labels all the same.
            values = values.cat.rename_categories([_label(level) for level in values.dtype.categories])
        try:
            columns[name] = pl.Series(name, portable_array(pyarrow.array(values, from_pandas=True)))
        except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
            kinds = ", ".join(sorted({type(value).__name__ for value in values.dropna()}))
            raise InputError(
                f"{_TABLE}: column {quoted(name)} holds values ({kinds}) that fit no one type: {cause(error)}. "
                "Convert it with pandas.to_numeric or .astype(str)."
            ) from error
    return pl.DataFrame(columns)


def _label(level: object) -> str:
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)
