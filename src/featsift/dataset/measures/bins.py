"""Columns as small whole numbers: equally full bins for a number, levels for a category, and one for missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.blocks import sampled, whole_columns
from featsift.dataset.dataset import Dataset
from featsift.dataset.levels import ENCODED_LEVELS
from featsift.lazy import lazy
from featsift.reading.table import DerivedTable, Table
from featsift.replay.encoding import Level, as_floats, level_codes
from featsift.statistics.edges import edges_of, sparse_edges

# Columns are worked on in groups of about this many cells, which stay in the processor's cache.
CACHED_CELLS = 65_536


@dataclass(frozen=True)
class Bins:
    """A number's last bin holds its missing values; a category's holds its rarest levels."""

    columns: tuple[str, ...]
    edges: Mapping[str, Floats]
    levels: Mapping[str, Sequence[Level]]

    @lazy
    def sizes(self) -> Ints:
        return np.array(
            [len(self.levels[name]) + 1 if name in self.levels else len(self.edges[name]) + 2 for name in self.columns]
        )

    def only(self, columns: Sequence[str]) -> "Bins":
        return replace(self, columns=tuple(columns))

    def encode(self, frame: pl.DataFrame) -> Ints:
        """Columns x rows: each value's bin."""
        codes = np.empty((len(self.columns), frame.height), dtype=np.min_scalar_type(self.sizes.max()))
        numbers = []
        for index, name in enumerate(self.columns):
            if name in self.levels:
                codes[index] = level_codes(frame.get_column(name), self.levels[name]) % self.sizes[index]
            else:
                numbers.append(index)
        step = max(CACHED_CELLS // frame.height, 1)
        for start in range(0, len(numbers), step):
            group = numbers[start : start + step]
            codes[group] = self._numbers(frame, group, codes.dtype)
        return codes

    def _numbers(self, frame: pl.DataFrame, group: list[int], dtype: np.dtype[np.integer]) -> Ints:
        values = np.array([as_floats(frame.get_column(self.columns[index])) for index in group])
        sizes = self.sizes[group]
        edges = np.full((sizes.max() - 2, len(group), 1), np.nan)
        for at, index in enumerate(group):
            edges[: sizes[at] - 2, at, 0] = self.edges[self.columns[index]]
        codes: Ints = np.isnan(values) * (sizes[:, None] - 1).astype(dtype)
        # With so few edges, comparing with each is several times faster than a binary search.
        for edge in edges:
            codes += (values >= edge).view(np.uint8)
        return codes


def bins_of(data: Dataset, count: int, sample: int | None, most_levels: int = ENCODED_LEVELS) -> Bins:
    """About `count` bins for each number, with edges from `sample` rows."""

    def find_edges() -> dict[str, Floats]:
        numbers = sampled(data.only(name for name in data.columns if name not in data.categorical), sample)
        if numbers.sparse is not None:
            return dict(zip(numbers.columns, sparse_edges(numbers.sparse, count), strict=True))
        return {column.name: edges_of(as_floats(column), count) for column in whole_columns(numbers)}

    edges = data.remember(("edges", count, sample), find_edges, lambda held, _: held)
    counts = data.level_counts(data.columns)
    levels = {name: counts.commonest(name, most_levels) for name in data.columns if name in data.categorical}
    return Bins(data.columns, edges, levels)


def usual_count(data: Dataset, ways: int) -> int:
    """Bins for a table of counts over this many columns: more with more rows, while its cells stay well filled."""
    return int(np.clip(round(len(data.rows) ** (1 / (ways + 1))), 3, 64 // 2 ** (ways - 1)))


class _BinnedTable(DerivedTable):
    def __init__(self, source: Table, bins: Bins) -> None:
        super().__init__(source, dict.fromkeys(bins.columns, pl.Int32()))
        self._bins = bins

    def _inputs(self, columns: Sequence[str]) -> Sequence[str]:
        return columns

    def _derive(self, columns: Sequence[str], frame: pl.DataFrame) -> Sequence[pl.Series]:
        return list(map(pl.Series, columns, self._bins.only(columns).encode(frame).astype(np.int32)))


def binned(data: Dataset, bins: Bins) -> Dataset:
    """Every column as a category whose levels are its bins."""
    return data.changed(table=_BinnedTable(data.table, bins), categorical=frozenset(data.columns))
