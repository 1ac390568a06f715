"""What a method sees: the surviving columns of the rows it may use, and their statistics on demand."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from featsift.dataset.cache import Cache
from featsift.dataset.folds import Folds, Split, make_folds
from featsift.dataset.gather import Batch, Summary, batch_rows, batches, gather
from featsift.dataset.journal import Journal
from featsift.dataset.levels import LevelCounts
from featsift.dataset.part_statistics import PartStatistics, merged, summarise_parts
from featsift.dataset.rows import Rows
from featsift.errors import InputError, counted
from featsift.lazy import lazy
from featsift.reading.table import Table
from featsift.replay.encoding import Floats, Ints, Layout, Mask
from featsift.schemas.manifest import TargetRecord
from featsift.statistics.linear import Dual, Full, Linear
from featsift.statistics.moments import Moments
from featsift.statistics.profile import Profile

Value = TypeVar("Value")

# Up to this many encoded columns, cross-products cost little beside the read, so the first pass takes them along.
CHEAP_WIDTH = 1000


@dataclass(frozen=True, eq=False)
class Dataset:
    table: Table
    rows: Rows
    columns: tuple[str, ...]  # sorted by name, so that the file's order cannot matter
    categorical: frozenset[str]
    target: TargetRecord | None
    keep: frozenset[str] = frozenset()
    published: frozenset[str] = frozenset()  # the published columns, where the spec prefers them
    fold_count: int = 5
    seed: int = 0
    journal: Journal = field(default_factory=Journal)
    cache: Cache = field(default_factory=Cache)

    def __getstate__(self) -> dict[str, Any]:
        # Another process gets no lazy value, as some are rows, and does not write in this one's journal.
        return {one.name: getattr(self, one.name) for one in fields(self)} | {"journal": Journal()}

    def only(self, names: Iterable[str]) -> "Dataset":
        """Fewer columns. Their statistics are slices of those already gathered."""
        return replace(self, columns=tuple(sorted(names)), journal=Journal())

    def subset(self, indices: Ints) -> "Dataset":
        """Fewer rows, given by place. Nothing learnt from the other rows carries over."""
        return replace(self, rows=self.rows.take(np.sort(indices)), journal=Journal(), cache=Cache())

    def remember(
        self, key: Hashable, compute: Callable[[], Value], narrow: Callable[[Value, Layout], Value] | None = None
    ) -> Value:
        """A statistic, computed when first asked for. `narrow` slices one that was made for a wider layout."""
        if narrow is None:
            return self.cache.get((key, self.columns), (), compute, lambda value, _: value)
        return self.cache.get(key, self.columns, compute, lambda value, held: narrow(value, self._layout_of(held)))

    def gather(self, summarise: Callable[[Batch], Summary], label: str, width: int | None = None) -> Summary:
        return gather(self.table, self.columns, self.rows, summarise, label, width or len(self.columns))

    def batches(self) -> Iterator[Batch]:
        return batches(self.table, self.columns, self.rows, batch_rows(len(self.columns)))

    @property
    def y(self) -> NDArray[Any]:
        assert self.rows.y is not None, "the spec refuses a method that needs a target where there is none"
        return self.rows.y

    @lazy
    def must_keep(self) -> Mask:
        """Which columns are in `columns.keep`."""
        return np.array([name in self.keep for name in self.columns], dtype=bool)

    @lazy
    def folds(self) -> Folds:
        make = partial(make_folds, self.rows, self.fold_count, self.seed)
        return self.cache.get("folds", (), make, lambda folds, _: folds)

    @property
    def splits(self) -> tuple[Split, ...]:
        if len(self.folds.splits) < 2:
            raise InputError(
                f"cross-validation needs two folds, and these {counted(len(self.rows), 'row')} have too few "
                "rows, groups or distinct times for that. Add data, or set the step's parameters yourself."
            )
        return self.folds.splits

    def level_counts(self, names: Iterable[str]) -> LevelCounts:
        columns = tuple(name for name in names if name in self.categorical)
        if not columns:
            return LevelCounts({})
        count = partial(self.only(columns).gather, LevelCounts.of, "counting levels")
        return self.cache.get("levels", columns, count, lambda counts, _: counts)

    def _layout_of(self, columns: tuple[str, ...]) -> Layout:
        def build() -> Layout:
            counts = self.level_counts(columns)
            return Layout(columns, {name: counts.commonest(name) for name in columns if name in self.categorical})

        return self.cache.get("layout", columns, build, lambda layout, _: layout.only(columns))

    @lazy
    def layout(self) -> Layout:
        return self._layout_of(self.columns)

    @lazy
    def full_form(self) -> bool:
        """Whether cross-products for every cell are no larger than the rows they stand for, or are small anyway."""
        width = self.layout.width + self.rows.target_width
        parts = len(np.unique(self.folds.part))
        if width <= CHEAP_WIDTH:
            return width <= 2 * len(self.rows) or width <= CHEAP_WIDTH // 4
        return parts * width <= len(self.rows) and fits_in_memory(4 * parts * width * width)

    def parts(self, with_moments: bool) -> PartStatistics:
        """The statistics of each cell of the folds."""
        layout = self.layout
        held = self.cache.has(("cells", True), self.columns)
        cheap = layout.width <= CHEAP_WIDTH and self.full_form and not self.cache.has(("cells", False), self.columns)
        with_moments = with_moments or held or cheap
        summarise = partial(summarise_parts, layout, self.folds.part, with_moments)
        return self.remember(
            ("cells", with_moments),
            lambda: self.gather(summarise, "gathering statistics", layout.width + self.rows.target_width),
            lambda parts, wider: parts.take(
                wider.encoded_indices_of(self.columns), wider.width + np.arange(self.rows.target_width)
            ),
        )

    @lazy
    def profile(self) -> Profile:
        return self.remember(
            "profile",
            lambda: merged(self.parts(with_moments=False).profiles.values()),
            lambda profile, wider: profile.take(wider.encoded_indices_of(self.columns)),
        )

    @lazy
    def _part_moments(self) -> dict[int, Moments]:
        return self.parts(with_moments=True).moments

    @lazy
    def moments(self) -> Moments:
        """Of all rows. The target's columns come last."""
        return merged(self._part_moments.values())

    @lazy
    def matrix(self) -> Floats:
        """The encoded rows, column-major and read-only, with NaN for a missing number."""

        def read() -> Floats:
            if not fits_in_memory(len(self.rows) * self.layout.width):
                raise InputError(
                    f"this method needs all {len(self.rows):,} rows of {self.layout.width:,} encoded columns in "
                    "memory, and they do not fit. Put a filter before it, such as {method: pearson, k: 500}."
                )
            values = np.empty((len(self.rows), self.layout.width), order="F")
            for batch in self.batches():
                self.layout.encode(batch.frame, out=values[batch.indices])
            return values

        matrix = self.remember("matrix", read, lambda values, wider: values[:, wider.encoded_indices_of(self.columns)])
        matrix.flags.writeable = False
        return matrix

    def linear(self, standardize: bool) -> Linear:
        """Least squares on all rows."""
        return self._systems(None, standardize)[0]

    def linear_fold(self, split: Split, standardize: bool) -> tuple[Linear, Linear]:
        """The training side, and the held-out side as the training side centres, fills and scales it."""
        train, test = self._systems(split, standardize)
        return train, test

    def _systems(self, split: Split | None, standardize: bool) -> list[Linear]:
        targets = slice(1 if self.rows.classes == 2 else 0, None)
        if self.full_form:
            if split is None:
                return Full.of(self.moments, None, self.layout.width, targets, standardize)
            train, test = (merged(self._part_moments[part] for part in side) for side in (split.train, split.test))
            return Full.of(train, test, self.layout.width, targets, standardize)
        sides = []
        for indices in [np.arange(len(self.rows))] if split is None else self.folds.indices(split):
            rows = self.rows.take(indices)
            sides.append((take_rows(self.matrix, indices), rows.target_matrix()[:, targets], rows.weights))
        return Dual.of(sides, standardize)


def take_rows(matrix: Floats, indices: Ints) -> Floats:
    """A column-major copy of these rows."""
    return np.take(matrix.T, indices, axis=1, mode="clip").T


def fits_in_memory(numbers: int) -> bool:
    """A fit makes a few copies, so one may take a quarter of the machine's memory."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 16 << 30
    return 8 * numbers <= total // 4
