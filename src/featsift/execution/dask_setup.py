"""The spec's `dask` key: start or reach a cluster, for as long as a run lasts."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from featsift.errors import InputError, quoted
from featsift.execution.parallel import spreading_over, threads

MOST_WORKERS, ADDRESS = 1024, r"^(tcp|tls)://.+"

# Each of Dask's processes spends about 4% of a core on watching itself, for a dashboard that a local cluster lacks.
UNWATCHED = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
}

# Takes a scheduler's address, and gives a Dask client.
Connect = Callable[[str], AbstractContextManager[Any]]


def dask_setting(given: int | str | None) -> int | str | None:
    """For a value that comes without a spec to check it."""
    if given is None or re.match(ADDRESS, str(given)):
        return given
    if not (str(given).isdecimal() and 1 <= int(given) <= MOST_WORKERS):
        raise InputError(
            f"dask: {quoted(given)} should be a count of workers up to {MOST_WORKERS:,}, or an address such as "
            "tcp://HOST:8786."
        )
    return int(given)


def check_dask(setting: int | str | None) -> None:
    if setting is not None and not (find_spec("distributed") and find_spec("prefect_dask")):
        raise InputError("`dask` is set, which needs Dask. Install featsift[dask], or leave it out.")


def _plain_client(address: str) -> Any:
    import distributed  # noqa: PLC0415

    return distributed.Client(address, set_as_default=False)


@contextmanager
def on_dask(setting: int | str | None, connect: Connect = _plain_client) -> Iterator[None]:
    """`setting` is a count of local workers or a scheduler's address. None leaves all work in this process."""
    if setting is None:
        yield
        return
    check_dask(setting)
    # Imported first, because importing Dask resets its loggers' levels.
    import dask  # noqa: PLC0415

    from featsift.execution.dask_cluster import DaskCluster  # noqa: PLC0415

    with ExitStack() as stack:
        # Dask logs every connection, which would fill the terminal. Silence it until the run ends.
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
    import dask  # noqa: PLC0415
    import distributed  # noqa: PLC0415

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
            distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **options) as cluster,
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
