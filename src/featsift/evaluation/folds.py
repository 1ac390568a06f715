"""Which rows are held out: few enough to be quick, and of the kind that the table's owner would predict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from featsift.arrays import Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, make_folds
from featsift.dataset.rows import Rows
from featsift.dataset.sampling import in_memory, stratified
from featsift.execution.memory import fits_in_memory
from featsift.schemas.evaluation import FoldsKind
from featsift.scoring.paired import Pairing

Fold = tuple[Ints, Ints]  # the training rows and the held-out rows

# A longer table is evaluated on a sample, which is enlarged until it has enough rows of a rare class.
SAMPLE_ROWS, RARE_ROWS, LARGEST_SAMPLE = 50_000, 300, 300_000
# Of three folds, each holds out many rows for the price of one fit.
FEW_FOLDS = 3
# How many independent rows or groups to hold out: where a fold is costly, and where it is cheap.
FEW_HELD_OUT, MANY_HELD_OUT = 700, 10_000
# Under time order, the last third of the rows is held out, in this many periods.
PERIODS = 2


@dataclass(frozen=True)
class HeldOutPlan:
    data: Dataset
    folds: Sequence[Fold]
    kind: FoldsKind
    spare: Sequence[Fold] = ()  # further folds, for where the first leave doubt

    @staticmethod
    def of(data: Dataset, is_costly: bool = False, every_fold: bool = False) -> "HeldOutPlan":
        """`data` is already `sampled`. Its test rows are left alone."""
        rows, count, given = data.rows, data.folds.count, [data.folds.indices(split) for split in data.splits]
        kind = _kind(rows)
        if kind in ("time", "time_and_groups"):
            later, earlier = _in_time_order(data, count if every_fold else PERIODS)
            plan = HeldOutPlan(data, later or given, kind, earlier if later else ())
            is_enough = every_fold or sum(len(test) for _, test in later) >= FEW_HELD_OUT
            return plan if is_enough else plan.with_spare()
        if every_fold:
            return HeldOutPlan(data, given, kind)
        folds = _draw(rows, min(count, FEW_FOLDS), data.seed) if is_costly else given
        units = int(Pairing.of(rows).clusters.max()) + 1
        wanted = -(-(FEW_HELD_OUT if is_costly else MANY_HELD_OUT) * len(folds) // units)
        return HeldOutPlan(data, folds[:wanted], kind, folds[wanted:])

    @staticmethod
    def on_test_rows(data: Dataset) -> "HeldOutPlan":
        both = data.with_test_rows()
        train, test = both.folds.indices(both.splits[0])
        train, test = stratified(both, train, _sample_size(data)), stratified(both, test, LARGEST_SAMPLE)
        rows = np.union1d(train, test)
        fold = np.searchsorted(rows, train), np.searchsorted(rows, test)
        if len(rows) < len(both.rows):
            both = _held_in_memory(both.subset(rows, Folds.of([fold], len(rows), both.folds.count)))
        return HeldOutPlan(both, [fold], "test_rows")

    def with_spare(self) -> "HeldOutPlan":
        return replace(self, folds=[*self.folds, *self.spare], spare=())


def sampled(data: Dataset) -> Dataset:
    # The published columns may have been chosen on the very rows that are held out here.
    data, size = replace(data, published=frozenset()), _sample_size(data)
    if len(data.rows) <= size:
        return data
    return _held_in_memory(data.subset(stratified(data, np.arange(len(data.rows)), size)))


def _sample_size(data: Dataset) -> int:
    rarest = min(part.rarest_share(None) for part in data.target.parts)
    return int(np.clip(RARE_ROWS / rarest, SAMPLE_ROWS, LARGEST_SAMPLE))


def _held_in_memory(data: Dataset) -> Dataset:
    """Where it fits, so that no pass reads the whole table again."""
    return in_memory(data) if data.columns and fits_in_memory(int(len(data.rows) * data.stored_width)) else data


def _kind(rows: Rows) -> FoldsKind:
    if rows.validation is not None and rows.validation.any() and not rows.validation.all():
        return "validation_rows"
    if rows.time is not None and rows.trains_on_past:
        return "time_and_groups" if rows.is_grouped else "time"
    return "groups" if rows.is_grouped else "shuffled" if rows.time is None else "blocks"


def _draw(rows: Rows, count: int, seed: int) -> list[Fold]:
    folds = make_folds(rows, count, seed)
    return [folds.indices(split) for split in folds.splits]


def _in_time_order(data: Dataset, periods: int) -> tuple[list[Fold], list[Fold]]:
    """The folds that hold out the last third of the rows, and those for the third before it.

    Earlier folds have too little past to tell how a model would do that has all of it.
    """
    rows = data.rows
    by_time = _draw(rows.changed(groups=None), 3 * (1 if rows.is_grouped else periods) - 1, data.seed)
    share = -(-len(by_time) // 3)
    later, earlier = by_time[-share:], by_time[-2 * share : -share]
    if not rows.is_grouped:
        return later, earlier
    by_group = _draw(rows.changed(time=None, gap_end=None), max(periods, FEW_FOLDS), data.seed)
    return _crossed(later, by_group), _crossed(earlier, by_group)


def _crossed(by_time: Sequence[Fold], by_group: Sequence[Fold]) -> list[Fold]:
    """Some groups' later rows are held out, and the other groups' past trains."""
    folds = [
        (np.intersect1d(past, others), np.intersect1d(later, own))
        for past, later in by_time
        for others, own in by_group
    ]
    return [(train, test) for train, test in folds if train.size and test.size]
