"""Copy a stream of rows to a folder of Parquet files."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from featsift.execution.progress import working
from featsift.reading.scratch import scratch_file
from featsift.reading.text_table import block_rows

# Few columns of long text would otherwise make a large block.
_MOST_ROWS = 65_536


def copy_rows(frames: Iterable[pl.DataFrame], folder: Path) -> int:
    """Returns the number of rows. The same rows give the same files, and so the same fingerprint."""
    shutil.rmtree(folder, ignore_errors=True)  # A failed attempt may have left some.
    folder.mkdir(parents=True)
    rows = 0
    with working("fetching rows", 0):
        for index, block in enumerate(_even_blocks(frames)):
            with scratch_file(folder / f"part-{index}.parquet") as stream:
                block.rechunk().write_parquet(stream, compression="lz4", statistics=False)
            rows += block.height
    return rows


def _even_blocks(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Blocks of one size, whatever the size of the batches that arrive."""
    held = None
    for frame in (frame for frame in frames if frame.width):
        held = frame if held is None else held.vstack(frame)
        size = min(2 * block_rows(held.width), _MOST_ROWS)
        while held.height >= size:
            yield held.head(size)
            held = held.slice(size)
    if held is not None and held.height:
        yield held
