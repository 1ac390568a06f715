"""What every untyped format is turned into: blocks of cells as written."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from pydantic import JsonValue

from featsift.replay.encoding import ColumnType
from featsift.schemas.manifest import RunWarning

_BLOCK_CELLS = 1_000_000
_MIN_BLOCK_ROWS = 50


@dataclass(frozen=True)
class Block:
    """Some rows. All their text is one series, column after column, so that width costs no more than height."""

    names: Sequence[str]
    text: pl.Series
    lines: Sequence[int]
    # Arrow arrays of the columns that the parser could take straight to floats. These are not among `names`.
    floats: Mapping[str, Any] = field(default_factory=dict)

    @property
    def height(self) -> int:
        return len(self.lines)


@dataclass(frozen=True)
class Source:
    # The start of a message about one row, less its number: `"data.csv", line`.
    place: str
    names: Sequence[str]
    # Takes the columns known to hold plain decimals so far. The caller may change them between blocks.
    blocks: Callable[[Collection[str]], Iterator[Block]]
    reading: dict[str, JsonValue] = field(default_factory=dict)
    unnamed: Collection[str] = ()
    declared: Mapping[str, ColumnType] = field(default_factory=dict)
    # Whether the format has numbers of its own, so that 1.234 cannot be a thousand and more.
    stores_numbers: bool = False
    warnings: Sequence[RunWarning] = ()


def blocks_of_rows(names: Sequence[str], rows: Iterable[tuple[int, Sequence[str | None]]]) -> Iterator[Block]:
    """Gather rows, each with its line number and a cell for every name."""
    width = len(names)
    size = max(_BLOCK_CELLS // width, _MIN_BLOCK_ROWS)
    lines: list[int] = []
    cells: list[str | None] = []

    def block() -> Block:
        by_column = pl.int_range(len(cells), eager=True)
        text = pl.Series(cells, dtype=pl.String).gather(by_column % len(lines) * width + by_column // len(lines))
        return Block(names, text, lines)

    for line, row in rows:
        lines.append(line)
        cells += row
        if len(lines) == size:
            yield block()
            lines, cells = [], []
    if lines:
        yield block()
