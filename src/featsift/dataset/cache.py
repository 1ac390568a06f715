"""Statistics already gathered for a set of rows, shared by every narrower view of them."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

Value = TypeVar("Value")

# These are small, and cost a pass over the table. Anything else may hold rows, and is made again where it is needed.
TRAVELLING = ("folds", "levels", "layout", "profile", ("cells", False), ("cells", True))


class Cache:
    def __init__(self) -> None:
        self._found: dict[Hashable, list[tuple[tuple[str, ...], Any]]] = {}
        self._locks: dict[Hashable, threading.RLock] = {}

    def __reduce__(self) -> tuple[type["Cache"], tuple[()], dict[str, Any]]:
        return Cache, (), {"_found": {key: list(self._found[key]) for key in TRAVELLING if key in self._found}}

    def has(self, key: Hashable, columns: Sequence[str]) -> bool:
        return any(set(columns).issubset(held) for held, _ in self._found.get(key, []))

    def put(self, key: Hashable, columns: Sequence[str], value: object) -> None:
        self._found.setdefault(key, []).append((tuple(columns), value))

    def get(
        self,
        key: Hashable,
        columns: tuple[str, ...],
        compute: Callable[[], Value],
        narrow: Callable[[Value, tuple[str, ...]], Value],
    ) -> Value:
        """Computed at most once. `narrow` cuts down a value that is held for more columns, and is told which."""
        with self._locks.setdefault(key, threading.RLock()):
            for held, value in self._found.get(key, []):
                if held == columns:
                    return value  # type: ignore[no-any-return]
                if set(columns).issubset(held):
                    return narrow(value, held)
            value = compute()
            self.put(key, columns, value)
            return value
