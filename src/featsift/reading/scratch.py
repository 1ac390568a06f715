"""Where the typed copy of a table is kept for the length of a run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl
import pyarrow
import pyarrow.ipc

from featsift.reading.request import WIDE_COLUMNS
from featsift.reading.table import RESIDENT_CELLS, FileTable, FrameTable, Table


def scratch_file(path: Path) -> BinaryIO:
    """For Polars to write. Given the path, it would truncate the new file, and ext4 would then send it to the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("wb")


class TypedCopy:
    """An uncompressed Arrow IPC file for each block of rows, since speed counts for more than size.

    Writing and reading a file cost a little for each column, so a very wide table that fits in memory stays there.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._schema = folder, pl.Schema()
        self._heights: dict[Path, int] = {}
        self._held: list[pl.DataFrame] = []

    def store(self, index: int, frame: pl.DataFrame) -> None:
        """Keep the next block. An index of 0 starts the copy again."""
        if index == 0:
            self._heights, self._held, self._schema = {}, [], frame.schema
        self._held.append(frame)
        cells = frame.width * sum(held.height for held in self._held)
        if frame.width < WIDE_COLUMNS or cells > RESIDENT_CELLS:
            self._write()

    def _write(self) -> None:
        file, frame = self._folder / f"table-{len(self._heights)}.arrow", pl.concat(self._held, rechunk=True)
        with scratch_file(file) as stream:
            frame.write_ipc(stream)
        self._heights[file], self._held = frame.height, []

    def table(self) -> Table:
        if not self._heights:
            return FrameTable(pl.concat(self._held, rechunk=True))
        if self._held:
            self._write()
        return _CopiedTable(list(self._heights), list(self._heights.values()), self._schema)


class _CopiedTable(FileTable):
    def _read_whole(self) -> pl.DataFrame:
        return pl.scan_ipc(self.files, glob=False, hive_partitioning=False).collect()

    def _read_file(
        self, file: Path, columns: Sequence[str], size: int, start: int, stop: int
    ) -> Iterator[pl.DataFrame]:
        # PyArrow maps the file into memory, where Polars would copy it.
        stored = pyarrow.ipc.open_file(pyarrow.memory_map(str(file))).read_all()
        return FrameTable(pl.DataFrame(stored.select(list(columns)))).batches(columns, size, start, stop)
