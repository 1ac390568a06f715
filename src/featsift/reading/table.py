"""A typed table that can be read again and again, in batches, by column name."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any

import polars as pl
import pyarrow.parquet

from featsift.arrays import Sparse
from featsift.errors import InputError
from featsift.execution.serialisation import CannotTravel, Shared
from featsift.lazy import lazy
from featsift.reading.file_names import quoted_file
from featsift.remote import S3Object
from featsift.replay.encoding import pick

# A table up to this many cells is read once and kept; a larger one streams from its files on every pass.
RESIDENT_CELLS = 32_000_000
# Or up to this many times as large, where streaming would take more memory than that.
RESIDENT_STRETCH = 4
# A row group is divided where it has more than this share of the table, or this many rows.
LARGEST_SHARE, LONGEST_PARTITION = 1 / 4, 4_000_000
# A row group is decoded from its start, so in batches of one row its last row would take seconds to reach.
FEWEST_DECODED_CELLS = 100_000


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

    @lazy
    def edges(self) -> list[int]:
        """Where a partition may start, and then the table's end. Reading is cheapest from a row group's start."""
        most, edges = max(min(int(self.rows * LARGEST_SHARE), LONGEST_PARTITION), 1), [0]
        for height in self.row_groups():
            pieces, start = -(-height // (most + 1)), edges[-1]
            edges += [start + height * (piece + 1) // pieces for piece in range(pieces)]
        return edges

    def row_groups(self) -> Sequence[int]:
        """The heights of the runs of rows that are stored together."""
        return [self.rows]

    def sparse(self, columns: Sequence[str]) -> Sparse | None:
        """All rows of these columns as a matrix stored by column, or None if the table does not hold them so."""
        return None


class FrameTable(Table):
    def __init__(self, frame: pl.DataFrame) -> None:
        self._frame = frame
        self.schema = dict(zip(frame.columns, frame.dtypes, strict=True))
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


class DerivedTable(Table):
    """Columns computed from another table's, batch by batch as they are read. The target and its like pass through."""

    def __init__(self, source: Table, derived: Mapping[str, pl.DataType], most_rows: int | None = None) -> None:
        """`most_rows` bounds a batch, where deriving takes far more memory than its result."""
        self._source, self._derived, self._most_rows = source, frozenset(derived), most_rows
        self.rows, self.schema = source.rows, {**source.schema, **derived}

    @abstractmethod
    def _inputs(self, columns: Sequence[str]) -> Sequence[str]:
        """The source's columns from which these are derived."""

    @abstractmethod
    def _derive(self, columns: Sequence[str], frame: pl.DataFrame) -> Sequence[pl.Series]:
        """At least these columns."""

    def row_groups(self) -> Sequence[int]:
        return self._source.row_groups()

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        derived = [name for name in columns if name in self._derived]
        passed = [name for name in columns if name not in self._derived]
        read = list(dict.fromkeys([*passed, *(self._inputs(derived) if derived else ())]))
        for frame in self._source.batches(read, min(size, self._most_rows or size), start, stop):
            made = self._derive(derived, frame) if derived else ()
            yield pick(pl.DataFrame([*map(frame.get_column, passed), *made]), columns)


class FileTable(Table):
    """Files with one schema, end to end."""

    def __init__(self, files: Sequence[Path], heights: Sequence[int], schema: Mapping[str, pl.DataType]) -> None:
        self.files, self._heights, self.rows, self.schema = list(files), list(heights), sum(heights), dict(schema)
        self._resident: FrameTable | None = None

    @abstractmethod
    def _read_whole(self) -> pl.DataFrame: ...

    @abstractmethod
    def _read_file(
        self, file: Path, columns: Sequence[str], size: int, start: int, stop: int
    ) -> Iterator[pl.DataFrame]:
        """As `batches`, with row numbers that count from this file's first row."""

    @property
    def is_resident(self) -> bool:
        return self.rows * len(self.schema) <= RESIDENT_CELLS

    def files_read(self) -> Sequence[Path]:
        return self.files

    def row_groups(self) -> Sequence[int]:
        return self._heights

    def __getstate__(self) -> dict[str, Any]:
        # A worker on another process reads the files itself.
        return {**self.__dict__, "_resident": None}

    def batches(
        self, columns: Sequence[str], size: int, start: int = 0, stop: int | None = None
    ) -> Iterator[pl.DataFrame]:
        stop, first = self.rows if stop is None else stop, 0
        if self.is_resident:
            self._resident = self._resident or FrameTable(self._read_whole())
            yield from self._resident.batches(columns, size, start, stop)
            return
        for file, height in zip(self.files, self._heights, strict=True):
            if first < stop and first + height > start:
                yield from self._read_file(file, columns, size, max(start - first, 0), min(stop - first, height))
            first += height


