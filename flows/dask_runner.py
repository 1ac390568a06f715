"""Dask under Prefect. Importing this module needs the `dask` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect_dask.task_runners import DaskTaskRunner


@contextmanager
def runner_client(address: str) -> Iterator[Any]:
    """Tasks stay in this process, where the run's state is. Their partitions and folds go to the runner's client."""
    with DaskTaskRunner(address=address) as runner:
        yield runner.client
