"""Bring an input to the disk as files that the readers know, from S3, a database or a Delta table."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pydantic import JsonValue

from featsift.errors import InputError, quoted
from featsift.execution.parallel import cluster
from featsift.extras import require_extra
from featsift.reading.database_url import FORMS, POSTGRESQL, SQLITE, expanded
from featsift.reading.file_names import known_as
from featsift.reading.formats.columnar import can_stay_in_place
from featsift.reading.locate import find_files
from featsift.reading.options import InputOptions
from featsift.reading.sources.copy import copy_rows
from featsift.reading.sources.download import (
    download_folder,
    download_objects,
    footers_on_disk,
    has_folder,
    objects_named,
    on_disk,
)
from featsift.reading.sources.sqlite import sqlite_rows
from featsift.reading.table_logs import DELTA_LOG
from featsift.remote import SCHEME, S3Object, is_remote

DOWNLOADS, ROWS = "download", "rows"


@dataclass(frozen=True)
class Fetched:
    path: str
    # The folder that holds our copy, and what messages call it.
    copy: tuple[Path, str]
    # What the manifest's `input.reading` gains.
    reading: dict[str, JsonValue] = field(default_factory=dict)
    # The files that the rows were copied from.
    originals: list[Path] = field(default_factory=list)
    # The files that hold only a footer, with the objects that workers read in their place.
    objects: dict[Path, S3Object] = field(default_factory=dict)


@contextmanager
def fetched(options: InputOptions, scratch: Path, day: str | None, labels: Collection[str]) -> Iterator[Fetched]:
    """`day` is the query's `{date}`, by default today. Columns that match `labels` hold names, not amounts."""
    if options.database is not None:
        found = _from_database(options, scratch / ROWS, day or date.today().isoformat(), labels)
    elif has_folder(options.path, DELTA_LOG):
        found = _from_delta(options, scratch)
    elif options.version is not None:
        raise InputError(f"input.version is for a Delta table, but {quoted(options.path)} has no folder {DELTA_LOG}.")
    else:
        found = _from_files(options, scratch / DOWNLOADS)
    with known_as(*found.copy):
        yield found


def _from_files(options: InputOptions, copies: Path) -> Fetched:
    if cluster.get() and is_remote(options.path) and options.format in (None, "parquet") and not options.null_values:
        path, objects = footers_on_disk(options.path, copies)
        # Any fault is found again in the whole download, and reported there.
        with suppress(InputError):
            if can_stay_in_place(*find_files(Path(path)), copies):
                return Fetched(path, (copies, SCHEME), objects=objects)
    return Fetched(on_disk(options.path, copies), (copies, SCHEME))


def _from_database(options: InputOptions, folder: Path, day: str, labels: Collection[str]) -> Fetched:
    assert options.database is not None and options.query is not None
    url, name, originals = expanded(options.database.get_secret_value()), options.location, []
    if url.startswith(SQLITE):
        originals.append(Path(url.removeprefix(SQLITE)))
        frames = sqlite_rows(originals[0], name, options.query, day)
    elif POSTGRESQL.match(url):
        require_extra("postgres", ["adbc_driver_postgresql"], quoted(name))
        from featsift.reading.sources.postgresql import postgresql_rows  # noqa: PLC0415

        frames = postgresql_rows(url, name, options.query, day, labels)
    else:
        raise InputError(f"input.database: {quoted(name)} should stand for a URL such as {FORMS}.")
    with closing(frames):
        if not copy_rows(frames, folder):
            raise InputError(
                f"the query gave no rows on {quoted(name)}. Check input.query, and that the data is there."
            )
    return Fetched(str(folder), (folder, name), {"format": None, "query": options.query}, originals)


def _from_delta(options: InputOptions, scratch: Path) -> Fetched:
    name, copies = options.path, scratch / DOWNLOADS
    require_extra("delta", ["deltalake"], quoted(name))
    from featsift.reading.sources.delta import DeltaSnapshot  # noqa: PLC0415

    shutil.rmtree(copies, ignore_errors=True)  # A failed attempt may have left some.
    # A commit never changes the files that are there, so a writer cannot disturb this download.
    folder = download_folder(name, DELTA_LOG, copies) if is_remote(name) else Path(name)
    snapshot = DeltaSnapshot(folder, options.version, name)
    if is_remote(name) and snapshot.has_deletion_vectors:
        download_objects(objects_named(name, "deletion_vector_*.bin"), copies)
    files = {location: Path(location) for location in snapshot.files}
    files |= download_objects(filter(is_remote, snapshot.files), copies)
    if not copy_rows(snapshot.rows(files), rows := scratch / ROWS):
        raise InputError(f"version {snapshot.version} of {quoted(name)} has no rows. Name another with input.version.")
    return Fetched(str(rows), (rows, name.rstrip("/")), {"version": snapshot.version}, list(files.values()))
