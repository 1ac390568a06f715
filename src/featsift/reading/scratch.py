"""Where the typed copy of a table is kept for the length of a run."""

from pathlib import Path

import polars as pl

from featsift.reading.request import WIDE_COLUMNS
from featsift.reading.table import RESIDENT_CELLS, FrameTable, ParquetTable, Table


class TypedCopy:
    """A Parquet file for each block of rows.

    Polars needs about 7 kB for each column to write a file, so a very wide table that fits in memory stays there.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files: list[Path] = []
        self._held: list[pl.DataFrame] = []

    def store(self, index: int, frame: pl.DataFrame) -> None:
        """Keep the next block. An index of 0 starts the copy again."""
        if index == 0:
            self._files, self._held = [], []
        self._held.append(frame)
        cells = frame.width * sum(held.height for held in self._held)
        if frame.width < WIDE_COLUMNS or cells > RESIDENT_CELLS:
            self._write()

    def _write(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._files.append(self._folder / f"table-{len(self._files)}.parquet")
        # Speed counts for more than size.
        pl.concat(self._held, rechunk=True).write_parquet(self._files[-1], compression="uncompressed", statistics=False)
        self._held = []

    def table(self) -> Table:
        if not self._files:
            return FrameTable(pl.concat(self._held, rechunk=True))
        if self._held:
            self._write()
        return ParquetTable(self._files)
