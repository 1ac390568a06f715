"""Files that appear whole or not at all."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import polars as pl


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a file to write. It takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(6)}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_batches(path: Path, batches: Iterable[pl.DataFrame]) -> None:
    """One Parquet file, with only a batch or two in memory at a time."""
    rest = iter(batches)
    first, second = next(rest), next(rest, None)
    if second is None:
        first.write_parquet(path, compression="lz4")
        return
    import pyarrow.parquet as pq

    text = [name for name, dtype in first.schema.items() if not dtype.is_float()]
    with pq.ParquetWriter(path, first.head(0).to_arrow().schema, compression="lz4", use_dictionary=text) as writer:
        for batch in chain([first, second], rest):
            writer.write_table(batch.to_arrow())
