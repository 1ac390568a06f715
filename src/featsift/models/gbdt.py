"""The model `gbdt` for numbers and classes: LightGBM's usual trees, in a form that scikit-learn can score."""

from typing import Any, Self

import numpy as np
import sklearn.dummy
import sklearn.utils
from numpy.typing import NDArray

from featsift.arrays import Floats
from featsift.models.booster import Booster
from featsift.models.classifiers import LogitClassifier


class GbdtModel:
    def __init__(self, rounds: int, settings: dict[str, Any]) -> None:
        self._rounds, self._settings = rounds, settings

    def _grow(self, x: Floats, objective: dict[str, Any], labels: NDArray[Any], weights: Floats | None) -> Self:
        fields = {"label": labels} | ({} if weights is None else {"weight": weights})
        self.booster = Booster(x, self._settings | objective, fields=fields)
        for _ in range(self._rounds):
            self.booster.add_round()
        self.feature_importances_ = self.booster.gains()
        return self

    def from_scores(self, scores: Floats) -> Floats:
        """Rows by outputs, from the sums of the leaves' values: the number, or each class's probability."""
        raise NotImplementedError


class GbdtRegressor(GbdtModel):
    def fit(self, x: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        # Trees lose a target with a large offset or a tiny unit to rounding.
        self._mean, self._spread = y.mean(), y.std() or 1.0
        return self._grow(x, {"objective": "regression"}, (y - self._mean) / self._spread, sample_weight)

    def from_scores(self, scores: Floats) -> Floats:
        return np.asarray(scores.T * self._spread + self._mean)

    def predict(self, x: Floats) -> Floats:
        return self.from_scores(self.booster.scores(x))[:, 0]

    def __sklearn_tags__(self) -> Any:
        return sklearn.utils.get_tags(sklearn.dummy.DummyRegressor())


class GbdtClassifier(LogitClassifier, GbdtModel):
    def fit(self, x: Floats, y: NDArray[Any], sample_weight: Floats | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        count = len(self.classes_)
        objective = {"objective": "multiclass", "num_class": count} if count > 2 else {"objective": "binary"}
        return self._grow(x, objective, codes, sample_weight)

    def scores(self, x: Floats) -> Floats:
        return self.booster.scores(x)
