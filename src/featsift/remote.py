"""`s3://` URLs, through s3fs. The endpoint and the keys are the AWS SDK's usual settings."""

import errno
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, NamedTuple

from featsift.errors import InputError, quoted
from featsift.extras import require_extra
from featsift.passwords import CONNECTION_STRING, without_passwords

SCHEME = "s3://"
URL = re.compile(r"\w[\w+:]*://")


def is_remote(location: str) -> bool:
    """Whether it is an S3 URL rather than a path. Any other URL, or a connection string, is refused."""
    if (URL.match(location) or CONNECTION_STRING.search(location)) and not location.startswith(SCHEME):
        raise InputError(
            f"{quoted(without_passwords(location))} is a kind of URL that featsift does not use here. Give a path or "
            "an s3:// URL. An input may also be a postgresql:// or sqlite:/// URL."
        )
    return location.startswith(SCHEME)


def joined(folder: str, *names: str) -> str:
    """A path or URL, with each `..` resolved."""
    if is_remote(folder):
        return SCHEME + posixpath.normpath("/".join([folder.removeprefix(SCHEME), *names]))
    return os.path.normpath(Path(folder, *names))


@contextmanager
def s3(url: str) -> Iterator[Any]:
    """The S3 file system. In the block, a failure worth retrying raises OSError, and a refusal raises InputError."""
    require_extra("s3", ["s3fs"], quoted(url))
    if not re.match(r"s3://[\w.-]+(/|$)", url):
        raise InputError(f"{quoted(url)} names no bucket. Write it as s3://BUCKET/KEY.")
    from featsift.s3_client import file_system  # noqa: PLC0415

    try:
        with file_system(url) as files:
            yield files
    except FileNotFoundError as error:
        if answer_to(error).get("Error", {}).get("Code") == "NoSuchBucket":
            raise InputError(f"{quoted(url)}: there is no such bucket. Check its name, or create it.") from error
        raise


def answer_to(error: OSError) -> dict[str, Any]:
    """S3's own answer, which s3fs turned into this error."""
    return getattr(error.__cause__, "response", {})


class Stored(NamedTuple):
    """What tells one version of an object from another."""

    etag: str
    size: int
    modified: datetime

    @classmethod
    def of(cls, about: dict[str, Any]) -> "Stored":
        return cls(about["ETag"], about["size"], about["LastModified"])


class S3Object(NamedTuple):
    """One version of an object. A read fails once another has taken its place."""

    url: str
    stored: Stored

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        changed = f"{quoted(self.url)} changed while it was being read, so the result would mix two tables. Run again."
        try:
            # s3fs makes every request conditional on the ETag that it sees here.
            with s3(self.url) as files, files.open(self.url, "rb", cache_type="none") as stream:
                if stream.details["ETag"] != self.stored.etag:
                    raise InputError(changed)
                yield stream
        except OSError as error:
            # EBUSY is how s3fs reports that the condition failed.
            if isinstance(error, FileNotFoundError) or error.errno == errno.EBUSY:
                raise InputError(changed) from None
            raise


def objects_below(files: Any, folder: str, start: str = "", *, first_page: bool = False) -> dict[str, Stored]:
    """Every BUCKET/KEY in a folder, at any depth, whose path from there begins with `start`."""
    bucket, _, key = folder.rstrip("/").partition("/")
    request, found = {"Bucket": bucket, "Prefix": posixpath.join(key, start)}, {}
    # s3fs's own `find` goes on to ask about the folder itself, which S3 may refuse to someone who can list it.
    while True:
        page = files.call_s3("list_objects_v2", **request)
        for one in page.get("Contents", []):
            found[f"{bucket}/{one['Key']}"] = Stored(one["ETag"], one["Size"], one["LastModified"])
        if first_page or not page.get("IsTruncated"):
            return found
        request["ContinuationToken"] = page["NextContinuationToken"]


@contextmanager
def opened(location: str) -> Iterator[IO[bytes]]:
    """A file or an object, to read."""
    if is_remote(location):
        with s3(location) as files:
            # Unlike `isfile`, this does not take a refusal for a missing object.
            if files.info(location)["type"] != "file":
                raise FileNotFoundError(2, "No such object", location)
            with files.open(location, "rb") as stream:
                yield stream
    else:
        with Path(location).open("rb") as stream:
            yield stream


def read_bytes(location: str) -> bytes:
    """In one request, so that an object which is replaced meanwhile still arrives whole."""
    if not is_remote(location):
        return Path(location).read_bytes()
    with s3(location) as files:
        return bytes(files.cat_file(location, max_concurrency=1))
