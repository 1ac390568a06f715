"""One run's folder, while it is being written."""

import hashlib
import posixpath
import secrets
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import UTC, datetime

import polars as pl

from featsift.schemas.manifest import Artifact, Manifest, as_bytes, located
from featsift.store.artifacts import rebased
from featsift.store.files import replacing, write_batches, write_file
from featsift.store.output import MANIFEST, RUNS, Output

RUN_ID = r"\d{8}T\d{12}Z-[0-9a-f]{4}"


def new_run_id(started: datetime) -> str:
    """Run ids sort by starting time."""
    return f"{started.astimezone(UTC):%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(2)}"


class RunFolder:
    """Every `name` is a path relative to the run folder."""

    def __init__(self, output: Output, run_id: str) -> None:
        self._output, self._name = output, f"{RUNS}/{run_id}"
        self._held = ExitStack()
        self.path = self._held.enter_context(output.working_folder(self._name))  # always on a disk
        self.scratch = self.path / ".scratch"

    def at(self, name: str) -> str:
        """The path or URL at which users find the file."""
        return self._output.at(f"{self._name}/{name}")

    def write_table(self, name: str, table: pl.DataFrame | Iterable[pl.DataFrame]) -> Artifact:
        """The table may come in batches, of which there is at least one."""
        with replacing(self.path / name) as file:
            write_batches(file, [table] if isinstance(table, pl.DataFrame) else table)
        return self._as_artifact(name)

    def write_bytes(self, name: str, content: bytes) -> Artifact:
        write_file(self.path / name, content)
        return self._as_artifact(name)

    def write_manifest(self, manifest: Manifest, task: str = ".") -> Manifest:
        """Write into a task's folder or, by default, into the run folder. The latter marks the run as finished."""
        name = posixpath.normpath(f"{task}/{MANIFEST}")
        moved = rebased(manifest, posixpath.relpath(".", task))
        if name == MANIFEST:
            self._output.flush(self._name)
        write_file(self.path / name, as_bytes(moved), durably=name == MANIFEST)
        self._output.upload(self.path / name, f"{self._name}/{name}")
        return located(moved, self.at(name))

    def close(self, keep: bool) -> None:
        with self._held:
            shutil.rmtree(self.scratch, ignore_errors=True)
            if not keep:
                self._output.discard(self._name)

    def _as_artifact(self, name: str) -> Artifact:
        self._output.upload(self.path / name, f"{self._name}/{name}")
        with (self.path / name).open("rb") as file:
            return Artifact(path=name, sha256=hashlib.file_digest(file, "sha256").hexdigest())
