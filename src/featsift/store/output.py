"""An output folder, on a disk or in a bucket: the few moves that runs and publishing are made of."""

import os
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from featsift.errors import InputError, quoted
from featsift.remote import is_remote, joined, read_bytes, s3
from featsift.store.files import replacing, replacing_durably, sync

if TYPE_CHECKING:
    from filelock import BaseFileLock

MANIFEST = "manifest.json"
RUNS, CACHE, JOURNALS = "runs", ".cache", ".journals"
RUNNING = ".running"
MOST_WAIT_SECONDS = 600
MOST_SWAPS = 50

# From the published manifest, or None where there is none, to its successor, or None to leave it.
Decision = Callable[[bytes | None], bytes | None]


class Output(ABC):
    """Every `name` starts at the output folder."""

    def __init__(self, location: str) -> None:
        self.location = location

    @abstractmethod
    def at(self, name: str) -> str:
        """The path or URL."""

    def read(self, name: str) -> bytes | None:
        try:
            return read_bytes(self.at(name))
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (PermissionError, IsADirectoryError) as error:
            raise InputError(f"{quoted(self.at(name))} cannot be read: {error.strerror}. Mend or move it.") from None

    @abstractmethod
    def write(self, name: str, content: bytes) -> None:
        """Whole or not at all."""

    @abstractmethod
    def working_folder(self, name: str) -> AbstractContextManager[Path]:
        """Where a run writes its files, for as long as it is in progress."""

    @abstractmethod
    def take(self, file: Path, name: str) -> None:
        """Make a file of the working folder a part of the output."""

    @abstractmethod
    def settle(self, name: str) -> None:
        """Wait until all of a run's folder would survive a power cut."""

    @abstractmethod
    def discard(self, name: str) -> None:
        """Remove a run's folder, as far as that can be done."""

    @abstractmethod
    def swap(self, decide: Decision) -> None:
        """Replace the published manifest, with no other change between the look and the write."""


def open_output(location: str) -> Output:
    return BucketOutput(location) if is_remote(location) else DiskOutput(location)


def lock_on(file: Path) -> "BaseFileLock":
    """The system lets go of it when its process ends, however that happens."""
    from filelock import FileLock

    return FileLock(file, timeout=MOST_WAIT_SECONDS, thread_local=False, fallback_to_soft=False)


class DiskOutput(Output):
    def at(self, name: str) -> str:
        return str(Path(self.location, name))

    def locked(self) -> "BaseFileLock":
        """Held for a moment, to start a run, to publish, to pin, and to choose what to prune."""
        return lock_on(Path(self.location, ".lock"))

    def write(self, name: str, content: bytes) -> None:
        with replacing(Path(self.location, name)) as file:
            file.write_bytes(content)

    @contextmanager
    def working_folder(self, name: str) -> Iterator[Path]:
        folder = Path(self.location, name)
        running = lock_on(folder / RUNNING)
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            # Prune must never see the folder without its lock.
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

    def take(self, file: Path, name: str) -> None:
        """It was written in its place."""

    def settle(self, name: str) -> None:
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
                with replacing_durably(Path(self.location, MANIFEST)) as file:
                    file.write_bytes(content)


class BucketOutput(Output):
    """An object is whole and durable once it is put. A conditional put stands in for the lock."""

    def at(self, name: str) -> str:
        return joined(self.location, name)

    def write(self, name: str, content: bytes) -> None:
        with s3(self.location) as files:
            files.pipe_file(self.at(name), content)

    @contextmanager
    def working_folder(self, name: str) -> Iterator[Path]:
        try:
            with s3(self.location) as files:
                files.call_s3("head_bucket", Bucket=files.split_path(self.location)[0])
        except FileNotFoundError:
            raise InputError(f"output {quoted(self.location)}: there is no such bucket. Create it first.") from None
        with tempfile.TemporaryDirectory(prefix="featsift-") as folder:
            yield Path(folder)

    def take(self, file: Path, name: str) -> None:
        with s3(self.location) as files:
            files.put_file(str(file), self.at(name))

    def settle(self, name: str) -> None:
        """Each object was, as it was put."""

    def discard(self, name: str) -> None:
        with suppress(OSError, InputError), s3(self.location) as files:
            for key in files.find(self.at(name)):
                files.rm_file(key)

    def swap(self, decide: Decision) -> None:
        url = self.at(MANIFEST)
        with s3(url) as files:
            for _ in range(MOST_SWAPS):
                # The tag is read before the content, so a change in between fails the put.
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
                    answer = getattr(error.__cause__, "response", {}).get("ResponseMetadata", {})
                    if answer.get("HTTPStatusCode") not in (409, 412):
                        raise
        raise OSError(f"{quoted(url)} changed {MOST_SWAPS} times while this run tried to publish. Run again.")
