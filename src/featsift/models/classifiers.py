"""Classifiers that scikit-learn can score, and that are fitted without it.

On a small table, importing scikit-learn and its checks of every input would add a quarter to the time of `select`.
"""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import scipy.optimize
import sklearn.dummy
import sklearn.utils
from numpy.typing import NDArray

from featsift.arrays import Floats
from featsift.dataset.targets.classes import Binomial, Multinomial

# When scikit-learn's logistic regression stops.
STOPPING_RULES = {"maxiter": 1000, "maxls": 50, "gtol": 1e-4, "ftol": 64 * np.finfo(float).eps}


class Classifier(ABC):
    classes_: NDArray[Any]

    @abstractmethod
    def predict_proba(self, x: Floats) -> Floats:
        """Rows by classes."""

    def predict(self, x: Floats) -> NDArray[Any]:
        return np.asarray(self.classes_[self.predict_proba(x).argmax(axis=1)])

    def __sklearn_tags__(self) -> Any:
        return sklearn.utils.get_tags(sklearn.dummy.DummyClassifier())


class ConstantClassifier(Classifier):
    """Gives every row each class's share of the training rows."""

    def fit(self, x: Floats, y: NDArray[Any], sample_weight: Floats | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        sizes = np.bincount(codes, sample_weight)
        self._shares = sizes / sizes.sum()
        return self

    def predict_proba(self, x: Floats) -> Floats:
        return np.tile(self._shares, (x.shape[0], 1))


class LogitClassifier(Classifier):
    @abstractmethod
    def scores(self, x: Floats) -> Floats:
        """Outputs by rows: a logit for each class or, of two classes, only that of the second."""

    def from_scores(self, scores: Floats) -> Floats:
        logits = scores if len(scores) > 1 else np.vstack([np.zeros_like(scores), scores])
        odds = np.exp(logits - logits.max(axis=0))
        return np.asarray((odds / odds.sum(axis=0)).T)

    def decision_function(self, x: Floats) -> Floats:
        scores = self.scores(x)
        return scores.T if len(scores) > 1 else scores[0]

    def predict_proba(self, x: Floats) -> Floats:
        return self.from_scores(self.scores(x))


class LogisticClassifier(LogitClassifier):
    """The same fit as scikit-learn's `LogisticRegression(max_iter=1000)`.

    `ridge_fit` seeks the same optimum, but stops at another point near it. That would move the scores that users
    compare with those of stored runs.
    """

    def fit(self, x: Floats, y: NDArray[Any], sample_weight: Floats | None = None) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        count, penalty = len(self.classes_), 1 / (len(y) if sample_weight is None else sample_weight.sum())
        loss = Multinomial(codes, count, sample_weight) if count > 2 else Binomial(codes, sample_weight)
        start = np.zeros((count if count > 2 else 1, x.shape[1] + 1))

        def use(parameters: Floats) -> None:
            by_output = parameters.reshape(start.shape)
            self.coef_, self.intercept_ = by_output[:, :-1], by_output[:, -1]

        def objective(parameters: Floats) -> tuple[float, Floats]:
            use(parameters)
            losses, by_row = loss.with_gradient(self.scores(x))
            by_row *= loss.shares
            gradient = np.column_stack([by_row @ x + penalty * self.coef_, by_row.sum(axis=1)])
            return float(losses @ loss.shares + penalty * (self.coef_**2).sum() / 2), gradient.ravel()

        use(scipy.optimize.minimize(objective, start.ravel(), jac=True, method="L-BFGS-B", options=STOPPING_RULES).x)
        return self

    def scores(self, x: Floats) -> Floats:
        logits: Floats = self.coef_ @ x.T
        logits += self.intercept_[:, None]
        return logits
