"""Bring an input that is in S3 to the disk, where the readers can pass over it again and again."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from featsift.errors import InputError, quoted
from featsift.execution.progress import working
from featsift.remote import SCHEME, is_remote, s3


@contextmanager
def on_disk(location: str, scratch: Path) -> Iterator[str]:
    """Yield a local path for a file, glob or folder. Errors in the block are reworded to name the URL."""
    if not is_remote(location):
        yield location
        return
    with s3(location) as files:
        objects = _objects(files, location)
        if not objects:
            raise InputError(f"{quoted(location)} matches no object. Check the bucket and the key.")
        with working("downloading", len(objects)) as advance:
            for key in objects:
                if ".." in key.split("/"):
                    raise InputError(f"{quoted(SCHEME + key)} has `..` in its key, which no file can. Rename it.")
                (scratch / key).parent.mkdir(parents=True, exist_ok=True)
                files.get_file(key, str(scratch / key))
                advance(1)
        # A large object arrives in several requests, so a change meanwhile could mix two versions.
        if _objects(files, location) != objects:
            raise OSError(f"{quoted(location)} changed while it was being downloaded. Run again.")
    try:
        yield str(scratch / location.removeprefix(SCHEME))
    except InputError as error:
        raise InputError(as_urls(str(error), scratch)) from error


def as_urls(text: str, scratch: Path) -> str:
    return text.replace(quoted(f"{scratch}/")[1:-1], SCHEME)


def _objects(files: Any, url: str) -> dict[str, str]:
    """The ETag of each matching BUCKET/KEY. The URL is read as a glob only if no object has that exact name."""
    try:
        found = {files.info(url)["name"]: files.info(url)} if files.isfile(url) else files.find(url, detail=True)
        if not found and re.search(r"[*?[]", url):
            matches = files.glob(url.rstrip("/"), detail=True)
            found = {key: about for key, about in matches.items() if about["type"] == "file"}
            for folder in () if found else matches:
                found |= files.find(folder, detail=True)
    except FileNotFoundError:
        return {}
    # Consoles mark a folder with an empty object whose key ends in a slash.
    return {key: about["ETag"] for key, about in found.items() if not key.endswith("/")}
