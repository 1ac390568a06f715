"""Give flows a server to report to: the configured one, or else our own for as long as they run."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, ParamSpec, TypeVar
from urllib.parse import urlsplit
from uuid import UUID

import httpx
from prefect import Flow, get_client
from prefect.context import FlowRunContext, SyncClientContext
from prefect.events.worker import EventsWorker
from prefect.exceptions import ObjectNotFound
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, get_current_settings, temporary_settings

from featsift.errors import quoted
from featsift.flows.server import own_server
from featsift.tasks.policy import newest

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE_SECONDS = 60

# Prefect sends all of a process's events down one connection, so its threads cannot each have a server.
_one_server = threading.Lock()


@contextmanager
def connected(scheduling: bool = False, meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """`meanwhile` runs while a server of our own starts."""
    if FlowRunContext.get():
        yield
    elif url := get_current_settings().api.url:
        with ExitStack() as stack:
            try:
                stack.enter_context(SyncClientContext.get_or_create()).client.hello()
            except (RuntimeError, httpx.HTTPError, httpx.InvalidURL) as error:
                raise _unreachable(url, error.__cause__ or error) from None
            yield
    else:
        # A proxy could not reach this machine's loopback.
        os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}".strip(",")
        with _one_server, own_server(scheduling) as ready:
            meanwhile()
            address = ready()
            with temporary_settings({PREFECT_API_URL: f"{address}/api", PREFECT_UI_URL: address}):
                newest.clear()
                try:
                    yield
                finally:
                    _let_server_catch_up()


def _unreachable(url: str, error: BaseException) -> ConnectionError:
    parts = urlsplit(url)
    shown = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    why = f"status {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else str(error)
    return ConnectionError(
        f"the Prefect server at {quoted(shown)} cannot be used: {why.rstrip('.') or 'no answer'}. "
        "Start it, or correct or unset PREFECT_API_URL. `featsift run --direct` needs no server."
    )


def _let_server_catch_up() -> None:
    """Task runs reach the database some time after they end, by way of events."""
    EventsWorker.drain_all(timeout=PATIENCE_SECONDS, at_exit=False)
    APILogWorker.drain_all(timeout=PATIENCE_SECONDS, at_exit=False)
    deadline = time.monotonic() + PATIENCE_SECONDS
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while newest and time.monotonic() < deadline:
            with suppress(ObjectNotFound):
                state = client.read_task_run(UUID(newest[0])).state
                if state and state.is_final():
                    return
            time.sleep(0.05)


class ConnectedFlow(Flow[Arguments, Result]):
    """Prefect's own temporary server sends telemetry, loses task runs and can outlive its caller."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        with connected():
            return super().__call__(*args, **kwargs)


def connected_flow(name: str) -> Callable[[Callable[Arguments, Result]], Flow[Arguments, Result]]:
    return lambda work: ConnectedFlow(work, name=name, persist_result=False)
