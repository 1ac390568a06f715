"""The rows of one version of a Delta table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import deltalake
import deltalake.exceptions
import polars as pl
import pyarrow
import pyarrow.dataset
import pyarrow.fs

from featsift.errors import InputError, listed, quoted
from featsift.reading.request import cause

LOG = "_delta_log"
# Features that change which rows or columns the files stand for, and that the reader does not apply.
_UNREAD_FEATURES = {"deletionVectors": "deletion vectors", "columnMapping": "column mapping"}


class DeltaSnapshot:
    """Only the log is read until `rows` is called. `name` is the table's location as messages show it."""

    def __init__(self, folder: Path, version: int | None, name: str) -> None:
        self._folder, self._name = folder, name
        commits = [int(file.stem) for file in (folder / LOG).glob("*.json") if re.fullmatch("[0-9]{20}", file.stem)]
        if version is not None and commits and version > max(commits):
            raise InputError(f"input.version is {version}, but the newest of {quoted(name)} is {max(commits)}.")
        with self._reading():
            table = deltalake.DeltaTable(folder.absolute().as_uri(), version=version)
            self.version: int = table.version()
            features = set(table.protocol().reader_features or ())
            if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
                features.add("columnMapping")
            if unread := [words for feature, words in _UNREAD_FEATURES.items() if feature in features]:
                raise InputError(
                    f"{quoted(name)} is a Delta table with {' and '.join(unread)}, which featsift does not read. "
                    "Turn that feature off for the table, or export it as plain Parquet."
                )
            self._dataset = table.to_pyarrow_dataset(
                filesystem=pyarrow.fs.SubTreeFileSystem(str(folder.absolute()), pyarrow.fs.LocalFileSystem()),
                parquet_read_options=pyarrow.dataset.ParquetReadOptions(coerce_int96_timestamp_unit="us"),
            )
            added = pyarrow.table(table.get_add_actions()).select(["path", "modification_time"]).to_pylist()
        written = {unquote(one["path"]): one["modification_time"] for one in added}
        # The log lists files in no set order, and the order of the rows decides the folds.
        self._parts = sorted(self._dataset.get_fragments(), key=lambda part: (written.get(part.path, 0), part.path))
        self.files: list[str] = [part.path for part in self._parts]

    def rows(self) -> Iterator[pl.DataFrame]:
        if gone := [file for file in self.files if not (self._folder / file).is_file()]:
            raise InputError(
                f"version {self.version} of {quoted(self._name)} needs {listed(gone, 1)}, which its folder lacks. "
                "VACUUM removes the files of old versions, so read a newer one."
            )
        streaming = pyarrow.dataset.ParquetFragmentScanOptions(use_buffered_stream=True, pre_buffer=False)
        with self._reading():
            for part in self._parts:
                # A row group at a time, because the scanner reads ahead without limit when its consumer is slower.
                for group in part.split_by_row_group():
                    batches = group.to_batches(self._dataset.schema, use_threads=False, fragment_scan_options=streaming)
                    yield from map(pl.DataFrame, batches)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (deltalake.exceptions.DeltaError, pyarrow.ArrowException, OSError) as error:
            raise InputError(f"{quoted(self._name)} cannot be read in the Delta format: {cause(error)}.") from error
