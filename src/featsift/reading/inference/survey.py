"""Count, over the whole table, what each column's cells look like."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import polars as pl

from featsift.errors import quoted
from featsift.reading.inference.cells import DATE_KINDS, NUMBER_KINDS, Kind, classify
from featsift.reading.text_table import Block
from featsift.replay.conversion.amounts import unit_of, without_unit
from featsift.replay.conversion.dates import CLOCK, ISO, ZONE
from featsift.replay.conversion.values import BOUND

# Up to this many different words among numbers are taken for mistakes. The survey stops collecting words beyond it.
FEW_WORDS = 3
_PLAIN_FLOAT_KINDS = {Kind.WHOLE, Kind.EXPONENT, Kind.POINT, Kind.POINT_OR_GROUP}


class Example(NamedTuple):
    row: int
    source: str
    line: int
    text: str

    @property
    def location(self) -> str:
        return f"{self.source} {self.line:,}"

    @property
    def shown(self) -> str:
        return quoted(self.text if len(self.text) <= 40 else self.text[:40] + "...")


@dataclass(slots=True)
class ColumnSurvey:
    name: str
    # How many cells there are of each kind, leaving out empty cells and markers.
    counts: dict[Kind, int] = field(default_factory=dict)
    examples: dict[Kind, Example] = field(default_factory=dict)
    words: frozenset[str] = frozenset()
    with_clock: int = 0
    with_zone: int = 0
    # How many of its dates and times are written as in 2024-02-01 13:45:00.
    in_iso_form: int = 0
    # The units of its amounts, and a survey of the numbers in them.
    units: frozenset[str] = frozenset()
    amounts: "ColumnSurvey | None" = None
    # A survey of the numbers in its limits, such as <0.5.
    limits: "ColumnSurvey | None" = None
    # Gives its cells in the first block, for a closer look at the few columns that need one.
    first_cells: Callable[[], pl.Series] | None = None

    def without_unit(self, expected: str | None) -> "ColumnSurvey | None":
        """The column as numbers, if all its amounts have one unit. Unless that is `expected`, every cell needs it."""
        if self.amounts is None or len(self.units) != 1 or not self.amounts.counts.keys() <= NUMBER_KINDS:
            return None
        if expected is None and self.units == {""}:
            # (1.50) and 1.50- are negative among plain numbers. With no fraction they may be codes, like the age 18-.
            if len(self.counts) == 1 or self.amounts.counts.keys() == {Kind.WHOLE}:
                return None
        elif self.units != {expected} and (expected is not None or len(self.counts) > 1):
            return None
        return self.unwrapped(Kind.AMOUNT, self.amounts)

    def unwrapped(self, kind: Kind, numbers: "ColumnSurvey") -> "ColumnSurvey":
        """The column as if each cell of this kind were the number in it."""
        counts = Counter(self.counts) + Counter(numbers.counts)
        del counts[kind]
        return replace(self, counts=dict(counts), examples={**numbers.examples, **self.examples})

    @property
    def has_markers(self) -> bool:
        return Kind.MARKER in self.examples

    @property
    def is_plain_float(self) -> bool:
        """Whether it has shown a decimal point, and nothing but numbers that Polars can parse."""
        return Kind.POINT in self.counts and self.counts.keys() <= _PLAIN_FLOAT_KINDS

    @property
    def values(self) -> int:
        return sum(self.counts.values())

    def count(self, kinds: Collection[Kind]) -> int:
        return sum(count for kind, count in self.counts.items() if kind in kinds)

    def first(self, kinds: Collection[Kind]) -> Example:
        return min(example for kind, example in self.examples.items() if kind in kinds)

    def whole_numbers_seen(self) -> list[int]:
        """As `numbers_seen`, but quick enough to ask of every column."""
        if Kind.WHOLE not in self.counts or self.first_cells is None:
            return []
        cells = self.first_cells() if self.amounts is None else without_unit(self.first_cells())
        return [*cells.cast(pl.Int64, strict=False).drop_nulls().unique(), int(self.examples[Kind.WHOLE].text)]

    def numbers_seen(self, kinds: Collection[Kind]) -> list[str]:
        """The different cells of these kinds in the first block, and the first of each kind in the table."""
        cells = self.first_cells().unique(maintain_order=True) if self.first_cells else pl.Series(dtype=pl.String)
        cells = cells if self.amounts is None else without_unit(cells)
        seen = [text for kind, found in classify(cells) if kind in kinds for text in found["text"]]
        return list(dict.fromkeys([*seen, *(one.text for kind, one in self.examples.items() if kind in kinds)]))


class Survey:
    def __init__(self, names: Iterable[str]) -> None:
        self.columns = {name: ColumnSurvey(name) for name in names}
        self._rows = 0

    def add(self, block: Block, source: str) -> None:
        """Take in a block of cleaned cells."""
        for index, name in enumerate(() if self._rows else block.names):
            self.columns[name].first_cells = partial(block.column, index)
        for floats in block.floats:
            self.columns[floats.name].counts[Kind.POINT] += floats.count()
        for kind, cells in classify(block.text):
            self._count(kind, cells, block, source, self.columns.__getitem__)
            if kind == Kind.AMOUNT:
                for inner, numbers in classify(without_unit(cells["text"]), cells["index"]):
                    self._count(inner, numbers, block, source, self._amounts)
            if kind == Kind.BOUND:
                for inner, numbers in classify(cells["text"].str.replace(BOUND, ""), cells["index"]):
                    self._count(inner, numbers, block, source, self._limits)
        self._rows += block.height

    def _amounts(self, name: str) -> ColumnSurvey:
        column = self.columns[name]
        column.amounts = column.amounts or ColumnSurvey(name)
        return column.amounts

    def _limits(self, name: str) -> ColumnSurvey:
        column = self.columns[name]
        column.limits = column.limits or ColumnSurvey(name)
        return column.limits

    def _count(
        self, kind: Kind, cells: pl.DataFrame, block: Block, source: str, column_of: Callable[[str], ColumnSurvey]
    ) -> None:
        if cells.is_empty():
            return
        text = pl.col("text")
        details = {"count": pl.len(), "row": pl.first("index") % block.height, "first": text.first()}
        if kind == Kind.WORD:
            details["words"] = text.unique(maintain_order=True).head(FEW_WORDS + 1)
        if kind == Kind.AMOUNT:
            details["units"] = unit_of(text).unique().head(2)
        if kind in DATE_KINDS:
            details["clocks"] = text.str.contains(f"[ T](?:{CLOCK})").sum()
            details["zones"] = text.str.contains(f":[0-9.,]+{ZONE}$").sum()
        if kind in (Kind.DATE, Kind.CLOCK):
            details["iso"] = text.str.contains(f"^(?:{ISO})$").sum()
        by_column = cells.group_by((pl.col("index") // block.height).set_sorted()).agg(**details)
        for found in by_column.iter_rows(named=True):
            column = column_of(block.names[found["index"]])
            example = Example(self._rows + found["row"], source, block.lines[found["row"]], found["first"])
            column.examples[kind] = min(example, column.examples.get(kind, example))
            if kind != Kind.MARKER:
                column.counts[kind] = column.counts.get(kind, 0) + found["count"]
            if kind == Kind.WORD and len(column.words) <= FEW_WORDS:
                column.words = column.words.union(found["words"])
            if kind == Kind.AMOUNT:
                column.units = column.units.union(found["units"])
            column.with_clock += found.get("clocks", 0)
            column.in_iso_form += found.get("iso", 0)
            column.with_zone += found.get("zones", 0)
