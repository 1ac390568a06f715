"""Any metric by its name, from a model's outputs: scikit-learn's scorers, and the two that it lacks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import get_scorer

from featsift.arrays import Floats, Ints
from featsift.dataset.rows import Rows
from featsift.dataset.targets.survival import YES
from featsift.errors import InputError, quoted
from featsift.models.quiet import quiet_solvers
from featsift.scoring.measures import OWN_METRICS, Measure

# The scorers that judge one of two classes.
ONE_CLASS_METRICS = ("f1", "precision", "recall", "jaccard", "average_precision")
# Between classes that both have this share of the rows, the rarer one could change with the next day's data.
EVEN_SHARE = 0.4
# Enough for one row of every class.
MOST_TRIED_ROWS = 1000


def measure_named(metric: str, held_out: Rows, every: Rows) -> Measure:
    """For a single target. `every` has all the rows, which settle what the held-out rows alone should not."""
    return OWN_METRICS[metric](held_out, every) if metric in OWN_METRICS else LibraryMeasure(metric, held_out, every)


def check_metric(metric: str, rows: Rows) -> None:
    """Refuses a metric that cannot score this single target, by trying it on a few rows."""
    target = rows.target
    if metric == target.default_metric:
        return
    try:
        if metric in OWN_METRICS or target.estimator_type is None:
            raise ValueError(f"it is for another task. Leave `metric` out, which gives {target.default_metric}.")
        tried = rows.take(np.unique(target.values, axis=0, return_index=True)[1][:MOST_TRIED_ROWS])
        outputs = max(target.classes, 1)
        with quiet_solvers():
            LibraryMeasure(metric, tried, rows).by_scorer(np.full((len(tried), outputs), 1 / outputs))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"cannot score this target by {quoted(metric)}: {error}") from None


def marked_yes(rows: Rows) -> int | None:
    """Of two classes, the code of the one that is labelled 1, true or yes."""
    words = [str(label).strip().lower().removeprefix("+").removesuffix(".0") for label in rows.target.class_names]
    return next((code for code, word in enumerate(words) if word in (*YES, "pos", "positive")), None)


def positive_class(rows: Rows) -> int:
    """The code of the class that `f1` and its kin judge: the rarer, or between even classes the one marked yes."""
    shares, yes = np.bincount(rows.target.values, rows.shares, 2), marked_yes(rows)
    return yes if yes is not None and shares.min() >= EVEN_SHARE else int(shares[1] <= shares[0])


class LibraryMeasure(Measure):
    """One of scikit-learn's scorers. The score is NaN where these rows leave it undefined."""

    label = "the metric"
    ceiling = 0.0

    def __init__(self, metric: str, held_out: Rows, every: Rows) -> None:
        self._metric, self._scorer, self._rows, self._every = metric, get_scorer(metric), held_out, every

    def loss(self, predicted: Floats) -> Floats:
        stacked = predicted.reshape(-1, *predicted.shape[-2:])
        return -np.reshape([self.score(one) for one in stacked], predicted.shape[:-2])

    def score(self, predicted: Floats, predicted_classes: Ints | None = None) -> float:
        try:
            return self.by_scorer(predicted, predicted_classes)
        except ValueError:
            return np.nan

    def by_scorer(self, outputs: Floats, predicted_classes: Ints | None = None) -> float:
        """Unless `predicted_classes` are given, each row gets its likeliest class."""
        rows = self._rows
        if rows.target.has_indicators:
            labels, codes = self._labels(), rows.target.values
            # Scorers want one probability for each class that the rows have, and no other.
            present = np.unique(codes) if len(labels) > 2 else np.arange(2)
            likelihoods = outputs[:, present] + 1e-300
            predicted = labels[outputs.argmax(axis=1) if predicted_classes is None else predicted_classes]
            model: BaseEstimator = _ClassAnswers(
                labels[present], predicted, likelihoods / likelihoods.sum(axis=1, keepdims=True)
            )
            truth = labels[codes]
        else:
            truth, predicted = rows.target.for_scorer(outputs)
            model = _AmountAnswers(predicted)
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        with config_context(enable_metadata_routing=False, skip_parameter_validation=True):
            return float(self._scorer(model, outputs, truth, **weights))

    def _labels(self) -> NDArray[Any]:
        """What the scorer sees in place of each code."""
        if self._metric in ONE_CLASS_METRICS and self._every.target.classes == 2:
            # These scorers judge the class that is labelled 1.
            return np.array([0, 1] if positive_class(self._every) else [1, 2])
        labels = np.array(self._every.target.class_names)
        # Some scorers refuse text, and none gives it a meaning. They would take fractions for amounts.
        return labels if labels.dtype.kind in "iuf" and not (labels % 1).any() else np.arange(len(labels))


@dataclass
class _ClassAnswers(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A scorer asks a model for its predictions. This one has them ready."""

    classes_: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: Floats

    def predict(self, x: Floats) -> NDArray[Any]:
        return self.predicted

    def predict_proba(self, x: Floats) -> Floats:
        return self.probabilities


@dataclass
class _AmountAnswers(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    predicted: Floats

    def predict(self, x: Floats) -> Floats:
        return self.predicted
