"""A SHA-256 digest of each column's values, so that equal columns are found without comparing pairs."""

from dataclasses import dataclass
from hashlib import sha256

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import Batch
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, as_levels, column_type
from featsift.statistics.centred import LARGEST_EXACT_INTEGER
from featsift.statistics.sparse import stored_columns


def column_digests(data: Dataset) -> list[bytes]:
    """Equal for equal columns."""
    if data.sparse is None:
        return data.gather(_Digests.of, "hashing columns").values
    return [sha256(rows.tobytes() + values.tobytes()).digest() for rows, values in stored_columns(data.sparse)]


@dataclass(frozen=True)
class _Digests:
    """They depend on where the batches end, so only those of one pass can be compared."""

    values: list[bytes]

    @staticmethod
    def of(batch: Batch) -> "_Digests":
        return _Digests([sha256(_canonical(column)).digest() for column in batch.frame.iter_columns()])

    def merge(self, other: "_Digests") -> "_Digests":
        return _Digests([sha256(one + two).digest() for one, two in zip(self.values, other.values, strict=True)])


def _canonical(column: pl.Series) -> bytes:
    """The same bytes for the same values, whatever their type. Nothing at all where every value is missing."""
    kind = column_type(column.dtype)
    if column.null_count() == len(column):
        return b""
    if kind == "text":
        text = as_levels(column)
        lengths = text.str.len_bytes().cast(pl.Int64).fill_null(-1).to_numpy()
        return b"text" + lengths.tobytes() + str(text.str.join("").item()).encode()
    if kind not in NUMERIC_TYPES:
        # Dates and nested values come only through `columns.keep`, and never count as copies.
        return b"name" + column.name.encode()
    values = as_floats(column) + 0.0  # which turns -0.0 into 0.0
    absent = np.isnan(values)
    if absent.all():
        return b""
    values[absent] = np.nan  # NaN has many bit patterns
    lost = b""
    if kind == "integer" and np.nanmax(np.abs(values)) >= LARGEST_EXACT_INTEGER:
        rest = [0 if whole is None else whole - int(near) for whole, near in zip(column, values, strict=True)]
        lost = repr(rest).encode() if any(rest) else b""
    return b"real" + values.tobytes() + lost
