"""Columns as numbers. Fitting and replay share this, so they cannot disagree."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import compress
from typing import Literal

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask

Level = str | None
ColumnType = Literal["integer", "float", "boolean", "text", "temporal", "nested"]
NUMERIC_TYPES = ("integer", "float", "boolean")
# A call into Polars costs as much as encoding thousands of values, so short text columns are encoded together.
CELLS_AT_ONCE = 250_000


@lru_cache(256)
def column_type(dtype: pl.DataType) -> ColumnType:
    if dtype.is_integer():
        return "integer"
    if dtype.is_numeric() or dtype == pl.Null:
        return "float"
    if dtype == pl.Boolean:
        return "boolean"
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "text"
    return "temporal" if dtype.is_temporal() else "nested"


def pick(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """These columns, by their literal names. Unlike `frame[names]`, no names give no columns."""
    return frame[list(names)] if names else pl.DataFrame()


def unnamed(column: pl.Series) -> pl.Series:
    """Remove the name, because most Series methods would read one such as `^a.*$` as a pattern."""
    return column.alias("")


def present(column: pl.Series) -> pl.Series:
    """The column without its name, and with NaN turned into null."""
    return unnamed(column).fill_nan(None) if column.dtype.is_float() else unnamed(column)


def as_floats(column: pl.Series) -> Floats:
    """The values as float64, with NaN for missing. May be a read-only view."""
    dtype = column.dtype
    if dtype == pl.Float64:
        return column.to_numpy()
    # Dates and nested values get this far only through `columns.keep`.
    if column_type(dtype) == "nested":
        return np.full(len(column), np.nan)
    return (unnamed(column).to_physical() if dtype.is_temporal() else column).cast(pl.Float64).to_numpy()


def as_levels(column: pl.Series) -> pl.Series:
    """The values as category labels. 1 and 1.0 are one label, and NaN is missing."""
    if column_type(column.dtype) != "float":
        return unnamed(column).cast(pl.String)
    numbers = present(column.cast(pl.Float64))
    return numbers.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")


def in_one_call(convert: Callable[[pl.Series], pl.Series], columns: Sequence[pl.Series]) -> list[pl.Series]:
    """Convert columns of one type and length end to end, since a call into Polars costs far more than a value."""
    if not columns:
        return []
    converted, height = convert(unnamed(pl.concat(columns, rechunk=True))), len(columns[0])
    return [converted.slice(index * height, height) for index in range(len(columns))]


def each_as_levels(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """`as_levels` for columns of one length. Only floats are slow to spell."""
    floats = iter(in_one_call(as_levels, [column.cast(pl.Float64) for column in columns if column.dtype.is_float()]))
    return [next(floats) if column.dtype.is_float() else as_levels(column) for column in columns]


def level_codes(column: pl.Series, levels: Sequence[Level]) -> Ints:
    """Each value's index in `levels`, or -1 if it is not among them."""
    named = [level for level in levels if level is not None]
    indices = [index for index, level in enumerate(levels) if level is not None]
    labels = as_levels(column)
    # Polars gives NaN for a value that is not among the names.
    found = np.nan_to_num(labels.cast(pl.Enum(named), strict=False).to_physical().to_numpy(), nan=-1)
    codes: Ints = np.array([*indices, -1], dtype=np.int32)[found.astype(np.intp)]
    if len(named) < len(levels):
        codes[labels.is_null().to_numpy()] = list(levels).index(None)
    return codes


@dataclass(frozen=True)
class Layout:
    """How columns map to encoded columns: a numeric column has one, and a categorical one has one for each level."""

    columns: tuple[str, ...]
    levels: Mapping[str, Sequence[Level]]

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(self.levels[name]) if name in self.levels else 1 for name in self.columns], dtype=np.intp)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owner(self) -> Ints:
        """For each encoded column, the index of the column that it comes from."""
        return np.repeat(np.arange(len(self.columns)), self.sizes)

    @cached_property
    def categorical(self) -> Mask:
        return np.array([name in self.levels for name in self.columns], dtype=bool)

    @cached_property
    def index(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.columns)}

    @property
    def width(self) -> int:
        return len(self.owner)

    def encoded_indices(self, columns: Sequence[int] | Ints) -> Ints:
        """The indices of these columns' encoded columns, in the order given."""
        indices = np.asarray(columns, dtype=np.intp)
        sizes = self.sizes[indices]
        return np.asarray(np.repeat(self.starts[indices] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum()))

    def encoded_indices_of(self, names: Sequence[str]) -> Ints:
        return self.encoded_indices([self.index[name] for name in names])

    def encoded_names(self) -> Iterator[tuple[str, Level]]:
        for name in self.columns:
            for level in self.levels.get(name, [None]):
                yield name, level

    def only(self, names: Sequence[str]) -> "Layout":
        return Layout(tuple(names), {name: self.levels[name] for name in names if name in self.levels})

    def largest(self, per_encoded: Floats) -> Floats:
        """For each column, the largest value among its encoded columns. NaN only if they are all NaN."""
        return np.fmax.reduceat(per_encoded, self.starts, axis=0)

    def total(self, per_encoded: Floats) -> Floats:
        return np.add.reduceat(per_encoded, self.starts, axis=0)

    def encode(self, frame: pl.DataFrame, rows: Ints | None = None, out: Floats | None = None) -> Floats:
        """The frame's rows (all, or those given) as a column-major matrix, with NaN for a missing number."""
        if out is None and rows is None and self._is_encoded(frame):
            return np.asfortranarray(frame.to_numpy(writable=True))
        if out is None:
            out = np.empty((frame.height if rows is None else len(rows), self.width), order="F")
        for name, start in zip(self.columns, self.starts.tolist(), strict=True):
            if name in self.levels:
                continue
            if rows is None:
                out[:, start] = as_floats(frame.get_column(name))
            else:
                np.take(as_floats(frame.get_column(name)), rows, out=out[:, start], mode="clip")
        categories, step = list(compress(self.columns, self.categorical)), CELLS_AT_ONCE // max(frame.height, 1) + 1
        for first in range(0, len(categories), step):
            self._encode_levels(frame, categories[first : first + step], rows, out)
        return out

    def _encode_levels(self, frame: pl.DataFrame, names: Sequence[str], rows: Ints | None, out: Floats) -> None:
        every = list(dict.fromkeys(level for name in names for level in self.levels[name]))
        code_of = {level: code for code, level in enumerate(every)}
        end_to_end = pl.concat(each_as_levels([frame.get_column(name) for name in names]))
        for name, codes in zip(names, level_codes(end_to_end, every).reshape(len(names), frame.height), strict=True):
            own = codes if rows is None else codes[rows]
            for encoded, level in enumerate(self.levels[name], self.starts[self.index[name]]):
                out[:, encoded] = own == code_of[level]

    def _is_encoded(self, frame: pl.DataFrame) -> bool:
        """Whether the frame has just these columns, as floats. Polars then copies them all in one call."""
        return not self.levels and tuple(frame.columns) == self.columns and set(frame.dtypes) == {pl.Float64()}
