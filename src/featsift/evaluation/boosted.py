"""Compare the selected columns with all columns under boosted trees, row by row, on a bounded sample.

Trees see curves, interactions and missingness, so they notice what a linear step or a linear judge cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import polars as pl

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Split, make_folds
from featsift.dataset.measures.association import with_target
from featsift.dataset.measures.bins import bins_of
from featsift.dataset.projected import after
from featsift.dataset.sampling import in_memory, stratified
from featsift.lazy import lazy
from featsift.methods.selection import Selection
from featsift.models.boosting import BoostedTrees, least_gain, lightgbm_settings
from featsift.models.rare_flags import leaf_for_rare_flags, with_smaller_leaves
from featsift.replay.ops import Project
from featsift.schemas.manifest import Comparison
from featsift.statistics.ties import best_first

TRAINING_ROWS, HELD_OUT_ROWS = 4000, 2000
# Of a wider table, the trees see the columns that say most about the target by themselves.
MOST_COLUMNS = 400
# The sample is dense, so of a sparse table's selected columns they see only this many, chosen in the same way.
MOST_SPARSE_OUTPUTS = 2000
BINS = 32
ROUNDS_AT_ONCE, MOST_ROUNDS, MOST_TREES = 10, 200, 600
# A difference of this many standard errors is beyond noise.
STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class RowLosses:
    """Losses on held-out rows, each already multiplied by its row's weight."""

    constant: Floats
    selected: Floats
    every: Floats
    groups: Ints  # rows that are not independent of each other share a number


def splits_to_check(data: Dataset, rows: int = HELD_OUT_ROWS) -> Sequence[Split]:
    """As few as hold out that many rows. The last come first, as under time order they have most to train on."""
    wanted = -(-rows * len(data.folds.splits) // len(data.rows))
    return data.folds.splits[::-1][:wanted]


class BoostedJudge:
    """One split's sample, binned once, on which trees can be grown for any of its columns."""

    def __init__(self, data: Dataset, split: Split, seen: Dataset, selection: Selection) -> None:
        """`selection` was fitted on the rows of `seen`."""
        train, test = data.folds.indices(split)
        train, test = stratified(data, train, TRAINING_ROWS), stratified(data, test, HELD_OUT_ROWS)
        strongest = seen.at(best_first(with_target(seen).strength)[:MOST_COLUMNS]).columns
        ops = [fitted.fit.op for fitted in selection.steps]
        projections = [op for op in ops if isinstance(op, Project)]
        outputs = selection.data
        if outputs.table.is_sparse and len(outputs.columns) > MOST_SPARSE_OUTPUTS:
            outputs = outputs.at(best_first(with_target(outputs).strength)[:MOST_SPARSE_OUTPUTS])
        needed = {name for op in projections for name in (*op.passes, *op.inputs)}.union(outputs.columns)
        rows = np.union1d(train, test)
        self.sample = in_memory(data.only(needed.intersection(data.columns).union(strongest)).subset(rows))
        self.outputs = reduce(after, projections, self.sample).only(outputs.columns)
        self.train, self.test = np.searchsorted(rows, train), np.searchsorted(rows, test)
        self.rows = self.sample.rows
        self._target = self.rows.target.standardised()
        self.candidates = strongest
        self._codes = _binned(self.sample.only(strongest)) | _binned(self.outputs)
        self._groups = data.rows.index[test] if data.rows.groups is None else data.rows.groups[test]

    @lazy
    def _sides(self) -> list[Ints]:
        """The rows that grow the trees, those that say when to stop, and those held out."""
        folds = make_folds(self.rows.take(self.train), 5, self.sample.seed)
        inner = [self.train[side] for side in folds.indices(folds.splits[-1])] if folds.splits else [self.train] * 2
        return [*inner, self.test]

    def fit(self, names: Sequence[str]) -> tuple[Floats, Floats]:
        """The weighted loss on each held-out row, and each column's gain."""
        fitting, stopping, held_out = (
            self._target.take(side).loss(self.rows.take(side).weights) for side in self._sides
        )
        weights, baseline = self.rows.weights_or_ones[self.test], fitting.baseline()[:, None]
        if not names:
            return held_out.by_row(np.repeat(baseline, len(self.test), axis=1)) * weights, np.empty(0)
        x = np.array([self._codes[name] for name in names], dtype=np.float32).T
        text = [index for index, name in enumerate(names) if name in self.sample.categorical]
        settings = lightgbm_settings(self.sample.seed, len(self._sides[0])) | {"num_leaves": 12, "learning_rate": 0.15}
        settings = with_smaller_leaves(settings, leaf_for_rare_flags(x[self._sides[0]], fitting))
        trees, least = BoostedTrees(x[self._sides[0]], fitting, settings, text), np.inf
        enough = least_gain(stopping, baseline)
        for _ in range(max(min(MOST_ROUNDS, MOST_TREES // trees.outputs) // ROUNDS_AT_ONCE, 1)):
            loss = float(stopping.value(trees.grow(ROUNDS_AT_ONCE).predictor(x[self._sides[1]])))
            if loss >= least:
                for _ in range(min(ROUNDS_AT_ONCE, trees.booster.rounds - 1)):
                    trees.booster.remove_round()
            if loss >= least - enough:
                break
            least = loss
        return held_out.by_row(trees.predictor(x[self.test])) * weights, trees.booster.gains()

    @lazy
    def with_every_column(self) -> tuple[Floats, Floats]:
        return self.fit(self.candidates)

    @lazy
    def losses(self) -> RowLosses:
        return RowLosses(self.fit([])[0], self.fit(self.outputs.columns)[0], self.with_every_column[0], self._groups)


def _binned(data: Dataset) -> dict[str, Ints]:
    if not data.columns:
        return {}
    frame = pl.concat([batch.frame for batch in data.batches()])
    return dict(zip(data.columns, bins_of(data, BINS, None).encode(frame), strict=True))


def compare(folds: Sequence[RowLosses]) -> Comparison | None:
    """Scores are the share of a constant's loss that the trees explain. None where a constant has no loss."""
    constant, selected, every, groups = (
        np.concatenate(column) for column in zip(*(vars(one).values() for one in folds), strict=True)
    )
    total = float(constant.sum())
    if not total > 0:
        return None
    by_group = np.bincount(np.unique(groups, return_inverse=True)[1], selected - every)
    error = float(np.sqrt(len(by_group)) * by_group.std(ddof=1)) if len(by_group) > 1 else total
    return Comparison(
        score=1 - float(selected.sum()) / total,
        baseline_score=1 - float(every.sum()) / total,
        noise=STANDARD_ERRORS * error / total,
        rows=len(constant),
    )
