"""Where the typed copy of a table is kept for the length of a run."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import polars as pl

from featsift.reading.request import WIDE_COLUMNS
from featsift.reading.table import RESIDENT_CELLS, FileTable, FrameTable, Table


class TypedCopy:
    """An uncompressed Arrow IPC file for each block of rows, written while the caller makes the next block.

    Writing and reading a file cost a little for each column, so a very wide table that fits in memory stays there.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._writer = folder, ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._heights: dict[Path, int] = {}
        self._held: list[pl.DataFrame] = []
        self._schema = pl.Schema()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.shutdown()

    def store(self, index: int, frame: pl.DataFrame) -> None:
        """Keep the next block. An index of 0 starts the copy again."""
        if index == 0:
            self._heights, self._held, self._schema = {}, [], frame.schema
        self._held.append(frame)
        cells = frame.width * sum(held.height for held in self._held)
        if frame.width < WIDE_COLUMNS or cells > RESIDENT_CELLS:
            self._write()

    def _write(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        file, frame = self._folder / f"table-{len(self._heights)}.arrow", pl.concat(self._held, rechunk=True)
        self._heights[file], self._held = frame.height, []
        self._wait()
        self._writing = self._writer.submit(lambda: frame.write_ipc(file))

    def _wait(self) -> None:
        """Raises what the last write raised."""
        if self._writing is not None:
            self._writing.result()

    def table(self) -> Table:
        if not self._heights:
            return FrameTable(pl.concat(self._held, rechunk=True))
        if self._held:
            self._write()
        self._wait()
        return _CopiedTable(list(self._heights), list(self._heights.values()), self._schema)


class _CopiedTable(FileTable):
    def _read_whole(self) -> pl.DataFrame:
        return pl.scan_ipc(self.files, glob=False, hive_partitioning=False).collect()

    def _read_file(
        self, file: Path, columns: Sequence[str], size: int, start: int, stop: int
    ) -> Iterator[pl.DataFrame]:
        # By position, because Polars reads names such as `*` as patterns.
        indices = {name: index for index, name in enumerate(self.schema)}
        chosen = pl.nth([indices[name] for name in columns])
        frame = pl.scan_ipc(file, glob=False, hive_partitioning=False).select(chosen).collect()
        return FrameTable(frame).batches(columns, size, start, stop)
