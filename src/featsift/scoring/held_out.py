"""The one way to fit a model on some rows and score it on others."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.design import completed
from featsift.dataset.rows import Rows
from featsift.lazy import lazy
from featsift.models.estimators import Model, fit_model
from featsift.models.own_estimator import OwnEstimator
from featsift.scoring.measures import Measure


def by_target(rows: Rows) -> list[Rows]:
    """The same rows once for each single target."""
    return [rows.changed(target=part) for part in rows.target.parts]


@dataclass(frozen=True)
class Trained:
    """A model of a single target, with the rows that it learnt from and those that were held out."""

    model: Model
    fitted: Any
    training: Rows
    training_x: Floats
    held_out: Rows
    x: Floats  # the held-out rows, filled and scaled as the training rows were

    @staticmethod
    def on(
        model: Model, sides: Sequence[Rows], matrices: list[Floats], seed: int, fixed_leaves: bool = False
    ) -> list["Trained"]:
        """One for each target, from the training and held-out rows and their encoded matrices, which it overwrites."""
        x, held = completed(matrices, sides[0].weights, standardize=True) if all(matrices[0].shape) else matrices
        return [
            Trained(model, fit_model(model, x, train.target, train.weights, seed, fixed_leaves), train, x, test, held)
            for train, test in zip(*map(by_target, sides), strict=True)
        ]

    @staticmethod
    def of(data: Dataset, model: Model, columns: Ints, train: Ints, test: Ints, seed: int) -> list["Trained"]:
        encoded = data.layout.encoded_indices(columns)
        matrices = [data.matrix.T[np.ix_(encoded, side)].T for side in (train, test)]
        return Trained.on(model, [data.rows.take(train), data.rows.take(test)], matrices, seed)

    @property
    def classes(self) -> int:
        return self.held_out.target.classes

    def predict(self, x: Floats) -> Floats:
        """Rows x outputs: the number, each class's probability, the log rate or the risk."""
        if isinstance(self.model, OwnEstimator):
            # Some estimators overwrite what they are given.
            x = x.copy()
        with self._reporting():
            if not self.classes:
                return np.reshape(self.fitted.predict(x), (x.shape[0], 1))
            if hasattr(self.fitted, "predict_proba"):
                return self.widened(self.fitted.predict_proba(x))
            return self.widened(self._calibration.predict_proba(self._margins(x)))

    def _reporting(self) -> AbstractContextManager[None]:
        return self.model.reporting("failed to predict") if isinstance(self.model, OwnEstimator) else nullcontext()

    def _margins(self, x: Floats) -> Floats:
        return np.reshape(self.fitted.decision_function(x), (len(x), -1))

    @lazy
    def _calibration(self) -> Any:
        """Platt's scaling, which gives probabilities to a classifier that has only margins, such as an SVM."""
        margins = self._margins(self.training_x.copy())
        return fit_model("linear", margins, self.training.target, self.training.weights, 0)

    def widened(self, probabilities: Floats) -> Floats:
        """With 0 for the classes that the training rows lack."""
        every = np.zeros((len(probabilities), self.classes))
        every[:, self.fitted.classes_] = probabilities
        return every

    def score(self, measure: Measure) -> float:
        return measure.score(self.predict(self.x))
