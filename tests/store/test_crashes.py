"""Real processes: killed, short of room, and side by side."""

import errno
import os
from pathlib import Path

import polars as pl
import pytest

import featsift
from featsift.store import files
from featsift.store.prune import prune
from featsift.store.verify import verify


def killed_copies(job, *command):
    process = job.start("killed.py", job.out, *command)
    _, errors = process.communicate()
    assert process.returncode == 0, errors
    return sorted(job.home.glob("out-*"), key=lambda copy: int(copy.name[4:]))


@pytest.mark.slow
def test_a_run_killed_at_any_point_leaves_a_whole_manifest_and_a_usable_output(job):
    job.run(2, seed=1)
    copies = killed_copies(job, "run", job.spec, "--direct", "--output", "OUT", "--set", "steps.pearson.k=3")
    assert len(copies) > 20
    sizes, reused = [], set()
    for copy in copies:
        published = featsift.read_manifest(copy)
        verify(published)
        sizes.append(len(published.selected))
        again = job.run(3, output=str(copy))
        assert again.selected == ["x00", "x01", "x02"]
        reused.add(tuple(step.cached for step in again.steps))
        prune(str(copy), 0)
        assert [folder.name for folder in (copy / "runs").iterdir()] == [again.run_id]
        assert not list(copy.rglob("*.draft"))
        verify(featsift.read_manifest(copy))
    assert sizes == sorted(sizes) and set(sizes) == {2, 3}
    assert reused == {(False, False), (True, False), (True, True)}


@pytest.mark.slow
def test_a_prune_killed_at_any_point_leaves_no_half_of_a_run(job):
    job.run(1)
    newest = job.run(2)
    copies = killed_copies(job, "prune", "OUT", "--keep", 1)
    assert len(copies) > 15
    for copy in copies:
        for folder in [copy, *(copy / "runs").glob("2*")]:
            verify(featsift.read_manifest(folder))
        prune(str(copy), 1)
        assert [folder.name for folder in (copy / "runs").iterdir()] == [newest.run_id]


@pytest.mark.slow
def test_of_four_runs_at_once_the_newest_is_published_and_prune_spares_them_all(job):
    runs = [job.start("paused.py", "run", job.spec, "--direct", "--set", f"steps.pearson.k={k}") for k in (1, 2, 3, 4)]
    ids = [process.stdout.readline().split()[1] for process in runs]
    assert prune(str(job.out), 0).kept == dict.fromkeys(ids, "in progress")
    for process in runs:
        print(file=process.stdin, flush=True)
    while any(process.poll() is None for process in runs):
        prune(str(job.out), 4)
        if (job.out / "manifest.json").exists():
            verify(job.published)
    assert [process.returncode for process in runs] == [0] * 4
    assert job.published.run_id == max(ids)
    assert job.run_ids == sorted(ids)


@pytest.mark.slow
def test_an_overtaken_run_says_so_and_a_killed_one_is_abandoned(job):
    slow, doomed = (job.start("paused.py", "run", job.spec, "--direct") for _ in range(2))
    slow_id, doomed_id = (process.stdout.readline().split()[1] for process in (slow, doomed))
    newer = job.run(3)
    doomed.kill()
    doomed.wait()
    assert prune(str(job.out), 5).removed == {doomed_id: "abandoned"}
    said, _ = slow.communicate("\n")
    assert slow.returncode == 0
    assert f"not published: overtaken by the newer run {newer.run_id}" in said
    assert job.published.run_id == newer.run_id
    verify(featsift.read_manifest(job.out / "runs" / slow_id))


@pytest.mark.slow
@pytest.mark.parametrize(("name", "room"), [("data.parquet", 500), ("data.parquet", 9000), ("data.csv", 9000)])
def test_without_room_a_run_says_so_and_the_old_manifest_stays(job, name, room):
    job.frame.write_csv(job.home / "data.csv")
    old = job.run(1)
    process = job.start("cramped.py", room, "run", job.spec, "--direct", "--set", f"input={name}")
    _, errors = process.communicate()
    assert process.returncode == 1
    assert "Make room" in errors and "Traceback" not in errors
    assert job.published.run_id == old.run_id
    verify(job.published)


@pytest.mark.slow
def test_publishing_can_be_retried_wherever_the_disk_fills(job, monkeypatch):
    old, fsync = job.run(1), os.fsync
    for point in range(1, 100):
        run, calls = job.fitted(2), []

        def failing(handle, calls=calls, point=point):
            calls.append(handle)
            if len(calls) == point:
                raise OSError(errno.ENOSPC, "No space left on device")
            fsync(handle)

        monkeypatch.setattr(os, "fsync", failing)
        try:
            run.publish()
            break
        except OSError:
            assert job.published.run_id in (old.run_id, run.run_id)
            verify(job.published)
        old = run.publish()
        assert run.was_published and job.published.run_id == run.run_id
        verify(job.published)
    assert 10 < point < 99


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_polars_is_an_os_error():
    with pytest.raises(OSError, match="No space left"), files.needing_room("table"):
        files.write_batches(Path("/dev/full"), [pl.DataFrame({"a": range(10_000)})])


def test_every_file_is_on_the_disk_before_the_manifest_that_names_it(job, monkeypatch):
    synced, unsynced_at, replace = set(), {}, Path.replace
    monkeypatch.setattr(os, "fsync", lambda handle: synced.add(os.fstat(handle).st_ino))

    def noting(draft, path):
        held = [draft, job.out, *(one for one in (job.out / "runs").rglob("*") if not one.name.startswith("."))]
        unsynced_at[path] = [one for one in held if one.stat().st_ino not in synced]
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", noting)
    folder = job.folder(job.run())
    entry = job.out / f"log/{folder.name}.json"
    assert list(unsynced_at)[-3:] == [folder / "manifest.json", job.out / "manifest.json", entry]
    assert unsynced_at[folder / "manifest.json"] == unsynced_at[job.out / "manifest.json"] == unsynced_at[entry] == []
