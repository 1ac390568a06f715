"""The splits on which `auto` fits its models: the dataset's own, merged or thinned to a few."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.errors import InputError
from featsift.execution.serialisation import Shared
from featsift.lazy import lazy
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.score_tests import FEWEST_GROUPS
from featsift.scoring.paired import Pairing


@dataclass(frozen=True, eq=False)
class InnerFold(Shared):
    table: BinnedTable  # with target statistics from this fold's training rows
    train: Ints
    test: Ints
    seed: int


@dataclass(frozen=True)
class InnerFolds:
    """No row is held out twice, so any two sets of columns can be compared row by row."""

    table: BinnedTable
    folds: list[InnerFold]

    @staticmethod
    def of(data: Dataset, table: BinnedTable, modelled: Ints, most: int) -> "InnerFolds":
        """`table` has all the rows of `data`. The folds have only the `modelled` ones."""
        folds, unseen = [], np.ones(len(modelled), dtype=bool)
        for number, (train, test) in enumerate(_few_splits(data, most)):
            training, held_out = np.isin(modelled, train), np.isin(modelled, test) & unseen
            unseen &= ~held_out
            if training.any() and held_out.any():
                own, seed = table.learnt_from(train, modelled, data.seed), (data.seed * most + number) % 2**31
                folds.append(InnerFold(own, np.flatnonzero(training), np.flatnonzero(held_out), seed))
        if not folds:
            raise InputError("the sample has no rows on one side of the split. Raise `sample`.")
        return InnerFolds(table.of_rows(modelled), folds)

    @lazy
    def held_out(self) -> Ints:
        """Ascending."""
        return np.sort(np.concatenate([fold.test for fold in self.folds]))

    @lazy
    def pairing(self) -> Pairing:
        return Pairing.of(self.table.rows.take(self.held_out), FEWEST_GROUPS)

    def joined(self, by_fold: list[Floats]) -> Floats:
        """The folds' values, whose last axis is their held-out rows, in the order of `held_out`."""
        return np.concatenate(by_fold, axis=-1)[..., np.argsort(np.concatenate([fold.test for fold in self.folds]))]


def _few_splits(data: Dataset, most: int) -> list[tuple[Ints, Ints]]:
    """Each trains only on rows that one of the dataset's own splits would allow, so any gap or grouping holds."""
    pairs = [data.folds.indices(split) for split in data.splits]
    first_round = pairs[: np.searchsorted(np.cumsum([len(test) for _, test in pairs]), len(data.rows)) + 1]
    if np.array_equal(np.sort(np.concatenate([test for _, test in first_round])), np.arange(len(data.rows))):
        groups = np.array_split(np.arange(len(first_round)), min(most, len(first_round)))
        sides = [zip(*(pairs[index] for index in group), strict=True) for group in groups]
        merged = [(reduce(np.intersect1d, trains), np.concatenate(tests)) for trains, tests in sides]
        if all(len(train) for train, _ in merged):
            return merged
    # Under time order, these are the splits with the longest past.
    return pairs[-most:]
