"""`pin` and `prune` for an output in S3, which has no locks.

Whoever pins or publishes a run first writes a mark into its folder, and then checks that its manifest is there. `prune`
does the reverse: it removes the manifest, and then looks for a mark. So at least one of the two sees the other.
"""

import re
from collections import defaultdict
from datetime import UTC, datetime, timedelta

from featsift.errors import InputError, quoted
from featsift.remote import SCHEME, Stored, objects_below, s3
from featsift.store.output import CACHE, MANIFEST, PUBLISHING, RUNS, BucketOutput
from featsift.store.publish_log import published_itself
from featsift.store.retention import PIN, Pruned, StoredRun, published_runs, sort_runs
from featsift.store.run_folder import RUN_ID
from featsift.store.status import STATUS
from featsift.store.step_cache import KEY, run_behind


def pin_in_bucket(output: BucketOutput, run_id: str, pinned: bool) -> None:
    folder = f"{RUNS}/{run_id}"
    if not pinned:
        output.remove(f"{folder}/{PIN}")
        return
    output.write(f"{folder}/{PIN}", b"")
    if output.read(f"{folder}/{MANIFEST}") is None:
        output.remove(f"{folder}/{PIN}")
        raise InputError(f"run {quoted(run_id)} is unfinished, or was pruned just now. Choose another.")


def prune_bucket(output: BucketOutput, keep: int, abandoned_after: timedelta) -> Pruned:
    folders: dict[str, dict[str, Stored]] = defaultdict(dict)
    for name, about in _listing(output, RUNS).items():
        run_id, _, inner = name.partition("/")
        if re.fullmatch(RUN_ID, run_id):
            folders[run_id][inner] = about
    ours = {run_id: files for run_id, files in folders.items() if any(map(_is_a_runs_file, files))}
    if not ours:
        raise InputError(f"{quoted(output.location)} is not a featsift output folder. Give the spec's `output`.")
    since = datetime.now(UTC) - abandoned_after
    runs = [
        StoredRun(run_id, _in_progress(output, run_id, files, since), MANIFEST in files, PIN in files)
        for run_id, files in ours.items()
    ]
    # Read last, so that a run which published itself meanwhile is seen either here or as in progress.
    found = sort_runs(runs, keep, published_runs(output))
    for run_id in list(found.removed):
        if reason := _remove(output, run_id, since):
            del found.removed[run_id]
            found.kept[run_id] = reason
    for key in _listing(output, CACHE):
        if re.fullmatch(KEY, key) and run_behind(output.read(f"{CACHE}/{key}") or b"") in found.removed:
            output.remove(f"{CACHE}/{key}")
    return found


def _listing(output: BucketOutput, folder: str) -> dict[str, Stored]:
    """By the path from that folder."""
    path = output.at(folder).removeprefix(SCHEME)
    with s3(output.location) as files:
        return {key.removeprefix(f"{path}/"): about for key, about in objects_below(files, path).items()}


def _is_a_runs_file(name: str) -> bool:
    return name in (MANIFEST, PUBLISHING) or name.startswith("00-load/")


def _in_progress(output: BucketOutput, run_id: str, files: dict[str, Stored], since: datetime) -> bool:
    """A run that has not recorded its end counts as in progress until it has been silent for long enough."""
    if max(about.modified for about in files.values()) < since:
        return False
    return not (MANIFEST in files and (STATUS in files or published_itself(output, run_id)))


def _remove(output: BucketOutput, run_id: str, since: datetime) -> str | None:
    """Remove a run, or give the reason why it has to stay after all."""
    folder = f"{RUNS}/{run_id}"
    manifest = output.read(f"{folder}/{MANIFEST}")
    output.remove(f"{folder}/{MANIFEST}")
    reason: str | None = "unknown"  # If the checks themselves fail, the manifest is put back too.
    try:
        files = _listing(output, folder)
        reasons = {
            "pinned": PIN in files,
            "being published": PUBLISHING in files and files[PUBLISHING].modified >= since,
            "published": run_id in published_runs(output),
        }
        reason = next((reason for reason, holds in reasons.items() if holds), None)
    finally:
        if reason and manifest is not None:
            output.write(f"{folder}/{MANIFEST}", manifest)
    if reason is None:
        # The files by which a run's folder is known go last, so that the next prune can finish one that was killed.
        for name in sorted(files, key=_is_a_runs_file):
            output.remove(f"{folder}/{name}")
    return reason
