"""The first step: recursive elimination, run by each fold for itself so that its held-out losses stay honest."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.folds import Folds
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.blend import Blend, Effort
from featsift.methods.combined.auto.held_out import HeldOut
from featsift.methods.combined.auto.score_tests import screen
from featsift.statistics.ties import best_first

# Each stage keeps this share of the columns, or half of it while there are many.
SHARE_KEPT, MANY_COLUMNS = 0.6, 300
# A table with more values than this is first screened, column by column, though never to fewer columns than this.
MOST_VALUES, FEWEST_SCREENED = 10_000_000, 500
# In standard errors of the paired difference in held-out loss.
CLEARLY_WORSE, AS_GOOD, BETTER_THAN_CONSTANT = 3.0, 1.0, 2.0
MOSTLY = 2 / 3


@dataclass(frozen=True)
class Elimination:
    held_out: HeldOut
    folds: int
    constant: Floats  # each held-out row's loss under a model with no columns
    residuals: Floats  # of that model
    losses: dict[int, Floats]  # each held-out row's loss for each count of columns, from the most to the fewest
    linear_shares: dict[int, float]  # the ridge fit's share of the blend, for each count of columns
    order: Ints  # all columns, the best first

    @property
    def best(self) -> Floats:
        return min(self.losses.values(), key=self.held_out.mean)

    @property
    def has_signal(self) -> bool:
        return self.held_out.z(self.constant - self.best) > BETTER_THAN_CONSTANT

    @property
    def is_linear(self) -> bool:
        """Whether the ridge fit does most of the work in the best stage."""
        return self.linear_shares[self.fewest_within(0.0)] > MOSTLY

    def fewest_within(self, errors: float) -> int:
        """The fewest columns whose loss is within this many standard errors of the best."""
        return min(size for size, losses in self.losses.items() if self.held_out.z(losses - self.best) <= errors)

    @property
    def too_few(self) -> int:
        """The most columns that were clearly too few, or 0."""
        enough = self.fewest_within(CLEARLY_WORSE)
        return max((size for size in self.losses if size < enough), default=0)


def narrow(table: BinnedTable, folds: Folds, effort: Effort, seed: int, down_to: int | None) -> Elimination:
    """Eliminates until `down_to` columns are left or, without it, until the loss has clearly risen."""
    columns = [_screened(table, folds.indices(split)[0]) for split in folds.splits]
    fewest = max(down_to or 1, int(table.must_keep.sum()))
    losses, linear, credit = {}, {}, np.zeros((2, table.width))
    while True:
        size, blend = len(columns[0]), Blend.of(table, folds, columns, effort, seed)
        losses[size], linear[size], importances = blend.losses(), blend.linear_share, blend.importances()
        # Any one ranking is noisy, and so is any one stage's blend. The order therefore comes from all of them.
        for own, importance in zip(columns, importances, strict=True):
            credit[:, own] += importance
        order = best_first(table.must_keep * 1.0, _blended(credit, float(np.mean(list(linear.values())))))
        elimination = Elimination(
            blend.held_out, len(columns), blend.losses((0, 0)), blend.residuals((0, 0)), losses, linear, order
        )
        if size <= fewest or (down_to is None and elimination.too_few):
            return elimination
        size = max(int(size * SHARE_KEPT / (2 if size >= MANY_COLUMNS else 1)), fewest)
        columns = [
            np.sort(own[best_first(table.must_keep[own] * 1.0, _blended(importance, blend.linear_share))[:size]])
            for own, importance in zip(columns, importances, strict=True)
        ]


def _blended(importances: Floats, linear_share: float) -> Floats:
    return np.asarray(linear_share * importances[0] + (1 - linear_share) * importances[1])


def _screened(table: BinnedTable, train: Ints) -> Ints:
    most = max(MOST_VALUES // len(table.rows), FEWEST_SCREENED, int(table.must_keep.sum()))
    if table.width <= most:
        return np.arange(table.width)
    loss = table.rows.take(train).loss()
    strength = screen(table, train, loss.derivatives(loss.constant())[0] * loss.shares)
    return np.sort(best_first(table.must_keep * 1.0, strength)[:most])
