"""One run's folder, while it is being written."""

import hashlib
import posixpath
import secrets
import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import polars as pl

from featsift.errors import InputError, quoted
from featsift.schemas.manifest import Artifact, Manifest, located
from featsift.store.files import replacing, write_batches


def new_run_id(started: datetime) -> str:
    """Sorts by starting time."""
    return f"{started.astimezone(UTC):%Y%m%dT%H%M%S%fZ}-{secrets.token_hex(2)}"


class RunFolder:
    def __init__(self, output: str, run_id: str) -> None:
        self.output = Path(output)
        self.path = self.output / "runs" / run_id
        self.scratch = self.path / ".scratch"
        try:
            self.path.mkdir(parents=True)
        except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
            raise InputError(f"output {quoted(output)} cannot be written: {error.strerror}. Name another.") from None

    def write_table(self, name: str, table: pl.DataFrame | Iterable[pl.DataFrame]) -> Artifact:
        """`name` starts at the run folder. The table may come in batches, of which there is at least one."""
        with replacing(self.path / name) as file:
            write_batches(file, [table] if isinstance(table, pl.DataFrame) else table)
        return self.artifact(name)

    def artifact(self, name: str) -> Artifact:
        with (self.path / name).open("rb") as file:
            return Artifact(path=name, sha256=hashlib.file_digest(file, "sha256").hexdigest())

    def write_manifest(self, manifest: Manifest, task: str = ".") -> Manifest:
        """Into the run folder, or a task's folder within it."""
        return save_manifest(rebased(manifest, posixpath.relpath(".", task)), self.path / task / "manifest.json")

    def publish(self, manifest: Manifest) -> Manifest:
        return save_manifest(rebased(manifest, f"runs/{manifest.run_id}"), self.output / "manifest.json")

    def close(self, keep: bool) -> None:
        shutil.rmtree(self.scratch if keep else self.path, ignore_errors=True)


def rebased(manifest: Manifest, prefix: str) -> Manifest:
    """The manifest as it reads from another folder, from which `prefix` leads to its present one."""

    def moved(artifacts: dict[str, Artifact]) -> dict[str, Artifact]:
        return {
            name: artifact.model_copy(update={"path": posixpath.normpath(posixpath.join(prefix, artifact.path))})
            for name, artifact in artifacts.items()
        }

    steps = [step.model_copy(update={"artifacts": moved(step.artifacts)}) for step in manifest.steps]
    return manifest.model_copy(update={"steps": steps, "artifacts": moved(manifest.artifacts)})


def save_manifest(manifest: Manifest, path: Path) -> Manifest:
    with replacing(path) as file:
        file.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return located(manifest, path)
