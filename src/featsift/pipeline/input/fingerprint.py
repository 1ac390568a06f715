"""What the input held, and whether it still does."""

import hashlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import polars as pl

from featsift.errors import InputError
from featsift.execution.parallel import Cluster, threads
from featsift.execution.serialisation import Shared
from featsift.reading.file_names import quoted_file
from featsift.remote import S3Object

PIECE_BYTES, BLOCK_BYTES = 1 << 26, 1 << 20


class _Files(Shared):
    def __init__(self, files: Sequence[Path | S3Object]) -> None:
        self.files = files

    def files_read(self) -> Sequence[Path]:
        return [file for file in self.files if isinstance(file, Path)]

    def digest(self, piece: tuple[int, int]) -> str:
        """Of the piece of one file, given by the file's index and the piece's first byte."""
        file, start = self.files[piece[0]], piece[1]
        digest = hashlib.sha256()
        with file.open("rb") if isinstance(file, Path) else file.open() as stream:
            stream.seek(start)
            size = BLOCK_BYTES if isinstance(file, Path) else PIECE_BYTES
            while stream.tell() < start + PIECE_BYTES and (block := stream.read(size)):
                digest.update(block)
        return digest.hexdigest()


def _size(file: Path | S3Object) -> int:
    return file.stat().st_size if isinstance(file, Path) else file.stored.size


def file_fingerprint(
    root: Path,
    files: Sequence[Path],
    unwanted: threading.Event,
    objects: Mapping[Path, S3Object] | None = None,
    workers: Cluster | None = None,
) -> str:
    """One file's SHA-256, or that of several files' digests and their paths below `root`, which may hold values.

    A file of several pieces has the SHA-256 of their digests, so that all cores or workers can share the work.
    A file that is among the `objects` stands for that object.
    """
    source = _Files([objects[file] for file in files] if objects else list(files))
    starts = [range(0, _size(one), PIECE_BYTES) for one in source.files]
    pieces = [(index, start) for index, own in enumerate(starts) for start in own]
    with ThreadPoolExecutor(threads()) as pool:
        results = (workers and pieces and workers.map(source.digest, pieces)) or pool.map(source.digest, pieces)
        found = iter(list(takewhile(lambda _: not unwanted.is_set(), results)))
        pool.shutdown(cancel_futures=True)
    by_file = [list(islice(found, len(own))) for own in starts]
    digests = [own[0] if len(own) == 1 else hashlib.sha256("".join(own).encode()).hexdigest() for own in by_file]
    if [path.parent for path in files] == [root]:
        return digests[0]
    lines = [f"{digest} {path.relative_to(root).as_posix()}\n" for digest, path in zip(digests, files, strict=True)]
    return hashlib.sha256("".join(lines).encode(errors="surrogateescape")).hexdigest()


def frame_fingerprint(frame: pl.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(frame.schema.items())).encode())
    if frame.width:
        digest.update(frame.hash_rows(0).to_numpy().tobytes())
    return digest.hexdigest()


@dataclass(frozen=True)
class Watch:
    """Files that are read more than once, and so must stay as they are."""

    stamps: dict[Path, tuple[int, ...] | None]

    @classmethod
    def over(cls, files: Sequence[Path]) -> "Watch":
        return cls({file: _stamp(file) for file in files})

    @contextmanager
    def blaming_changes(self) -> Iterator[None]:
        """A file that changes under a reader fails in any number of ways, and none of them names the cause."""
        try:
            yield
        except Exception:
            self.check()
            raise

    def check(self) -> None:
        for file, stamp in self.stamps.items():
            if _stamp(file) != stamp:
                raise InputError(
                    f"{quoted_file(file)} changed while it was being read, so the result would mix two tables and "
                    "was not kept. Run again once it is written."
                )


def _stamp(file: Path) -> tuple[int, ...] | None:
    """A writer can put back the size and the modification time, but not the change time."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
