"""Give flows a server to report to: the configured one, or else our own for as long as they run."""

import json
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
from prefect.settings import (
    PREFECT_API_AUTH_STRING,
    PREFECT_API_URL,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)

from featsift.errors import GateError, InputError, quoted
from featsift.flows.environment import without_proxy_for_loopback, without_telemetry
from featsift.flows.server import own_server
from featsift.passwords import without_passwords
from featsift.tasks.policy import held, newest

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
            own: dict[Any, str] = {PREFECT_API_URL: f"{address}/api", PREFECT_UI_URL: address}
            # Our server has the caller's settings, so it asks for this password if one is set.
            if password := get_current_settings().server.api.auth_string:
                own[PREFECT_API_AUTH_STRING] = password.get_secret_value()
            with temporary_settings(own):
                newest.clear()
                try:
                    yield
                finally:
                    _let_server_catch_up()


def _unreachable(url: str, error: BaseException) -> ConnectionError:
    parts = urlsplit(url)
    shown = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    why = f"status {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else str(error)
    refused = why in ("status 401", "status 403")
    advice = (
        "Set PREFECT_API_AUTH_STRING or PREFECT_API_KEY" if refused else "Start it, or correct or unset PREFECT_API_URL"
    )
    return ConnectionError(
        f"the Prefect server at {quoted(shown)} cannot be used: {why.rstrip('.') or 'no answer'}. "
        f"{advice}. `featsift run --direct` needs no server."
    )


def send_pending() -> None:
    """Wait until the queued events and logs are sent. Prefect has no public call for this, so it is done only here."""
    for worker in EventsWorker, APILogWorker:
        logger = logging.getLogger(worker.__name__)
        logger.addFilter(_is_news)
        try:
            worker.drain_all(timeout=PATIENCE_SECONDS, at_exit=False)
        finally:
            logger.removeFilter(_is_news)


def _is_news(record: logging.LogRecord) -> bool:
    """A log filter. Prefect warns as soon as it is asked to drain a queue that is not empty."""
    return not record.getMessage().startswith("Still processing items")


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
        # A deployed run's process adds this line, after the run's state has given the cause.
        return not record.getMessage().startswith("Engine execution exited")
    return True


def fits_prefect(parameters: object) -> bool:
    """Whether the server would store these parameters."""
    limit = get_current_settings().server.api.max_parameter_size
    return limit <= 0 or len(json.dumps(parameters, default=str)) <= limit


class ConnectedFlow(Flow[Arguments, Result]):
    """A flow that avoids Prefect's temporary server, which sends telemetry, loses task runs and can outlive us."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            with without_telemetry(), connected():
                return super().__call__(*args, **kwargs)
        finally:
            for logger in RUN_LOGGERS:
                logging.getLogger(logger).removeFilter(_without_needless_traceback)

    def with_options(self, **options: Any) -> Flow[Arguments, Result]:
        # Prefect's copy is always a plain Flow, which would record a password and start the temporary server.
        with without_telemetry():
            changed = super().with_options(**options)
        changed.__class__ = type(self)
        return changed

    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """What the server records of a call. The flow itself gets the parameters whole."""
        recorded: dict[str, Any] = without_passwords(super().serialize_parameters(parameters))
        for name in sorted(recorded, key=lambda name: -len(str(recorded[name]))):
            if not fits_prefect(recorded):
                recorded[name] = "(too large for Prefect to record)"
        return recorded


def connected_flow(name: str) -> Callable[[Callable[Arguments, Result]], Flow[Arguments, Result]]:
    def as_flow(work: Callable[Arguments, Result]) -> Flow[Arguments, Result]:
        @wraps(work)
        def filtered(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
            # Added here because a deployed run, which has a process to itself, does not go through `__call__`.
            for logger in RUN_LOGGERS:
                logging.getLogger(logger).addFilter(_without_needless_traceback)
            try:
                return work(*args, **kwargs)
            except GateError as error:
                return held(error)

        with without_telemetry():
            return ConnectedFlow(filtered, name=name, persist_result=False)

    return as_flow
