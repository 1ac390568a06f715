"""The spec's `dask` key: check it, and use the cluster that it names for as long as a run lasts."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from featsift.errors import InputError, quoted
from featsift.extras import require_extra

MOST_WORKERS, ADDRESS = 1024, r"^(tcp|tls)://.+"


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
    if setting is not None:
        require_extra("dask", ["distributed", "prefect_dask"], "the setting `dask`")


def on_dask(
    setting: int | str | None, connect: Callable[[str], AbstractContextManager[Any]] | None = None
) -> AbstractContextManager[None]:
    """`setting` is a count of local workers or a scheduler's address. None leaves all work in this process.

    `connect` takes a scheduler's address and gives a Dask client, in place of a plain one.
    """
    if setting is None:
        return nullcontext()
    check_dask(setting)
    from featsift.execution.dask_start import on_cluster  # noqa: PLC0415

    return on_cluster(setting, connect)
