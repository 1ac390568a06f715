"""The two things that Prefect lets us control only through environment variables: its telemetry, and proxies.

Each variable is set for the length of a block and then put back, so the caller finds its environment as it was.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


def without_telemetry() -> AbstractContextManager[None]:
    """Prefect's client reports from a thread of its own, which does not see `temporary_settings`."""
    return _variable("DO_NOT_TRACK", os.environ.get("DO_NOT_TRACK", "1"))


def without_proxy_for_loopback() -> AbstractContextManager[None]:
    """A proxy could not reach a server that listens only on this machine."""
    return _variable("no_proxy", f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}".strip(","))


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            os.environ.pop(name, None)
        elif before != value:
            os.environ[name] = before
