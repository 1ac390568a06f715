"""What the input held, and whether it still does."""

import hashlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from featsift.errors import InputError, quoted
from featsift.execution.parallel import threads

PIECE_BYTES, BLOCK_BYTES = 1 << 26, 1 << 20


def file_fingerprint(root: Path, files: Sequence[Path], unwanted: threading.Event) -> str:
    """One file's SHA-256, or that of several files' digests and their paths below `root`, which may hold values.

    A file of several pieces has the digest of their digests, so that all cores can share the work.
    """

    def digest_of(path: Path, start: int) -> str:
        digest = hashlib.sha256()
        with path.open("rb") as file:
            file.seek(start)
            while file.tell() < start + PIECE_BYTES and not unwanted.is_set() and (block := file.read(BLOCK_BYTES)):
                digest.update(block)
        return digest.hexdigest()

    with ThreadPoolExecutor(threads()) as pool:
        pieces = [
            [pool.submit(digest_of, path, start) for start in range(0, path.stat().st_size, PIECE_BYTES)]
            for path in files
        ]
    digests = [
        own[0].result() if len(own) == 1 else hashlib.sha256("".join(one.result() for one in own).encode()).hexdigest()
        for own in pieces
    ]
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
                    f"{quoted(file)} changed while it was being read, so the result would mix two tables and was "
                    "not kept. Run again once it is written."
                )


def _stamp(file: Path) -> tuple[int, ...] | None:
    """A writer can put back the size and the modification time, but not the change time."""
    try:
        status = file.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
