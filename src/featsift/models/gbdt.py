"""The model `gbdt` for numbers and classes: LightGBM's usual trees, in a form that scikit-learn can score."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from featsift.deferred import sklearn
from featsift.models.booster import Booster
from featsift.replay.encoding import Floats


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


class GbdtClassifier(GbdtModel):
    def fit(self, x: Floats, y: NDArray[Any], sample_weight: Floats | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        count = len(self.classes_)
        objective = {"objective": "multiclass", "num_class": count} if count > 2 else {"objective": "binary"}
        return self._grow(x, objective, codes, sample_weight)

    def from_scores(self, scores: Floats) -> Floats:
        logits = scores if len(scores) > 1 else np.vstack([np.zeros_like(scores), scores])
        odds = np.exp(logits - logits.max(axis=0))
        return np.asarray((odds / odds.sum(axis=0)).T)

    def decision_function(self, x: Floats) -> Floats:
        scores = self.booster.scores(x)
        return scores.T if len(scores) > 1 else scores[0]

    def predict_proba(self, x: Floats) -> Floats:
        return self.from_scores(self.booster.scores(x))

    def predict(self, x: Floats) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(x).argmax(axis=1)])

    def __sklearn_tags__(self) -> Any:
        return sklearn.utils.get_tags(sklearn.dummy.DummyClassifier())
