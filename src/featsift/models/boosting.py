"""LightGBM's trees, grown on the gradient and curvature of any loss."""

from typing import Any

import numpy as np

from featsift.dataset.targets.loss import Loss
from featsift.deferred import lightgbm
from featsift.execution.parallel import threads
from featsift.replay.encoding import Floats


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


class BoostedTrees:
    def __init__(self, table: Any, loss: Loss, settings: dict[str, Any]) -> None:
        """`table` is a LightGBM dataset of the loss's rows. Its labels and weights are set here."""
        self._loss, self._baseline = loss, loss.baseline()[:, None]
        self.outputs, self._threads = len(self._baseline), settings["n_jobs"]
        # LightGBM's penalties and its least curvature in a leaf are meant for weights that average 1.
        self._weights = loss.shares * len(loss.shares)
        self._built_in = loss.lightgbm_objective()
        objective = {"objective": "none", "num_class": self.outputs}
        if self._built_in:
            # Its own objectives add the baseline to the first tree.
            (objective, labels), self._baseline = self._built_in, 0 * self._baseline
            table.set_label(labels).set_weight(self._weights if np.ptp(self._weights) else None)
        self.booster = lightgbm.Booster({**settings, **objective}, table)

    def grow(self, rounds: int = 1) -> "BoostedTrees":
        """Each round adds one tree for each of the loss's outputs."""
        for _ in range(rounds):
            self.booster.update(fobj=None if self._built_in else self._derivatives)
        return self

    @property
    def rounds(self) -> int:
        """How many rounds have added trees. One that finds no split adds none."""
        return int(self.booster.current_iteration())

    def _derivatives(self, scores: Floats, _: object) -> tuple[Floats, Floats]:
        gradient, curvature = self._loss.derivatives(scores.T + self._baseline)
        return (gradient * self._weights).T.squeeze(), (curvature * self._weights).T.squeeze()

    def predictor(self, x: Floats, rounds: int | None = None) -> Floats:
        """Outputs by rows, from all rounds or from the first few."""
        return self._scores(x, num_iteration=rounds) + self._baseline

    def added(self, x: Floats, since: int) -> Floats:
        """What has been added to the predictor since that many rounds. Since 0, it is the whole predictor."""
        if since == self.rounds > 0:
            return np.zeros((self.outputs, len(x)))
        return self._scores(x, start_iteration=since) if since else self.predictor(x)

    def _scores(self, x: Floats, **rounds: int | None) -> Floats:
        scores: Floats = self.booster.predict(x, raw_score=True, num_threads=self._threads, **rounds)
        return scores.reshape(x.shape[0], self.outputs).T

    def gains(self, rounds: int | None = None) -> Floats:
        """For each column, how much the splits on it lowered the loss."""
        gains: Floats = self.booster.feature_importance("gain", rounds)
        return gains
