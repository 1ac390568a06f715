"""Count, over the whole table, what each column's cells look like."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from featsift.errors import quoted
from featsift.reading.inference.cells import Kind, Kinds, classify
from featsift.reading.source import Block

# More different words than this are no longer "a few", so no more are remembered.
FEW_WORDS = 3
_KINDS = list(Kind)
_PLAIN_FLOAT_KINDS = [Kind.EMPTY, Kind.MARKER, Kind.WHOLE, Kind.EXPONENT, Kind.POINT, Kind.POINT_OR_GROUP]


class Example(NamedTuple):
    row: int
    source: str
    line: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.source} {self.line:,}"

    @property
    def shown(self) -> str:
        return quoted(self.text if len(self.text) <= 40 else self.text[:40] + "...")


@dataclass(frozen=True)
class Column:
    name: str
    # Of the cells that hold a value: neither empty nor a marker.
    counts: dict[Kind, int]
    markers: int
    with_clock: int
    with_zone: int
    words: set[str]
    examples: dict[Kind, Example]

    @property
    def values(self) -> int:
        return sum(self.counts.values())

    def count(self, kinds: Collection[Kind]) -> int:
        return sum(count for kind, count in self.counts.items() if kind in kinds)

    def first(self, kinds: Collection[Kind]) -> Example:
        return min(example for kind, example in self.examples.items() if kind in kinds)


class Survey:
    def __init__(self, names: Sequence[str]) -> None:
        self.rows = 0
        self._names = names
        self._index = {name: index for index, name in enumerate(names)}
        self._counts = np.zeros((len(names), len(Kind)), dtype=np.int64)
        self._words: list[set[str]] = [set() for _ in names]
        self._examples: list[dict[Kind, Example]] = [{} for _ in names]

    def add(self, block: Block, source: str) -> None:
        """Take in a block of clean cells."""
        for name, floats in block.floats.items():
            self._counts[self._index[name], Kind.POINT] += block.height - floats.null_count
        if block.names:
            self._add_text(block, source)
        self.rows += block.height

    def _add_text(self, block: Block, source: str) -> None:
        columns = np.array([self._index[name] for name in block.names])
        kinds, extras = (array.reshape(len(columns), block.height) for array in classify(block.text))
        for code in np.flatnonzero(np.bincount(kinds.ravel())).tolist():
            self._add_kind(_KINDS[code], kinds, columns, block, source)
        for extra in Kind.WITH_CLOCK, Kind.WITH_ZONE:
            self._counts[columns, extra] += np.count_nonzero(extras == extra, axis=1)

    def _add_kind(self, kind: Kind, kinds: Kinds, columns: np.ndarray, block: Block, source: str) -> None:
        found = kinds == kind
        counts = np.count_nonzero(found, axis=1)
        new = np.flatnonzero((counts > 0) & (self._counts[columns, kind] == 0))
        self._counts[columns, kind] += counts
        if kind != Kind.EMPTY and len(new):
            rows = found[new].argmax(axis=1)
            texts = block.text.gather(new * block.height + rows).to_list()
            for column, row, text in zip(columns[new].tolist(), rows.tolist(), texts, strict=True):
                self._examples[column][kind] = Example(self.rows + row, source, block.lines[row], text)
        if kind == Kind.WORD:
            for at in np.flatnonzero(counts).tolist():
                if len(words := self._words[columns[at]]) <= FEW_WORDS:
                    cells = block.text.slice(at * block.height, block.height).filter(pl.Series(found[at]))
                    words.update(cells.unique().head(FEW_WORDS + 1).to_list())

    def plain_floats(self) -> set[str]:
        """The columns that have shown a decimal point, and nothing that a CSV parser would stumble on."""
        plain = self._counts[:, _PLAIN_FLOAT_KINDS].sum(axis=1) == self._counts.sum(axis=1)
        return {self._names[index] for index in np.flatnonzero(plain & (self._counts[:, Kind.POINT] > 0)).tolist()}

    def columns(self) -> list[Column]:
        columns = []
        for name, row, words, examples in zip(
            self._names, self._counts.tolist(), self._words, self._examples, strict=True
        ):
            counts: dict[Kind, int] = {kind: row[kind] for kind in examples if kind != Kind.MARKER}
            with_clock, with_zone = row[Kind.WITH_CLOCK], row[Kind.WITH_ZONE]
            columns.append(Column(name, counts, row[Kind.MARKER], with_clock, with_zone, words, examples))
        return columns
