"""Convert between Polars frames and the tables that scikit-learn passes around."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow
from scipy.sparse import issparse
from sklearn.utils.validation import check_array, column_or_1d

from featsift.errors import InputError, counted, quoted
from featsift.reading.load import load_python
from featsift.replay.encoding import NUMERIC_TYPES, column_type


class MixedColumn(InputError, TypeError):
    """scikit-learn's callers expect a TypeError here."""


def _is_pandas(table: Any) -> bool:
    return hasattr(table, "iloc")


def as_table(given: Any, fewest_rows: int) -> Any:
    """A Polars DataFrame, a pandas one, a 2-D array, or a sparse matrix stored by row or by column."""
    if _is_pandas(given) and given.ndim == 2:
        # scikit-learn goes by names only if they are all text. Integer labels must be names too, to replay by them.
        return given if all(isinstance(label, str) for label in given.columns) else given.rename(columns=str)
    if isinstance(given, pl.DataFrame | pl.LazyFrame) or hasattr(given, "schema"):
        return load_python(given)
    # NumPy would turn the numbers in a list of mixed rows into text.
    dtype = object if isinstance(given, list | tuple) else None
    return check_array(
        given, ["csr", "csc"], dtype=dtype, ensure_all_finite=False, ensure_min_samples=fewest_rows, input_name="X"
    )


def check_index(table: Any, values: Any, role: str) -> None:
    """Rows are matched by position. That is surely a mistake where pandas gives the same rows in another order."""
    if not (_is_pandas(table) and _is_pandas(values)) or len(values) != len(table) or values.index.equals(table.index):
        return
    if values.index.isin(table.index).all():
        raise InputError(f"{role} has the index of X in another order. Align it first, as with {role}.loc[X.index].")


def as_frame(table: Any, names: Mapping[int, str]) -> pl.DataFrame:
    """The columns at these indices, under these names."""
    if issparse(table):
        table, names = table[:, list(names)].toarray(), dict(enumerate(names.values()))
    if isinstance(table, np.ndarray):
        return pl.DataFrame([_series(name, table[:, index]) for index, name in names.items()])
    if _is_pandas(table):
        return load_python(table.iloc[:, list(names)].set_axis(list(names.values()), axis=1))
    return pl.DataFrame([table.to_series(index).alias(name) for index, name in names.items()])


def as_column(values: Any, role: str, rows: int) -> pl.Series:
    """The target, weights or groups as a series. One that has no name is named after its role."""
    if _is_pandas(values):
        values = load_python(values.to_frame(values.name or role) if values.ndim == 1 else values)
    if isinstance(values, pl.DataFrame) and values.width == 1:
        values = values.to_series()
    if not isinstance(values, pl.Series):
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        if array.ndim == 0 or array.size != len(array):
            raise InputError(f"{role} has shape {array.shape}, but should be a 1d array with one value for each row.")
        values = _series(role, column_or_1d(array))
    if len(values) != rows:
        raise InputError(f"{role} has {counted(len(values), 'value')}, but X has {counted(rows, 'row')}.")
    column: pl.Series = values.alias(values.name or role)
    return column


def as_target(y: Any, task: str, rows: int) -> tuple[list[pl.Series], str]:
    """The target's columns, and the task. For survival they are the time and then the event."""
    if fields := getattr(getattr(y, "dtype", None), "names", None):
        columns = [as_column(y[field], "y", rows).alias(field) for field in fields]
        # scikit-survival's target is a structured array of a boolean event and a time.
        is_survival = len(columns) == 2 and columns[0].dtype == pl.Boolean and columns[1].dtype != pl.Boolean
        task = "survival" if is_survival and task == "auto" else task
    elif (_is_pandas(y) and y.ndim == 2) or hasattr(y, "schema"):
        columns = [as_column(column, "y", rows) for column in load_python(y)]
    else:
        is_column = isinstance(y, pl.Series) or _is_pandas(y)
        array = None if is_column else np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if array is not None and array.ndim == 2 and array.shape[1] > 1:
            columns = [as_column(column, "y", rows).alias(f"y{index}") for index, column in enumerate(array.T)]
        else:
            columns = [as_column(y, "y", rows)]
    if task == "survival":
        if len(columns) != 2:
            raise InputError(f"for survival, y must have 2 columns, the time and the event, but has {len(columns)}.")
        if columns[0].dtype == pl.Boolean:
            columns.reverse()
    return columns, task


def _series(name: str, values: Any) -> pl.Series:
    if values.dtype != object:
        return pl.Series(name, values, nan_to_null=True)

    try:
        return pl.Series(name, pyarrow.array(values, from_pandas=True))
    except (pyarrow.ArrowException, OverflowError) as error:
        kinds = ", ".join(sorted({type(value).__name__ for value in values}))
        raise MixedColumn(
            f"{quoted(name)} holds {kinds}, but each column of an argument must be all strings or all numbers."
        ) from error


def as_output(made: pl.DataFrame, table: Any, selected: Mapping[int, str], container: str) -> Any:
    """`made` in the container asked for: "polars", "pandas", or "default" for an array.

    `selected` has the columns of `table`, by index, that pass through unchanged.
    """
    if container == "polars":
        return made
    types = set(made.dtypes)
    numbers = all(column_type(dtype) in NUMERIC_TYPES for dtype in types)
    if container == "default" and numbers:
        # Polars would give objects for decimals, and for booleans with gaps.
        native = all(dtype.is_float() or dtype.is_integer() for dtype in types)
        flags = types == {pl.Boolean()} and not any(column.has_nulls() for column in made)
        return (made if native or flags else made.cast(pl.Float64)).to_numpy(writable=True)
    if _is_pandas(table):
        # From the table itself, so that its index and each kept column's type stay as they were.
        own = {name: table.iloc[:, index].array for index, name in selected.items()}
        columns = {name: own[name] if name in own else made[name].to_numpy() for name in made.columns}
        frame = sys.modules["pandas"].DataFrame(columns, index=table.index)
        return frame if container == "pandas" else frame.to_numpy()
    if container == "pandas":
        return made.to_pandas()
    array = np.empty(made.shape, dtype=object)
    for index, column in enumerate(made):
        # scikit-learn's imputers and encoders look for NaN, in text too.
        array[:, index] = [np.nan if value is None else value for value in column]
    return array


def plain(value: Any) -> Any:
    """Turn NumPy scalars and arrays, which parameter grids often hold, into Python numbers and lists."""
    if isinstance(value, Mapping):
        return {key: plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [plain(inner) for inner in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value
