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
FEW_HELD_OUT, MANY_HELD_OUT = 500, 10_000
# Under time order, the rows are divided into this many periods. Cheap folds hold out at least this share of them.
PERIODS, LATER_SHARE = 6, 0.3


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
            # With `every_fold`, the periods are short enough for all the folds to lie in the last third.
            folds = _in_time_order(rows, 3 * count if every_fold else PERIODS, data.seed) or given
            held_out = np.cumsum([len(test) for _, test in folds])
            enough = FEW_HELD_OUT if is_costly else max(FEW_HELD_OUT, LATER_SHARE * len(rows))
            wanted = int(np.searchsorted(held_out, enough)) + 1
        else:
            folds = _draw(rows, min(count, FEW_FOLDS), data.seed) if is_costly and not every_fold else given
            units = int(Pairing.of(rows).clusters.max()) + 1
            wanted = -(-(FEW_HELD_OUT if is_costly else MANY_HELD_OUT) * len(folds) // units)
        if every_fold:
            return HeldOutPlan(data, folds[:count], kind)
        wanted = min(wanted, count)
        return HeldOutPlan(data, folds[:wanted], kind, folds[wanted:count])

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


def _in_time_order(rows: Rows, periods: int, seed: int) -> list[Fold]:
    """The latest first. The first third is never held out: it has too little past to tell how a model would do."""
    by_time = _draw(rows.changed(groups=None), periods - 1, seed)[::-1]
    by_time = by_time[: -(-2 * len(by_time) // 3)]
    if not rows.is_grouped:
        return by_time
    # Some groups' later rows are held out, and the other groups' past trains.
    by_group = _draw(rows.changed(time=None, gap_end=None), FEW_FOLDS, seed)
    crossed = [
        (np.intersect1d(past, others), np.intersect1d(later, own))
        for past, later in by_time
        for others, own in by_group
    ]
    return [(train, test) for train, test in crossed if train.size and test.size]
