"""On a real cluster of two worker processes."""

import json
import os
import pickle
import signal
import socket
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import psutil
import pytest
from buckets import Bucket, moto_server
from distributed import Client, WorkerPlugin
from polars.testing import assert_frame_equal
from support import artifact, dataset, messy

import featsift
from featsift.dataset.design import least_squares
from featsift.dataset.streamed.rows import StreamedRows
from featsift.execution.dask_setup import on_dask
from featsift.execution.dask_start import local_cluster
from featsift.execution.parallel import each, threads
from featsift.execution.serialisation import CannotTravel
from featsift.models.solvers import passes, row_problem
from featsift.reading.table import ParquetTable
from featsift.validation import streaming

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dask")]

STEPS = {
    # Ridge sends its folds to the workers, and `logistic` its passes over the rows.
    "regression": [{"method": "variance"}, {"method": "correlation"}, {"method": "ridge", "k": 5}, {"method": "lasso"}],
    "classification": [
        {"method": "variance"},
        {"method": "pca", "components": 4, "standardize": True},
        {"method": "logistic"},
    ],
}


@pytest.fixture(scope="module")
def client():
    budget = threads()
    with local_cluster(2) as address, Client(address, set_as_default=False) as client:
        assert threads() == budget
        assert set(client.run(threads).values()) == {max(budget // 2, 1)}
        yield client
    assert threads() == budget


@pytest.fixture
def streamed(monkeypatch):
    """The solver treats a table of 3,000 rows as it would a long one."""
    monkeypatch.setattr(row_problem, "FEWEST_ROWS_TO_SAMPLE", 500)
    monkeypatch.setattr(row_problem, "MOST_HELD_VALUES", 0)


def select(folder, task, **spec):
    messy(task, rows=3000).write_parquet(folder / "table.parquet", row_group_size=700)
    # An output of its own, so that no step is reused.
    output = folder / ("spread" if "dask" in spec else "local")
    return featsift.run(
        {"input": folder / "table.parquet", "output": output, "target": "y", "steps": STEPS[task]} | spec
    )


def assert_same(spread, local):
    assert (spread.selected, spread.outputs) == (local.selected, local.outputs)
    for index in range(len(local.steps)):
        one, other = (artifact(manifest, "scores", index) for manifest in (spread, local))
        assert one["feature", "kept"].equals(other["feature", "kept"])
        np.testing.assert_allclose(one["score"], other["score"], rtol=1e-6, atol=1e-9)


def watch(client, log, kill_at=None):
    """Each worker notes the pieces that it begins. The first to begin its `kill_at`th is killed."""

    class Watcher(WorkerPlugin):
        name = "watcher"

        def transition(self, key, start, finish, **_):
            if finish == "executing" and key.startswith("run_piece"):
                with log.open("a") as file:
                    print(os.getpid(), file=file)
                if log.read_text().split().count(str(os.getpid())) == kill_at:
                    try:
                        log.with_suffix(".killed").touch(exist_ok=False)
                    except FileExistsError:
                        return
                    os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2, timeout=120)
    client.register_plugin(Watcher())


@pytest.mark.parametrize("task", STEPS)
def test_the_selection_equals_the_local_one(client, tmp_path, task, streamed, monkeypatch):
    local = select(tmp_path, task)
    # The workers are other processes, so this breaks only a pass that the leader makes by itself.
    monkeypatch.setattr(passes.Chunk, "sums", None)
    watch(client, tmp_path / "pieces")
    assert_same(select(tmp_path, task, dask=client.scheduler.address), local)
    pieces = (tmp_path / "pieces").read_text().split()
    assert len(set(pieces)) == 2
    assert len(pieces) >= 2 + 5, "two partitions, and then the folds or the passes"


@pytest.mark.parametrize(
    ("task", "kill_at"),
    [("regression", 2), ("classification", 10)],
    ids=["in the statistics", "in the solver's passes"],
)
def test_a_worker_killed_midway_changes_nothing(client, tmp_path, task, kill_at, streamed):
    watch(client, tmp_path / "pieces", kill_at)
    assert_same(select(tmp_path, task, dask=client.scheduler.address), select(tmp_path, task))
    assert (tmp_path / "pieces.killed").exists()


@pytest.mark.parametrize("task", STEPS)
def test_the_leader_reads_no_rows_of_a_long_table_but_samples(client, tmp_path, task, streamed, monkeypatch):
    monkeypatch.setattr(streaming, "MOST_HELD_ROWS", 500)
    rules = {"columns": {"count": {"max": 5}}, "on_failure": "quarantine"}
    local = select(tmp_path, task, validation=rules)
    monkeypatch.setattr(StreamedRows, "held", property(lambda _: pytest.fail("the leader holds all rows")))
    spread = select(tmp_path, task, validation=rules, dask=client.scheduler.address)
    assert_same(spread, local)
    assert spread.input.fingerprint == local.input.fingerprint
    assert artifact(local, "failures").height > 0
    for name in "failures", "quarantine", "features":
        assert_frame_equal(artifact(spread, name), artifact(local, name), abs_tol=1e-6)


def test_apply_on_workers_writes_the_same_rows_and_checks(client, tmp_path, cli):
    select(tmp_path, "classification")
    messy("classification", 3000, seed=1).with_columns(pl.col("strong") + 2).write_parquet(
        "new.parquet", row_group_size=700
    )
    watch(client, tmp_path / "pieces")
    for name, flags in ("here", []), ("there", ["--dask", client.scheduler.address]):
        assert (
            cli("apply", "local", "new.parquet", "--output", f"{name}.parquet", "--checks", f"{name}.json", *flags)[0]
            == 0
        )
    assert len((tmp_path / "pieces").read_text().split()) >= 5
    assert_frame_equal(pl.read_parquet("there.parquet"), pl.read_parquet("here.parquet"))
    here, there = (json.loads((tmp_path / f"{name}.json").read_text()) for name in ("here", "there"))
    assert here == there and here["warnings"]


def test_workers_read_parquet_straight_from_a_bucket(tmp_path):
    local = select(tmp_path, "regression")
    with moto_server(tmp_path) as s3:
        url = Bucket(s3).put("table.parquet", (tmp_path / "table.parquet").read_bytes())
        s3.refusing.append(
            lambda request: request.method == "GET" and request.path.endswith(".parquet") and not request.range
        )
        # Workers that start now take the mock's address from the environment.
        assert_same(select(tmp_path, "regression", input=url, dask=2), local)


def test_the_cluster_listens_on_loopback(client):
    client.wait_for_workers(2, timeout=120)
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [link for process in processes for link in process.net_connections() if link.status == "LISTEN"]
    assert {link.laddr.ip for link in listening} == {"127.0.0.1"}


@pytest.fixture
def stored(tmp_path):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(5000, 41)), schema=[*map(str, range(40)), "y"])
    frame.write_parquet(tmp_path / "table.parquet")
    return replace(dataset(frame), table=ParquetTable([tmp_path / "table.parquet"]))


