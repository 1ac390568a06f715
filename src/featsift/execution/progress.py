"""Long work reports here. Nothing is shown until a front end listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[float], None]
Listener = Callable[[str, float], AbstractContextManager[Advance]]

_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@contextmanager
def working(label: str, total: float) -> Iterator[Advance]:
    """Announce `total` units of work, and yield the function that counts them off."""
    if not _listeners:
        yield lambda _: None
        return
    with _listeners[-1](label, total) as advance:
        yield advance
