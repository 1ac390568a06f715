"""Whether a manifest's files are all there, and are what the run wrote."""

import hashlib
from collections.abc import Iterator

import pyarrow
import pyarrow.parquet

from featsift.errors import InputError, listed, quoted
from featsift.schemas.manifest import Artifact, Manifest, location_of, read_manifest
from featsift.store.artifacts import every_artifact, location_of_artifact, reading, rebased
from featsift.store.output import MANIFEST, RUNS


def verify(manifest: Manifest) -> int:
    """Gives the number of files checked. Raises `InputError` with every fault."""
    artifacts = every_artifact(manifest)
    faults = [fault for artifact in artifacts for fault in _file_faults(manifest, artifact)]
    if not faults and "features" in manifest.artifacts:
        faults += _column_faults(manifest)
    if any(artifact.path.startswith(f"{RUNS}/") for artifact in artifacts):
        faults += _copy_faults(manifest)
    if faults:
        lines = "".join(f"  {fault}\n" for fault in faults)
        raise InputError(
            f"manifest {quoted(location_of(manifest))} fails verification:\n{lines}"
            "Run again, or roll back to a sound run with `featsift publish`."
        )
    return len(artifacts)


def _file_faults(manifest: Manifest, artifact: Artifact) -> Iterator[str]:
    digest = hashlib.sha256()
    try:
        with reading(manifest, artifact) as stream:
            while block := stream.read(1 << 22):
                digest.update(block)
    except InputError as error:
        yield str(error)
        return
    if digest.hexdigest() != artifact.sha256:
        yield f"{quoted(location_of_artifact(manifest, artifact))} has changed: its SHA-256 is not the recorded one."


def _column_faults(manifest: Manifest) -> Iterator[str]:
    with reading(manifest, manifest.artifacts["features"]) as stream:
        try:
            found = pyarrow.parquet.read_schema(stream).names
        except pyarrow.ArrowInvalid:
            yield "the features are not a Parquet file."
            return
    expected = [*manifest.carried, *manifest.outputs, *(manifest.target.columns if manifest.target else [])]
    if found != expected:
        yield f"the features hold {listed(found)}, but the manifest promises {listed(expected)}."


def _copy_faults(manifest: Manifest) -> Iterator[str]:
    """The published manifest has no recorded hash, so it is compared with the one in its run's folder."""
    folder = f"{RUNS}/{manifest.run_id}"
    try:
        own = rebased(
            read_manifest(location_of_artifact(manifest, Artifact(path=f"{folder}/{MANIFEST}", sha256=""))), folder
        )
    except InputError as error:
        yield str(error)
        return
    ours, theirs = (one.model_dump(mode="json", exclude={"rolled_back"}) for one in (manifest, own))
    if keys := [key for key in ours | theirs if ours.get(key) != theirs.get(key)]:
        yield f"it differs from its run's own manifest in {listed(keys)}."
