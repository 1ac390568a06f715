"""LightGBM's trees, grown on the gradient and curvature of any loss."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from featsift.arrays import Floats, Sparse
from featsift.dataset.targets.loss import Loss
from featsift.execution.parallel import threads
from featsift.models.booster import Booster

# As a share of a constant's loss. Few held-out rows cannot tell so small a gain from luck, so it must also be worth
# what a constant loses on half a row.
LEAST_GAIN, LEAST_GAIN_IN_ROWS = 0.002, 0.5


def lightgbm_settings(seed: int, rows: int, is_sparse: bool = False) -> dict[str, Any]:
    """The same trees on any number of threads, with leaves small enough for a small table."""
    return {
        "min_child_samples": min(max(rows // 20, 2), 20),
        "min_data_in_bin": 1,
        "reg_lambda": 1.0,
        "max_bin": 63,
        # Bundling sparse columns takes time that is quadratic in their number.
        "enable_bundle": False,
        # Left on, a table in which no column can be split is an error.
        "feature_pre_filter": False,
        "random_state": seed,
        "deterministic": True,
        # Sparse rows are read far faster row by row, but then the sums would depend on the number of threads.
        "force_row_wise" if is_sparse else "force_col_wise": True,
        "n_jobs": 1 if is_sparse else threads(),
        "verbose": -1,
    }


def least_gain(held_out: Loss, baseline: Floats, sees_all_columns: bool = True) -> float:
    """How far ten rounds must lower the held-out loss for boosting to go on. `baseline` is outputs by 1."""
    rows = len(held_out.shares)
    share = max(LEAST_GAIN, LEAST_GAIN_IN_ROWS / rows) if sees_all_columns else LEAST_GAIN
    return share * abs(float(held_out.value(np.repeat(baseline, rows, axis=1))))


class BoostedTrees:
    def __init__(
        self,
        x: Floats | Sparse,
        loss: Loss,
        settings: dict[str, Any],
        text: Sequence[int] = (),
        bins_from: Floats | None = None,
    ) -> None:
        """`x` holds the loss's rows. The other arguments are those of `Booster`."""
        self._loss, self._baseline = loss, loss.baseline()[:, None]
        self.outputs = len(self._baseline)
        # LightGBM's penalties and its least curvature in a leaf are meant for weights that average 1.
        self._weights = loss.shares * len(loss.shares)
        self._built_in = loss.lightgbm_objective()
        objective, fields = {"objective": "none", "num_class": self.outputs}, {}
        if self._built_in:
            # Its own objectives add the baseline to the first tree.
            (objective, labels), self._baseline = self._built_in, 0 * self._baseline
            fields = {"label": labels} | ({"weight": self._weights} if np.ptp(self._weights) else {})
        self.booster = Booster(x, settings | objective, text, bins_from, fields)

    def grow(self, rounds: int = 1) -> "BoostedTrees":
        """Each round adds one tree for each of the loss's outputs."""
        for _ in range(rounds):
            self.booster.add_round(None if self._built_in else self._derivatives())
        return self

    def _derivatives(self) -> tuple[Floats, Floats]:
        gradient, curvature = self._loss.derivatives(self.booster.training_scores() + self._baseline)
        return gradient * self._weights, curvature * self._weights

    def predictor(self, x: Floats, rounds: int | None = None) -> Floats:
        """Outputs by rows, from all rounds or from the first few."""
        return self.booster.scores(x, rounds=rounds) + self._baseline

    def added(self, x: Floats, since: int) -> Floats:
        """What has been added to the predictor since that many rounds. Since 0, it is the whole predictor."""
        if since == self.booster.rounds > 0:
            return np.zeros((self.outputs, len(x)))
        return self.booster.scores(x, since) if since else self.predictor(x)
