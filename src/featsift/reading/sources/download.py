"""Bring an input that is in S3 to the disk, where the readers can pass over it again and again."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import fsspec.utils

from featsift.errors import InputError, quoted
from featsift.execution.progress import working
from featsift.reading.table_logs import COMMITTED, DELTA_LOG, HUDI_LOG, ICEBERG_FILE, ICEBERG_LOG, STARTED, STREAM_LOG
from featsift.remote import SCHEME, S3Object, Stored, is_remote, objects_below, read_bytes, s3

# A damaged file may claim any length for its footer.
LONGEST_FOOTER = 1 << 28
_SPARK_LOG = re.compile(rf"(.+)/(?:{STREAM_LOG}/|{STARTED}|{COMMITTED})[^/]*")
_VERSIONED_LOG = re.compile(
    rf"(.+?)/(?:{DELTA_LOG}/|{re.escape(HUDI_LOG)}/|{ICEBERG_LOG}/[^/]*{re.escape(ICEBERG_FILE)}).*"
)


class _Listing(NamedTuple):
    """The `objects` that a path stands for, chosen from `every` object whose key begins with `prefix`."""

    objects: dict[str, Stored]
    prefix: str
    every: dict[str, Stored]


def on_disk(location: str, scratch: Path) -> str:
    """A local path for a file, glob or folder."""
    if not is_remote(location):
        return location
    # An earlier attempt may have left objects that have been deleted since.
    shutil.rmtree(scratch, ignore_errors=True)
    path = location.removeprefix(SCHEME)
    with s3(location) as files:
        listing = _listing(files, path)
        whole = _download(files, list(listing.objects | _logs_beside(files, listing)), scratch)
        # Each object arrives in requests of its own, so the copies are one table only if none changed meanwhile.
        if not whole or _listing(files, path).objects != listing.objects:
            raise OSError(f"{quoted(location)} changed while it was being downloaded. Run again.")
    return str(scratch / path)


def footers_on_disk(location: str, scratch: Path) -> tuple[str, dict[Path, S3Object]]:
    """As `on_disk`, but each file holds only the two ends of its object. Of Parquet, they give the whole layout."""
    shutil.rmtree(scratch, ignore_errors=True)
    path = location.removeprefix(SCHEME)
    with s3(location) as files:
        listing = _listing(files, path)
        wanted = listing.objects | _logs_beside(files, listing)
        objects = {_new_file(key, scratch): S3Object(SCHEME + key, about) for key, about in wanted.items()}
        for file, one in objects.items():
            file.write_bytes(read_bytes(one.url) if _SPARK_LOG.fullmatch(one.url) else _ends(one))
        if _listing(files, path).objects != listing.objects:
            raise OSError(f"{quoted(location)} changed while it was being listed. Run again.")
    return str(scratch / path), objects


def _ends(one: S3Object) -> bytes:
    with one.open() as stream:
        start = stream.read(16)
        if not start.startswith(b"PAR1"):
            return start
        # The last 8 bytes are the footer's length and the format's mark.
        stream.seek(max(one.stored.size - 8, 0))
        stream.seek(max(one.stored.size - 8 - min(int.from_bytes(stream.read(4), "little"), LONGEST_FOOTER), 0))
        return start + stream.read()


def has_folder(location: str, name: str) -> bool:
    """False where the location cannot be listed, since a single object can be read without that."""
    if not is_remote(location):
        return os.path.isdir(Path(location, name))  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
    with s3(location) as files, suppress(PermissionError):
        return bool(objects_below(files, _key(location), f"{name}/", first_page=True))
    return False


def download_folder(location: str, name: str, scratch: Path) -> Path:
    """Copy the folder `name` of an S3 location. Returns the local folder that stands for the location."""
    with s3(location) as files:
        objects = _without_folder_markers(objects_below(files, f"{_key(location)}/{name}"))
        if not _download(files, list(objects), scratch):
            raise OSError(f"{quoted(location)} changed while it was being downloaded. Run again.")
    return scratch / _key(location)


def download_objects(urls: Iterable[str], scratch: Path) -> dict[str, Path]:
    """Copy these objects, up to the first that is missing. Returns the file for each."""
    keys = {url: _key(url) for url in urls}
    if keys:
        with s3(next(iter(keys))) as files:
            _download(files, list(keys.values()), scratch)
    return {url: scratch / key for url, key in keys.items()}


def objects_named(location: str, pattern: str) -> list[str]:
    """The URLs of the objects below a location, at any depth, whose own name matches a shell pattern."""
    with s3(location) as files:
        return [SCHEME + key for key in objects_below(files, _key(location)) if PurePosixPath(key).match(pattern)]


def _key(location: str) -> str:
    return location.removeprefix(SCHEME).rstrip("/")


def _download(files: Any, keys: list[str], scratch: Path) -> bool:
    """False if one of the objects has gone."""
    with working("downloading", len(keys)) as advance:
        for key in keys:
            try:
                files.get_file(key, str(_new_file(key, scratch)))
            except FileNotFoundError:
                (scratch / key).unlink(missing_ok=True)
                return False
            advance(1)
    return True


def _new_file(key: str, scratch: Path) -> Path:
    if ".." in key.split("/"):
        raise InputError(f"{quoted(SCHEME + key)} has `..` in its key, which no file can. Rename it.")
    try:
        (scratch / key).parent.mkdir(parents=True, exist_ok=True)
        (scratch / key).touch(exist_ok=False)
    except (FileExistsError, NotADirectoryError):
        raise InputError(
            f"{quoted(SCHEME + key)} and another key are one path on a disk, as a//x and a/x are, so the rows of one "
            "would be lost. Rename one of them, or leave it out with a glob."
        ) from None
    return scratch / key


def _listing(files: Any, path: str) -> _Listing:
    """BUCKET/KEY stands for the object of that name, or else a folder's objects, or else a glob's."""
    exact: dict[str, Stored] = {}
    refusal = None
    try:
        if "/" in path.rstrip("/") and not path.endswith("/") and (about := files.info(path))["type"] == "file":
            exact[path] = Stored.of(about)
    except FileNotFoundError:
        pass
    except PermissionError as error:
        # S3 also refuses to say that a key is absent, to someone who may list only a part of the bucket.
        refusal = error
    if exact and exact[path].size:
        return _Listing(exact, f"{path}/", {})
    found = _without_folder_markers(objects_below(files, path)) or exact
    listing = _Listing(found, f"{path.rstrip('/')}/", found) if found else _matches(files, path.rstrip("/"))
    if not listing.objects:
        raise refusal or InputError(f"{quoted(SCHEME + path)} matches no object. Check the bucket and the key.")
    return listing


def _matches(files: Any, pattern: str) -> _Listing:
    """As on a disk, a glob that matches no table stands for the folders that it matches."""
    start = re.split(r"[*?[]", pattern)[0]
    if start == pattern:
        return _Listing({}, start, {})
    # One listing of all that may match. The file system's own glob passes over a folder that it is refused.
    below = _without_folder_markers(objects_below(files, *posixpath.split(start)))
    matches = re.compile(fsspec.utils.glob_translate(pattern)).match
    found = {key: about for key, about in below.items() if matches(key)}
    if not any(about.size and not posixpath.basename(key).startswith(("_", ".")) for key, about in found.items()):
        found |= {key: about for key, about in below.items() if any(map(matches, _folders_of([key])))}
    return _Listing(found, start, below)


def _without_folder_markers(objects: dict[str, Stored]) -> dict[str, Stored]:
    """Tools mark a folder with an empty object that has its name, with or without a slash or a suffix."""
    folders = _folders_of(objects)
    return {
        key: about
        for key, about in objects.items()
        if not key.endswith(("/", "_$folder$")) and (about.size or key not in folders)
    }


def _folders_of(keys: Iterable[str]) -> set[str]:
    return {key[: slash.start()] for key in keys for slash in re.finditer("/", key)}


def _logs_beside(files: Any, listing: _Listing) -> dict[str, Stored]:
    """The logs in the objects' folders, which a glob does not match. The readers heed them as they do on a disk."""
    folders, nearby = _folders_of(listing.objects), dict(listing.every)
    for folder in sorted(folder for folder in folders if not f"{folder}/".startswith(listing.prefix)):
        with suppress(PermissionError):
            for log in DELTA_LOG, HUDI_LOG, ICEBERG_LOG:
                nearby |= objects_below(files, folder, f"{log}/", first_page=True)
            # An object that was named by itself is read whatever Spark's logs say.
            for start in (f"{STREAM_LOG}/", STARTED, COMMITTED) if listing.every else ():
                nearby |= objects_below(files, folder, start)
    logs: dict[str, str] = {}
    for key in _without_folder_markers(nearby):
        if (found := _VERSIONED_LOG.fullmatch(key)) and found[1] in folders:
            logs.setdefault(found[1], key)  # One of its objects is enough to have the table refused.
        elif (found := _SPARK_LOG.fullmatch(key)) and found[1] in folders:
            logs[key] = key
    return {key: nearby[key] for key in logs.values()}
