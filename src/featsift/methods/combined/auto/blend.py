"""The model that judges columns: a ridge fit and boosted trees in each fold, blended by their held-out loss.

The blend is how `auto` adapts. On a linear target or a short, wide table the ridge fit gets the weight, and where
columns act through steps or together the trees do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.optimize

from featsift.arrays import Floats, Ints
from featsift.dataset.targets.loss import Loss
from featsift.execution.parallel import each
from featsift.methods.combined.auto.inner_folds import InnerFold, InnerFolds
from featsift.models.boosted_trees import Boosting, boost
from featsift.models.ridge import curvature_at_baseline, ridge_fit
from featsift.statistics.centred import ratio

# A tree is offered about this many columns of a wide table, and at least this share of them.
COLUMNS_FOR_A_TREE, LEAST_SHARE = 100, 0.1
# The penalty of a prior under which all columns together explain a quarter of the target. It is slight on a long
# table and strong on a wide one, and it needs no search, as the blend rescales the model on held-out rows.
PENALTY_FOR_EACH_COLUMN = 3.0
RIDGE_ITERATIONS, RIDGE_TOLERANCE = 25, 1e-5
# The ridge fit is shrunk hard on a wide table, and the trees stop early, so either may deserve a weight above 1.
WEIGHT_LIMITS = ((0.0, 5.0), (0.0, 1.5))


@dataclass(frozen=True)
class Shuffling:
    """Columns to shuffle while a fold's models are at hand."""

    donors: Mapping[int, Sequence[Ints]]  # for a column, and each of its shuffles: the row whose value each row takes
    weights: Floats  # of the blend


@dataclass(frozen=True)
class FoldFit:
    """What is kept of one fold's models. It is plain numbers, so it can come back from another process."""

    loss: Loss  # on the held-out rows
    baseline: Floats  # outputs by 1, from the training rows
    predictors: Floats  # the ridge fit's and the trees', each outputs by held-out rows, less the baseline
    importances: Floats  # each column's share of what the ridge fit learnt, and below it that of the trees
    rises: dict[int, Floats]  # for a shuffled column, each held-out row's rise in loss

    def predictor(self, weights: Floats) -> Floats:
        return np.asarray(self.baseline + np.tensordot(weights, self.predictors, 1))


def fit_fold(boosting: Boosting, shuffling: Shuffling | None, job: tuple[InnerFold, Ints]) -> FoldFit:
    fold, columns = job
    table = fold.table
    codes, held_out = table.take(fold.train, columns), table.take(fold.test, columns)
    training_loss, loss = table.rows.take(fold.train).loss(), table.rows.take(fold.test).loss()
    baseline, curvature = training_loss.baseline()[:, None], curvature_at_baseline(training_loss)

    design, owners = table.design(codes, columns), table.owners(columns)
    penalty = PENALTY_FOR_EACH_COLUMN * len(columns) / len(codes) * curvature
    ridge = ridge_fit(design, training_loss, penalty, RIDGE_ITERATIONS, RIDGE_TOLERANCE)
    variance = np.maximum((design**2).sum(axis=0) / len(codes) - (design.sum(axis=0) / len(codes)) ** 2, 0.0)

    boosting = replace(boosting, share_of_columns=float(np.clip(COLUMNS_FOR_A_TREE / len(columns), LEAST_SHARE, 1.0)))
    x, text = held_out.astype(np.float32, order="C"), np.flatnonzero(table.text[columns]).tolist()
    trees = boost(
        codes.astype(np.float32), training_loss, fold.seed, boosting, (x, loss), text, table.every_code(columns)
    )
    boosted = min(trees.checks, key=lambda check: check.loss).predictor
    importances = np.array([np.bincount(owners, variance * (ridge.slopes**2 @ curvature)), trees.gains()])
    fit = FoldFit(
        loss,
        baseline,
        np.array([ridge.predictor(table.design(held_out, columns)), boosted]) - baseline,
        ratio(importances, importances.sum(axis=1, keepdims=True)),
        {},
    )
    if shuffling is None:
        return fit

    weights, unshuffled = shuffling.weights, fit.predictor(shuffling.weights)

    def losses_with(index: int, values: Ints) -> Floats:
        encoding, actual = table.encodings[columns[index]], held_out[:, index]
        effects = ridge.slopes[owners == index][encoding.term].T * encoding.value
        predictor = unshuffled + weights[0] * (effects[:, values] - effects[:, actual])
        changed = np.flatnonzero(values != actual)
        if changed.size and weights[1] and importances[1, index]:
            moved = x[changed]
            moved[:, index] = values[changed]
            predictor[:, changed] += weights[1] * (trees.predictor(moved) - boosted[:, changed])
        return loss.by_row(predictor)

    losses = loss.by_row(unshuffled)
    for column, shuffles in shuffling.donors.items():
        index = int(np.searchsorted(columns, column))
        shuffled = [losses_with(index, table.codes[donors[fold.test], column]) for donors in shuffles]
        fit.rises[column] = np.mean(shuffled, axis=0) - losses
    return fit


@dataclass(frozen=True)
class Blend:
    inner: InnerFolds
    fits: list[FoldFit]
    weights: Floats  # of the ridge fit and of the trees

    @staticmethod
    def of(
        inner: InnerFolds, columns: Sequence[Ints], boosting: Boosting, shuffling: Shuffling | None = None
    ) -> "Blend":
        """`columns` has those of each fold, in ascending order."""
        jobs = list(zip(inner.folds, columns, strict=True))
        fits = each(partial(fit_fold, boosting, shuffling), jobs, f"fitting {len(columns[0])} columns")
        return Blend(inner, fits, _best_weights(inner, fits))

    @property
    def losses(self) -> Floats:
        """For each held-out row."""
        return self.inner.joined([fit.loss.by_row(fit.predictor(self.weights)) for fit in self.fits])

    @property
    def constant_losses(self) -> Floats:
        return replace(self, weights=np.zeros(2)).losses

    @property
    def residuals(self) -> Floats:
        """Outputs by held-out rows: the gradient of the loss."""
        return self.inner.joined([fit.loss.derivatives(fit.predictor(self.weights))[0] for fit in self.fits])

    @property
    def shares(self) -> Floats:
        """How much of the predictor's spread comes from the ridge fit, and how much from the trees."""
        spreads = self.weights * np.mean([fit.predictors.std(axis=2) for fit in self.fits], axis=(0, 2)) + 1e-9
        return np.asarray(spreads / spreads.sum())

    def rise(self, column: int) -> Floats:
        return self.inner.joined([fit.rises[column] for fit in self.fits])


def _best_weights(inner: InnerFolds, fits: list[FoldFit]) -> Floats:
    sizes = np.array([inner.table.rows.weights_or_ones[fold.test].sum() for fold in inner.folds])

    def of_fold(fit: FoldFit, weights: Floats) -> Floats:
        losses, gradient = fit.loss.with_gradient(fit.predictor(weights))
        return np.asarray(np.vstack([losses, (gradient * fit.predictors).sum(axis=1)]) @ fit.loss.shares)

    def objective(weights: Floats) -> tuple[float, Floats]:
        total = np.average([of_fold(fit, weights) for fit in fits], axis=0, weights=sizes)
        return float(total[0]), total[1:]

    found = scipy.optimize.minimize(objective, [0.3, 0.6], jac=True, method="L-BFGS-B", bounds=WEIGHT_LIMITS)
    # Rounded, so that the solver's last digits decide nothing.
    return np.asarray(np.round(found.x, 3))
