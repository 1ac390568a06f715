"""Bring an input to the disk as files that the readers know, from S3, a database or a Delta table."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from importlib.util import find_spec
from pathlib import Path

from pydantic import JsonValue

from featsift.errors import InputError, quoted
from featsift.execution.parallel import cluster
from featsift.reading.database_url import FORMS, POSTGRESQL, SQLITE, expanded
from featsift.reading.formats.columnar import can_stay_in_place
from featsift.reading.locate import find_files
from featsift.reading.options import InputOptions
from featsift.reading.sources.copy import copy_rows
from featsift.remote import SCHEME, S3Object, is_remote
from featsift.store.download import download_folder, download_objects, footers_on_disk, has_folder, on_disk

DOWNLOADS, ROWS, LOG = "download", "rows", "_delta_log"


@dataclass(frozen=True)
class Fetched:
    path: str
    # Local paths, with what a message should call each.
    names: dict[str, str]
    # What the manifest's `input.reading` gains.
    reading: dict[str, JsonValue] = field(default_factory=dict)
    # The files that the rows were copied from.
    originals: list[Path] = field(default_factory=list)
    # The files that hold only a footer, with the objects that workers read in their place.
    objects: dict[Path, S3Object] = field(default_factory=dict)

    def reworded(self, message: str) -> str:
        for path, name in self.names.items():
            message = message.replace(quoted(path)[1:-1], quoted(name)[1:-1])
        return message


@contextmanager
def fetched(options: InputOptions, scratch: Path, day: str | None, labels: Collection[str]) -> Iterator[Fetched]:
    """`day` is the query's `{date}`, by default today. The columns in `labels` hold names, not amounts."""
    if options.database is not None:
        found = _from_database(options, scratch / ROWS, day or date.today().isoformat(), labels)
    elif has_folder(options.path, LOG):
        found = _from_delta(options, scratch)
    elif options.version is not None:
        raise InputError(f"input.version is for a Delta table, but {quoted(options.path)} has no folder {LOG}.")
    else:
        found = _from_files(options, scratch / DOWNLOADS)
    try:
        yield found
    except InputError as error:
        if found.reworded(str(error)) == str(error):
            raise
        raise InputError(found.reworded(str(error))) from error


def _from_files(options: InputOptions, copies: Path) -> Fetched:
    names = {f"{copies}/": SCHEME}
    if cluster.get() and is_remote(options.path) and options.format in (None, "parquet") and not options.null_values:
        path, objects = footers_on_disk(options.path, copies)
        # Any fault is found again in the whole download, and reported there.
        with suppress(InputError):
            if can_stay_in_place(*find_files(Path(path)), copies):
                return Fetched(path, names, objects=objects)
    return Fetched(on_disk(options.path, copies), names)


def _from_database(options: InputOptions, folder: Path, day: str, labels: Collection[str]) -> Fetched:
    assert options.database is not None and options.query is not None
    url, name, originals = expanded(options.database.get_secret_value()), options.location, []
    if url.startswith(SQLITE):
        _require("adbc_driver_sqlite", "SQLite", "sqlite", name)
        from featsift.reading.sources.sqlite import sqlite_rows  # noqa: PLC0415

        originals.append(Path(url.removeprefix(SQLITE)))
        frames = sqlite_rows(originals[0], name, options.query, day)
    elif POSTGRESQL.match(url):
        _require("adbc_driver_postgresql", "PostgreSQL", "postgres", name)
        from featsift.reading.sources.postgresql import postgresql_rows  # noqa: PLC0415

        frames = postgresql_rows(url, name, options.query, day, labels)
    else:
        raise InputError(f"input.database: {quoted(name)} should stand for a URL such as {FORMS}.")
    with closing(frames):
        if not copy_rows(frames, folder):
            raise InputError(
                f"the query gave no rows on {quoted(name)}. Check input.query, and that the data is there."
            )
    return Fetched(str(folder), {str(folder): name}, {"format": None, "query": options.query}, originals)


def _from_delta(options: InputOptions, scratch: Path) -> Fetched:
    name, copies = options.path, scratch / DOWNLOADS
    _require("deltalake", "Delta Lake", "delta", name)
    from featsift.reading.sources.delta import DeltaSnapshot  # noqa: PLC0415

    # A commit never changes the files that are there, so a writer cannot disturb this download.
    folder = download_folder(name, LOG, copies) if is_remote(name) else Path(name)
    snapshot = DeltaSnapshot(folder, options.version, name)
    if is_remote(name):
        download_objects(name, snapshot.files, copies)
    if not copy_rows(snapshot.rows(), scratch / ROWS):
        raise InputError(f"version {snapshot.version} of {quoted(name)} has no rows. Name another with input.version.")
    rows, originals = str(scratch / ROWS), [folder / file for file in snapshot.files]
    return Fetched(rows, {rows: name}, {"version": snapshot.version}, originals)


def _require(module: str, what: str, extra: str, name: str) -> None:
    if not find_spec(module):
        raise InputError(f"{quoted(name)} needs {what} support. Install the extra featsift[{extra}].")
