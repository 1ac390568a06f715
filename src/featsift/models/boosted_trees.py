"""The one way to grow boosted trees: LightGBM, on the gradient and curvature of any loss.

A fit uses one thread. With more, OpenMP's threads spin while they wait for each other, which on a busy machine
multiplies the cost. Callers use the other cores by running fits side by side.

LightGBM keeps one count of threads for the whole process, and each call that takes parameters sets it anew. So every
such call must say `num_threads`: if the count rose during another fit, that fit would overrun its buffers and crash.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import scipy.sparse

from featsift.arrays import Floats, Ints, Sparse
from featsift.dataset.targets.loss import Loss
from featsift.models.rare_flags import leaf_for_rare_flags

ROUNDS_BETWEEN_CHECKS = 5
# Boosting stops when this many checks together have gained too little.
PATIENCE = 2
# As a share of a constant's loss. Few held-out rows cannot tell so small a gain from luck, so it must also be worth
# what a constant loses on half a row.
LEAST_GAIN, LEAST_GAIN_IN_ROWS = 0.002, 0.5
# A leaf's value is a step of Newton's method, which overshoots for a rare class or a leaf with no event.
LARGEST_STEP = 4.0
L2_PENALTY = 1.0
# With more outputs than the first, a round grows only as many trees as the second.
MANY_OUTPUTS, PROJECTIONS = 4, 3


@dataclass(frozen=True)
class Boosting:
    """What may differ between uses."""

    rounds: int = 300  # the most, where held-out rows say when to stop
    learning_rate: float = 0.1
    leaves: int = 15
    leaf_rows: int | None = None  # the fewest, by default up to 20; fewer still where a rare flag matters
    max_depth: int | None = None
    bins: int = 63
    share_of_columns: float = 1.0  # offered to a tree
    share_for_a_split: float = 1.0  # of the tree's columns
    share_of_rows: float = 1.0
    tree_for_each_output: bool = False  # even where the outputs are many


@dataclass(frozen=True)
class Check:
    rounds: int
    predictor: Floats  # outputs by held-out rows, after that many rounds
    loss: float


def boost(
    x: Floats | Sparse,
    loss: Loss,
    seed: int,
    settings: Boosting,
    held_out: tuple[Floats | Sparse, Loss] | None = None,
    categorical: Sequence[int] = (),
    bins_from: Floats | None = None,
) -> "BoostedTrees":
    """`x` holds the loss's rows, with NaN for a missing value. Its `categorical` columns hold the codes of levels.

    With `held_out` rows and their loss, boosting stops once it no longer helps them, and keeps its best round.
    `bins_from` is a few rows that show each column's values, which spares LightGBM from sorting all of `x`.
    """
    is_projected = len(loss.baseline()) > MANY_OUTPUTS and not settings.tree_for_each_output
    trees = (ProjectedTrees if is_projected else BoostedTrees)(x, loss, seed, settings, categorical, bins_from)
    if held_out is None:
        trees.grow(settings.rounds)
    else:
        trees.grow_while_it_helps(*held_out)
    return trees


class BoostedTrees:
    """Each round adds one tree for each of the loss's outputs."""

    def __init__(
        self,
        x: Floats | Sparse,
        loss: Loss,
        seed: int,
        settings: Boosting,
        categorical: Sequence[int] = (),
        bins_from: Floats | None = None,
    ) -> None:
        self._x, self._loss, self._settings = _for_lightgbm(x), loss, settings
        self._random = np.random.default_rng(seed)
        self.baseline = loss.baseline()[:, None]
        self.outputs, self.rounds = len(self.baseline), 0
        self.checks: list[Check] = []
        # LightGBM's penalty and its least curvature in a leaf are meant for weights that average 1.
        self._weights = loss.shares * len(loss.shares)
        # LightGBM's own squared error is faster than ours. It would lose a large offset or a tiny unit to rounding.
        self._is_built_in = loss.is_quadratic and self.outputs == 1
        residuals = -loss.derivatives(loss.constant())[0][0] if self._is_built_in else None
        self.unit = 1.0 if residuals is None else float(residuals.std()) or 1.0
        params = _parameters(x, loss, seed, settings) | {
            "objective": "regression" if self._is_built_in else "none",
            "num_class": self._trees_in_a_round,
        }
        shared: dict[str, Any] = {"params": params, "categorical_feature": list(categorical)}
        self._table = lightgbm.Dataset(
            self._x,
            None if residuals is None else residuals / self.unit,
            weight=self._weights if self._is_built_in else None,
            reference=None if bins_from is None else lightgbm.Dataset(bins_from, **shared),
            **shared,
        )
        self.booster = lightgbm.Booster(params, self._table)
        # With an objective of our own, LightGBM fails on a table in which no column varies.
        self._can_split = any(self._table.feature_num_bin(column) for column in range(x.shape[1]))

    @property
    def _trees_in_a_round(self) -> int:
        return self.outputs

    def grow(self, rounds: int) -> None:
        for _ in range(rounds * self._can_split):
            self._add_round()
        # A round that finds no split adds no tree.
        self.rounds = self.booster.current_iteration()

    def _add_round(self) -> None:
        self.booster.update(fobj=None if self._is_built_in else self._derivatives)

    def _derivatives(self, scores: Floats, _: object) -> tuple[Floats, Floats]:
        gradient, curvature = self._loss.derivatives(self._from_scores(scores))
        return (gradient * self._weights).T.squeeze(), (curvature * self._weights).T.squeeze()

    def _from_scores(self, scores: Any) -> Floats:
        return np.asarray(self.baseline + self.unit * scores.reshape(-1, self.outputs).T)

    def grow_while_it_helps(self, x: Floats | Sparse, loss: Loss) -> None:
        settings, rows = self._settings, x.shape[0]
        # Trees that are offered every column are done once they gain little. Others may not have met the right ones.
        sees_all = settings.share_of_columns * settings.share_for_a_split == 1
        share = max(LEAST_GAIN, LEAST_GAIN_IN_ROWS / rows) if sees_all else LEAST_GAIN
        enough = share * abs(float(loss.value(np.repeat(self.baseline, rows, axis=1))))
        self._watch(_for_lightgbm(x))
        for _ in range(max(settings.rounds // ROUNDS_BETWEEN_CHECKS, 1)):
            self.grow(ROUNDS_BETWEEN_CHECKS)
            predictor = self._watched_predictor()
            self.checks.append(Check(self.rounds, predictor, float(loss.value(predictor))))
            losses = [check.loss for check in self.checks]
            if len(losses) > PATIENCE and min(losses[:-PATIENCE]) - min(losses) <= enough:
                break
        self.rounds = min(self.checks, key=lambda check: check.loss).rounds

    def _watch(self, x: Floats | Sparse) -> None:
        self.booster.add_valid(self._table.create_valid(x, params=self._table.params), "held out")

    def _watched_predictor(self) -> Floats:
        """LightGBM keeps these scores up to date, but shows them only to a metric."""
        seen = []

        def metric(scores: Floats, _: object) -> tuple[str, float, bool]:
            seen.append(self._from_scores(scores))
            return "unused", 0.0, False

        self.booster.eval_valid(metric)
        return seen[0]

    def predictor(self, x: Floats | Sparse, rounds: int | None = None) -> Floats:
        """Outputs by rows, from the rounds that were kept or from that many."""
        return self._from_scores(self._predict(x, num_iteration=rounds or self.rounds, raw_score=True))

    def gains(self, rounds: int | None = None) -> Floats:
        """For each column, about twice what the splits on it saved of the loss, summed over the training rows."""
        return np.asarray(self.booster.feature_importance("gain", rounds or self.rounds) * self.unit**2)

    def shap_values(self, x: Floats) -> Floats:
        """Rows by a round's trees by columns."""
        values = self._predict(x, num_iteration=self.rounds, pred_contrib=True)
        # LightGBM adds one more value for the baseline, which belongs to no column.
        return np.asarray(self.unit * values.reshape(len(x), self._trees_in_a_round, -1)[..., :-1])

    def _predict(self, x: Floats | Sparse, **options: Any) -> Any:
        return self.booster.predict(_for_lightgbm(x), num_threads=1, **options)


class ProjectedTrees(BoostedTrees):
    """For many outputs. LightGBM shapes each tree on a random projection of the gradients, and each of its leaves
    then gets a value for every output (after SketchBoost: Iosipoi and Vakhrushev, 2022).
    """

    _trees_in_a_round = PROJECTIONS

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._training = self._loss.constant()
        self._leaf_values: list[Floats] = []  # for each round: its trees' leaves, end to end, by outputs

    def _add_round(self) -> None:
        gradient, curvature = (part * self._weights for part in self._loss.derivatives(self._training))
        directions = self._random.normal(size=(PROJECTIONS, self.outputs))
        done = len(self._leaf_values)
        self.booster.update(fobj=lambda *_: ((directions @ gradient).T, (directions**2 @ curvature).T))
        if self.booster.current_iteration() > done:
            member = self._membership(self._x, done, done + 1)
            steps = -(member.T @ gradient.T) / (member.T @ curvature.T + L2_PENALTY)
            self._leaf_values.append(self._settings.learning_rate * np.clip(steps, -LARGEST_STEP, LARGEST_STEP))
            self._training += (member @ self._leaf_values[-1]).T

    def _membership(self, x: Floats | Sparse, start: int, stop: int) -> Sparse:
        """Rows by the leaves of these rounds' trees: 1 where the row falls in the leaf."""
        leaves: Ints = self._predict(x, start_iteration=start, num_iteration=stop - start, pred_leaf=True)
        (rows, trees), width = leaves.shape, self._settings.leaves
        entries = np.ones(leaves.size), (leaves + width * np.arange(trees)).ravel(), trees * np.arange(rows + 1)
        return scipy.sparse.csr_array(entries, shape=(rows, trees * width))

    def _added(self, x: Floats | Sparse, start: int, stop: int) -> Floats:
        if start == stop:
            return np.zeros((self.outputs, x.shape[0]))
        return np.asarray(self._membership(x, start, stop) @ np.vstack(self._leaf_values[start:stop])).T

    def _watch(self, x: Floats | Sparse) -> None:
        self._watched = x

    def _watched_predictor(self) -> Floats:
        since, before = (self.checks[-1].rounds, self.checks[-1].predictor) if self.checks else (0, self.baseline)
        return before + self._added(self._watched, since, self.rounds)

    def predictor(self, x: Floats | Sparse, rounds: int | None = None) -> Floats:
        return np.asarray(self.baseline + self._added(x, 0, min(rounds or self.rounds, len(self._leaf_values))))


def _parameters(x: Floats | Sparse, loss: Loss, seed: int, settings: Boosting) -> dict[str, Any]:
    rows, for_flags = x.shape[0], leaf_for_rare_flags(x, loss)
    leaf_rows = min(settings.leaf_rows, max(rows // 5, 1)) if settings.leaf_rows else min(max(rows // 20, 2), 20)
    return {
        "learning_rate": settings.learning_rate,
        "num_leaves": settings.leaves,
        "max_depth": settings.max_depth or -1,
        "max_bin": settings.bins,
        "feature_fraction": settings.share_of_columns,
        "feature_fraction_bynode": settings.share_for_a_split,
        "bagging_fraction": settings.share_of_rows,
        "bagging_freq": int(settings.share_of_rows < 1),
        "min_data_in_leaf": min(leaf_rows, for_flags or leaf_rows),
        # LightGBM learns its bins from a sample of a long table, and the sample could miss a rare flag.
        **({"bin_construct_sample_cnt": rows} if for_flags else {}),
        "min_data_in_bin": 1,
        "min_data_per_group": 10,
        "lambda_l2": L2_PENALTY,
        "max_delta_step": LARGEST_STEP,
        "boost_from_average": False,
        "metric": "None",
        # Bundling sparse columns takes time that is quadratic in their number.
        "enable_bundle": False,
        # Left on, a table in which no column can be split is an error.
        "feature_pre_filter": False,
        # Left to itself, LightGBM times both ways, and its sums would depend on which won.
        "force_row_wise" if scipy.sparse.issparse(x) else "force_col_wise": True,
        "deterministic": True,
        "seed": seed,
        "num_threads": 1,
        "verbosity": -1,
    }


def _for_lightgbm(x: Floats | Sparse) -> Floats | Sparse:
    return scipy.sparse.csr_matrix(x) if scipy.sparse.issparse(x) else x
