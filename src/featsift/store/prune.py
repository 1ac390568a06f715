"""Remove old and abandoned runs, and pin those that must stay."""

import re
import shutil
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from featsift.errors import InputError, quoted
from featsift.remote import is_remote
from featsift.schemas.manifest import Manifest
from featsift.store.files import DRAFT, sync
from featsift.store.output import (
    CACHE,
    JOURNALS,
    MANIFEST,
    RUNNING,
    RUNS,
    BucketOutput,
    DiskOutput,
    lock_on,
)
from featsift.store.prune_bucket import pin_in_bucket, prune_bucket
from featsift.store.publish_log import LOG
from featsift.store.published import home_of
from featsift.store.retention import PIN, Pruned, StoredRun, published_runs, sort_runs
from featsift.store.run_folder import RUN_ID
from featsift.store.step_cache import KEY, run_behind

ABANDONED_AFTER = timedelta(hours=24)
PRUNED_SUFFIX = ".pruned"


def pin(manifest: Manifest, pinned: bool) -> None:
    output = home_of(manifest)
    if isinstance(output, BucketOutput):
        pin_in_bucket(output, manifest.run_id, pinned)
        return
    assert isinstance(output, DiskOutput)
    folder = Path(output.location, RUNS, manifest.run_id)
    if not folder.is_dir():
        raise InputError(f"run {quoted(manifest.run_id)} has no folder in {quoted(folder.parent)}. Choose another.")
    with output.locked():
        if pinned:
            (folder / PIN).touch()
        else:
            (folder / PIN).unlink(missing_ok=True)
        sync(folder)


def prune(location: str, keep: int, abandoned_after: timedelta = ABANDONED_AFTER) -> Pruned:
    """Spare the newest `keep` finished runs, and any that is published, pinned or in progress.

    On a disk, a run in progress holds a lock. In S3 it is one that has written something within `abandoned_after`.
    """
    if keep < 0:
        raise InputError(f"--keep is {keep}, and should be 0 or more.")
    if is_remote(location):
        return prune_bucket(BucketOutput(location), keep, abandoned_after)
    output, home, runs = DiskOutput(location), Path(location), Path(location, RUNS)
    if runs.is_symlink():
        raise InputError(f"{quoted(runs)} is a link, and prune follows none. Prune the output that it leads into.")
    if not runs.is_dir() or not (
        (home / ".lock").exists() or any(re.fullmatch(RUN_ID, entry.name) for entry in runs.iterdir())
    ):
        raise InputError(f"{quoted(location)} is not a featsift output folder. Give the spec's `output`.")
    with output.locked():
        found = sort_runs(map(_stored, filter(_is_run_folder, runs.iterdir())), keep, published_runs(output))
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


def _stored(folder: Path) -> StoredRun:
    # The order matters: checked the other way round, a run that ends in between would look abandoned.
    running, finished = _is_running(folder), (folder / MANIFEST).exists()
    return StoredRun(folder.name, running, finished, (folder / PIN).exists())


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
