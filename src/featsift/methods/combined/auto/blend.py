"""The model that judges columns: a ridge fit and boosted trees in each fold, blended by their held-out loss.

The blend is how `auto` adapts. On a linear target or a short, wide table the ridge fit gets the weight, and where
columns act through steps or together the trees do.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.optimize

from featsift.arrays import Floats, Ints
from featsift.dataset.folds import Folds
from featsift.dataset.targets.loss import Loss
from featsift.execution.parallel import stream
from featsift.execution.progress import working
from featsift.lazy import lazy
from featsift.methods.combined.auto.binned import BinnedTable
from featsift.methods.combined.auto.held_out import HeldOut
from featsift.methods.combined.auto.ridge import Ridge
from featsift.models.boosting import BoostedTrees, least_gain, lightgbm_settings
from featsift.models.estimators import shares

ROUNDS_BETWEEN_CHECKS = 5
# Boosting stops when this many checks together have gained too little.
PATIENCE = 2
# A tree is offered about this many columns of a wide table, and at least this share of them.
COLUMNS_FOR_A_TREE, LEAST_SHARE = 100, 0.1
# The ridge fit is shrunk hard on a wide table, and the trees stop early, so either may deserve a weight above 1.
WEIGHT_LIMITS = ((0.0, 5.0), (0.0, 1.5))


@dataclass(frozen=True)
class Effort:
    learning_rate: float
    most_rounds: int  # of boosting
    test_rounds: int  # how often the shortlist is refitted and tested
    share_for_a_split: float = 1.0  # of a tree's columns


@dataclass(frozen=True)
class Check:
    rounds: int
    predictor: Floats  # of the trees after that many rounds, on the held-out rows, less the baseline


@dataclass(frozen=True)
class FoldFit:
    columns: Ints
    test: Ints
    loss: Loss  # on the held-out rows
    baseline: Floats  # outputs by 1, from the training rows
    ridge: Ridge
    linear: Floats  # the ridge fit's held-out predictor, less the baseline
    trees: BoostedTrees
    checks: list[Check]  # the last is the one in use
    best_check: int

    @staticmethod
    def of(table: BinnedTable, columns: Ints, train: Ints, test: Ints, effort: Effort, seed: int) -> "FoldFit":
        codes, held_out = table.take(train, columns), table.take(test, columns)
        training_loss, loss = table.rows.take(train).loss(), table.rows.take(test).loss()
        baseline = training_loss.baseline()[:, None]
        ridge = Ridge.fit(table.design(codes, columns), len(columns), training_loss)
        share_for_a_tree = float(np.clip(COLUMNS_FOR_A_TREE / len(columns), LEAST_SHARE, 1.0))
        # Trees that are offered every column are done once they gain little. Others may not have met the right ones.
        sees_all = share_for_a_tree * effort.share_for_a_split == 1
        settings = lightgbm_settings(seed, len(train)) | {
            "learning_rate": effort.learning_rate,
            "num_leaves": 15,
            "min_child_samples": min(max(len(train) // 10, 2), 5),
            "min_data_per_group": 10,
            # One step of Newton's method overshoots badly for a rare class.
            "max_delta_step": 4.0,
            "colsample_bytree": share_for_a_tree,
            "feature_fraction_bynode": effort.share_for_a_split,
            "max_bin": 255,
            "n_jobs": 1,
        }
        text = np.flatnonzero(table.text[columns]).tolist()
        # Shown each code once, LightGBM finds its bins without sorting the rows.
        trees = BoostedTrees(codes.astype(np.float32), training_loss, settings, text, table.every_code(columns))
        x, enough = held_out.astype(np.float32, order="C"), least_gain(loss, baseline, sees_all)
        checks, losses, predictor = [], [], -baseline
        # A round grows a tree for each output, so many outputs get fewer rounds.
        for check in range(
            max(effort.most_rounds // max(trees.outputs // 3, 1) // ROUNDS_BETWEEN_CHECKS, PATIENCE + 1)
        ):
            since = trees.booster.rounds
            predictor = predictor + trees.grow(ROUNDS_BETWEEN_CHECKS).added(x, since)
            checks.append(Check(trees.booster.rounds, predictor))
            losses.append(loss.value(baseline + predictor))
            if check >= PATIENCE and min(losses[:-PATIENCE]) - min(losses) <= enough:
                break
        linear = ridge.predictor(table.design(held_out, columns))
        return FoldFit(columns, test, loss, baseline, ridge, linear, trees, checks, int(np.argmin(losses)))

    @property
    def rounds(self) -> int:
        return self.checks[-1].rounds

    @property
    def boosted(self) -> Floats:
        return self.checks[-1].predictor

    @lazy
    def gains(self) -> Floats:
        return self.trees.booster.gains(self.rounds)

    def predictor(self, weights: Floats) -> Floats:
        return np.asarray(self.baseline + weights[0] * self.linear + weights[1] * self.boosted)


@dataclass(frozen=True)
class Blend:
    table: BinnedTable
    held_out: HeldOut
    fits: list[FoldFit]
    weights: Floats  # of the ridge fit and of the trees

    @staticmethod
    def of(table: BinnedTable, folds: Folds, columns: Sequence[Ints], effort: Effort, seed: int) -> "Blend":
        """`columns` has those of each fold, in ascending order."""
        jobs = [(one, *folds.indices(split)) for one, split in zip(columns, folds.splits, strict=True)]

        def fit(fold: int) -> FoldFit:
            return FoldFit.of(table, *jobs[fold], effort, (seed * len(jobs) + fold) % 2**31)

        fits = []
        with working(f"fitting {len(columns[0])} columns", len(jobs)) as advance:
            for one in stream(fit, range(len(jobs))):
                fits.append(one)
                advance(1)
        # Each fold's own best round would flatter its held-out rows, so all stop at the median.
        last = int(np.median([one.best_check for one in fits]))
        fits = [replace(one, checks=one.checks[: last + 1]) for one in fits]
        return Blend(table, HeldOut.of(table.rows, folds), fits, _best_weights(table, fits))

    def in_row_order(self, by_fold: Sequence[Floats]) -> Floats:
        """Joins the folds' values, whose last axis is their held-out rows."""
        joined = np.zeros((*by_fold[0].shape[:-1], len(self.table.rows)))
        for fit, values in zip(self.fits, by_fold, strict=True):
            joined[..., fit.test] = values
        return joined[..., self.held_out.index]

    @lazy
    def own_losses(self) -> Floats:
        return self.losses()

    def losses(self, weights: Sequence[float] | None = None) -> Floats:
        """Each held-out row's loss: under the blend's own weights, or under others. (0, 0) gives the constant's."""
        used = self.weights if weights is None else np.array(weights)
        return self.in_row_order([fit.loss.by_row(fit.predictor(used)) for fit in self.fits])

    def residuals(self, weights: Sequence[float] | None = None) -> Floats:
        """Outputs by held-out rows: the gradient of the loss."""
        used = self.weights if weights is None else np.array(weights)
        return self.in_row_order([fit.loss.derivatives(fit.predictor(used))[0] for fit in self.fits])

    @property
    def linear_share(self) -> float:
        """How much of the predictor's spread comes from the ridge fit."""
        spreads = np.mean([[fit.linear.std(axis=1), fit.boosted.std(axis=1)] for fit in self.fits], axis=(0, 2))
        return float(shares(self.weights * spreads + 1e-9)[0])

    def importances(self) -> list[Floats]:
        """For each fold, its columns' shares of what the ridge fit learnt, and below them those of the trees."""
        ridges = [np.bincount(self.table.owners(fit.columns), fit.ridge.importance) * 1.0 for fit in self.fits]
        return [np.array([shares(ridge), shares(fit.gains)]) for ridge, fit in zip(ridges, self.fits, strict=True)]

    def losses_with(self, column: int, codes: Ints) -> Floats:
        """Each held-out row's loss, had the column these codes. Every fold must have been fitted with it."""
        return self.in_row_order([self._fold_losses_with(fit, column, codes[fit.test]) for fit in self.fits])

    def _fold_losses_with(self, fit: FoldFit, column: int, codes: Ints) -> Floats:
        index, encoding = int(np.searchsorted(fit.columns, column)), self.table.encodings[column]
        actual = self.table.codes[fit.test, column]
        start = sum(self.table.encodings[other].width for other in fit.columns[:index])
        effects = fit.ridge.slopes[start + encoding.term].T * encoding.value
        predictor = fit.predictor(self.weights) + self.weights[0] * (effects[:, codes] - effects[:, actual])
        changed = np.flatnonzero(codes != actual)
        if changed.size and self.weights[1] and fit.gains[index]:
            x = self.table.take(fit.test[changed], fit.columns).astype(np.float32, order="C")
            x[:, index] = codes[changed]
            moved = fit.trees.predictor(x, fit.rounds) - fit.baseline - fit.boosted[:, changed]
            predictor[:, changed] += self.weights[1] * moved
        return fit.loss.by_row(predictor)


def _best_weights(table: BinnedTable, fits: list[FoldFit]) -> Floats:
    fold_shares = shares(np.array([table.rows.weights_or_ones[fit.test].sum() for fit in fits]))

    def of_fold(fit: FoldFit, share: float, weights: Floats) -> Floats:
        losses, gradient = fit.loss.with_gradient(fit.predictor(weights))
        slopes = [(gradient * part).sum(axis=0) for part in (fit.linear, fit.boosted)]
        return np.asarray(share * (np.array([losses, *slopes]) @ fit.loss.shares))

    def objective(weights: Floats) -> tuple[float, Floats]:
        total = np.sum([of_fold(fit, share, weights) for fit, share in zip(fits, fold_shares, strict=True)], axis=0)
        return float(total[0]), total[1:]

    found = scipy.optimize.minimize(objective, [0.3, 0.6], jac=True, method="L-BFGS-B", bounds=WEIGHT_LIMITS)
    # Rounded, so that the solver's last digits decide nothing.
    return np.asarray(np.round(found.x, 3))
