"""The rows of one version of a Delta table. Importing this module needs the `delta` extra.

deltalake reads the log and the deletion vectors. Its own scan gives the rows in no set order, and their order decides
the folds, so the files are read here, one by one.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import deltalake
import deltalake.exceptions
import polars as pl
import pyarrow
import pyarrow.parquet
import pyarrow.types

from featsift.errors import InputError, listed, quoted
from featsift.reading.request import cause
from featsift.reading.table_logs import DELTA_LOG
from featsift.remote import SCHEME, is_remote, joined

_EXPORT = "Have the program that wrote it export its rows as plain Parquet."
_READ_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck"),
    *("typeWidening", "typeWidening-preview", "variantType", "variantType-preview"),
}
_ABSOLUTE = re.compile(r"/|[a-z][a-z0-9+.-]*:/")


class DeltaSnapshot:
    """Only the log in `folder` is read until `rows` is called. `name` is the table's own path or URL."""

    def __init__(self, folder: Path, version: int | None, name: str) -> None:
        self._folder, self._name = folder.resolve(), name
        commits = [file.stem for file in (folder / DELTA_LOG).glob("*.json") if re.fullmatch("[0-9]{20}", file.stem)]
        if version is not None and commits and version > (newest := int(max(commits))):
            raise InputError(f"input.version is {version}, but the newest of {quoted(name)} is {newest}.")
        with self._reading():
            self._table = deltalake.DeltaTable(self._folder.as_uri(), version=version)
            if unread := sorted(set(self._table.protocol().reader_features or ()) - _READ_FEATURES):
                raise InputError(f"{quoted(name)} uses {listed(unread)}, which featsift does not read. {_EXPORT}")
            actions = pyarrow.table(self._table.get_add_actions())
            wanted = {"path", "modification_time", "partition", "deletion_vector"}.intersection(actions.column_names)
            added = actions.select(sorted(wanted)).to_pylist()
        self.version: int = self._table.version()
        # The log lists files in no set order.
        added.sort(key=lambda file: (file["modification_time"], unquote(file["path"])))
        # By each file's path or URL.
        self.files = {self._location(file["path"]): file for file in added}
        self.has_deletion_vectors = any(file.get("deletion_vector") for file in added)

    def rows(self, on_disk: Mapping[str, Path]) -> Iterator[pl.DataFrame]:
        """`on_disk` says where each of the `files` can be read."""
        if gone := [location for location in self.files if not on_disk[location].is_file()]:
            raise InputError(
                f"version {self.version} of {quoted(self._name)} needs {listed(gone, 1)}, which is gone. "
                "VACUUM removes the files of old versions, so read a newer one."
            )
        with self._reading():
            masks = self._masks()
            schema = pyarrow.schema(self._table.schema().to_arrow())
            mapping = self._table.metadata().configuration.get("delta.columnMapping.mode", "none")
            for location, file in self.files.items():
                start, mask = 0, masks.get(location)
                for frame in _file_rows(on_disk[location], schema, file.get("partition") or {}, mapping):
                    # A mask may end at the last deleted row.
                    keep = None if mask is None else mask.slice(start, frame.height)
                    start += frame.height
                    yield frame if keep is None else frame.filter(keep.extend_constant(True, frame.height - len(keep)))

    def _masks(self) -> dict[str, pl.Series]:
        """For each file with a deletion vector, whether each of its rows is still in the table."""
        if not self.has_deletion_vectors:
            return {}
        masks = {
            self._location(uri): pl.Series(mask.values)
            for batch in pyarrow.RecordBatchReader.from_stream(self._table.deletion_vectors())
            for uri, mask in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True)
        }
        if any(file.get("deletion_vector") and location not in masks for location, file in self.files.items()):
            raise InputError(f"the deletion vectors of {quoted(self._name)} do not match its files. {_EXPORT}")
        return masks

    def _location(self, uri: str) -> str:
        """The log names a file by a URI, which is relative unless the table shares it, as a shallow clone does."""
        if not _ABSOLUTE.match(uri):
            return joined(self._name, unquote(uri))
        location = unquote(re.sub("^s3[an]://", SCHEME, re.sub("^file:/+", "/", uri)))
        if Path(location).is_relative_to(self._folder):
            return joined(self._name, str(Path(location).relative_to(self._folder)))
        # A log in a bucket must not be able to name this machine's files.
        if location.startswith(SCHEME) or (location.startswith("/") and not is_remote(self._name)):
            return location
        raise InputError(f"{quoted(self._name)} keeps rows in {quoted(uri)}, which featsift cannot reach. {_EXPORT}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (deltalake.exceptions.DeltaError, pyarrow.ArrowException, OSError) as error:
            raise InputError(
                f"{quoted(self._name)} cannot be read in the Delta format: {cause(error)}. {_EXPORT}"
            ) from error


def _file_rows(path: Path, schema: Any, partition: Mapping[str, Any], mapping: str) -> Iterator[pl.DataFrame]:
    """With the table's columns. A file lacks the partition's, and any that were added after it was written."""
    with pyarrow.parquet.ParquetFile(path, coerce_int96_timestamp_unit="us", buffer_size=1 << 16) as file:
        by_id = {_about(field, "PARQUET:field_id"): field.name for field in file.schema_arrow}
        stored = list(schema if mapping == "none" else map(_physical, schema))
        names = [
            by_id.get(_about(field, "delta.columnMapping.id")) if mapping == "id" else own.name
            for field, own in zip(schema, stored, strict=True)
        ]
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(row_groups=[group], use_threads=False):
                present = dict(zip(batch.schema.names, batch.columns, strict=True))
                columns = [
                    present[name].cast(own.type).view(field.type)
                    if name in present and field.name not in partition
                    else pyarrow.repeat(pyarrow.scalar(partition.get(field.name), field.type), len(batch))
                    for field, own, name in zip(schema, stored, names, strict=True)
                ]
                yield pl.DataFrame(pyarrow.record_batch(columns, names=schema.names))


def _physical(field: Any) -> Any:
    """With column mapping, the files know a column, and each field inside it, by a name that never changes."""
    kind = field.type
    if pyarrow.types.is_struct(kind):
        kind = pyarrow.struct(map(_physical, kind))
    elif pyarrow.types.is_map(kind):
        kind = pyarrow.map_(_physical(kind.key_field), _physical(kind.item_field))
    elif pyarrow.types.is_list(kind):
        kind = pyarrow.list_(_physical(kind.value_field))
    return pyarrow.field(_about(field, "delta.columnMapping.physicalName") or field.name, kind, field.nullable)


def _about(field: Any, key: str) -> str:
    return str((field.metadata or {}).get(key.encode(), b"").decode())
