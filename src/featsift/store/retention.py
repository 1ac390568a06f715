"""Which runs `prune` keeps, on a disk and in S3 alike."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from featsift.errors import InputError
from featsift.schemas.manifest import parse_manifest
from featsift.store.artifacts import every_artifact
from featsift.store.output import MANIFEST, Output

PIN = "pinned"


@dataclass(frozen=True)
class StoredRun:
    run_id: str
    in_progress: bool
    finished: bool
    pinned: bool


@dataclass
class Pruned:
    """Run ids, each with the reason."""

    removed: dict[str, str] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)


def sort_runs(runs: Iterable[StoredRun], keep: int, published: set[str]) -> Pruned:
    found, newer = Pruned(), 0
    for run in sorted(runs, key=lambda run: run.run_id, reverse=True):
        reasons = {
            "published": run.run_id in published,
            "pinned": run.pinned,
            "in progress": run.in_progress,
            "recent": run.finished and newer < keep,
        }
        newer += run.finished
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            found.kept[run.run_id] = reason
        else:
            found.removed[run.run_id] = "old" if run.finished else "abandoned"
    return found


def published_runs(output: Output) -> set[str]:
    """The published run, and any folder that its manifest points into."""
    if (content := output.read(MANIFEST)) is None:
        return set()
    try:
        published = parse_manifest(content, output.at(MANIFEST))
    except InputError as error:
        raise InputError(
            f"{error}\nWithout it prune cannot tell which run is published, so nothing was removed. "
            "Run again or use `featsift publish` first."
        ) from None
    return {published.run_id, *(part for artifact in every_artifact(published) for part in artifact.path.split("/"))}