class ParquetTable(FileTable):
    """A file in `objects` holds only the footer of that object in S3."""

    def __init__(
        self, files: Sequence[Path], objects: Mapping[Path, S3Object] | None = None, scans: Sequence[pl.LazyFrame] = ()
    ) -> None:
        """`scans` of the files, where the caller has them, save parsing the footers again."""
        scans = scans or [pl.scan_parquet(file, glob=False, hive_partitioning=False) for file in files]
        super().__init__(files, [scan.select(pl.len()).collect().item() for scan in scans], scans[0].collect_schema())
        self._objects = dict(objects or {})

    @property
    def is_resident(self) -> bool:
        return not self._objects and (super().is_resident or self._streaming_takes_more_memory)

    @lazy
    def _streaming_takes_more_memory(self) -> bool:
        cells = self.rows * len(self.schema)
        return cells <= RESIDENT_STRETCH * RESIDENT_CELLS and 8 * cells <= _bytes_to_stream(self.files[0])

    def files_read(self) -> Sequence[Path]:
        return [] if self._objects else self.files

    def row_groups(self) -> Sequence[int]:
        layouts = map(pyarrow.parquet.read_metadata, self.files)
        return [layout.row_group(group).num_rows for layout in layouts for group in range(layout.num_row_groups)]

    def _read_whole(self) -> pl.DataFrame:
        with self._naming_damage():
            return pl.read_parquet(self.files, glob=False, hive_partitioning=False)

    def _read_file(
        self, file: Path, columns: Sequence[str], size: int, start: int, stop: int
    ) -> Iterator[pl.DataFrame]:
        with self._naming_damage(), self._objects[file].open() if self._objects else nullcontext(file) as source:
            yield from _stream(source, list(columns), size, start, stop)

    @contextmanager
    def _naming_damage(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, OSError) as error:
            if self._objects and isinstance(error, OSError):
                raise  # The network's fault, which is worth another attempt.
            raise InputError(
                f"{quoted_file(self.files[0])} cannot be read as Parquet: {error}. Write it again."
            ) from error


def _bytes_to_stream(file: Path) -> float:
    """Arrow keeps each column's dictionary page, decoded and not. pandas writes one of 1 MB even for floats."""

    layout = pyarrow.parquet.read_metadata(file)
    chunks = map(layout.row_group(0).column, range(layout.num_columns)) if layout.num_row_groups else ()
    return 2.4 * sum(one.data_page_offset - one.dictionary_page_offset for one in chunks if one.has_dictionary_page)


def _stream(file: Path | IO[bytes], columns: list[str], size: int, start: int, stop: int) -> Iterator[pl.DataFrame]:
    """Page by page. Polars holds whole row groups, several at once, so its memory follows the file's layout."""
    is_local = isinstance(file, Path)
    # A request to S3 for each page would be slow, so there the columns of one row group are fetched together.
    with pyarrow.parquet.ParquetFile(file, buffer_size=(1 << 16) if is_local else 0, pre_buffer=not is_local) as source:
        groups, first, at = [], 0, 0
        for group in range(source.num_row_groups):
            height = source.metadata.row_group(group).num_rows
            if first + height <= start:
                at = first + height
            elif first < stop:
                groups.append(group)
            first += height
        decoded_rows = max(size, FEWEST_DECODED_CELLS // max(len(columns), 1))
        runs = [groups] if is_local else [[group] for group in groups]
        for batch in chain.from_iterable(source.iter_batches(decoded_rows, run, columns) for run in runs):
            low, high = max(start - at, 0), min(stop - at, batch.num_rows)
            at += batch.num_rows
            if low < high:
                yield from pl.DataFrame(batch.select(columns).slice(low, high - low)).iter_slices(size)
            if at >= stop:
                return
