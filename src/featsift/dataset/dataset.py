"""What a method sees: the surviving columns of the rows it may use, and their statistics on demand."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints, Mask, Sparse
from featsift.dataset.cache import Cache
from featsift.dataset.dividing import Gap, in_groups, in_time_order
from featsift.dataset.folds import Folds, Split, make_folds
from featsift.dataset.gather import FEWEST_BATCH_ROWS, Batch, Summary, batch_rows, batches, gather
from featsift.dataset.journal import Journal
from featsift.dataset.levels import HIDDEN_LEVEL, LevelCounts
from featsift.dataset.part_statistics import (
    PartStatistics,
    gather_parts,
    merged,
    profile_parts,
    profile_sparse_parts,
)
from featsift.dataset.rows import Rows
from featsift.dataset.sets import ColumnSets
from featsift.dataset.targets.base import Target
from featsift.errors import InputError, counted
from featsift.execution.memory import fits_in_memory
from featsift.execution.serialisation import Shared
from featsift.lazy import lazy
from featsift.reading.table import Table
from featsift.replay.encoding import Layout, Level
from featsift.statistics.centred import LARGEST
from featsift.statistics.moments import Moments
from featsift.statistics.profile import Profile
from featsift.statistics.sparse import sparse_centre

Value = TypeVar("Value")

# Up to this many encoded columns, cross-products cost little beside the read, so the first pass takes them along.
CHEAP_WIDTH = 1000
# Skipping a sparse table's zeros pays where it has this many values, and no more than this share of them is not 0.
FEWEST_SPARSE_VALUES, MOST_STORED_SHARE = 2_000_000, 0.25


@dataclass(frozen=True, eq=False)
class Dataset(Shared):
    table: Table
    rows: Rows
    folds: Folds
    columns: tuple[str, ...]  # sorted by name, so that the file's order cannot matter
    categorical: frozenset[str]
    keep: frozenset[str] = frozenset()
    sets: Mapping[str, str] = field(default_factory=dict)  # for each column in `columns.sets`, the name of its set
    dates: tuple[str, ...] = ()  # the table's date columns, `columns.time` too; they are not in `columns`
    origins: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # for a calendar part, its input columns
    table_order: tuple[str, ...] = ()  # the input columns in the table's own order
    candidates: tuple[str, ...] = ()  # the columns that the first step was given
    known: frozenset[str] = frozenset()
    costs: Mapping[str, float] = field(default_factory=dict)  # by the name of an input column or of a family
    families: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # each family's input columns
    test_rows: Rows | None = None  # those of `columns.split`, which are not among `rows`
    published: frozenset[str] = frozenset()  # the columns of the published run, where the spec prefers them
    chosen_by_target: tuple[str, ...] = ()  # the earlier steps that used the target to arrive at these columns
    chosen_from: tuple[str, ...] = ()  # the columns that the first of those steps saw
    seed: int = 0
    journal: Journal = field(default_factory=Journal)
    cache: Cache = field(default_factory=Cache)

    def __getstate__(self) -> dict[str, Any]:
        # Another process gets none of the lazy values, as some hold rows. It must not write in this journal either.
        return {one.name: getattr(self, one.name) for one in fields(self)} | {"journal": Journal()}

    def only(self, names: Iterable[str]) -> "Dataset":
        """Fewer columns. Their statistics are slices of those already gathered."""
        return replace(self, columns=tuple(sorted(names)), journal=Journal())

    def at(self, columns: Ints) -> "Dataset":
        """`only`, for columns given by index."""
        return self.only(self.columns[column] for column in columns)

    def subset(self, indices: Ints, folds: Folds | None = None) -> "Dataset":
        """Fewer rows, with folds of their own. Nothing learnt from the other rows carries over."""
        rows = self.rows.take(np.sort(indices)).refitted()
        folds = folds or make_folds(rows, self.folds.count, self.seed)
        return self.changed(rows=rows, folds=folds, test_rows=None, journal=Journal())

    def with_test_rows(self) -> "Dataset":
        """For scoring only: all the rows, with one split that trains on `rows` and holds out `test_rows`."""
        assert self.test_rows is not None
        rows = Rows.joined([self.rows, self.test_rows])
        order = np.argsort(rows.index, kind="stable")
        folds = Folds((order >= len(self.rows)).astype(np.intp), (Split((0,), (1,)),), self.folds.count)
        return self.changed(rows=rows.take(order).refitted(), folds=folds, test_rows=None, journal=Journal())

    def in_time_order(self, times: pl.Series, gap: Gap = None) -> "Dataset":
        """With folds that train on the past. `times` has an entry for each of `rows`."""
        return self.divided(in_time_order(self.rows, times, gap))

    def in_blocks(self) -> "Dataset":
        """With folds that hold out one block of neighbouring rows each."""
        return self.divided(self.rows.changed(time=self.rows.index, trains_on_past=False))

    def in_groups(self, labels: pl.Series) -> "Dataset":
        """With folds that hold out whole groups. `labels` has an entry for each of `rows`."""
        return self.divided(in_groups(self.rows, labels))

    def divided(self, rows: Rows) -> "Dataset":
        """The same rows with other groups, times or copies, and the folds that follow from those."""
        return self.changed(rows=rows, folds=make_folds(rows, self.folds.count, self.seed))

    def changed(self, **changes: Any) -> "Dataset":
        """With another table, other rows or other folds, for which the statistics gathered so far do not hold."""
        return replace(self, cache=Cache(), **changes)

    def remember(
        self,
        key: Hashable,
        compute: Callable[[], Value],
        narrow: Callable[[Value, Layout], Value] | None = None,
        portable: bool = False,
    ) -> Value:
        """A statistic, computed when first asked for. `narrow` slices one that was computed for a wider layout."""
        if narrow is None:
            return self.cache.get((key, self.columns), (), compute, portable=portable)
        return self.cache.get(key, self.columns, compute, lambda one, held: narrow(one, self._layout(held)), portable)

    def gather(self, summarise: Callable[[Batch], Summary], label: str, width: int | None = None) -> Summary:
        return gather(self.table, self.columns, self.rows, summarise, label, width or len(self.columns))

    def batches(self) -> Iterator[Batch]:
        return batches(self.table, self.columns, self.rows, batch_rows(len(self.columns)))

    @property
    def target(self) -> Target:
        return self.rows.target

    def inputs_of(self, name: str) -> tuple[str, ...]:
        """The input columns that a column comes from: itself, unless it is a calendar part."""
        return self.origins.get(name, (name,))

    def cost_of(self, inputs: Iterable[str]) -> float:
        """Of these input columns. A family is paid for once, and a column that is not priced is free."""
        bought = set(inputs)
        bought |= {family for family, members in self.families.items() if not bought.isdisjoint(members)}
        return float(sum(cost for name, cost in self.costs.items() if name in bought))

    def in_table_order(self, names: Iterable[str]) -> list[str]:
        """A calendar part stands where its first input does, and a column that is new to the table comes last."""
        place = {name: index for index, name in enumerate(self.table_order)}
        return sorted(names, key=lambda name: (place.get(self.inputs_of(name)[0], len(place)), name))

    @lazy
    def must_keep(self) -> Mask:
        """Which columns are in `columns.keep`, or in a set with one that is."""
        listed = np.array([name in self.keep for name in self.columns], dtype=bool)
        return self.column_sets.whole(listed)

    @lazy
    def column_sets(self) -> ColumnSets:
        return ColumnSets.of(self.columns, self.sets)

    @property
    def set_ids(self) -> Ints:
        """For each column, the number of the set that it is kept or dropped with. Most are a set by themselves."""
        return self.column_sets.ids

    @property
    def splits(self) -> tuple[Split, ...]:
        """For a method that cannot do without cross-validation."""
        if not self.folds.splits:
            cause = ", and ".join(self.rows.limits) or f"the table has only {counted(len(self.rows), 'row')}"
            raise InputError(
                f"cross-validation cannot hold out any of these rows: {cause}. Add data, or set the step's parameters "
                "yourself."
            )
        return self.folds.splits

    def level_counts(self, names: Iterable[str]) -> LevelCounts:
        columns = tuple(name for name in names if name in self.categorical)
        if not columns:
            return LevelCounts({})
        count = partial(self.only(columns).gather, LevelCounts.of, "counting levels")
        return self.cache.get("levels", columns, count, portable=True)

    @lazy
    def _counts(self) -> LevelCounts:
        return self.level_counts(self.columns)

    def shown_levels(self, name: str, levels: Iterable[Level]) -> list[Level]:
        """For a table or a message. A rare level of a column with many may be a person, so it is not named."""
        hidden = self._counts.hidden(name) if name in self.categorical else frozenset()
        return [HIDDEN_LEVEL if level in hidden else level for level in levels]

    def shown_encoded_names(self) -> list[tuple[str, Level]]:
        levels = self.layout.levels
        return [(name, level) for name in self.columns for level in self.shown_levels(name, levels.get(name, [None]))]

    def _layout(self, columns: tuple[str, ...]) -> Layout:
        def build() -> Layout:
            counts = self.level_counts(columns)
            return Layout(columns, {name: counts.commonest(name) for name in columns if name in self.categorical})

        return self.cache.get("layout", columns, build, lambda layout, _: layout.only(columns), portable=True)

    @lazy
    def layout(self) -> Layout:
        return self._layout(self.columns)

    @lazy
    def full_form(self) -> bool:
        """Whether to work from cross-products: where they are small, or no larger than the rows they stand for."""
        width = self.layout.width + self.target.width
        if width <= CHEAP_WIDTH:
            return width <= 2 * len(self.rows) or width <= CHEAP_WIDTH // 4
        parts = (
            2 * len(self.folds.splits) if self.folds.is_tangled else np.count_nonzero(self.folds.totals(self.rows)[0])
        )
        return bool(parts * width <= len(self.rows)) and fits_in_memory(4 * int(parts) * width * width)

    def part_statistics(self, with_moments: bool) -> PartStatistics:
        """The statistics of each part of the folds."""
        layout, target_width = self.layout, self.target.width
        held, profiled = (self.cache.has(("parts", moments), self.columns) for moments in (True, False))
        with_moments = with_moments or held or (layout.width <= CHEAP_WIDTH and self.full_form and not profiled)

        def compute() -> PartStatistics:
            folds = Folds.undivided(len(self.rows)) if self.folds.is_tangled else self.folds
            if not with_moments and self.sparse is not None:
                return profile_sparse_parts(self.sparse, folds.part, self.rows)
            short = len(self.rows) <= FEWEST_BATCH_ROWS and fits_in_memory(len(self.rows) * layout.width)
            if short and layout.width > CHEAP_WIDTH and not with_moments:
                # One batch would hold all the rows anyway, and the steps that follow will need them.
                return profile_parts(self.matrix, folds.part, self.rows)
            return gather_parts(self.table, self.rows, folds, layout, with_moments)

        return self.remember(
            ("parts", with_moments),
            compute,
            lambda parts, wider: parts.take(
                wider.encoded_indices_of(self.columns), wider.width + np.arange(target_width)
            ),
            portable=True,
        )

    @lazy
    def profile(self) -> Profile:
        return self.remember(
            "profile",
            lambda: merged(self.part_statistics(with_moments=False).profiles.values()),
            lambda profile, wider: profile.take(wider.encoded_indices_of(self.columns)),
            portable=True,
        )

    @lazy
    def moments(self) -> Moments:
        """Of all rows. The target's columns come last."""
        return merged(self._part_moments.values())

    @lazy
    def _part_moments(self) -> dict[int, Moments]:
        return self.part_statistics(with_moments=True).moments

    @lazy
    def _part_profiles(self) -> dict[int, Profile]:
        return self.part_statistics(with_moments=False).profiles

    def profile_of(self, side: tuple[int, ...]) -> Profile:
        """Of the rows on one side of a split."""
        if self.folds.is_tangled:
            return self._by_own_pass(side, with_moments=False).profiles[0]
        return merged(self._part_profiles[part] for part in side)

    def moments_of(self, side: tuple[int, ...]) -> Moments:
        if self.folds.is_tangled:
            return self._by_own_pass(side, with_moments=True).moments[0]
        return merged(self._part_moments[part] for part in side)

    def _by_own_pass(self, side: tuple[int, ...], with_moments: bool) -> PartStatistics:
        rows = self.rows.take(np.flatnonzero(np.isin(self.folds.part, side)))
        compute = partial(gather_parts, self.table, rows, Folds.undivided(len(rows)), self.layout, with_moments)
        return self.remember(("side", side, with_moments), compute)

    @lazy
    def matrix(self) -> Floats:
        """The encoded rows, column-major and read-only, with NaN for a missing number."""

        def read() -> Floats:
            require_memory(len(self.rows), self.layout.width)
            values = np.empty((len(self.rows), self.layout.width), order="F")
            for batch in self.batches():
                if len(batch.rows) == len(self.rows):  # With no array to fill, a very wide table is copied faster.
                    return self.layout.encode(batch.frame)
                self.layout.encode(batch.frame, out=values[batch.indices])
            return values

        matrix = self.remember("matrix", read, lambda values, wider: values[:, wider.encoded_indices_of(self.columns)])
        matrix.flags.writeable = False
        return matrix

    @property
    def stored(self) -> Floats | Sparse:
        """`sparse` where there is one, and otherwise `matrix`: for a model that takes either."""
        return self.matrix if self.sparse is None else self.sparse

    @property
    def stored_width(self) -> float:
        """How many values a row takes in `stored`."""
        return self.layout.width if self.sparse is None else float(self.sparse.nnz / len(self.rows))

    @property
    def centre(self) -> Floats:
        """What a model with an intercept subtracts from each encoded column. It leaves a sparse table sparse."""
        return self.profile.mean if self.sparse is None else sparse_centre(self.profile.mean, self.profile.variance)

    @lazy
    def sparse(self) -> Sparse | None:
        """`matrix` without its zeros, stored by column: for a sparse table with no category and no missing value."""
        size = len(self.rows) * len(self.columns)
        if not self.table.is_sparse or size < FEWEST_SPARSE_VALUES or not self.categorical.isdisjoint(self.columns):
            return None

        def read() -> Sparse | None:
            whole = self.table.sparse(self.columns)
            return None if whole is None else whole[self.rows.index]

        def narrow(held: Sparse | None, wider: Layout) -> Sparse | None:
            return read() if held is None else held[:, wider.encoded_indices_of(self.columns)]

        matrix = self.remember("sparse", read, narrow)
        if matrix is None or matrix.nnz > MOST_STORED_SHARE * size:
            return None
        return matrix if (np.abs(matrix.data) < LARGEST).all() else None


def require_memory(rows: int, encoded_columns: int, form: str = "") -> None:
    """Refuse rows that a method would have to hold, where they do not fit."""
    if not fits_in_memory(rows * encoded_columns):
        room = next(size for size in (500, 200, 100, 50, 20, 10, 0) if fits_in_memory(rows * size))
        advice = f"Put a filter before it, such as {{method: pearson, k: {room}}}." if room else "Use fewer rows."
        raise InputError(
            f"this method needs {form}{rows:,} rows of {encoded_columns:,} encoded columns in memory, and they do "
            f"not fit. {advice}"
        )
