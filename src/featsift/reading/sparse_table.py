"""A table whose numbers are mostly 0, held as a SciPy matrix."""

import hashlib
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import scipy.sparse

from featsift.arrays import Ints, Sparse
from featsift.reading.table import Table
from featsift.replay.encoding import pick

# However many rows are asked for at once, a dense batch holds about this many values at most.
MOST_BATCH_VALUES = 8_000_000


class SparseTable(Table):
    """It gives dense batches as any table does. Work that can skip the zeros asks for `sparse` instead."""

    is_sparse = True

    def __init__(self, matrix: Sparse, names: Sequence[str], others: pl.DataFrame) -> None:
        """`names` are those of the matrix's columns. `others` has the ordinary columns, such as the target."""
        self._matrix = scipy.sparse.csc_array(matrix, dtype=np.float64, copy=True)
        self._matrix.sum_duplicates()
        self._matrix.eliminate_zeros()
        self._indices, self._others = {name: index for index, name in enumerate(names)}, others
        self.schema = dict.fromkeys(names, pl.Float64()) | dict(others.schema)
        self.rows = matrix.shape[0]

    def sparse(self, columns: Sequence[str]) -> Sparse | None:
        if any(name not in self._indices for name in columns):
            return None
        return self._matrix[:, np.array([self._indices[name] for name in columns], dtype=np.intp)]

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        names, matrix, others = self._divided(columns)
        stop = self.rows if stop is None else stop
        size, by_row = min(size, max(MOST_BATCH_VALUES // max(len(names), 1), 1)), matrix.tocsr()
        for first in range(start, stop, size):
            values = by_row[first : min(first + size, stop)].toarray(order="F")
            frame = pl.from_numpy(values, schema=names, orient="row") if names else pl.DataFrame()
            yield pick(pl.DataFrame([*frame, *others.slice(first, len(values))]), columns) if others.width else frame

    def take(self, columns: Sequence[str], rows: Ints) -> "SparseTable":
        names, matrix, others = self._divided(columns)
        return SparseTable(matrix[rows], names, others[rows] if others.width else others)

    def _divided(self, columns: Sequence[str]) -> tuple[list[str], Sparse, pl.DataFrame]:
        names = [name for name in columns if name in self._indices]
        return names, self.sparse(names), pick(self._others, [name for name in columns if name not in self._indices])

    def digest(self) -> str:
        """Of the matrix alone."""
        matrix = self._matrix
        digest = hashlib.sha256(repr(matrix.shape).encode())
        for array in matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data:
            digest.update(array)
        return digest.hexdigest()
