"""The one way to fit a model on some rows and predict others."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.dataset.dataset import Dataset
from featsift.dataset.rows import Rows
from featsift.execution.parallel import one_openmp_thread
from featsift.lazy import lazy
from featsift.models.estimators import Model, fit_model, importances, linear_model
from featsift.models.inputs import FoldInputs, Inputs
from featsift.models.own_estimator import OwnEstimator
from featsift.scoring.measures import Measure

# A forest can give a class no chance at all, and one such row would make the log loss infinite.
SMALLEST_PROBABILITY = 1e-6


def by_target(rows: Rows) -> list[Rows]:
    """The same rows once for each single target."""
    return [rows.changed(target=part) for part in rows.target.parts]


@dataclass(frozen=True)
class Trained:
    """A model of a single target, with the rows that it learnt from and those that were held out."""

    model: Model
    fitted: Any
    inputs: Inputs
    width: int  # how many of the dataset's columns it was given
    training: Rows
    held_out: Rows

    @staticmethod
    def of(data: Dataset, model: Model, columns: Ints, train: Ints, test: Ints, seed: int) -> list["Trained"]:
        """One for each target. With no columns, each predicts a constant."""
        # An estimator of the user's own may not take a sparse matrix.
        fold = FoldInputs(data, np.asarray(columns, np.intp), train, test, not isinstance(model, OwnEstimator))
        with one_openmp_thread():
            return [
                Trained(model, *fit_model(model, fold, training, seed), len(columns), training, held_out)
                for training, held_out in zip(by_target(fold.rows), by_target(data.rows.take(test)), strict=True)
            ]

    @property
    def x(self) -> Floats:
        """The held-out rows, as the model takes them."""
        return self.inputs.held_out

    @property
    def classes(self) -> int:
        return self.training.target.classes

    def predict(self, x: Floats) -> Floats:
        """Rows by outputs: the number, each class's probability, the log rate or the risk."""
        with self._reporting(), one_openmp_thread():
            if not self.training.target.has_indicators:
                return np.reshape(self.fitted.predict(x), (x.shape[0], 1)).astype(np.float64, copy=False)
            if hasattr(self.fitted, "predict_proba"):
                return self.widened(self.fitted.predict_proba(x))
            return self.widened(self._calibration.predict_proba(self._margins(x)))

    @lazy
    def predictions(self) -> Floats:
        return self.predict(self.x)

    @property
    def predictor(self) -> Floats:
        """Outputs by held-out rows, as the target's loss takes them."""
        if not self.training.target.has_indicators:
            return self.predictions.T
        logits = np.log(np.maximum(self.predictions.T, SMALLEST_PROBABILITY))
        return np.asarray(np.diff(logits, axis=0) if len(logits) == 2 else logits)

    def row_losses(self) -> Floats:
        """For each held-out row, before weighting."""
        return self.held_out.loss().by_row(self.predictor)

    def score(self, measure: Measure) -> float:
        return measure.score(self.predictions)

    def gains(self) -> Floats | None:
        """For each of the dataset's columns that it was given, its share of the trees' gain. None for other models."""
        found = importances(self.fitted) if self.inputs.owner.size else np.empty(0)
        return None if found is None else np.bincount(self.inputs.owner, found, self.width) * 1.0

    def widened(self, probabilities: Floats) -> Floats:
        """With 0 for the classes that the training rows lack."""
        every = np.zeros((len(probabilities), self.classes))
        every[:, self.fitted.classes_] = probabilities
        return every

    def _reporting(self) -> AbstractContextManager[None]:
        return self.model.reporting("failed to predict") if isinstance(self.model, OwnEstimator) else nullcontext()

    def _margins(self, x: Floats) -> Floats:
        return np.reshape(self.fitted.decision_function(x), (len(x), -1))

    @lazy
    def _calibration(self) -> Any:
        """Platt's scaling, which gives probabilities to a classifier that has only margins, such as an SVM."""
        return linear_model(self._margins(self.inputs.training), self.training)
