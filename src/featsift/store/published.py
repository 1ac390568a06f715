"""The published manifest: read it, decide whether a run may replace it, and replace it by hand."""

import posixpath
from datetime import UTC, datetime

from featsift.errors import InputError, quoted
from featsift.findings import questions
from featsift.remote import joined
from featsift.schemas.manifest import Manifest, as_bytes, located, location_of, parse_manifest, read_manifest
from featsift.store.artifacts import rebased
from featsift.store.output import MANIFEST, RUNS, Output, open_output
from featsift.store.publish_log import LogEntry, PublishKind, append
from featsift.store.verify import verify


def parse_published(output: Output, content: bytes | None, name: str = MANIFEST) -> Manifest | None:
    """The published manifest, or the one called `name`. None where there is none, or it cannot be read."""
    if content is None:
        return None
    try:
        return located(parse_manifest(content, output.at(name)), output.at(name))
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


def publish_by_hand(given: Manifest, overriding: bool, reason: str | None) -> tuple[Manifest, LogEntry]:
    """Publish a run whatever the gates said. Returns its own manifest, and the log's entry.

    `overriding` says that the run has never been published.
    """
    output = home_of(given)
    own = f"{RUNS}/{given.run_id}/{MANIFEST}"
    if questions(given.warnings):
        raise InputError(f"run {quoted(given.run_id)} was held by a question, and selected nothing. Answer it first.")
    if "features" not in given.artifacts:
        raise InputError(
            f"manifest {quoted(location_of(given))} is a task's, and only a finished run can be published. "
            f"Give the run's own, {quoted(output.at(own))}."
        )
    manifest = read_manifest(output.at(own))
    verify(manifest)
    attempts: list[LogEntry] = []

    def decide(current: bytes | None) -> bytes:
        if output.read(own) is None:
            raise InputError(f"run {quoted(given.run_id)} was pruned just now. Choose another.")
        before = parse_published(output, current)
        going_back = before is not None and before.run_id > manifest.run_id
        rolled_back = datetime.now(UTC).isoformat() if going_back else before.rolled_back if before else None
        kind: PublishKind = "override" if overriding else "rollback" if going_back else "publish"
        replaced = before.run_id if before else None
        attempts.append(LogEntry(kind=kind, run_id=manifest.run_id, replaced=replaced, by_hand=True, reason=reason))
        return successor(output, current, manifest, rolled_back)

    with output.publishing(f"{RUNS}/{given.run_id}"):
        output.swap(decide)
    append(output, attempts[-1])
    return manifest, attempts[-1]
