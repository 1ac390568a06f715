"""Remove old and abandoned runs, and pin those that must stay."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from featsift.errors import InputError, quoted
from featsift.schemas.manifest import Manifest, read_manifest
from featsift.store.artifacts import every_artifact
from featsift.store.files import DRAFT, sync
from featsift.store.output import CACHE, JOURNALS, MANIFEST, RUNNING, RUNS, DiskOutput, Output, lock_on, open_output
from featsift.store.publish_log import LOG
from featsift.store.published import home_of
from featsift.store.run_folder import RUN_ID
from featsift.store.step_cache import KEY, run_behind

PIN = "pinned"
PRUNED_SUFFIX = ".pruned"


@dataclass
class Pruned:
    """Run ids, each with the reason."""

    removed: dict[str, str] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)


def pin(manifest: Manifest, pinned: bool) -> None:
    output = _on_disk(home_of(manifest), "pin")
    folder = Path(output.location, RUNS, manifest.run_id)
    if not folder.is_dir():
        raise InputError(f"run {quoted(manifest.run_id)} has no folder in {quoted(folder.parent)}. Choose another.")
    with output.locked():
        if pinned:
            (folder / PIN).touch()
        else:
            (folder / PIN).unlink(missing_ok=True)
        sync(folder)


def prune(location: str, keep: int) -> Pruned:
    """Spare the newest `keep` finished runs, and any that is published, pinned or in progress."""
    output = _on_disk(open_output(location), "prune")
    home, runs = Path(location), Path(location, RUNS)
    if keep < 0:
        raise InputError(f"--keep is {keep}, and should be 0 or more.")
    if runs.is_symlink():
        raise InputError(f"{quoted(runs)} is a link, and prune follows none. Prune the output that it leads into.")
    if not runs.is_dir() or not (
        (home / ".lock").exists() or any(re.fullmatch(RUN_ID, entry.name) for entry in runs.iterdir())
    ):
        raise InputError(f"{quoted(location)} is not a featsift output folder. Give the spec's `output`.")
    with output.locked():
        found = _sort_runs(runs, keep, _published_runs(home))
        # One rename takes a run away whole, so a prune that is killed leaves no half of one.
        for run_id in found.removed:
            with suppress(FileNotFoundError):  # A failed run removes its own folder.
                (runs / run_id).rename(runs / f".{run_id}{PRUNED_SUFFIX}")
        _tidy(home, found)
    for folder in runs.iterdir():
        if re.fullmatch(rf"\.{RUN_ID}\{PRUNED_SUFFIX}", folder.name) and not folder.is_symlink():
            with suppress(FileNotFoundError):  # Another prune is removing it too, and will finish.
                shutil.rmtree(folder)
    return found


def _on_disk(output: Output, command: str) -> DiskOutput:
    if not isinstance(output, DiskOutput):
        raise InputError(
            f"{command} needs an output folder on a disk, and {quoted(output.location)} is in S3, where a run in "
            "progress cannot be told from an abandoned one. Remove old runs there with your S3 tools."
        )
    return output


def _published_runs(home: Path) -> set[str]:
    if not (home / MANIFEST).exists():
        return set()
    try:
        published = read_manifest(home / MANIFEST)
    except InputError as error:
        raise InputError(
            f"{error}\nWithout it prune cannot tell which run is published, so nothing was removed. "
            "Run again or use `featsift publish` first."
        ) from None
    return {published.run_id, *(part for artifact in every_artifact(published) for part in artifact.path.split("/"))}


def _sort_runs(runs: Path, keep: int, published: set[str]) -> Pruned:
    found, newer = Pruned(), 0
    for folder in sorted(filter(_is_run_folder, runs.iterdir()), reverse=True):
        # The order matters: checked the other way round, a run that ends in between would look abandoned.
        running, finished = _is_running(folder), (folder / MANIFEST).exists()
        reasons = {
            "published": folder.name in published,
            "pinned": (folder / PIN).exists(),
            "in progress": running,
            "recent": finished and newer < keep,
        }
        newer += finished
        if reason := next((reason for reason, holds in reasons.items() if holds), None):
            found.kept[folder.name] = reason
        else:
            found.removed[folder.name] = "old" if finished else "abandoned"
    return found


def _is_run_folder(folder: Path) -> bool:
    if not re.fullmatch(RUN_ID, folder.name) or folder.is_symlink():
        return False
    try:
        names = {entry.name for entry in folder.iterdir()}
    except (FileNotFoundError, NotADirectoryError):
        return False
    return not names or not names.isdisjoint({MANIFEST, RUNNING, "00-load"})


def _is_running(folder: Path) -> bool:
    if not (folder / RUNNING).exists():
        return False
    try:
        with lock_on(folder / RUNNING).acquire(blocking=False):
            return False
    except TimeoutError:
        return True


def _tidy(home: Path, found: Pruned) -> None:
    """Remove the cache entries of runs that are gone, and what killed runs left outside their folders."""
    stale = [file for file in _files(home / CACHE, KEY) if run_behind(file.read_bytes()) not in found.kept]
    if not any(_is_running(home / RUNS / run_id) for run_id in found.kept):
        stale += [*_files(home, DRAFT), *_files(home / CACHE, DRAFT), *_files(home / JOURNALS, KEY)]
        stale += _files(home / LOG, DRAFT)
    for file in stale:
        file.unlink(missing_ok=True)


def _files(folder: Path, pattern: str) -> list[Path]:
    entries = [] if folder.is_symlink() else folder.glob("*")
    return [file for file in entries if re.fullmatch(pattern, file.name) and file.is_file()]
