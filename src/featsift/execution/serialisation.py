"""Serialise work for another process. Each type says for itself how it travels, through `Shared` and `__getstate__`."""

import io
import pickle
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class CannotTravel(Exception):
    """The work has to stay in this process."""


class Shared:
    """A value that many tasks use. It is sent to the workers once, so that each keeps what it has read from it."""

    def files_read(self) -> Sequence[Path]:
        """The files that a worker must be able to see. Raises `CannotTravel` for a value that exists only here."""
        return ()


@dataclass(frozen=True)
class Serialised:
    content: bytes
    shared: list[Shared]  # the values that `content` refers to by their index in this list


def serialise(value: object) -> Serialised:
    """Raises `CannotTravel` for what Python cannot pickle, such as a closure."""
    shared: list[Shared] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            if part is value or not isinstance(part, Shared):
                return None
            shared.append(part)
            return len(shared) - 1

    content = io.BytesIO()
    try:
        Pickler(content, pickle.HIGHEST_PROTOCOL).dump(value)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise CannotTravel from error
    return Serialised(content.getvalue(), shared)


def deserialise(content: bytes, shared: Sequence[Shared]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, index: int) -> Shared:
            return shared[index]

    return Unpickler(io.BytesIO(content)).load()


def run_piece(work: bytes, work_shared: Sequence[Shared], item: bytes, item_shared: Sequence[Shared]) -> Any:
    """Runs on a worker. `item` is a serialised tuple of arguments."""
    do: Callable[[Any], Any] = deserialise(work, work_shared)
    # The caller's warning filters do not reach a worker. Whatever matters comes back in the result.
    with warnings.catch_warnings(action="ignore"):
        return do(*deserialise(item, item_shared))
