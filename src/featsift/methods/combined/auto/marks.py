"""Held-out marks, kept row by row, so that two sets of columns can be compared on the very same rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from featsift.dataset.dataset import Dataset
from featsift.dataset.design import design
from featsift.deferred import sklearn
from featsift.models.estimators import fit_model, forest_settings
from featsift.replay.encoding import Floats, Ints


def mark(data: Dataset, columns: Ints, train: Ints, test: Ints, trees: int) -> Floats:
    """2 x rows, NaN but for the held-out rows: how a linear model and extra trees did on each with these columns.

    A mark is 1 or 0 for a class, and for a number 1 less the squared error over the target's variance.
    """

    x, held_out = design(data.at(columns), train, test, standardize=True)
    classes, weights = data.target.classes > 0, data.rows.take(train).weights
    y = (
        data.target.values
        if classes
        else (data.target.values - data.target.values.mean()) / (data.target.values.std() or 1.0)
    )
    forest = (sklearn.ensemble.ExtraTreesClassifier if classes else sklearn.ensemble.ExtraTreesRegressor)(
        trees, random_state=data.seed, **forest_settings(classes, len(train))
    )
    marks = np.full((2, len(y)), np.nan)
    models = (
        fit_model("linear", x, data.target.standardised().take(train), weights, data.seed),
        forest.fit(x, y[train], weights),
    )
    for judge, model in enumerate(models):
        if classes:
            # Balanced, so that a rare class is predicted where it is likelier than usual.
            prior = np.bincount(y[train], weights)[model.classes_]
            marks[judge, test] = model.classes_[(model.predict_proba(held_out) / prior).argmax(axis=1)] == y[test]
        else:
            marks[judge, test] = 1 - (model.predict(held_out) - y[test]) ** 2
    return marks


@dataclass(frozen=True)
class Standing:
    """The marks of the better judge, averaged over the rounds in which each row was held out."""

    marks: Floats
    share: Floats  # each row's part in the score: classes count equally, and a row never held out not at all
    rounds: int

    @staticmethod
    def of(data: Dataset, rounds: Sequence[Floats]) -> "Standing":
        times = np.sum([~np.isnan(one[0]) for one in rounds], axis=0)
        marks = np.nansum(rounds, axis=0) / np.maximum(times, 1)
        share = (times > 0) * (1.0 if data.rows.weights is None else data.rows.weights)
        if data.target.classes:
            share = share / np.maximum(np.bincount(data.target.values, share), 1e-300)[data.target.values]
        share = share / share.sum()
        return Standing(marks[np.argmax(np.round(marks @ share, 9))], share, len(rounds))

    @property
    def score(self) -> float:
        """Balanced accuracy, or R squared."""
        return round(float(self.marks @ self.share), 9)

    def standard_error(self, against: "Standing | None" = None) -> float:
        """Of the score, or of its difference from another's."""
        marks = self.marks if against is None else self.marks - against.marks
        return float(np.sqrt(self.share**2 @ (marks - marks @ self.share) ** 2))
