"""The published manifest: read it, decide whether a run may replace it, and replace it by hand."""

import posixpath
from datetime import UTC, datetime

from featsift.errors import InputError, quoted
from featsift.remote import joined
from featsift.schemas.manifest import Manifest, as_bytes, located, location_of, parse_manifest, read_manifest
from featsift.store.artifacts import rebased
from featsift.store.output import MANIFEST, RUNS, Output, open_output
from featsift.store.verify import verify


def parse_published(output: Output, content: bytes | None) -> Manifest | None:
    """None where nothing is published, or what is there cannot be read."""
    if content is None:
        return None
    try:
        return located(parse_manifest(content, output.at(MANIFEST)), output.at(MANIFEST))
    except InputError:
        return None


def successor(output: Output, current: bytes | None, manifest: Manifest, rolled_back: str | None = None) -> bytes:
    """The bytes to publish for this run. If the current manifest is unreadable, a copy of it is saved first."""
    if current is not None and parse_published(output, current) is None:
        output.write(f"{MANIFEST}.before-{manifest.run_id}", current)
    return as_bytes(rebased(manifest, f"{RUNS}/{manifest.run_id}").model_copy(update={"rolled_back": rolled_back}))


def overtakes(published: Manifest, manifest: Manifest, at_start: Manifest | None) -> bool:
    """Whether publishing this run would replace a newer selection with an older one, or undo a roll-back."""
    if published.rolled_back not in (None, at_start and at_start.rolled_back):
        return True
    dates = published.input.date, manifest.input.date
    if dates[0] and dates[1] and dates[0] != dates[1]:
        return dates[0] > dates[1]
    # What was there when the run began is older than the run, whatever the clocks said.
    return published.run_id > manifest.run_id and (at_start is None or at_start.run_id != published.run_id)


def home_of(manifest: Manifest) -> Output:
    """The output folder that holds this manifest's run. The manifest may be the published one or a task's."""
    here, run = joined(location_of(manifest), ".."), f"/{RUNS}/{manifest.run_id}"
    if "/" not in manifest.run_id and not manifest.run_id.startswith("."):
        if posixpath.dirname(getattr(manifest.artifacts.get("features"), "path", "")) == run[1:]:
            return open_output(here)
        for folder in here, joined(here, ".."):
            if folder.endswith(run):
                return open_output(folder.removesuffix(run) or "/")
    raise InputError(
        f"manifest {quoted(location_of(manifest))} is not in its run's folder, OUTPUT{run}. Move the folder there."
    )


def publish_by_hand(given: Manifest) -> tuple[Manifest, Manifest | None]:
    """Publish a run whatever the gates said. Returns its own manifest, and the one that was published before."""
    output = home_of(given)
    own = f"{RUNS}/{given.run_id}/{MANIFEST}"
    if "features" not in given.artifacts:
        raise InputError(
            f"manifest {quoted(location_of(given))} is a task's, and only a finished run can be published. "
            f"Give the run's own, {quoted(output.at(own))}."
        )
    manifest = read_manifest(output.at(own))
    verify(manifest)
    before: Manifest | None = None

    def decide(current: bytes | None) -> bytes:
        nonlocal before
        if output.read(own) is None:
            raise InputError(f"run {quoted(given.run_id)} was pruned just now. Choose another.")
        before = parse_published(output, current)
        going_back = before is not None and before.run_id > manifest.run_id
        rolled_back = datetime.now(UTC).isoformat() if going_back else before.rolled_back if before else None
        return successor(output, current, manifest, rolled_back)

    output.swap(decide)
    return manifest, before
