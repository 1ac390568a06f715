"""Replay a manifest on a file."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from featsift.engine.specs import absolute
from featsift.errors import InputError, quoted
from featsift.progress import working
from featsift.reading.load import load_like
from featsift.schemas.manifest import Manifest, binding
from featsift.statistics.gather import batch_rows
from featsift.store.files import replacing, write_batches
from featsift.table import Table


def apply_to_file(manifest: Manifest, data: str, output: str, options: dict[str, object] | None = None) -> int:
    """Write the carried columns and outputs of `data` to the Parquet file `output`. Returns the row count.

    `options` are reading options that override the guesses.
    """
    recorded = {column.name: column.type for column in manifest.input.columns}
    target = Path(absolute(output))
    if target.is_dir() or target.suffix.lower() in (".csv", ".tsv", ".xlsx", ".json"):
        raise InputError(f"output {quoted(output)} should be the name of a Parquet file, such as features.parquet.")
    with tempfile.TemporaryDirectory() as scratch:
        loaded = load_like(absolute(data), Path(scratch), manifest.input.reading, recorded, options or {})
        if target.exists() and any(target.samefile(file) for file in loaded.files):
            raise InputError(f"output {quoted(output)} is the input, whose other columns would be lost. Name another.")
        with replacing(target) as file:
            write_batches(file, _replayed(manifest, loaded.table))
    return loaded.table.rows


def _replayed(manifest: Manifest, table: Table) -> Iterator[pl.DataFrame]:
    replay, carried = binding(manifest, table.schema)
    columns = [*carried, *replay.inputs]
    if not table.rows:
        yield replay.eager(table.read(columns), carried)
    with working("replaying", table.rows) as advance:
        for batch in table.batches(columns, batch_rows(len(columns))):
            yield replay.eager(batch, carried)
            advance(batch.height)
