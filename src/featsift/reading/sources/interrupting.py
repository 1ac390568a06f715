"""Calls into a database's driver that Ctrl-C, SIGTERM and a Prefect cancel can stop."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

Result = TypeVar("Result")

_WAKE_SECONDS = 0.1


def interruptibly(call: Callable[[], Result], cancel: Callable[[], object]) -> Result:
    """Python handles no signal while its thread is inside a driver, so `call` runs on another thread.

    If this one is interrupted meanwhile, `cancel` stops the query, and the interruption is then raised.
    """
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        try:
            while not running.done():
                wait([running], _WAKE_SECONDS)
        finally:
            # A cancel that arrives just before the query starts is ignored, so it is repeated.
            while not running.done():
                with suppress(Exception):
                    cancel()
                wait([running], _WAKE_SECONDS)
    return running.result()
