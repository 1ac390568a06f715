"""Recursive elimination, run by each fold for itself so that its held-out losses stay honest."""

from dataclasses import dataclass

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.methods.combined.auto.blend import Blend
from featsift.methods.combined.auto.inner_folds import InnerFold, InnerFolds
from featsift.methods.combined.auto.score_tests import screen
from featsift.models.boosted_trees import Boosting
from featsift.scoring.paired import Pairing
from featsift.statistics.ties import best_first

# Each stage keeps the first share of the columns, or the second while there are many.
SHARE_KEPT, SHARE_OF_MANY, MANY_COLUMNS = 0.5, 0.3, 200
# So few columns can all be shuffled, which tells more than another stage would.
FEW_COLUMNS = 20
# A table with more values than this is first screened, column by column, though never to fewer columns than this.
MOST_VALUES, FEWEST_SCREENED = 4_000_000, 500
# In standard errors of the paired difference in held-out loss.
AS_GOOD, CLEARLY = 1.0, 2.0
# As a share of a constant's loss.
LARGE_GAIN = 0.5


@dataclass(frozen=True)
class Elimination:
    pairing: Pairing
    constant: Floats  # each held-out row's loss under a model with no columns
    losses: dict[int, Floats]  # each held-out row's loss for each count of columns, from the most to the fewest
    weights: Floats  # of the last stage's blend
    order: Ints  # all columns, the best first

    @property
    def best(self) -> Floats:
        return min(self.losses.values(), key=self.pairing.mean)

    @property
    def has_signal(self) -> bool:
        """A few periods can prove little, so under time order a large gain needs less proof."""
        gain = self.pairing.difference(self.constant - self.best)
        is_large = self.pairing.in_time_order and gain.value > LARGE_GAIN * abs(self.pairing.mean(self.constant))
        return gain.z > (AS_GOOD if is_large else CLEARLY)

    def fewest_within(self, errors: float) -> int:
        """The fewest columns whose loss is within this many standard errors of the best."""
        best = self.best
        return min(size for size, losses in self.losses.items() if self.pairing.difference(losses - best).z <= errors)


def narrow(inner: InnerFolds, boosting: Boosting, down_to: int | None) -> Elimination:
    """Eliminates until `down_to` columns are left or, without it, until they are few or the loss has clearly risen."""
    table, columns = inner.table, [_screened(fold) for fold in inner.folds]
    fewest = max(down_to or 1, int(table.must_keep.sum()))
    losses, shares, credit = {}, [], np.zeros((2, table.width))
    while True:
        size, blend = len(columns[0]), Blend.of(inner, columns, boosting)
        losses[size] = blend.losses
        shares.append(blend.shares)
        # Any one ranking is noisy, and so is any one stage's blend. The order therefore comes from all of them.
        for own, fit in zip(columns, blend.fits, strict=True):
            credit[:, own] += fit.importances
        order = best_first(table.must_keep * 1.0, np.mean(shares, axis=0) @ credit)
        elimination = Elimination(inner.pairing, blend.constant_losses, losses, blend.weights, order)
        is_done = elimination.fewest_within(CLEARLY) > size or (size <= FEW_COLUMNS and elimination.has_signal)
        if size <= fewest or (down_to is None and is_done):
            return elimination
        size = max(int(size * (SHARE_OF_MANY if size >= MANY_COLUMNS else SHARE_KEPT)), fewest)
        columns = [
            np.sort(own[best_first(table.must_keep[own] * 1.0, blend.shares @ fit.importances)[:size]])
            for own, fit in zip(columns, blend.fits, strict=True)
        ]


def _screened(fold: InnerFold) -> Ints:
    table = fold.table
    most = max(MOST_VALUES // len(table.rows), FEWEST_SCREENED, int(table.must_keep.sum()))
    if table.width <= most:
        return np.arange(table.width)
    loss = table.rows.take(fold.train).loss()
    strength = screen(table, fold.train, loss.derivatives(loss.constant())[0] * loss.shares)
    return np.sort(best_first(table.must_keep * 1.0, strength)[:most])
