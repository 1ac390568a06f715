"""Models of a target's own loss, for the targets that scikit-learn has no model for.

`predict` gives the loss's predictor: the log of the rate for counts, and the log of the relative hazard for survival.
"""

import numpy as np

from featsift.arrays import Floats
from featsift.dataset.targets.loss import Loss
from featsift.models.boosting import BoostedTrees, lightgbm_settings
from featsift.models.rare_flags import leaf_for_rare_flags, with_smaller_leaves
from featsift.models.solvers.ridge_fit import ridge_fit
from featsift.statistics.sparse import is_sparse

TREES = 100
# Counts and event times are mostly noise, which large trees would learn. A leaf with no event would also send its
# rows' log rate down without end, so each step is capped.
GENTLE_BOOSTING = {"learning_rate": 0.05, "num_leaves": 6, "max_delta_step": 2.0}


class ConstantModel:
    def __init__(self, loss: Loss) -> None:
        self._baseline = float(loss.baseline()[0])

    def predict(self, x: Floats) -> Floats:
        return np.full(x.shape[0], self._baseline)


class LinearModel:
    def __init__(self, x: Floats, loss: Loss) -> None:
        (self.coef_,), (self.intercept_,) = ridge_fit(x, loss)

    def predict(self, x: Floats) -> Floats:
        return np.asarray(x @ self.coef_ + self.intercept_)


class BoostedModel:
    def __init__(self, x: Floats, loss: Loss, seed: int) -> None:
        settings = with_smaller_leaves(
            lightgbm_settings(seed, x.shape[0], is_sparse(x)) | GENTLE_BOOSTING, leaf_for_rare_flags(x, loss)
        )
        self._trees = BoostedTrees(x, loss, settings).grow(TREES)
        self.feature_importances_ = self._trees.booster.gains()

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self._trees.predictor(x)[0])
