"""Where a library has no public interface for what we need. These tests fail when such a library changes."""

import inspect

from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker


def test_prefects_queues_can_be_drained():
    for worker in EventsWorker, APILogWorker:
        assert {"timeout", "at_exit"} <= set(inspect.signature(worker.drain_all).parameters)