def test_statistics_travel_and_rows_do_not(stored, tmp_path):
    expected, rows = least_squares(stored, True).xy, stored.matrix
    content = pickle.dumps(stored)
    assert len(content) < rows.nbytes / 4
    (tmp_path / "table.parquet").unlink()
    np.testing.assert_array_equal(least_squares(pickle.loads(content), True).xy, expected)
    with pytest.raises(CannotTravel):
        dataset(messy("regression")).table.files_read()


def test_what_cannot_travel_runs_here(client, stored, tmp_path):
    watch(client, tmp_path / "pieces")
    in_memory = dataset(messy("regression"))
    with on_dask(client.scheduler.address):
        assert each(lambda item: (stored.seed, os.getpid()), [0, 1], "") == [(0, os.getpid())] * 2
        assert each(partial(getattr, in_memory), ["seed", "keep"], "") == [0, frozenset()]
        assert not (tmp_path / "pieces").exists()
        assert each(partial(getattr, stored), ["seed", "keep"], "") == [0, frozenset()]
        assert (tmp_path / "pieces").exists()


def test_a_workers_complaint_comes_back_as_it_is(client, stored):
    with on_dask(client.scheduler.address), pytest.raises(featsift.InputError, match="cannot hold out"):
        each(partial(getattr, stored.subset(np.array([0]))), ["splits", "splits"], "")


def test_a_file_that_workers_cannot_see_is_named(client, stored, tmp_path):
    (tmp_path / "table.parquet").unlink()
    with on_dask(client.scheduler.address), pytest.raises(featsift.InputError, match="cannot see"):
        each(partial(getattr, stored), ["seed", "seed"], "")


def test_an_unreachable_scheduler_is_named(tmp_path):
    import dask

    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ConnectionError, match="cannot be reached"):
            select(tmp_path, "regression", dask=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_without_the_extra_the_fix_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(featsift.InputError, match=r"featsift\[dask\]"):
        select(tmp_path, "regression", dask=2)
