"""The spec's `dask` key: start or reach a cluster, for as long as a run lasts."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from featsift.errors import InputError, quoted
from featsift.execution.parallel import spreading_over, threads

if TYPE_CHECKING:
    from distributed import Client

Connect = Callable[[str], "AbstractContextManager[Client]"]


def check_dask(setting: int | str | None) -> None:
    if setting is not None and not (find_spec("distributed") and find_spec("prefect_dask")):
        raise InputError("the spec's `dask` key needs Dask. Install featsift[dask], or take the key out.")


def _plain_client(address: str) -> "Client":
    from distributed import Client

    return Client(address, set_as_default=False)  # type: ignore[no-untyped-call]


@contextmanager
def on_dask(setting: int | str | None, connect: Connect = _plain_client) -> Iterator[None]:
    """`setting` is a count of local workers or a scheduler's address. None leaves all work in this process."""
    if setting is None:
        yield
        return
    check_dask(setting)
    import dask

    from featsift.execution.dask_cluster import DaskCluster

    with ExitStack() as stack:
        # Dask tells of every connection, and that reaches the terminal wherever the root logger has a handler.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        # Statistics go inside the graph on purpose: scattered data would be lost with its worker.
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}))
        address = stack.enter_context(_local_cluster(setting)) if isinstance(setting, int) else setting
        try:
            client = stack.enter_context(connect(address))
        except (OSError, ValueError, TypeError) as error:
            raise ConnectionError(
                f"dask: the scheduler at {quoted(address)} cannot be reached ({error}). Start it, or correct `dask`."
            ) from None
        stack.enter_context(spreading_over(DaskCluster(client)))
        yield


@contextmanager
def _local_cluster(workers: int) -> Iterator[str]:
    """One process for each worker, all on loopback, with the cores shared out among them."""
    import dask
    from distributed import LocalCluster

    share = str(max(threads() // workers, 1))
    pools = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), share)
    options: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
        # Dask cannot spill what a piece allocates, and would pause the worker for ever.
        "memory_limit": 0,
        "silence_logs": logging.CRITICAL,
        # Ctrl-C reaches the whole process group, and it is for the run to close its workers.
        "preload": ["featsift.execution.dask_cluster"],
    }
    before = dict(os.environ)
    try:
        with (
            dask.config.set({"distributed.nanny.pre-spawn-environ": pools}),
            LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,  # type: ignore[no-untyped-call]
        ):
            # Dask hands the workers their limits by setting them in this process.
            _restore_environment(before)
            yield cluster.scheduler_address
    finally:
        _restore_environment(before)


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)
