"""Replay a manifest on a file."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from featsift.dataset.gather import batch_rows
from featsift.errors import InputError, quoted
from featsift.execution.progress import working
from featsift.pipeline.opening import DOWNLOADS, open_watched
from featsift.reading.load import Loaded, load_like
from featsift.reading.table import Table
from featsift.remote import SCHEME, is_remote, s3
from featsift.schemas.manifest import Manifest, binding
from featsift.spec.read import absolute
from featsift.store.files import replacing_durably, write_batches
from featsift.store.output import RUNS
from featsift.store.run_folder import RUN_ID
from featsift.store.untouchable import in_run_folder


def apply_to_file(manifest: Manifest, data: str, output: str, options: dict[str, object] | None = None) -> int:
    """Write the carried columns and outputs of `data` to the Parquet file `output`. Returns the row count.

    `options` are reading options that override the guesses.
    """
    recorded = {column.name: column.type for column in manifest.input.columns}
    source, target = absolute(data), absolute(output)
    remote = is_remote(target)
    is_folder = target.endswith("/") if remote else Path(target).is_dir()
    if is_folder or Path(target).suffix.lower() in (".csv", ".tsv", ".xlsx", ".json"):
        raise InputError(f"output {quoted(output)} should be the name of a Parquet file, such as features.parquet.")
    if re.search(f"/{RUNS}/{RUN_ID}/", target) if remote else in_run_folder(Path(target)):
        raise InputError(f"output {quoted(output)} is inside a run's folder, which never changes. Name another.")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)

        def read(path: str) -> Loaded:
            return load_like(path, scratch, manifest.input.reading, recorded, options, verbatim=_labels(manifest))

        opened = open_watched(source, scratch, read)
        # Where the output would be, had it been among the objects that were downloaded.
        local = scratch / DOWNLOADS / target.removeprefix(SCHEME) if remote else Path(target)
        if local.exists() and any(local.samefile(file) for file in opened.loaded.files):
            raise InputError(f"output {quoted(output)} is the input, whose other columns would be lost. Name another.")
        written = scratch / "output.parquet" if remote else local
        try:
            with replacing_durably(written) as file:
                file.touch()  # Polars would report a refusal in a type of its own.
                write_batches(file, _replayed(manifest, opened.loaded.table))
                opened.watch.check()
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            raise InputError(f"output {quoted(output)} cannot be written: {error.strerror}. Name another.") from None
        if remote:
            _upload(written, target)
    return opened.loaded.table.rows


def _labels(manifest: Manifest) -> list[str]:
    """The carried columns that are names, not amounts: an id that was 7 in training may be 007 or A7 now."""
    roles = manifest.provenance.spec.get("columns")
    amounts = [roles.get("weight"), roles.get("time")] if isinstance(roles, dict) else []
    return [name for name in manifest.carried if name not in amounts]


def _upload(file: Path, url: str) -> None:
    try:
        with s3(url) as files:
            files.put_file(str(file), url)
    except FileNotFoundError:
        raise InputError(f"output {quoted(url)}: there is no such bucket. Create it first.") from None


def _replayed(manifest: Manifest, table: Table) -> Iterator[pl.DataFrame]:
    replay, carried = binding(manifest, table.schema)
    columns = [*carried, *replay.inputs]
    if not table.rows:
        yield replay.eager(table.read(columns), carried)
    with working("replaying", table.rows) as advance:
        for batch in table.batches(columns, batch_rows(len(columns))):
            yield replay.eager(batch, carried)
            advance(batch.height)
