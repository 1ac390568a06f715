"""Give flows a server to report to: the configured one, or else our own for as long as they run."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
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

from featsift.errors import GateError, InputError, quoted
from featsift.flows.environment import without_proxy_for_loopback, without_telemetry
from featsift.flows.server import own_server
from featsift.tasks.policy import newest

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

PATIENCE_SECONDS = 60
RUN_LOGGERS = ("prefect.flow_runs", "prefect.task_runs")

# Prefect sends all of a process's events down one connection, so its threads cannot each have a server.
_one_server = threading.Lock()


@contextmanager
def connected(scheduling: bool = False, meanwhile: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Within the block, Prefect has a server. If we start one, `meanwhile` is called while it is starting."""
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
        with _one_server, without_proxy_for_loopback(), own_server(scheduling) as ready:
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


def send_pending() -> None:
    """Wait until the queued events and logs are sent. Prefect has no public call for this, so it is done only here."""
    for worker in EventsWorker, APILogWorker:
        worker.drain_all(timeout=PATIENCE_SECONDS, at_exit=False)


def _let_server_catch_up() -> None:
    """The server records task runs some time after they end, so wait for the last one before it is stopped."""
    send_pending()
    deadline = time.monotonic() + PATIENCE_SECONDS
    with suppress(httpx.HTTPError), get_client(sync_client=True) as client:
        while newest and time.monotonic() < deadline:
            with suppress(ObjectNotFound):
                state = client.read_task_run(UUID(newest[0])).state
                if state and state.is_final():
                    return
            time.sleep(0.05)


def _without_needless_traceback(record: logging.LogRecord) -> bool:
    """A log filter. The messages of these errors say all that a user needs."""
    if record.exc_info and isinstance(record.exc_info[1], InputError | GateError | OSError):
        record.exc_info = None
    return True


class ConnectedFlow(Flow[Arguments, Result]):
    """A flow that avoids Prefect's temporary server, which sends telemetry, loses task runs and can outlive us."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            with without_telemetry(), connected():
                return super().__call__(*args, **kwargs)
        finally:
            for logger in RUN_LOGGERS:
                logging.getLogger(logger).removeFilter(_without_needless_traceback)


def connected_flow(name: str) -> Callable[[Callable[Arguments, Result]], Flow[Arguments, Result]]:
    def as_flow(work: Callable[Arguments, Result]) -> Flow[Arguments, Result]:
        @wraps(work)
        def filtered(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            # Added here because a deployed run, which has a process to itself, does not go through `__call__`.
            for logger in RUN_LOGGERS:
                logging.getLogger(logger).addFilter(_without_needless_traceback)
            return work(*args, **kwargs)

        with without_telemetry():
            return ConnectedFlow(filtered, name=name, persist_result=False)

    return as_flow
