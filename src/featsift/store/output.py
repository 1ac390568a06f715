"""An output folder, on a disk or in a bucket: the operations that running and publishing need."""

import os
import posixpath
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import filelock

from featsift.errors import InputError, quoted
from featsift.remote import answer_to, is_remote, joined, read_bytes, s3
from featsift.store.files import sync, write_file

MANIFEST = "manifest.json"
RUNS, CACHE, JOURNALS = "runs", ".cache", ".journals"
RUNNING, PUBLISHING = ".running", ".publishing"
MOST_WAIT_SECONDS = 600
MOST_SWAPS = 50

# Takes the published manifest's bytes (None if there is none). Returns the bytes to publish, or None to leave it be.
Decision = Callable[[bytes | None], bytes | None]


class Output(ABC):
    """Every `name` is a path relative to the output folder."""

    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def at(self, name: str) -> str:
        """The full path or URL of a file."""

    def read(self, name: str) -> bytes | None:
        try:
            return read_bytes(self.at(name))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (PermissionError, IsADirectoryError) as error:
            raise InputError(f"{quoted(self.at(name))} cannot be read: {error.strerror}. Fix or move it.") from None

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """The files and folders directly in a folder, which need not exist."""

    @abstractmethod
    def write(self, name: str, content: bytes, durably: bool = False) -> None:
        """Write a file so that readers see either all of it or none of it. `durably`: also after a power cut."""

    @abstractmethod
    def working_folder(self, name: str) -> AbstractContextManager[Path]:
        """Where a run writes its files, for as long as it is in progress."""

    def upload(self, file: Path, name: str) -> None:  # noqa: B027
        """Copy a file from the working folder to the output. On a disk it is there already."""

    def flush(self, name: str) -> None:  # noqa: B027
        """Wait until all of a run's folder would survive a power cut. In S3 a finished upload already would."""

    @abstractmethod
    def discard(self, name: str) -> None:
        """Remove a run's folder, as far as that can be done."""

    def publishing(self, name: str) -> AbstractContextManager[None]:
        """Keep `prune` from a finished run's folder while it is published by hand. On a disk, the lock does that."""
        return nullcontext()

    @abstractmethod
    def swap(self, decide: Decision) -> None:
        """Read the published manifest and replace it, as one step that no other run can come between."""


def open_output(location: str) -> Output:
    return BucketOutput(location) if is_remote(location) else DiskOutput(location)


def lock_on(file: Path) -> Any:
    """A file lock, which the operating system releases when the process ends, even if it is killed."""
    return filelock.FileLock(file, timeout=MOST_WAIT_SECONDS, thread_local=False, fallback_to_soft=False)


class DiskOutput(Output):
    def at(self, name: str) -> str:
        return str(Path(self.location, name))

    def locked(self) -> Any:
        """The lock on the whole output. It is held briefly to start a run, publish, pin or choose what to prune."""
        return lock_on(Path(self.location, ".lock"))

    def names(self, folder: str) -> list[str]:
        try:
            return [entry.name for entry in Path(self.location, folder).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []

    def write(self, name: str, content: bytes, durably: bool = False) -> None:
        write_file(Path(self.location, name), content, durably)

    @contextmanager
    def working_folder(self, name: str) -> Iterator[Path]:
        folder = Path(self.location, name)
        running = lock_on(folder / RUNNING)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            # If prune saw the folder before it is locked, it would remove it as an abandoned run.
            with self.locked():
                folder.mkdir()
                running.acquire()
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            cause = error.strerror
            raise InputError(f"output {quoted(self.location)} cannot be written: {cause}. Name another.") from None
        try:
            yield folder
        finally:
            (folder / RUNNING).unlink(missing_ok=True)
            running.release()

    def flush(self, name: str) -> None:
        folder = Path(self.location, name)
        for parent, _, files in os.walk(folder, topdown=False):
            # The scratch files and the lock are of no use after a power cut.
            if not any(part.startswith(".") for part in Path(parent).relative_to(folder).parts):
                for file in files:
                    if not file.startswith("."):
                        sync(Path(parent, file))
                sync(Path(parent))
        sync(folder.parent)
        sync(Path(self.location))

    def discard(self, name: str) -> None:
        shutil.rmtree(self.at(name), ignore_errors=True)

    def swap(self, decide: Decision) -> None:
        with self.locked():
            if (content := decide(self.read(MANIFEST))) is not None:
                self.write(MANIFEST, content, durably=True)


class BucketOutput(Output):
    """An output in S3. There are no locks, so the manifest is uploaded on condition that it has not changed."""

    def at(self, name: str) -> str:
        return joined(self.location, name)

    def names(self, folder: str) -> list[str]:
        with s3(self.location) as files, suppress(FileNotFoundError):
            return [posixpath.basename(key) for key in files.ls(self.at(folder))]
        return []

    def write(self, name: str, content: bytes, durably: bool = False) -> None:
        with s3(self.location) as files:
            files.pipe_file(self.at(name), content)

    @contextmanager
    def working_folder(self, name: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="featsift-") as folder:
            yield Path(folder)

    def upload(self, file: Path, name: str) -> None:
        with s3(self.location) as files:
            files.put_file(str(file), self.at(name))

    def remove(self, name: str) -> None:
        with s3(self.location) as files:
            files.rm_file(self.at(name))

    @contextmanager
    def publishing(self, name: str) -> Iterator[None]:
        self.write(f"{name}/{PUBLISHING}", b"")
        try:
            yield
        finally:
            # Publishing needs no permission to delete. A mark that stays only puts off the run's pruning.
            with suppress(OSError, InputError):
                self.remove(f"{name}/{PUBLISHING}")

    def discard(self, name: str) -> None:
        with suppress(OSError, InputError), s3(self.location) as files:
            for key in files.find(self.at(name)):
                files.rm_file(key)

    def swap(self, decide: Decision) -> None:
        url = self.at(MANIFEST)
        with s3(url) as files:
            for _ in range(MOST_SWAPS):
                # The ETag (S3's version mark) is read first, so if another run publishes later, our upload is refused.
                try:
                    unchanged, current = {"IfMatch": files.info(url)["ETag"]}, self.read(MANIFEST)
                except FileNotFoundError:
                    unchanged, current = {"IfNoneMatch": "*"}, None
                if (content := decide(current)) is None:
                    return
                bucket, key, _ = files.split_path(url)
                try:
                    files.call_s3("put_object", Bucket=bucket, Key=key, Body=content, **unchanged)
                    return
                except OSError as error:
                    if answer_to(error).get("ResponseMetadata", {}).get("HTTPStatusCode") not in (409, 412):
                        raise
        raise OSError(f"{quoted(url)} changed {MOST_SWAPS} times while this run tried to publish. Run again.")
