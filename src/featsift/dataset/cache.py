"""Statistics already computed on one set of rows. Every dataset with those rows and fewer columns shares them."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeVar

import numpy as np
import polars as pl
import scipy.sparse

from featsift.execution.memory import memory_limit

Value = TypeVar("Value")
Columns = tuple[str, ...]


@dataclass(frozen=True)
class _Entry:
    value: Any
    size: int
    portable: bool


class Cache:
    """Over its budget, it forgets what was used longest ago. All that it holds can be computed again."""

    def __init__(self, budget: int | None = None) -> None:
        self._budget = memory_limit() // 2 if budget is None else budget
        self._entries: OrderedDict[tuple[Hashable, Columns], _Entry] = OrderedDict()
        self._editing = threading.Lock()
        self._computing: dict[Hashable, threading.RLock] = {}

    def __reduce__(self) -> tuple[type["Cache"], tuple[()], dict[str, Any]]:
        """A copy, or a worker on another machine, gets only the portable entries."""
        with self._editing:
            return Cache, (), {"_entries": OrderedDict(item for item in self._entries.items() if item[1].portable)}

    def has(self, key: Hashable, columns: Sequence[str]) -> bool:
        return self._find(key, tuple(columns)) is not None

    def get(
        self,
        key: Hashable,
        columns: Columns,
        compute: Callable[[], Value],
        narrow: Callable[[Value, Columns], Value] = lambda value, _: value,
        portable: bool = False,
    ) -> Value:
        """The value for these columns. Two threads that ask at once compute it once.

        If it is held for more columns than these, `narrow` is given that value and those columns, to cut it down.
        `portable` marks a value that is small and costs a pass over the table, so that it is worth sending to a worker.
        """
        with self._computing.setdefault(key, threading.RLock()):
            if found := self._find(key, columns):
                held, value = found
                return value if held == columns else narrow(value, held)
            computed = compute()
            with self._editing:
                self._entries[key, columns] = _Entry(computed, _size_of(computed), portable)
                while sum(entry.size for entry in self._entries.values()) > self._budget:
                    self._entries.popitem(last=False)
            return computed

    def _find(self, key: Hashable, columns: Columns) -> tuple[Columns, Any] | None:
        with self._editing:
            for (other, held), entry in self._entries.items():
                if other == key and (held == columns or set(columns).issubset(held)):
                    self._entries.move_to_end((other, held))
                    return held, entry.value
        return None


def _size_of(value: object) -> int:
    """The bytes of the arrays and tables within a value. The rest is too small to count."""
    if isinstance(value, np.ndarray):
        return value.nbytes
    if isinstance(value, scipy.sparse.csc_array):
        return int(value.data.nbytes + value.indices.nbytes)
    if isinstance(value, pl.DataFrame):
        return int(value.estimated_size())
    if is_dataclass(value):
        return _size_of(vars(value))
    return sum(map(_size_of, value.values())) if isinstance(value, dict) else 0
