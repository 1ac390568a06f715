"""What every format without types of its own is turned into: blocks of cells, as they were written."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import polars as pl
from pydantic import JsonValue

from featsift.findings import Finding
from featsift.replay.encoding import ColumnType

_BLOCK_CELLS = 1_000_000
_MIN_BLOCK_ROWS = 50


@dataclass(frozen=True)
class Block:
    """Some rows. All their text is one series, column after column, so that one Polars call covers every column."""

    names: Sequence[str]
    text: pl.Series
    lines: Sequence[int]
    # The columns that were parsed straight to floats. These are not among `names`.
    floats: Sequence[pl.Series] = ()
    # About how much of its file the block is, for showing progress.
    share: float = 0

    @classmethod
    def of_columns(cls, texts: Sequence[pl.Series], lines: Sequence[int], floats: Sequence[pl.Series] = ()) -> Self:
        text = pl.concat([pl.Series(dtype=pl.String), *texts], rechunk=True)
        return cls([column.name for column in texts], text, lines, floats)

    @classmethod
    def of_rows(cls, names: Sequence[str], cells: pl.Series, lines: Sequence[int]) -> Self:
        """From cells that come row after row."""
        index = pl.int_range(len(cells), eager=True, dtype=pl.UInt32)
        return cls(names, cells.gather(index % len(lines) * len(names) + index // len(lines)), lines)

    @property
    def height(self) -> int:
        return len(self.lines)

    def column(self, index: int) -> pl.Series:
        return self.text.slice(index * self.height, self.height)

    def row(self, index: int) -> list[str | None]:
        return self.text.gather_every(self.height, index).to_list()

    def without(self, rows: Collection[int]) -> Self:
        if not rows:
            return self
        kept = ~pl.int_range(self.height, eager=True).is_in(list(rows))
        text = self.text.filter(pl.concat([kept.clear(), *[kept] * len(self.names)]))
        lines = pl.Series(self.lines).filter(kept).to_list()
        return replace(self, text=text, lines=lines, floats=[column.filter(kept) for column in self.floats])


@dataclass(frozen=True)
class TextTable:
    # How a message about one row starts, up to the row's number: `"data.csv", line`.
    location: str
    names: Sequence[str]
    # Takes the set of columns that have held only plain decimals so far, which the caller updates between blocks.
    blocks: Callable[[Collection[str]], Iterable[Block]]
    # The options that were guessed, for the manifest's `input.reading`.
    reading: dict[str, JsonValue] = field(default_factory=dict)
    unnamed: Collection[str] = ()
    declared: Mapping[str, ColumnType] = field(default_factory=dict)
    # Whether the format has a number type, so that the point in 1.234 cannot be a thousands mark.
    stores_numbers: bool = False
    warnings: Sequence[Finding] = ()
    # Whether the cells are the text columns of a typed table. Text that cannot be converted is then no error.
    is_typed: bool = False
    # The column that was made from the format's own row weights.
    weight: str | None = None

    @property
    def rows_above_header(self) -> int:
        return int(str(self.reading.get("skip_rows", 0)))

    @property
    def rows_below_header(self) -> int:
        return int(str(self.reading.get("skip_rows_after_header", 0)))


def block_rows(width: int) -> int:
    return max(_BLOCK_CELLS // width, _MIN_BLOCK_ROWS)


def blocks_of_rows(names: Sequence[str], rows: Iterable[tuple[int, Sequence[str | None]]]) -> Iterator[Block]:
    """Gather rows into blocks. Each row comes with its line number, and has a cell for every name."""
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, block_rows(len(names)))):
        cells = pl.Series(list(itertools.chain.from_iterable(row for _, row in batch)), dtype=pl.String)
        yield Block.of_rows(names, cells, [line for line, _ in batch])
