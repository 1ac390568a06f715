"""Columns that are kept or dropped together, as `columns.sets` asks. A column in no set is a set by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from featsift.arrays import Floats, Ints, Mask
from featsift.lazy import lazy


@dataclass(frozen=True)
class ColumnSets:
    """Turns one entry for each column into one for each set. Indexing the result with `ids` turns it back."""

    ids: Ints  # each column's set; sets are numbered in the order of their first columns
    names: Mapping[int, str]  # of the sets that the spec names

    @staticmethod
    def of(columns: Sequence[str], set_of_column: Mapping[str, str]) -> "ColumnSets":
        if not set_of_column:
            return ColumnSets(np.arange(len(columns)), {})
        numbers: dict[tuple[bool, str], int] = {}
        keys = ((name in set_of_column, set_of_column.get(name, name)) for name in columns)
        ids = np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=np.intp)
        return ColumnSets(ids, {number: name for (named, name), number in numbers.items() if named})

    def __len__(self) -> int:
        return len(self.sizes)

    @lazy
    def sizes(self) -> Ints:
        return np.bincount(self.ids)

    @lazy
    def has_company(self) -> Mask:
        """For each column, whether its set holds another."""
        return np.asarray(self.sizes[self.ids] > 1)

    def members(self, number: int) -> Ints:
        return np.flatnonzero(self.ids == number)

    def count(self, columns: Mask) -> int:
        """How many sets these columns touch, which is what `k` counts."""
        return int(self.any(columns).sum())

    def any(self, columns: Mask) -> Mask:
        return self.total(columns * 1.0) > 0

    def whole(self, columns: Mask) -> Mask:
        """These columns, and all that share a set with one of them."""
        return self.any(columns)[self.ids]

    def total(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.ids, values, len(self)), dtype=np.float64)

    def largest(self, values: Floats) -> Floats:
        """NaN only where all of a set's values are."""
        found = np.full(len(self), np.nan)
        np.fmax.at(found, self.ids, values)
        return found

    def ranks(self, order: Ints) -> Ints:
        """Each set's rank from 0, given all columns best first. A set ranks where its best column does."""
        return np.argsort(np.argsort(np.unique(self.ids[order], return_index=True)[1]))

    def together(self, order: Ints) -> Ints:
        """The same order of all columns, with the rest of each set moved up behind its best column."""
        return order[np.argsort(self.ranks(order)[self.ids[order]], kind="stable")]

    def split(self, order: Ints) -> list[list[int]]:
        """Each set's columns, from an order in which they are side by side."""
        ids = self.ids.tolist()
        return [list(members) for _, members in groupby(order.tolist(), ids.__getitem__)]
