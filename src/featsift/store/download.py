"""Bring an input that is in S3 to the disk, where the readers can pass over it again and again."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import fsspec.utils

from featsift.errors import InputError, quoted
from featsift.execution.progress import working
from featsift.remote import SCHEME, S3Object, Stored, is_remote, objects_below, s3

# A damaged file may claim any length for its footer.
LONGEST_FOOTER = 1 << 28


def on_disk(location: str, scratch: Path) -> str:
    """A local path for a file, glob or folder."""
    if not is_remote(location):
        return location
    # An earlier attempt may have left objects that have been deleted since.
    shutil.rmtree(scratch, ignore_errors=True)
    path = location.removeprefix(SCHEME)
    with s3(location) as files:
        objects = _objects(files, path)
        if not objects:
            raise InputError(f"{quoted(location)} matches no object. Check the bucket and the key.")
        whole = _download(files, list(objects), scratch)
        # Each object arrives in requests of its own, so the copies are one table only if none changed meanwhile.
        if not whole or _objects(files, path) != objects:
            raise OSError(f"{quoted(location)} changed while it was being downloaded. Run again.")
        _mark_table_logs(files, objects, scratch)
    return str(scratch / path)


def footers_on_disk(location: str, scratch: Path) -> tuple[str, dict[Path, S3Object]]:
    """As `on_disk`, but each file holds only the two ends of its object. Of Parquet, they give the whole layout."""
    shutil.rmtree(scratch, ignore_errors=True)
    path = location.removeprefix(SCHEME)
    with s3(location) as files:
        listed = _objects(files, path)
        if not listed:
            raise InputError(f"{quoted(location)} matches no object. Check the bucket and the key.")
        objects = {_file_for(key, scratch): S3Object(SCHEME + key, about) for key, about in listed.items()}
        for file, one in objects.items():
            file.write_bytes(_ends(one))
        if _objects(files, path) != listed:
            raise OSError(f"{quoted(location)} changed while it was being listed. Run again.")
        _mark_table_logs(files, listed, scratch)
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
        return bool(_first_keys(files, f"{_key(location)}/{name}/", 1))
    return False


def download_folder(location: str, name: str, scratch: Path) -> Path:
    """Copy the folder `name` of an S3 location. Returns the local folder that stands for the location."""
    shutil.rmtree(scratch, ignore_errors=True)
    with s3(location) as files:
        objects = _without_folder_markers(objects_below(files, f"{_key(location)}/{name}"))
        if not _download(files, list(objects), scratch):
            raise OSError(f"{quoted(location)} changed while it was being downloaded. Run again.")
    return scratch / _key(location)


def download_objects(location: str, names: Iterable[str], scratch: Path) -> None:
    """Copy these objects from below an S3 location, up to the first that is missing."""
    with s3(location) as files:
        _download(files, [f"{_key(location)}/{name}" for name in names], scratch)


def _key(location: str) -> str:
    return location.removeprefix(SCHEME).rstrip("/")


def _download(files: Any, keys: list[str], scratch: Path) -> bool:
    """False if one of the objects has gone."""
    with working("downloading", len(keys)) as advance:
        for key in keys:
            try:
                files.get_file(key, str(_file_for(key, scratch)))
            except FileNotFoundError:
                (scratch / key).unlink(missing_ok=True)
                return False
            advance(1)
    return True


def _file_for(key: str, scratch: Path) -> Path:
    if ".." in key.split("/"):
        raise InputError(f"{quoted(SCHEME + key)} has `..` in its key, which no file can. Rename it.")
    (scratch / key).parent.mkdir(parents=True, exist_ok=True)
    return scratch / key


def _objects(files: Any, path: str) -> dict[str, Stored]:
    """The objects that BUCKET/KEY stands for: the one of that name, or else a folder's, or else a glob's."""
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
        return exact
    found = _without_folder_markers(objects_below(files, path)) or exact or _matches(files, path.rstrip("/"))
    if refusal and not found:
        raise refusal
    return found


def _matches(files: Any, pattern: str) -> dict[str, Stored]:
    """As on a disk, a glob that matches no table stands for the folders that it matches."""
    start = re.split(r"[*?[]", pattern)[0]
    if start == pattern:
        return {}
    # One listing of all that may match. The file system's own glob passes over a folder that it is refused.
    below = _without_folder_markers(objects_below(files, *posixpath.split(start)))
    matches = re.compile(fsspec.utils.glob_translate(pattern)).match
    found = {key: about for key, about in below.items() if matches(key)}
    if any(about.size and not posixpath.basename(key).startswith(("_", ".")) for key, about in found.items()):
        return found
    return found | {key: about for key, about in below.items() if any(map(matches, _folders_of([key])))}


def _without_folder_markers(objects: dict[str, Stored]) -> dict[str, Stored]:
    """Tools mark a folder with an empty object that has its name, with or without a slash or a suffix."""
    folders = _folders_of(objects)
    return {
        key: about
        for key, about in objects.items()
        if not key.endswith(("/", "_$folder$")) and (about.size or key not in folders)
    }


def _folders_of(keys: Iterable[str]) -> set[str]:
    return {str(folder) for key in keys for folder in PurePosixPath(key).parents[:-1]}


def _mark_table_logs(files: Any, keys: Iterable[str], scratch: Path) -> None:
    """Show the readers where the objects lie in a Delta, Hudi or Iceberg table, whose log a glob does not match."""
    to_search: dict[str, str] = {}
    for folder in sorted(_folders_of(keys)):
        # There may be thousands of partitions, laid out alike, so the first stands for all that have the same keys.
        is_partition = "=" in posixpath.basename(folder)
        to_search.setdefault(re.sub(r"=[^/]*", "=", folder) if is_partition else folder, folder)
    for folder in to_search.values():
        with suppress(PermissionError):
            for log in "_delta_log", ".hoodie":
                if _first_keys(files, f"{folder}/{log}/", 1):
                    (scratch / folder / log).mkdir(exist_ok=True)
            if any(".metadata.json" in key for key in _first_keys(files, f"{folder}/metadata/", 1000)):
                (scratch / folder / "metadata").mkdir(exist_ok=True)
                (scratch / folder / "metadata" / "table.metadata.json").touch()


def _first_keys(files: Any, prefix: str, most: int) -> list[str]:
    bucket, _, start = prefix.partition("/")
    listing = files.call_s3("list_objects_v2", Bucket=bucket, Prefix=start, MaxKeys=most)
    return [found["Key"] for found in listing.get("Contents", [])]
