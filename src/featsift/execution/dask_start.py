"""Start or reach a Dask cluster. Importing this module needs the `dask` extra."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import dask
import distributed

from featsift.errors import quoted
from featsift.execution.dask_cluster import DaskCluster
from featsift.execution.parallel import spreading_over, threads

# Each of Dask's processes spends about 4% of a core on watching itself, for a dashboard that a local cluster lacks.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}


def _plain_client(address: str) -> Any:
    return distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]


@contextmanager
def on_cluster(setting: int | str, connect: Callable[[str], AbstractContextManager[Any]] | None) -> Iterator[None]:
    with ExitStack() as stack:
        # Dask logs every connection, which would fill the terminal. Silence it until the run ends.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        # Statistics go inside the graph on purpose: scattered data would be lost with its worker.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
        address = stack.enter_context(local_cluster(setting)) if isinstance(setting, int) else setting
        try:
            client = stack.enter_context(connect(address) if connect else _plain_client(address))
        except (OSError, ValueError, TypeError) as error:
            raise ConnectionError(
                f"dask: the scheduler at {quoted(address)} cannot be reached ({error}). Start it, or correct `dask`."
            ) from None
        stack.enter_context(spreading_over(DaskCluster(client)))
        yield


@contextmanager
def local_cluster(workers: int) -> Iterator[str]:
    """One process for each worker, all on loopback, with the cores shared out among them."""
    share = str(max(threads() // workers, 1))
    pools = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), share)
    options: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        # Dask cannot move a running task's memory to disk, so at a limit it would pause the worker for ever.
        "memory_limit": 0,
        "silence_logs": logging.CRITICAL,
        # This module makes the workers ignore Ctrl-C, so that the run can close them in good order.
        "preload": ["featsift.execution.dask_cluster"],
    }
    before = dict(os.environ)
    try:
        with (
            dask.config.set({"distributed.nanny.pre-spawn-environ": pools, **UNWATCHED}),
            distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,  # type: ignore[no-untyped-call]
        ):
            # Dask passes the thread limits to its workers by changing this process's environment. Undo that.
            _restore_environment(before)
            yield cluster.scheduler_address
    finally:
        _restore_environment(before)


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
