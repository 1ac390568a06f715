"""The files that a manifest names, wherever it is kept."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import polars as pl

from featsift.errors import InputError, printable, quoted
from featsift.remote import is_remote, joined, opened
from featsift.schemas.manifest import Artifact, Manifest, location_of


def every_artifact(manifest: Manifest) -> list[Artifact]:
    return [*manifest.artifacts.values(), *(one for step in manifest.steps for one in step.artifacts.values())]


def location_of_artifact(manifest: Manifest, artifact: Artifact) -> str:
    """The artifact's path or URL. Anyone can edit a manifest, so its paths may not lead out of the run's folder."""
    path = posixpath.normpath(artifact.path)
    # Only a task's manifest, which has no features yet, lies a level down in its run's folder.
    inner = path if "features" in manifest.artifacts else path.removeprefix("../")
    if inner.split("/")[0] in ("", "..") or any(char in path for char in "\0\\:"):
        raise InputError(f"{quoted(artifact.path)} is not a path within the run's folder.")
    location = location_of(manifest)
    return joined(location, "..", path) if is_remote(location) else str(Path(location).parent / path)


@contextmanager
def reading(manifest: Manifest, artifact: Artifact) -> Iterator[IO[bytes]]:
    location = location_of_artifact(manifest, artifact)
    # Opening a pipe would wait for ever.
    if not is_remote(location) and not Path(location).is_file():
        raise InputError(f"{quoted(location)} is missing.")
    try:
        with opened(location) as stream:
            yield stream
    except FileNotFoundError:
        raise InputError(f"{quoted(location)} is missing.") from None
    except (PermissionError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{quoted(location)} cannot be read: {printable(str(error))}.") from None


def read_table(manifest: Manifest, artifact: Artifact) -> pl.DataFrame:
    """Raises `InputError` where the file is missing or is not Parquet."""
    with reading(manifest, artifact) as stream:
        return pl.read_parquet(stream)


def rebased(manifest: Manifest, prefix: str) -> Manifest:
    """A copy to save in another folder. `prefix`, the path from there to here, is put before each artifact's path."""

    def moved(artifacts: dict[str, Artifact]) -> dict[str, Artifact]:
        return {
            name: artifact.model_copy(update={"path": posixpath.normpath(posixpath.join(prefix, artifact.path))})
            for name, artifact in artifacts.items()
        }

    steps = [step.model_copy(update={"artifacts": moved(step.artifacts)}) for step in manifest.steps]
    return manifest.model_copy(update={"steps": steps, "artifacts": moved(manifest.artifacts)})
