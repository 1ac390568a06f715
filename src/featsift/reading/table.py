"""A typed table that can be read again and again, in batches, by column name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from featsift.deferred import pyarrow
from featsift.errors import InputError, quoted
from featsift.execution.serialisation import CannotTravel, Shared
from featsift.lazy import lazy
from featsift.replay.encoding import Sparse, pick

# A table up to this many cells is read once and kept; a larger one streams from its files on every pass.
RESIDENT_CELLS = 32_000_000
# Or up to this many times as large, where streaming would take more memory than that.
RESIDENT_STRETCH = 4


class Table(Shared, ABC):
    schema: dict[str, pl.DataType]
    rows: int
    is_sparse = False

    @abstractmethod
    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        """Rows `start` to `stop` of these columns, in order, at most `size` rows at a time."""

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        if not columns:
            return pl.DataFrame()
        parts = list(self.batches(columns, max(self.rows, 1)))
        return pl.concat(parts) if parts else pl.DataFrame(schema={name: self.schema[name] for name in columns})

    def sparse(self, columns: Sequence[str]) -> Sparse | None:
        """All rows of these columns as a matrix stored by column, or None if the table does not hold them so."""
        return None


class FrameTable(Table):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.schema = dict(frame.schema)
        self.rows = frame.height

    def files_read(self) -> Sequence[Path]:
        raise CannotTravel

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        frame = pick(self._frame, columns)
        stop = self.rows if stop is None else stop
        if start == 0 and 0 < self.rows == stop <= size:
            yield frame
            return
        for first in range(start, stop, size):
            yield frame.slice(first, min(size, stop - first))


class ParquetTable(Table):
    """Local Parquet files with one schema, end to end."""

    def __init__(self, files: Sequence[Path]) -> None:
        self.files = list(files)
        scans = [pl.scan_parquet(file, glob=False, hive_partitioning=False) for file in self.files]
        self.schema = dict(scans[0].collect_schema())
        self._heights: list[int] = [scan.select(pl.len()).collect().item() for scan in scans]
        self.rows = sum(self._heights)
        self._resident: FrameTable | None = None

    @lazy
    def is_resident(self) -> bool:
        cells = self.rows * len(self.schema)
        return cells <= RESIDENT_CELLS or (
            cells <= RESIDENT_STRETCH * RESIDENT_CELLS and 8 * cells <= _bytes_to_stream(self.files[0])
        )

    def files_read(self) -> Sequence[Path]:
        return self.files

    def __getstate__(self) -> dict[str, Any]:
        # A worker on another process reads the files itself.
        return {**self.__dict__, "_resident": None}

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        stop = self.rows if stop is None else stop
        try:
            if self.is_resident:
                if self._resident is None:
                    self._resident = FrameTable(pl.read_parquet(self.files, glob=False, hive_partitioning=False))
                yield from self._resident.batches(columns, size, start, stop)
                return
            first = 0
            for file, height in zip(self.files, self._heights, strict=True):
                if first < stop and first + height > start:
                    yield from _stream(file, list(columns), size, start - first, stop - first)
                first += height
        except (pl.exceptions.PolarsError, OSError) as error:
            raise InputError(f"{quoted(self.files[0])} cannot be read as Parquet: {error}. Write it again.") from error


def _bytes_to_stream(file: Path) -> float:
    """Arrow keeps each column's dictionary page, decoded and not. pandas writes one of 1 MB even for floats."""

    layout = pyarrow.parquet.read_metadata(file)
    chunks = map(layout.row_group(0).column, range(layout.num_columns)) if layout.num_row_groups else ()
    return 2.4 * sum(one.data_page_offset - one.dictionary_page_offset for one in chunks if one.has_dictionary_page)


def _stream(file: Path, columns: list[str], size: int, start: int, stop: int) -> Iterator[pl.DataFrame]:
    """Page by page. Polars holds whole row groups, several at once, so its memory follows the file's layout."""

    with pyarrow.parquet.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False) as source:
        groups, first, at = [], 0, 0
        for group in range(source.num_row_groups):
            height = source.metadata.row_group(group).num_rows
            if first + height <= start:
                at = first + height
            elif first < stop:
                groups.append(group)
            first += height
        for batch in source.iter_batches(size, row_groups=groups, columns=columns):
            low, high = max(start - at, 0), min(stop - at, batch.num_rows)
            at += batch.num_rows
            if low < high:
                yield pl.DataFrame(batch.select(columns).slice(low, high - low))
            if at >= stop:
                return
