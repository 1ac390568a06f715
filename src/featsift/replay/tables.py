"""Replay on a pandas or Arrow table: only the columns in use are converted, and the same kind comes back."""

import sys
from collections import Counter
from collections.abc import Collection
from typing import Any

import polars as pl

from featsift.errors import InputError, listed, printable, quoted


def _is_pandas(table: object) -> bool:
    # Whoever holds a pandas or Arrow table has imported its library already.
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(table, pandas.DataFrame)


def column_names(table: Any) -> list[str]:
    arrow = sys.modules.get("pyarrow")
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.collect_schema().names()
    if _is_pandas(table):
        return [str(name) for name in table.columns]
    if arrow is not None and isinstance(table, arrow.Table | arrow.RecordBatch):
        return list(table.schema.names)
    raise InputError(
        f"a manifest takes a Polars, pandas or Arrow table, not {type(table).__name__}. "
        "Convert it with polars.DataFrame(table)."
    )


def as_polars(table: Any, wanted: Collection[str]) -> pl.DataFrame:
    """Those of the wanted columns that the table has."""
    found = [(index, name) for index, name in enumerate(column_names(table)) if name in wanted]
    if twice := [name for name, count in Counter(name for _, name in found).items() if count > 1]:
        raise InputError(f"the table has more than one column named {listed(twice)}. Drop or rename the others.")
    if isinstance(table, pl.LazyFrame):
        return table.select(pl.nth([index for index, _ in found])).collect()
    if isinstance(table, pl.DataFrame):
        return pl.DataFrame([table.to_series(index) for index, _ in found])
    if not _is_pandas(table):
        return pl.DataFrame(table.select([index for index, _ in found]))
    columns = [pl.Series(name, as_arrow(name, table.iloc[:, index])) for index, name in found]
    # In pandas a column whose values are all missing looks like numbers, whatever it would hold.
    return pl.DataFrame([pl.Series(one.name, [None] * len(one)) if _is_empty(one) else one for one in columns])


def _is_empty(column: pl.Series) -> bool:
    return column.null_count() == len(column)


def as_arrow(name: str, column: Any) -> Any:
    """A pandas column as an Arrow array."""
    import pyarrow  # noqa: PLC0415

    values = column.sparse.to_dense() if hasattr(column.dtype, "fill_value") else column
    if hasattr(values.dtype, "categories"):
        # Categories may be numbers or intervals, but are labels all the same.
        values = values.cat.rename_categories([_label(level) for level in values.dtype.categories])
    elif isinstance(values.dtype, sys.modules["pandas"].PeriodDtype):
        values = values.dt.start_time
    try:
        return pyarrow.array(values, from_pandas=True)
    except (pyarrow.ArrowException, OverflowError, TypeError, ValueError) as error:
        kinds = ", ".join(sorted({type(value).__name__ for value in values.dropna()}))
        raise InputError(
            f"the table: column {quoted(name)} holds values ({kinds}) that fit no one type: {printable(str(error))}. "
            "Convert it with pandas.to_numeric or .astype(str)."
        ) from error


def _label(level: object) -> str:
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def like(table: Any, made: pl.DataFrame, inputs: Collection[str], changed: Collection[str]) -> Any:
    """`made` as a pandas or Arrow table.

    A column that is among the `inputs` keeps the table's own label, which in pandas may be a number. Unless it was
    `changed`, it keeps its own type too.
    """
    new = {name for name in made.columns if name not in inputs or name in changed}
    indices = {name: index for index, name in enumerate(column_names(table))}
    if _is_pandas(table):
        columns = {
            table.columns[indices[one.name]] if one.name in inputs else one.name: (
                one.to_pandas() if one.name in new else table.iloc[:, indices[one.name]].set_axis(range(len(one)))
            )
            for one in made
        }
        # The index is set last, because pandas would align the columns by it, and it may repeat a label.
        return sys.modules["pandas"].DataFrame(columns, index=range(len(table))).set_axis(table.index)
    arrays = [one.rechunk().to_arrow() if one.name in new else table.column(indices[one.name]) for one in made]
    return type(table).from_arrays(arrays, names=made.columns)
